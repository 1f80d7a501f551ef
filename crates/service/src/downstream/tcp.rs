//! The proxy before a `--downstream`. It reads HTTP/1 and PostgreSQL. In any other protocol,
//! whatever the client writes at once is one request.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use super::failure::Failure;
use super::request_gate::{PendingRequest, Request, RequestGate};
use super::shapes::UNREAD;
use super::{http, postgres};
use crate::database;
use crate::network::{Address, Unnamed};
use crate::placeholder;
use commitbench_core::error::refuse;
use commitbench_core::os::runtime::runtime;
use commitbench_core::os::server::Server;
use commitbench_core::secret::Secret;

const CONNECTING: Duration = Duration::from_secs(10);
pub(super) const CHUNK: usize = 64 << 10;
/// Nearly every protocol names its verb this early in a request, or else a prepared statement.
const LEADING_BYTES: usize = 96;
const LEADING_WORDS: usize = 3;
const TLS_HANDSHAKE: u8 = 0x16;
/// Of what a client writes while it is stalled. Beyond that it has to wait.
const MOST_HELD: usize = 16 << 20;

#[derive(Clone)]
pub struct Downstream {
    /// Its placeholder.
    pub name: Option<String>,
    /// The address that the program uses for it. The server's own leads to it too.
    pub used: Option<Address>,
    pub server: Address,
    /// For PostgreSQL: what its placeholder stands for, in place of the address.
    pub url: Option<Secret>,
    /// On the server of `--store`, which is known to take connections without TLS: those that the program may use.
    pub databases: Option<Vec<String>>,
    /// Whether nothing says that the program uses it.
    pub is_optional: bool,
}

impl Downstream {
    pub fn new(server: Address) -> Self {
        Self {
            name: None,
            used: None,
            server,
            url: None,
            databases: None,
            is_optional: false,
        }
    }

    /// What messages call it.
    pub fn place(&self) -> String {
        let by_address = || self.used.as_ref().unwrap_or(&self.server).to_string();
        self.name
            .as_deref()
            .map_or_else(by_address, placeholder::mark)
    }

    /// What its placeholders become, for a client that is to connect to `address`.
    pub fn placeholders(&self, address: &str) -> BTreeMap<String, String> {
        let (host, port) = address.rsplit_once(':').unwrap_or_default();
        match (&self.name, &self.url) {
            (None, _) => BTreeMap::new(),
            (Some(name), Some(url)) => {
                [(name.clone(), database::url_at(url.expose(), host, port))].into()
            }
            (Some(name), None) => (placeholder::of_downstream(name).into_iter())
                .zip([address, host, port].map(String::from))
                .collect(),
        }
    }

    pub fn check(&self) -> Result<()> {
        let connect = async {
            tokio::time::timeout(CONNECTING, TcpStream::connect(self.server.to_string())).await?
        };
        if let Err(error) = runtime()?.block_on(connect) {
            let (place, server) = (self.place(), &self.server);
            refuse!(
                "cannot connect to {server}, the test server of --downstream for {place}: {error}. Start it, or correct the address."
            );
        }
        Ok(())
    }

    pub fn proxy(&self, request_gate: &Arc<RequestGate>, unnamed: &Arc<Unnamed>) -> Result<Server> {
        let (downstream, request_gate, unnamed) = (
            Arc::new(self.clone()),
            Arc::clone(request_gate),
            Arc::clone(unnamed),
        );
        Server::start(move |client| {
            Arc::clone(&downstream).serve(client, Arc::clone(&request_gate), Arc::clone(&unnamed))
        })
    }

    async fn serve(
        self: Arc<Self>,
        mut client: TcpStream,
        request_gate: Arc<RequestGate>,
        unnamed: Arc<Unnamed>,
    ) {
        let place = self.place();
        let _counted =
            (self.databases.is_some()).then(|| Arc::clone(&request_gate.store_connection));
        match self.relay(&mut client, &place, &request_gate).await {
            Ok(Some(upstream)) => {
                http::serve(client, place, request_gate, Arc::new(upstream)).await
            }
            Ok(None) => {}
            // A reset, as from a server that has gone.
            Err(error) => {
                if error.is::<postgres::OtherDatabase>() {
                    unnamed.stop(error.to_string());
                }
                let _ = client.set_zero_linger();
            }
        }
    }

