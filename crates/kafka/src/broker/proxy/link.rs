//! The loopback ports through which each worker reaches the cluster.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::extra_member::ExtraMember;
use super::frames::Watched;
use super::namespace::Namespace;
use super::tap::{Admit, CommitHook, ConsumerRequest, Cut, Hook, Tap, TrialWire};
use super::{connection, upstream};
use crate::broker::observer::Observer;
use crate::broker::proxy::ProxyRules;
use crate::broker::proxy::Seen;
use crate::client::tls::Tls;
use commitbench_core::error::NoShareGroups;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::runtime::runtime;
use commitbench_core::os::server::listen;
use commitbench_core::os::{clock, locked, peer};
use commitbench_core::record::{Position, Positions, Sample, Settled};
use commitbench_core::time::{Nanos, nanos};

/// As the start of a frame's length, it would be over 350 MB.
const TLS_HANDSHAKE: [u8; 2] = [0x16, 0x03];

const SPEAKS_TLS: &str = "the program speaks TLS itself, so its requests can be neither seen nor kept from what is not the run's. \
    Have it take `security.protocol` from the settings that it is given, or connect without TLS: commitbench adds that on the way to a cluster that needs it";

/// One trial's proxy. Dropping it closes every listener and connection.
pub struct Proxy {
    wire: Arc<TrialWire>,
    alive: watch::Sender<()>,
}

/// One worker's way to the cluster: a loopback port for each broker.
pub struct Link {
    tap: Tap,
    /// For a cluster that uses TLS. The worker's own connections are always plain.
    tls: Option<Arc<Tls>>,
    alive: watch::Receiver<()>,
    ports: Mutex<HashMap<String, u16>>,
    /// Each open connection watches this. A change closes them all, and new ones are turned away
    /// until this instant.
    down_until: watch::Sender<Nanos>,
}

impl Proxy {
    /// Without a namespace, workers use the cluster's own names.
    pub fn new(rules: ProxyRules, topic: &str, namespace: Option<Arc<Namespace>>) -> Self {
        let alias = namespace.as_ref().map_or(topic, |own| &own.input);
        let wire = TrialWire {
            rules,
            topic: Watched::new(topic, alias),
            namespace,
            seen: Mutex::default(),
            commits: 0.into(),
            sent: watch::Sender::default(),
            kept_commits: Mutex::default(),
            settlement: Mutex::default(),
            lacks_share_groups: false.into(),
            requests: Mutex::default(),
            cuts: Mutex::default(),
            withdrawn: Default::default(),
            refused_another_user: false.into(),
            trouble: Default::default(),
        };
        Self {
            wire: Arc::new(wire),
            alive: watch::Sender::new(()),
        }
    }

    pub(super) fn tap(&self, number: usize, ledger: Arc<Ledger>, group: &str) -> Tap {
        Tap {
            wire: Arc::clone(&self.wire),
            ledger,
            number,
            group: group.into(),
            admit: Default::default(),
            orders: Mutex::default(),
        }
    }

    pub fn link(
        &self,
        number: usize,
        ledger: Arc<Ledger>,
        group: &str,
        tls: Option<Arc<Tls>>,
    ) -> Arc<Link> {
        Arc::new(Link {
            tap: self.tap(number, ledger, group),
            tls,
            alive: self.alive.subscribe(),
            ports: Mutex::default(),
            down_until: watch::Sender::new(0),
        })
    }

    /// Cuts the connection at the next such request of any worker, and at each for `time` after it.
    pub fn cut_at(&self, request: ConsumerRequest, time: Duration, on_cut: Hook) {
        let cut = Cut {
            time,
            began: None,
            on_cut,
        };
        locked(&self.wire.cuts).insert(request, cut);
    }

    pub fn stop_cutting(&self) {
        locked(&self.wire.cuts).clear();
    }

    /// Keeps these records from every later fetch. Each span must end where a batch does.
    pub fn withdraw(&self, records: Vec<Settled>) {
        let _ = self.wire.withdrawn.set(records);
    }

    pub fn on_sent(&self) -> impl Fn(Position) + Send + use<> {
        let wire = Arc::clone(&self.wire);
        move |position| wire.sent.send_modify(|sent| sent.set(position))
    }

    /// Adds what the embedded broker does not know to the offsets that it gave.
    pub fn add_kept_commits(&self, committed: &mut Positions) {
        let kept = locked(&self.wire.kept_commits);
        kept.iter().for_each(|position| committed.raise(position));
    }

    pub fn seen(&self) -> Seen {
        locked(&self.wire.seen).clone()
    }

    /// What a share group will not deliver again.
    pub fn settled(&self) -> Vec<Settled> {
        locked(&self.wire.settlement).settled(clock::now())
    }

    /// Gives where a share group stands, in place of a consumer group's committed offsets.
    pub fn share_observer(&self) -> Observer {
        let wire = Arc::clone(&self.wire);
        Observer::reading(move || {
            let asked_at = clock::now();
            let committed = locked(&wire.settlement).starts(asked_at);
            Some(Sample {
                asked_at,
                committed,
                ..Sample::default()
            })
        })
    }

    pub fn refused_another_user(&self) -> bool {
        self.wire.refused_another_user.load(Relaxed)
    }

