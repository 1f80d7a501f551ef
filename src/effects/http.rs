//! Requests to a server of the trial's own. One that is answered with success is an effect of the
//! records that its path and its body name.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use ureq::Agent;

use super::definition::{Effects, Found, Wiring, excerpt};
use super::listener::Listener;
use super::recorder::Recorder;
use crate::downstream::{self, Valve};
use crate::model::placeholder::{self, HTTP};
use commitbench_core::os::locked;
use commitbench_core::os::server::Server;
use commitbench_core::record::RecordId;
use commitbench_core::secret::Secret;

const LARGEST_BODY: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);
/// These belong to one connection, and are not passed on.
const HOP_HEADERS: [&str; 8] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "transfer-encoding",
    "upgrade",
];

pub struct Api {
    shared: Arc<Shared>,
    /// Dead letters are given to `read`. Effects go straight into their worker's ledger.
    takes_dead_letters: bool,
    servers: Vec<Server>,
}

struct Shared {
    /// The team's own server.
    upstream: Option<(Secret, Agent)>,
    unread: Mutex<Vec<RecordId>>,
    /// What became of the latest request that was no effect.
    miss: Mutex<Option<String>>,
}

/// One worker's side of the server.
struct Desk {
    shared: Arc<Shared>,
    valve: Arc<Valve>,
    recorder: Option<Mutex<Recorder>>,
}

impl Api {
    pub fn new(upstream: Option<Secret>, takes_dead_letters: bool) -> Self {
        let tls = ureq::tls::TlsConfig::builder()
            .provider(ureq::tls::TlsProvider::NativeTls)
            .root_certs(ureq::tls::RootCerts::PlatformVerifier);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            .allow_non_standard_methods(true)
            .timeout_global(Some(TIMEOUT));
        let shared = Shared {
            upstream: upstream.map(|url| (url, config.build().into())),
            unread: Mutex::default(),
            miss: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
            takes_dead_letters,
            servers: Vec::new(),
        }
    }
}

impl Effects for Api {
    fn attach(&mut self, worker: &mut Wiring) -> Result<Option<Arc<Listener>>> {
        let desk = Arc::new(Desk {
            shared: Arc::clone(&self.shared),
            valve: Arc::clone(worker.valve),
            recorder: (!self.takes_dead_letters)
                .then(|| worker.recorder())
                .transpose()?
                .map(Mutex::new),
        });
        let server = self.servers.push_mut(Server::start(move |client| {
            let desk = Arc::clone(&desk);
            let service = service_fn(move |request| Arc::clone(&desk).answer(request));
            http1::Builder::new().serve_connection(TokioIo::new(client), service)
        })?);
        let url = format!("http://{}", server.address);
        worker.job.addresses.insert(HTTP.into(), url);
        Ok(None)
    }

    fn read(&mut self, _: Duration, found: &mut dyn FnMut(Found)) -> Result<bool> {
        locked(&self.shared.unread)
            .drain(..)
            .map(Found::Effect)
            .for_each(found);
        Ok(true)
    }

    fn describe(&self) -> String {
        let miss = locked(&self.shared.miss).clone();
        miss.unwrap_or_else(|| "No request came. Give it {http} as the address of its API".into())
    }
}

impl Desk {
    /// The server drops this future when the client hangs up.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, LARGEST_BODY).collect().await;
        let body = body.map_err(|error| anyhow!(error))?.to_bytes();
        let line = format!("{} {}", head.method, target(&head));
        let heading = format!("{} {}", head.method, head.uri.path());
        let admitted = self.valve.admit(downstream::Request {
            place: &placeholder::mark(HTTP),
            heading: Some(heading.as_bytes()),
            parts: &[line.as_bytes(), &body],
            can_fail_alone: true,
        });
        let Some(mut ticket) = admitted else {
            return Ok(own_answer(StatusCode::SERVICE_UNAVAILABLE));
        };
        ensure!(ticket.pass().await);
        let named = std::mem::take(&mut ticket.named);
        // Once it is on its way to the team's server, it counts whatever the client does.
        let has_upstream = self.shared.upstream.is_some();
        let serve = move || self.serve(head, &line, &body, named).map(Full::new);
        match has_upstream {
            true => Ok(tokio::task::spawn_blocking(serve).await?),
            false => Ok(serve()),
        }
    }

    fn serve(
        &self,
        head: Parts,
        line: &str,
        body: &Bytes,
        named: Vec<RecordId>,
    ) -> Response<Bytes> {
        let answer = match &self.shared.upstream {
            Some((url, agent)) => forward(agent, url, head, body),
            None => Ok(own_answer(StatusCode::OK)),
        };
        let miss = |what: &str| {
            let request = excerpt(&[line.as_bytes(), b" ", &body[..body.len().min(1000)]].concat());
            *locked(&self.shared.miss) = Some(format!("A request {what}: {request}"));
        };
        match (&answer, &self.recorder) {
            (Err(error), _) => miss(&format!("could not be passed on ({error:#})")),
            (Ok(answer), _) if !answer.status().is_success() => {
                miss(&format!("was answered {}", answer.status()))
            }
            _ if named.is_empty() => miss("held no record's id as text, in its path or its body"),
            (_, Some(recorder)) => named
                .into_iter()
                .for_each(|slot| locked(recorder).effect(slot)),
            (_, None) => locked(&self.shared.unread).extend(named),
        }
        answer.unwrap_or_else(|_| own_answer(StatusCode::BAD_GATEWAY))
    }
}

fn target(head: &Parts) -> &str {
    head.uri
        .path_and_query()
        .map_or("/", |target| target.as_str())
}

fn own_answer<B: From<&'static str>>(status: StatusCode) -> Response<B> {
    let mut answer = Response::new("{}".into());
    *answer.status_mut() = status;
    let json = HeaderValue::from_static("application/json");
    answer.headers_mut().insert(header::CONTENT_TYPE, json);
    answer
}

fn drop_hop_headers(headers: &mut HeaderMap) {
    HOP_HEADERS
        .iter()
        .for_each(|name| _ = headers.remove(*name));
}

fn forward(agent: &Agent, url: &Secret, mut head: Parts, body: &[u8]) -> Result<Response<Bytes>> {
    let rest = Some(target(&head)).filter(|target| *target != "/");
    let url = match rest {
        Some(rest) => format!("{}{rest}", url.expose().trim_end_matches('/')),
        None => url.expose().into(),
    };
    head.uri = url.parse().context("the URL of --effects is not valid")?;
    drop_hop_headers(&mut head.headers);
    let (mut head, mut body) = agent.run(Request::from_parts(head, body))?.into_parts();
    drop_hop_headers(&mut head.headers);
    let body = body
        .with_config()
        .limit(LARGEST_BODY as u64)
        .read_to_vec()?;
    Ok(Response::from_parts(head, body.into()))
}
