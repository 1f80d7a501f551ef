//! Requests to a server of the trial's own, in HTTP/1 or HTTP/2. A write that is answered with
//! success is an effect of the records that its path and its body name.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Request, Response, StatusCode, Version};
use ureq::Agent;

use super::definition::{Attached, Effects, Found, WorkerSetup, excerpt};
use crate::downstream::bulk;
use crate::downstream::http::{
    self, Answer, Backend, Call, bulk_answer, json_answer, target, whole,
};
use crate::downstream::http_body::{self, GRPC_PREFIX, LARGEST};
use crate::network::Address;
use crate::placeholder::{self, HTTP};
use crate::sink::{EventSink, Kind};
use crate::source::EffectSource;
use commitbench_core::os::locked;
use commitbench_core::os::server::Server;
use commitbench_core::secret::Secret;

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
    /// What messages call it, and the address at which a program finds it without a placeholder.
    place: String,
    address: Option<Address>,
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
    sink: Arc<dyn EventSink>,
}

impl Api {
    pub fn new(source: &EffectSource) -> Self {
        let (upstream, address) = match source {
            EffectSource::Http(Some(url)) => {
                // A program that used the URL itself would have its path added twice.
                let has_path =
                    (url.whole.expose().parse::<hyper::Uri>()).is_ok_and(|url| url.path() != "/");
                let is_plain = url.whole.expose().starts_with("http:") && !has_path;
                (
                    Some(url.whole.clone()),
                    Address::of_url(url.whole.expose()).filter(|_| is_plain),
                )
            }
            EffectSource::HttpAt(address) => (None, Some(address.clone())),
            _ => (None, None),
        };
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
            place: source.server().unwrap_or_default(),
            address,
            servers: Vec::new(),
        }
    }
}

impl Effects for Api {
    fn attach(&mut self, worker: WorkerSetup, attached: &mut Attached) -> Result<()> {
        let endpoint = Arc::new(Endpoint {
            shared: Arc::clone(&self.shared),
            sink: Arc::clone(worker.sink),
        });
        let (request_gate, place) = (Arc::clone(worker.request_gate), self.place.clone());
        let server = self.servers.push_mut(Server::start(move |client| {
            http::serve(
                client,
                place.clone(),
                Arc::clone(&request_gate),
                Arc::clone(&endpoint),
            )
        })?);
        attached.routes.add_server(server, self.address.clone());
        if self.place == placeholder::mark(HTTP) || !attached.addresses.contains_key(HTTP) {
            (attached.addresses).insert(HTTP.into(), format!("http://{}", server.address));
        }
        Ok(())
    }

    fn read(&mut self, _: Duration, _: &mut dyn FnMut(Found)) -> Result<bool> {
        Ok(true)
    }

    fn describe(&self) -> String {
        let miss = locked(&self.shared.miss).clone();
        miss.unwrap_or_else(|| match &self.address {
            Some(address) => format!("No request came to {address}"),
            None => "No request came. Give it {http} as the address of its API".into(),
        })
    }
}

impl Backend for Endpoint {
    async fn answer(self: Arc<Self>, call: Call) -> Result<Answer> {
        let Call {
            head,
            body,
            content,
            name,
            named,
        } = call;
        let has_upstream = self.shared.upstream.is_some();
        let serve = move || {
            let answer = match &self.shared.upstream {
                Some((url, agent)) => forward(agent, url, head.clone(), &body),
                None if http_body::is_grpc(&head.headers) => Ok(empty_grpc_answer()),
                None => Ok(
                    match &bulk::items(head.uri.path(), content.as_deref().unwrap_or_default())[..]
                    {
                        [] => json_answer(StatusCode::OK, "{}".into()),
                        items => bulk_answer(&bulk::success(items)),
                    },
                ),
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
            answer.unwrap_or_else(|_| json_answer(StatusCode::BAD_GATEWAY, "{}".into()))
        };
        // Once it is on its way to the team's server, it counts whatever the client does.
        match has_upstream {
            true => Ok(tokio::task::spawn_blocking(serve).await?),
            false => Ok(serve()),
        }
    }
}

/// A message in which no field is set, and the status OK.
fn empty_grpc_answer() -> Answer {
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from(0));
    let message = whole(Bytes::from_static(&[0; GRPC_PREFIX]));
    let mut answer = Response::new(
        message
            .with_trailers(std::future::ready(Some(Ok(trailers))))
            .boxed_unsync(),
    );
    let grpc = HeaderValue::from_static("application/grpc");
    answer.headers_mut().insert(header::CONTENT_TYPE, grpc);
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
    Ok(Response::from_parts(head, whole(body)))
}
