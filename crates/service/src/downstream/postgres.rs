//! Relays a connection to PostgreSQL, and shows each statement to the request gate.
//!
//! To fail a statement, the proxy sends the server a syntax error in its place, so that the transaction
//! really aborts. It then replaces the error in the server's answer.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use bytes::{Buf, BytesMut};
use pgwire::messages::extendedquery::{Bind, Close, Parse, TARGET_TYPE_BYTE_STATEMENT};
use pgwire::messages::response::ErrorResponse;
use pgwire::messages::simplequery::Query;
use pgwire::messages::{DecodeContext, Message};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use super::failure::Failure;
use super::request_gate::{PendingRequest, Request, RequestGate};
use super::statement::Statement;
use super::tcp::{CHUNK, hold};
use commitbench_core::format::printable;

/// What the second four bytes of a connection's first message may be: a request for TLS or for GSSAPI, or version 3.
const ENCRYPTION: [[u8; 4]; 2] = [[0x04, 0xd2, 0x16, 0x2f], [0x04, 0xd2, 0x16, 0x30]];
const VERSION_3: [u8; 3] = [0, 3, 0];
const BINARY: i16 = 1;
/// The start of the word that the server cannot parse. The SQLSTATE follows.
const MARK: &str = "commitbench_fails_";
/// Ends the word for a COMMIT, whose failure also ends its transaction.
const ENDS: &str = "_at_commit";
const ERRORS: [(Failure, &str, &str); 3] = [
    (
        Failure::ReadOnly,
        "25006",
        "cannot execute the statement in a read-only transaction",
    ),
    (
        Failure::Serialization,
        "40001",
        "could not serialize access due to concurrent update",
    ),
    (
        Failure::Cancelled,
        "57014",
        "canceling statement due to statement timeout",
    ),
];

#[derive(Debug, thiserror::Error)]
#[error(
    "it asks the server of --store for the database `{0}`, which --store does not name. Nothing was sent there. \
     If that is the test database, name it in --store. If the service needs both, add --allow-database {0}"
)]
pub struct OtherDatabase(String);

/// The database that a startup message asks for. Its parameters are names and values, each ended by a zero.
fn database_in(message: &[u8]) -> String {
    let texts = Vec::from_iter(message[8..].split(|&byte| byte == 0));
    let value = |name: &[u8]| {
        let mut pairs = texts.chunks_exact(2).rev();
        pairs
            .find(|pair| pair[0] == name && !pair[1].is_empty())
            .map(|pair| pair[1])
    };
    String::from_utf8_lossy(value(b"database").or(value(b"user")).unwrap_or_default()).into()
}

pub fn is_greeting(start: &[u8]) -> bool {
    matches!(start, [0, 0, _, _, code @ ..] if code.starts_with(&VERSION_3) || ENCRYPTION.iter().any(|own| code.starts_with(own)))
}

/// Passes on all up to the client's startup message. Says whether what follows can be read.
/// With `databases`, it may ask only for one of those, and a client that only prefers TLS goes on without it.
pub async fn greet(
    client: &mut TcpStream,
    server: &mut TcpStream,
    databases: Option<&[String]>,
) -> Result<bool> {
    loop {
        let length = client.read_u32().await?;
        ensure!((8..=CHUNK as u32).contains(&length));
        let mut message = [&length.to_be_bytes()[..], &vec![0; length as usize - 4]].concat();
        client.read_exact(&mut message[4..]).await?;
        let asks_to_encrypt = ENCRYPTION.iter().any(|code| message[4..8] == *code);
        if asks_to_encrypt && databases.is_some() {
            client.write_u8(b'N').await?;
            continue;
        }
        if let (Some(allowed), asked) = (databases, database_in(&message)) {
            ensure!(allowed.contains(&asked), OtherDatabase(printable(&asked)));
        }
        server.write_all(&message).await?;
        if !asks_to_encrypt {
            return Ok(true);
        }
        let answer = server.read_u8().await?;
        client.write_u8(answer).await?;
        if answer != b'N' {
            return Ok(false);
        }
    }
}

