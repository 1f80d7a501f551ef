//! Requests to a server of the trial's own, in HTTP/1 or HTTP/2. A write that is answered with
//! success is an effect of the records that its path and its body name.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use ureq::Agent;

use super::definition::{Attached, Effects, Found, Wiring, excerpt};
use super::http_body::{self, GRPC_PREFIX, LARGEST};
use crate::downstream::{self, Valve};
use crate::placeholder::{self, HTTP};
use crate::sink::{EventSink, Kind};
use commitbench_core::os::locked;
use commitbench_core::os::server::Server;
use commitbench_core::secret::Secret;

/// A longer part of a path that has a digit in it is taken for an id or a token.
const LONGEST_SEGMENT: usize = 20;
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
    servers: Vec<Server>,
}

struct Shared {
    /// The team's own server.
    upstream: Option<(Secret, Agent)>,
    /// What became of the latest request that was no effect.
    miss: Mutex<Option<String>>,
}

/// One worker's side of the server.
struct Endpoint {
    shared: Arc<Shared>,
    valve: Arc<Valve>,
    sink: Arc<dyn EventSink>,
}

impl Api {
    pub fn new(upstream: Option<Secret>) -> Self {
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
            miss: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
            servers: Vec::new(),
        }
    }
}

impl Effects for Api {
    fn attach(&mut self, worker: Wiring, attached: &mut Attached) -> Result<()> {
        let endpoint = Arc::new(Endpoint {
            shared: Arc::clone(&self.shared),
            valve: Arc::clone(worker.valve),
            sink: Arc::clone(worker.sink),
        });
        let server = self.servers.push_mut(Server::start(move |client| {
            let endpoint = Arc::clone(&endpoint);
            let service = service_fn(move |request| Arc::clone(&endpoint).answer(request));
            let builder = auto::Builder::new(TokioExecutor::new());
            async move {
                builder
                    .serve_connection(TokioIo::new(client), service)
                    .await
            }
        })?);
        attached
            .addresses
            .insert(HTTP.into(), format!("http://{}", server.address));
        Ok(())
    }

    fn read(&mut self, _: Duration, _: &mut dyn FnMut(Found)) -> Result<bool> {
        Ok(true)
    }

    fn describe(&self) -> String {
        let miss = locked(&self.shared.miss).clone();
        miss.unwrap_or_else(|| "No request came. Give it {http} as the address of its API".into())
    }
}

type Answer = Response<BoxBody<Bytes, Infallible>>;

impl Endpoint {
    /// The server drops this future when the client hangs up.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Answer> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, LARGEST).collect().await;
        let body = body.map_err(|error| anyhow!(error))?.to_bytes();
        let (content, name) = (
            http_body::content(&head.headers, body.clone()),
            name_of(&head),
        );
        let admitted = self.valve.admit(downstream::Request {
            place: &placeholder::mark(HTTP),
            name: Some(&name),
            heading: Some(name.as_bytes()),
            parts: &[
                target(&head).as_bytes(),
                content.as_deref().unwrap_or_default(),
            ],
            can_fail_alone: true,
        });
        let Some(mut ticket) = admitted else {
            return Ok(own_answer(StatusCode::SERVICE_UNAVAILABLE));
        };
        ensure!(ticket.pass().await);
        let named = std::mem::take(&mut ticket.named);
        let has_upstream = self.shared.upstream.is_some();
        let serve = move || {
            let answer = match &self.shared.upstream {
                Some((url, agent)) => forward(agent, url, head.clone(), &body),
                None if http_body::is_grpc(&head.headers) => Ok(empty_grpc_answer()),
                None => Ok(own_answer(StatusCode::OK)),
            };
            let request = || {
                let start = content
                    .as_ref()
                    .map_or(&[][..], |all| &all[..all.len().min(1000)]);
                excerpt(
                    &[
                        format!("{} {} ", head.method, target(&head)).as_bytes(),
                        start,
                    ]
                    .concat(),
                )
            };
            let miss = |what: &str| {
                *locked(&self.shared.miss) = Some(format!("A request {what}: {}", request()));
            };
            match (&answer, &content) {
                (Err(error), _) => miss(&format!("could not be passed on ({error:#})")),
                // What became of a write says more.
                _ if head.method.is_safe() => {
                    locked(&self.shared.miss).get_or_insert_with(|| format!(
                        "No write was seen, and a read is not an effect: {}. If it writes only after a certain answer, \
                         pass its requests on to a test server with --effects http:URL",
                        request().trim_end()
                    ));
                }
                (Ok(answer), _) if !answer.status().is_success() => {
                    miss(&format!("was answered {}", answer.status()))
                }
                (_, Err(error)) if named.is_empty() => {
                    miss(&format!("had a body that could not be read ({error:#})"))
                }
                _ if named.is_empty() => {
                    miss("held no record's id as text, in its path or its body")
                }
                (_, content) => {
                    let query = head.uri.query().map(str::as_bytes);
                    let kind = Kind::of(&name, query.into_iter().chain(content.as_deref().ok()));
                    named
                        .into_iter()
                        .for_each(|slot| self.sink.effect(slot, kind.clone()));
                }
            }
            answer.unwrap_or_else(|_| own_answer(StatusCode::BAD_GATEWAY))
        };
        // Once it is on its way to the team's server, it counts whatever the client does.
        match has_upstream {
            true => Ok(tokio::task::spawn_blocking(serve).await?),
            false => Ok(serve()),
        }
    }
}

/// The method and the path, with `*` for each part that may differ from record to record.
fn name_of(head: &Parts) -> String {
    let is_fixed = |segment: &str| {
        let digits = segment.bytes().filter(u8::is_ascii_digit).count();
        digits == 0 || digits <= 2 && digits < segment.len() && segment.len() <= LONGEST_SEGMENT
    };
    let segments = head.uri.path().split('/');
    let shown = segments.map(|segment| if is_fixed(segment) { segment } else { "*" });
    format!("{} {}", head.method, Vec::from_iter(shown).join("/"))
}

fn target(head: &Parts) -> &str {
    head.uri
        .path_and_query()
        .map_or("/", |target| target.as_str())
}

/// A message in which no field is set, and the status OK.
fn empty_grpc_answer() -> Answer {
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from(0));
    let message = Full::new(Bytes::from_static(&[0; GRPC_PREFIX]));
    let mut answer = Response::new(
        message
            .with_trailers(std::future::ready(Some(Ok(trailers))))
            .boxed(),
    );
    let grpc = HeaderValue::from_static("application/grpc");
    answer.headers_mut().insert(header::CONTENT_TYPE, grpc);
    answer
}

fn own_answer(status: StatusCode) -> Answer {
    let mut answer = Response::new(Full::from("{}").boxed());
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

fn forward(agent: &Agent, url: &Secret, mut head: Parts, body: &[u8]) -> Result<Answer> {
    let rest = Some(target(&head)).filter(|target| *target != "/");
    let url = match rest {
        Some(rest) => format!("{}{rest}", url.expose().trim_end_matches('/')),
        None => url.expose().into(),
    };
    head.uri = url.parse().context("the URL of --effects is not valid")?;
    head.version = Version::HTTP_11;
    drop_hop_headers(&mut head.headers);
    let (mut head, mut body) = agent.run(Request::from_parts(head, body))?.into_parts();
    drop_hop_headers(&mut head.headers);
    let body = body.with_config().limit(LARGEST as u64).read_to_vec()?;
    Ok(Response::from_parts(head, Full::from(body).boxed()))
}