    /// Fails if the trial cannot go on.
    pub fn check(&self) -> Result<()> {
        anyhow::ensure!(!self.wire.lacks_share_groups.load(Relaxed), NoShareGroups);
        self.wire
            .trouble
            .get()
            .map_or(Ok(()), |trouble| anyhow::bail!("{trouble}"))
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

    pub fn has_port(&self, port: u16) -> bool {
        locked(&self.ports).values().any(|&own| own == port)
    }

    /// Leads a connection that was meant for some other broker to one of the cluster's.
    pub fn take(self: &Arc<Self>, client: TcpStream) {
        let brokers = Vec::from_iter(locked(&self.ports).keys().cloned());
        // One of them may be down, so each try may meet another.
        let turn = RandomState::new().hash_one(0) as usize % brokers.len().max(1);
        if let Some(broker) = brokers.get(turn) {
            self.admit(client, broker);
        }
    }

    pub fn flush_before_commits(&self, flush: Hook) {
        locked(&self.tap.orders).flush = Some(flush);
    }

    pub fn before_commits(&self, hook: Option<CommitHook>) {
        locked(&self.tap.orders).before_commit = hook;
    }

    /// Rejects the next commit up to this many times, as long as the worker sends the same offsets.
    /// Gives how many rejections were left of the order before.
    pub fn reject_next_commit(&self, times: u32) -> u32 {
        std::mem::replace(&mut locked(&self.tap.orders).rejections, times)
    }

    /// Has `stop` called as the next commit leaves, which is then withheld. Says whether an earlier
    /// order was still waiting for its commit.
    pub fn stop_at_commit(&self, stop: Option<Hook>) -> bool {
        std::mem::replace(&mut locked(&self.tap.orders).stop_at_commit, stop).is_some()
    }

    pub fn awaits_commit(&self) -> bool {
        locked(&self.tap.orders).stop_at_commit.is_some()
    }

    /// Has a [`ExtraMember`] visit the worker's group, while the worker is stalled for `stall`, and gives
    /// where to learn how the visit ended.
    /// `None` if the worker has joined no group.
    pub fn add_extra_member(
        &self,
        session: Duration,
        stall: Duration,
    ) -> Result<Option<Receiver<Result<bool>>>> {
        let orders = locked(&self.tap.orders);
        let own = orders
            .members
            .iter()
            .find(|member| member.group.as_str() == self.tap.group);
        let Some((join, member)) = orders.join.clone().zip(own) else {
            return Ok(None);
        };
        let extra_member = ExtraMember {
            join,
            topic: self.tap.wire.topic.name.clone(),
            coordinator: member.coordinator.clone(),
            tls: self.tls.clone(),
            session,
            stalled_until: Instant::now() + stall,
        };
        let (left, receiver) = mpsc::channel();
        spawn(self.alive.clone(), async move {
            _ = left.send(extra_member.visit().await)
        })?;
        Ok(Some(receiver))
    }

    pub fn worker_ended(&self) {
        locked(&self.tap.wire.settlement).holder_ended(self.tap.number, clock::now());
    }

    pub fn admit_writes(&self, admit: Admit) {
        let _ = self.tap.admit.set(admit);
    }

    /// Takes a dead worker out of its group, and says whether that could be asked for. A cluster
    /// that needs a login hangs up, and then waits for the session to end.
    pub fn leave_group(&self) -> bool {
        let members = std::mem::take(&mut locked(&self.tap.orders).members);
        members
            .iter()
            .filter(|member| member.leave(self.tls.as_deref()).is_ok())
            .count()
            > 0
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
        let listener = listen()?;
        let port = listener.local_addr()?.port();
        let (link, address) = (Arc::clone(self), upstream.to_owned());
        spawn(self.alive.clone(), async move {
            while let Some(client) = accept(&listener, &link.tap.wire).await {
                link.admit(client, &address);
            }
        })?;
        ports.insert(upstream.into(), port);
        Ok(port)
    }

    fn admit(self: &Arc<Self>, client: TcpStream, upstream: &str) {
        let mut cuts = self.down_until.subscribe();
        if clock::now() >= *cuts.borrow() {
            let serving = Arc::clone(self).serve(client, upstream.into());
            let _ = spawn(self.alive.clone(), async move {
                tokio::select! {
                    () = serving => {}
                    _ = cuts.changed() => {}
                }
            });
        }
    }

    /// When the broker is down, the client sees its connection close.
    async fn serve(self: Arc<Self>, client: TcpStream, address: String) {
        if let Err(error) = self.relay(client, &address).await {
            self.tap.wire.note_failure(error);
        }
    }

    async fn relay(self: &Arc<Self>, client: TcpStream, address: &str) -> Result<()> {
        let wire = &self.tap.wire;
        // Whoever gets through acts under the user's certificate.
        if self.tls.as_ref().is_some_and(|tls| tls.has_identity) {
            let (from, to) = (client.peer_addr()?, client.local_addr()?);
            if !tokio::task::spawn_blocking(move || peer::is_same_user(from, to)).await? {
                wire.refused_another_user.store(true, Relaxed);
                return Ok(());
            }
        }
        let (broker, mut start) = (
            upstream::connect(address, self.tls.as_deref()).await?,
            [0; 2],
        );
        client.peek(&mut start).await?;
        anyhow::ensure!(start != TLS_HANDSHAKE, SPEAKS_TLS);
        connection::relay(&self.tap, client, broker, address, |other| {
            self.port_for(other)
        })
        .await
    }
}

async fn accept(listener: &TcpListener, wire: &TrialWire) -> Option<TcpStream> {
    let accepted = listener.accept().await;
    Some(
        accepted
            .map_err(|error| wire.note_failure(error.into()))
            .ok()?
            .0,
    )
}

/// Runs the task for as long as its proxy is alive.
fn spawn(
    mut alive: watch::Receiver<()>,
    task: impl Future<Output = ()> + Send + 'static,
) -> Result<()> {
    runtime()?.spawn(async move {
        tokio::select! {
            () = task => {}
            _ = alive.changed() => {}
        }
    });
    Ok(())
}