pub async fn relay(
    client: &mut TcpStream,
    server: &mut TcpStream,
    place: &str,
    request_gate: &Arc<RequestGate>,
) -> Result<()> {
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let session = Session {
        place,
        request_gate,
        prepared: HashMap::new(),
        failed: None,
    };
    tokio::try_join!(
        session.requests(from_client, to_server),
        answers(from_server, to_client)
    )
    .map(drop)
}

/// A whole message, with its type and its length.
fn next_message(buffer: &mut BytesMut) -> Option<BytesMut> {
    let length = 1 + buffer.get(1..5)?.get_u32() as usize;
    (buffer.len() >= length).then(|| buffer.split_to(length))
}

fn decode<M: Message>(message: &BytesMut) -> Option<M> {
    M::decode(&mut message.clone(), &DecodeContext::default()).ok()?
}

struct Session<'a> {
    place: &'a str,
    request_gate: &'a Arc<RequestGate>,
    /// By name, each with its text.
    prepared: HashMap<Option<String>, (Statement, String)>,
    /// After a failure the server discards messages up to the next Sync. With whether it was a COMMIT that failed.
    failed: Option<bool>,
}

impl Session<'_> {
    async fn requests(mut self, mut client: ReadHalf<'_>, mut server: WriteHalf<'_>) -> Result<()> {
        let (mut buffer, mut outgoing) = (BytesMut::new(), BytesMut::new());
        loop {
            buffer.reserve(CHUNK);
            if client.read_buf(&mut buffer).await? == 0 {
                return Ok(server.shutdown().await?);
            }
            while let Some(message) = next_message(&mut buffer) {
                if let Some(ticket) = self.take(message, &buffer, &mut outgoing)? {
                    hold(ticket, &mut client, &mut buffer).await?;
                }
            }
            server.write_all_buf(&mut outgoing).await?;
        }
    }

    /// Adds what the server is to get for this message. `rest` is what the client wrote after it.
    fn take(
        &mut self,
        message: BytesMut,
        rest: &BytesMut,
        outgoing: &mut BytesMut,
    ) -> Result<Option<PendingRequest>> {
        let (tag, mut ticket) = (message[0], None);
        if let Some((statement, parts)) = self.read(&message).filter(|_| self.failed.is_none()) {
            match self.admit(&statement, &parts, rest)? {
                Ok(admitted) => ticket = admitted,
                Err(state) => {
                    let ending = if statement.is_commit() { ENDS } else { "" };
                    let query = format!("{MARK}{state}{ending}");
                    self.failed = Some(statement.is_commit());
                    match tag {
                        b'Q' => Query::new(query).encode(outgoing)?,
                        _ => Parse::new(Some(MARK.into()), query, Vec::new()).encode(outgoing)?,
                    }
                }
            }
        }
        if tag != b'Q' || self.failed.is_none() {
            outgoing.extend_from_slice(&message);
        }
        if self.failed.take_if(|_| matches!(tag, b'Q' | b'S')) == Some(true) {
            Query::new("ROLLBACK".into()).encode(outgoing)?;
        }
        Ok(ticket)
    }

    /// The statement that this message runs, with the parts that may hold ids.
    fn read(&mut self, message: &BytesMut) -> Option<(Statement, Vec<Vec<u8>>)> {
        match message[0] {
            b'Q' => {
                let Query { query, .. } = decode(message)?;
                return Some((Statement::of(&query), vec![query.into()]));
            }
            b'B' => {
                let bind: Bind = decode(message)?;
                let (statement, text) = self.prepared.get(&bind.statement_name)?;
                // A bigint or an integer may be sent in binary. One code may stand for all the parameters.
                let codes = bind
                    .parameter_format_codes
                    .iter()
                    .cycle()
                    .chain([0].iter().cycle());
                let as_text = |(value, &code): (Option<bytes::Bytes>, &i16)| {
                    let mut value = value?;
                    Some(match value.len() {
                        length @ (4 | 8) if code == BINARY => {
                            value.get_int(length).to_string().into()
                        }
                        _ => value.into(),
                    })
                };
                let values = bind
                    .parameters
                    .iter()
                    .cloned()
                    .zip(codes)
                    .filter_map(as_text);
                return Some((
                    statement.clone(),
                    values.chain([text.clone().into()]).collect(),
                ));
            }
            b'P' => {
                let Parse { name, query, .. } = decode(message)?;
                self.prepared.insert(name, (Statement::of(&query), query));
            }
            b'C' => {
                let close = decode::<Close>(message)
                    .filter(|close| close.target_type == TARGET_TYPE_BYTE_STATEMENT)?;
                self.prepared.remove(&close.name);
            }
            _ => {}
        }
        None
    }

    /// Gives the statement's SQLSTATE if it is to fail. Fails if the connection is to be reset.
    fn admit(
        &self,
        statement: &Statement,
        parts: &[Vec<u8>],
        rest: &BytesMut,
    ) -> Result<Result<Option<PendingRequest>, &'static str>> {
        let parts = Vec::from_iter(parts.iter().map(Vec::as_slice));
        let is_followed = || {
            let mut rest = rest.clone();
            std::iter::from_fn(|| next_message(&mut rest))
                .any(|next| matches!(next[0], b'B' | b'Q'))
        };
        // JDBC sends BEGIN with the first statement, and the two fail as one.
        if statement.is_begin() && is_followed()
            || statement.is_housekeeping()
                && self.request_gate.ids.find(parts.iter().copied()).is_empty()
        {
            ensure!(!self.request_gate.is_down(self.place, "a statement"));
            return Ok(Ok(None));
        }
        let admitted = self.request_gate.admit(Request {
            place: self.place,
            name: &statement.name(),
            marks: statement.marks(),
            parts: &parts,
            failures: statement.failures(),
            is_write: statement.is_write(),
            is_read: true,
        });
        match admitted {
            Ok(ticket) => Ok(Ok(Some(ticket))),
            Err(failure) => match ERRORS.iter().find(|(own, ..)| *own == failure) {
                Some((_, state, _)) => Ok(Err(state)),
                None => bail!("the connection is to be reset"),
            },
        }
    }
}

