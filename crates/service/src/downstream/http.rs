//! Serves one connection in HTTP/1 or HTTP/2, and gives each request that the request gate lets through to a backend.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::bulk;
use super::failure::Failure::{self, FailedItems, Reset, Status};
use super::http_body::{self, LARGEST};
use super::request_gate::{Request, RequestGate};
use super::shapes::ANY;
use commitbench_core::record::RecordId;

/// A longer part of a path that has a digit in it is taken for an id or a token.
const LONGEST_SEGMENT: usize = 20;
/// gRPC's statuses for a failure that is temporary.
const RESOURCE_EXHAUSTED: u16 = 8;
const UNAVAILABLE: u16 = 14;
/// Only a bulk request can fail in the first way.
static FAILURES: [Failure; 5] = [FailedItems, Status(503), Status(429), Status(500), Reset];

pub type Answer = Response<UnsyncBoxBody<Bytes, hyper::Error>>;

/// A request, with all of its body.
pub struct Call {
    pub head: Parts,
    pub body: Bytes,
    /// The body without its compression.
    pub content: Result<Bytes>,
    /// Such as `POST /orders/*`.
    pub name: String,
    /// The slots whose ids are in it.
    pub named: Vec<RecordId>,
}

pub trait Backend: Send + Sync + 'static {
    /// An error closes the connection.
    fn answer(self: Arc<Self>, call: Call) -> impl Future<Output = Result<Answer>> + Send;
}

pub async fn serve(
    client: TcpStream,
    place: String,
    request_gate: Arc<RequestGate>,
    backend: Arc<impl Backend>,
) {
    let service = service_fn(move |request| {
        answer(
            request,
            place.clone(),
            Arc::clone(&request_gate),
            Arc::clone(&backend),
        )
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().preserve_header_case(true);
    let _ = builder
        .serve_connection(TokioIo::new(client), service)
        .await;
}

/// The server drops this future when the client hangs up.
async fn answer(
    request: hyper::Request<Incoming>,
    place: String,
    request_gate: Arc<RequestGate>,
    backend: Arc<impl Backend>,
) -> Result<Answer> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, LARGEST).collect().await;
    let body = body.map_err(|error| anyhow!(error))?.to_bytes();
    let (content, segments) = (
        http_body::content(&head.headers, body.clone()),
        segments(&head),
    );
    let (name, plain) = (
        format!("{} {}", head.method, segments.join("/")),
        content.as_ref().cloned().unwrap_or_default(),
    );
    let items = bulk::items(head.uri.path(), &plain);
    let admitted = request_gate.admit(Request {
        place: &place,
        name: &name,
        // The last mark keeps `/orders` from covering `/orders/*`.
        marks: [vec![head.method.to_string()], segments, vec![" ".into()]].concat(),
        parts: &[target(&head).as_bytes(), &plain],
        failures: &FAILURES[usize::from(items.is_empty())..],
        is_write: !head.method.is_safe(),
        is_read: true,
    });
    let mut call = Call {
        head,
        body,
        content,
        name,
        named: Vec::new(),
    };
    match admitted {
        Ok(mut ticket) => {
            ensure!(ticket.pass().await);
            call.named = std::mem::take(&mut ticket.named);
            backend.answer(call).await
        }
        Err(Status(status)) if http_body::is_grpc(&call.head.headers) => {
            let code = if status == 429 {
                RESOURCE_EXHAUSTED
            } else {
                UNAVAILABLE
            };
            let answer = Response::builder().header(header::CONTENT_TYPE, "application/grpc");
            Ok(answer.header("grpc-status", code).body(whole(""))?)
        }
        Err(Status(status)) => Ok(json_answer(StatusCode::from_u16(status)?, "{}".into())),
        Err(FailedItems) => {
            let (kept, failed) = items.split_at(items.len() / 2);
            let mut answered = serde_json::Map::new();
            if !kept.is_empty() {
                call.body = Vec::from_iter(kept.iter().map(|item| item.lines))
                    .concat()
                    .into();
                (call.content, call.named) = (
                    Ok(call.body.clone()),
                    request_gate.ids.find([&call.body[..]]),
                );
                for name in [
                    header::CONTENT_ENCODING,
                    header::CONTENT_LENGTH,
                    header::ACCEPT_ENCODING,
                ] {
                    call.head.headers.remove(name);
                }
                let answer = backend.answer(call).await?;
                if !answer.status().is_success() {
                    return Ok(answer);
                }
                answered =
                    serde_json::from_slice(&answer.collect().await?.to_bytes()).unwrap_or_default();
            }
            Ok(bulk_answer(&bulk::with_failures(answered, failed)))
        }
        Err(_) => bail!("the connection is to be closed"),
    }
}

