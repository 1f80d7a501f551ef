//! Stands on the workers' link to any broker. It adds a round trip, rejects chosen commits, cuts
//! connections, and counts and times commits independently of the client.

mod connection;
mod frames;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::client::codes;
use crate::model::chance::chance;
use crate::model::distribution::Distribution;
use crate::model::time::{Nanos, nanos};
use crate::model::trial::Commits;
use crate::os::runtime::runtime;
use crate::os::{clock, locked};

pub struct Rules {
    pub rtt: Duration,
    /// The trial's commit requests to reject, from 1.
    pub reject: Vec<u64>,
    /// The share of the rest to reject, chosen by `seed`.
    pub reject_share: f64,
    pub seed: u64,
    pub error: i16,
}

/// What passed through.
#[derive(Clone, Default)]
pub struct Seen {
    pub commits: Commits,
    pub latency: Distribution,
    /// A frame that the proxy could not read.
    pub trouble: Option<String>,
}

struct Shared {
    rules: Rules,
    seen: Mutex<Seen>,
}

/// One trial's proxy. Dropping it closes every listener and connection.
pub struct Proxy {
    shared: Arc<Shared>,
    alive: watch::Sender<()>,
}

/// One worker's way to the cluster: a loopback port for each broker.
pub struct Link {
    shared: Arc<Shared>,
    alive: watch::Receiver<()>,
    ports: Mutex<HashMap<String, u16>>,
    reject_next: AtomicBool,
    /// A change closes every connection. New ones are turned away until this instant.
    down_until: watch::Sender<Nanos>,
}

impl Proxy {
    pub fn new(rules: Rules) -> Self {
        Self {
            shared: Arc::new(Shared {
                rules,
                seen: Mutex::default(),
            }),
            alive: watch::Sender::new(()),
        }
    }

    pub fn link(&self) -> Arc<Link> {
        Arc::new(Link {
            shared: Arc::clone(&self.shared),
            alive: self.alive.subscribe(),
            ports: Mutex::default(),
            reject_next: AtomicBool::new(false),
            down_until: watch::Sender::new(0),
        })
    }

    pub fn seen(&self) -> Seen {
        locked(&self.shared.seen).clone()
    }

    pub fn trouble(&self) -> Option<String> {
        locked(&self.shared.seen).trouble.clone()
    }
}

impl Link {
    /// The `bootstrap.servers` that lead to `upstream` through this link.
    pub fn bootstrap(self: &Arc<Self>, upstream: &str) -> Result<String> {
        let addresses = upstream
            .split(',')
            .map(|address| Ok(format!("127.0.0.1:{}", self.port_for(address)?)));
        Ok(addresses.collect::<Result<Vec<_>>>()?.join(","))
    }

    pub fn reject_next_commit(&self) {
        self.reject_next.store(true, Ordering::SeqCst);
    }

    pub fn cut(&self, outage: Duration) {
        self.down_until.send_replace(clock::now() + nanos(outage));
    }

    fn port_for(self: &Arc<Self>, upstream: &str) -> Result<u16> {
        let mut ports = locked(&self.ports);
        if let Some(&port) = ports.get(upstream) {
            return Ok(port);
        }
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let _inside = runtime()?.enter();
        let listener = TcpListener::from_std(listener)?;
        self.spawn(Arc::clone(self).accept(listener, upstream.to_owned()));
        ports.insert(upstream.into(), port);
        Ok(port)
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, upstream: String) {
        while let Ok((client, _)) = listener.accept().await {
            let mut cuts = self.down_until.subscribe();
            if clock::now() < *cuts.borrow() {
                continue;
            }
            let serving = Arc::clone(&self).serve(client, upstream.clone());
            self.spawn(async move {
                tokio::select! {
                    () = serving => {}
                    _ = cuts.changed() => {}
                }
            });
        }
    }

    /// When the broker is down, the client sees its connection close.
    async fn serve(self: Arc<Self>, client: TcpStream, upstream: String) {
        if let Ok(broker) = TcpStream::connect(upstream).await
            && let Err(error) = connection::relay(&self, client, broker).await
            && !error.is::<std::io::Error>()
        {
            locked(&self.shared.seen).trouble = Some(format!("{error:#}"));
        }
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut alive = self.alive.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = task => {}
                _ = alive.changed() => {}
            }
        });
    }

    /// Counts a commit request, and gives the error to reject it with, if any.
    fn commit_requested(&self) -> Option<i16> {
        let rules = &self.shared.rules;
        let mut seen = locked(&self.shared.seen);
        seen.commits.requested += 1;
        let chosen = self.reject_next.swap(false, Ordering::SeqCst)
            || rules.reject.contains(&seen.commits.requested)
            || chance(rules.seed, seen.commits.requested) < rules.reject_share;
        chosen.then_some(rules.error)
    }

    fn commit_answered(&self, error: i16, latency: Nanos) {
        let mut seen = locked(&self.shared.seen);
        seen.latency.record(latency);
        seen.commits
            .count_answers((error != 0).then(|| codes::name(error)), 1);
    }
}