async fn answers(mut server: ReadHalf<'_>, mut client: WriteHalf<'_>) -> Result<()> {
    let (mut buffer, mut outgoing) = (BytesMut::new(), BytesMut::new());
    // After a failed COMMIT, the client gets only the ReadyForQuery of the proxy's ROLLBACK.
    let mut readies_to_come = 0;
    loop {
        buffer.reserve(CHUNK);
        if server.read_buf(&mut buffer).await? == 0 {
            return Ok(client.shutdown().await?);
        }
        while let Some(message) = next_message(&mut buffer) {
            let error = (message[0] == b'E')
                .then(|| decode::<ErrorResponse>(&message))
                .flatten();
            let text = error
                .into_iter()
                .flat_map(|error| error.fields)
                .find(|(field, _)| *field == b'M');
            let marked = text
                .as_ref()
                .and_then(|(_, text)| Some(text.split_once(MARK)?.1));
            if let Some(rest) = marked
                && let Some((_, state, text)) =
                    ERRORS.iter().find(|(_, state, _)| rest.starts_with(state))
            {
                let fields = [
                    (b'S', "ERROR"),
                    (b'V', "ERROR"),
                    (b'C', state),
                    (b'M', text),
                ];
                ErrorResponse::new(fields.map(|(field, text)| (field, text.into())).into())
                    .encode(&mut outgoing)?;
                readies_to_come = if rest.contains(ENDS) { 2 } else { 0 };
                continue;
            }
            readies_to_come -= u8::from(readies_to_come > 0 && message[0] == b'Z');
            if readies_to_come == 0 {
                outgoing.extend_from_slice(&message);
            }
        }
        client.write_all_buf(&mut outgoing).await?;
    }
}