/// Those of the path, with `*` for each that may differ from record to record.
fn segments(head: &Parts) -> Vec<String> {
    let is_fixed = |segment: &str| {
        let digits = segment.bytes().filter(u8::is_ascii_digit).count();
        let is_hex = segment.len() >= 6 && segment.bytes().all(|byte| byte.is_ascii_hexdigit());
        !is_hex
            && (digits == 0
                || digits <= 2 && digits < segment.len() && segment.len() <= LONGEST_SEGMENT)
    };
    let all = head.uri.path().split('/');
    Vec::from_iter(all.map(|segment| if is_fixed(segment) { segment } else { ANY }.into()))
}

pub fn target(head: &Parts) -> &str {
    head.uri
        .path_and_query()
        .map_or("/", |target| target.as_str())
}

pub fn whole(body: impl Into<Bytes>) -> UnsyncBoxBody<Bytes, hyper::Error> {
    Full::new(body.into())
        .map_err(|never| match never {})
        .boxed_unsync()
}

pub fn json_answer(status: StatusCode, json: String) -> Answer {
    let mut answer = Response::new(whole(json));
    *answer.status_mut() = status;
    let json = HeaderValue::from_static("application/json");
    answer.headers_mut().insert(header::CONTENT_TYPE, json);
    answer
}

/// Elasticsearch's own clients refuse an answer without this header.
pub fn bulk_answer(json: &serde_json::Value) -> Answer {
    let mut answer = json_answer(StatusCode::OK, json.to_string());
    let product = HeaderValue::from_static("Elasticsearch");
    answer.headers_mut().insert("x-elastic-product", product);
    answer
}

/// The server of a `--downstream`, with one connection to it for each of the client's.
pub struct Upstream {
    address: String,
    sender: Mutex<SendRequest<Full<Bytes>>>,
}

impl Upstream {
    pub async fn new(address: &str, server: TcpStream) -> Result<Self> {
        Ok(Self {
            address: address.into(),
            sender: Mutex::new(Self::open(server).await?),
        })
    }

    async fn open(server: TcpStream) -> Result<SendRequest<Full<Bytes>>> {
        server.set_nodelay(true)?;
        let mut builder = http1::Builder::new();
        let (sender, connection) = builder
            .preserve_header_case(true)
            .handshake(TokioIo::new(server))
            .await?;
        tokio::spawn(connection);
        Ok(sender)
    }
}

impl Backend for Upstream {
    async fn answer(self: Arc<Self>, Call { mut head, body, .. }: Call) -> Result<Answer> {
        let mut sender = self.sender.lock().await;
        // The server may have closed the connection while it was idle.
        if sender.ready().await.is_err() {
            *sender = Self::open(TcpStream::connect(&self.address).await?).await?;
        }
        for name in ["transfer-encoding", "expect", "upgrade", "http2-settings"] {
            head.headers.remove(name);
        }
        let answer = sender
            .send_request(hyper::Request::from_parts(head, Full::new(body)))
            .await?;
        Ok(answer.map(BodyExt::boxed_unsync))
    }
}
