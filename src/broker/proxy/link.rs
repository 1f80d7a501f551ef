//! The loopback ports through which each worker reaches the cluster.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::connection;
use super::tap::{Aim, Hook, Tap, TrialWire};
use crate::ledger::Ledger;
use crate::model::spec::ProxyRules;
use crate::model::time::{Nanos, nanos};
use crate::os::runtime::runtime;
use crate::os::{clock, locked};

/// One trial's proxy. Dropping it closes every listener and connection.
pub struct Proxy {
    wire: Arc<TrialWire>,
    alive: watch::Sender<()>,
}

/// One worker's way to the cluster: a loopback port for each broker.
pub struct Link {
    tap: Tap,
    alive: watch::Receiver<()>,
    ports: Mutex<HashMap<String, u16>>,
    /// Each open connection watches this. A change closes them all, and new ones are turned away
    /// until this instant.
    down_until: watch::Sender<Nanos>,
}

impl Proxy {
    pub fn new(rules: ProxyRules, topic: &str) -> Self {
        let wire = TrialWire {
            rules,
            topic: topic.into(),
            commits: 0.into(),
            trouble: Default::default(),
        };
        Self {
            wire: Arc::new(wire),
            alive: watch::Sender::new(()),
        }
    }

    pub fn link(&self, ledger: Arc<Ledger>) -> Arc<Link> {
        Arc::new(Link {
            tap: Tap {
                wire: Arc::clone(&self.wire),
                ledger,
                orders: Mutex::default(),
            },
            alive: self.alive.subscribe(),
            ports: Mutex::default(),
            down_until: watch::Sender::new(0),
        })
    }

    pub fn trouble(&self) -> Option<&String> {
        self.wire.trouble.get()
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

    pub fn flush_before_commits(&self, flush: Hook) {
        locked(&self.tap.orders).flush = Some(flush);
    }

    /// Arms or disarms the rejection of the next commit, and says whether it was armed.
    pub fn reject_next_commit(&self, armed: bool) -> bool {
        std::mem::replace(&mut locked(&self.tap.orders).reject_next, armed)
    }

    /// Takes or gives up an aim, and says whether an earlier one was still waiting for its commit.
    pub fn aim(&self, aim: Option<Aim>) -> bool {
        std::mem::replace(&mut locked(&self.tap.orders).aim, aim).is_some()
    }

    pub fn is_aiming(&self) -> bool {
        locked(&self.tap.orders).aim.is_some()
    }

    /// A connection stays open until all that was sent on it has arrived.
    pub fn has_connections(&self) -> bool {
        !self.down_until.is_closed()
    }

    pub fn was_cut(&self) -> bool {
        *self.down_until.borrow() > 0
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
            && let Err(error) =
                connection::relay(&self.tap, client, broker, |address| self.port_for(address)).await
            && !error.is::<std::io::Error>()
        {
            self.tap.wire.trouble.get_or_init(|| format!("{error:#}"));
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
}