    /// Leaves a connection in HTTP/1 unread, and gives its server.
    async fn relay(
        &self,
        client: &mut TcpStream,
        place: &str,
        request_gate: &Arc<RequestGate>,
    ) -> Result<Option<http::Upstream>> {
        ensure!(!request_gate.is_down(place, "a new connection"));
        let mut server = TcpStream::connect(self.server.to_string()).await?;
        server.set_nodelay(true)?;
        // In some protocols, such as MySQL's, the server speaks first.
        let (mut start, mut greeting) = (vec![0; CHUNK], [0]);
        let length = tokio::select! {
            length = client.peek(&mut start) => length?,
            _ = server.peek(&mut greeting) => 0,
        };
        let start = &start[..length];
        if is_http(start) {
            return http::Upstream::new(&self.server.to_string(), server)
                .await
                .map(Some);
        }
        if postgres::is_greeting(start)
            && postgres::greet(client, &mut server, self.databases.as_deref()).await?
        {
            return postgres::relay(client, &mut server, place, request_gate)
                .await
                .and(Ok(None));
        }
        // Under TLS, which database it asks for could not be seen.
        ensure!(self.databases.is_none() || start.first() != Some(&TLS_HANDSHAKE));
        let ((from_client, mut to_client), (mut from_server, to_server)) =
            (client.split(), server.split());
        let answers = async {
            tokio::io::copy(&mut from_server, &mut to_client).await?;
            Ok(to_client.shutdown().await?)
        };
        tokio::try_join!(
            requests(from_client, to_server, place, request_gate),
            answers
        )
        .and(Ok(None))
    }
}

/// A connection that becomes a WebSocket or a tunnel is only bytes after its first request.
fn is_http(start: &[u8]) -> bool {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let is_websocket = |header: &httparse::Header| header.value.eq_ignore_ascii_case(b"websocket");
    request.parse(start).is_ok()
        && request.version.is_some()
        && request.method != Some("CONNECT")
        && !request.headers.iter().any(is_websocket)
}

async fn requests(
    mut client: ReadHalf<'_>,
    mut server: WriteHalf<'_>,
    place: &str,
    request_gate: &Arc<RequestGate>,
) -> Result<()> {
    let mut bytes = BytesMut::with_capacity(CHUNK);
    while client.read_buf(&mut bytes).await? > 0 {
        let names_a_record = !request_gate.ids.find([&bytes[..]]).is_empty();
        let admitted = as_request(place, &bytes, names_a_record, |request| {
            request_gate.admit(request)
        });
        let ticket = admitted.map_err(|_| anyhow!("the connection is to be reset"))?;
        hold(ticket, &mut client, &mut bytes).await?;
        server.write_all(&bytes).await?;
        bytes.clear();
    }
    Ok(server.shutdown().await?)
}

/// Waits for any stall to end, and adds what the client writes meanwhile. A request whose client hangs up is lost on the way.
pub(super) async fn hold(
    mut ticket: PendingRequest,
    client: &mut ReadHalf<'_>,
    bytes: &mut BytesMut,
) -> Result<()> {
    let may_pass = loop {
        tokio::select! {
            biased;
            may_pass = ticket.pass() => break may_pass,
            read = client.read_buf(bytes), if bytes.len() < MOST_HELD => ensure!(read? > 0),
        }
    };
    ensure!(may_pass);
    Ok(())
}

/// A request in a protocol that is not read goes by its first names and keywords. Only a record's own
/// request is sure to hold no login, so any other is named by its keyword at most.
pub(super) fn as_request<T>(
    place: &str,
    bytes: &[u8],
    names_a_record: bool,
    take: impl FnOnce(Request) -> T,
) -> T {
    let start = &bytes[..bytes.len().min(LEADING_BYTES)];
    let is_word = |word: &&[u8]| {
        let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
        word.len() >= 3 && digits <= 2 && !word.iter().all(u8::is_ascii_hexdigit)
    };
    let words = start
        .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
        .filter(is_word);
    let mut marks = Vec::from_iter(
        words
            .take(LEADING_WORDS)
            .map(|word| String::from_utf8_lossy(word).into_owned()),
    );
    let name = match marks.first() {
        Some(_) if names_a_record => marks.join(" "),
        Some(verb) if verb.bytes().all(|byte| byte.is_ascii_uppercase()) => verb.clone(),
        _ => UNREAD.into(),
    };
    marks.resize(LEADING_WORDS, String::new());
    take(Request {
        place,
        name: &name,
        marks,
        parts: &[bytes],
        failures: &[Failure::Reset],
        is_write: true,
        is_read: false,
    })
}
