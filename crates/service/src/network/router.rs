//! Where each address leads, for one copy of a program.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use procfs::net::{TcpState, tcp, tcp6};
use tokio::task::JoinSet;

use super::address::{Address, Allowed, is_here};
use super::caller::Transport;
use super::dns;
use super::protocol::{self, Protocol};
use super::unnamed::Unnamed;
use commitbench_core::os::runtime::runtime;
use commitbench_core::os::server::Server;
use commitbench_kafka::broker::proxy::Link;

/// The system's log and its list of users.
const SYSTEM_SOCKETS: [&str; 4] = [
    "/dev/log",
    "/run/systemd/journal",
    "/run/systemd/userdb",
    "/var/lib/sss",
];
/// These would look a name up for the program. Its resolver goes on to DNS without them.
const RESOLVERS: [&str; 4] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/dbus",
    "/run/avahi-daemon",
];

#[derive(Clone, Copy)]
pub enum Route {
    /// A server of commitbench's own.
    To(SocketAddr),
    Unchanged,
    Refused,
}

/// What the flags and the trial say about one copy's network.
#[derive(Clone, Default)]
pub struct Routes {
    /// The first that matches applies.
    named: Vec<(Address, Route)>,
    /// Those that placeholders lead to.
    servers: Vec<SocketAddr>,
    /// Unix sockets, and folders that hold some.
    sockets: Vec<PathBuf>,
    pub kafka: Option<Arc<Link>>,
}

impl Routes {
    /// It comes before all that were added earlier.
    pub fn add(&mut self, address: Address, route: Route) {
        self.named.insert(0, (address, route));
    }

    pub fn add_server(&mut self, server: &Server, reached_at: impl IntoIterator<Item = Address>) {
        self.servers.push(server.address);
        (reached_at.into_iter()).for_each(|address| self.add(address, Route::To(server.address)));
    }

    pub fn allow(&mut self, allowed: Allowed) {
        match allowed {
            Allowed::Address(address) => self.add(address, Route::Unchanged),
            Allowed::Socket(path) => self.sockets.push(path.canonicalize().unwrap_or(path)),
        }
    }
}

pub struct Router {
    routes: Routes,
    pub(super) unnamed: Arc<Unnamed>,
    /// What has been decided. A caller may keep the rewritten address and use it again, so that leads to itself.
    decided: HashMap<(SocketAddr, Transport), SocketAddr>,
    /// By the inode of each socket that the program has bound: the port that it asked for.
    bound: HashMap<u64, u16>,
    own_sockets: HashSet<PathBuf>,
    /// One for each address that no flag names, to hear which protocol is spoken to it.
    stand_ins: Vec<Server>,
    datagram_stand_ins: JoinSet<()>,
}

impl Router {
    pub fn new(routes: Routes, unnamed: Arc<Unnamed>) -> Self {
        let servers = routes.servers.iter();
        Self {
            decided: servers
                .map(|&server| ((server, Transport::Tcp), server))
                .collect(),
            routes,
            unnamed,
            bound: HashMap::new(),
            own_sockets: HashSet::new(),
            stand_ins: Vec::new(),
            datagram_stand_ins: JoinSet::new(),
        }
    }

    /// Notes a socket that is being bound. Says whether it is to get any free port, so that copies can run side by side.
    pub(super) fn frees_port(&mut self, inode: u64, port: u16) -> bool {
        self.bound.insert(inode, port);
        let is_kept = |(address, route): &(Address, Route)| {
            matches!(route, Route::Unchanged) && address.is_local() && address.port == port
        };
        port != 0 && !self.routes.named.iter().any(is_kept)
    }

    pub(super) fn add_own_socket(&mut self, path: PathBuf) {
        self.own_sockets.insert(path);
    }

    /// Whether the program may connect to this Unix socket. If there is none, the kernel will say so.
    pub(super) fn admits_socket(&self, path: PathBuf) -> bool {
        let Some(real) = path
            .canonicalize()
            .ok()
            .filter(|_| !self.own_sockets.contains(&path))
        else {
            return true;
        };
        let is_in = |folders: &[&str]| folders.iter().any(|folder| real.starts_with(folder));
        let is_allowed = is_in(&SYSTEM_SOCKETS)
            || self
                .routes
                .sockets
                .iter()
                .any(|allowed| real.starts_with(allowed));
        if !is_allowed && !is_in(&RESOLVERS) {
            self.unnamed
                .add(path.display().to_string(), Protocol::UnixSocket);
        }
        is_allowed
    }

    /// `None` if the call is to be refused.
    pub(super) fn route(
        &mut self,
        to: SocketAddr,
        transport: Transport,
        may_be_ipv6: bool,
    ) -> Result<Option<SocketAddr>> {
        let is_tcp = transport == Transport::Tcp;
        let hosts = dns::hosts_of(to.ip()).into_iter();
        let names = Vec::from_iter(hosts.map(|host| Address {
            host,
            port: to.port(),
        }));
        let mut named = self.routes.named.iter();
        let route = named.find(|(address, _)| names.iter().any(|name| name.is_same(address)));
        let is_kafka =
            |link: &Arc<Link>| to.ip() == std::net::Ipv4Addr::LOCALHOST && link.has_port(to.port());
        if is_tcp && self.routes.kafka.as_ref().is_some_and(is_kafka) {
            return Ok(Some(to));
        }
        // The program may begin to listen after it has first tried the port.
        if is_tcp
            && route.is_none()
            && let Some(own) = self.own_listener(to)
        {
            return Ok(Some(own));
        }
        if let Some(&decided) = self.decided.get(&(to, transport)) {
            return Ok(Some(decided));
        }
        let new = match route.cloned() {
            Some((_, Route::To(server))) if is_tcp => server,
            Some((address, Route::Unchanged)) if dns::name_of(to.ip()).is_some() => {
                let real = address.resolve();
                if real.is_empty() {
                    self.unnamed.stop(format!(
                        "it connects to {address}, which is allowed, but whose host cannot be found. To go on without it, give --downstream {address}=none"
                    ));
                }
                let usable = real
                    .into_iter()
                    .filter(|real| real.is_ipv4() || may_be_ipv6);
                usable
                    .min_by_key(SocketAddr::is_ipv6)
                    .context("it has no address")?
            }
            Some((_, Route::Unchanged)) => to,
            Some((_, Route::Refused)) if is_tcp => return Ok(None),
            Some((_, Route::Refused)) => self.datagram_stand_in(None)?,
            _ if is_tcp => self.stand_in(names[0].clone())?,
            _ => self.datagram_stand_in(Some(names[0].clone()))?,
        };
        self.decided
            .extend([((to, transport), new), ((new, transport), new)]);
        Ok(Some(new))
    }

    /// Where the program itself listens, if that is what it means by this address.
    fn own_listener(&self, to: SocketAddr) -> Option<SocketAddr> {
        let may_be_bound = |&asked: &u16| {
            asked == to.port() || asked == 0 && !self.decided.contains_key(&(to, Transport::Tcp))
        };
        if dns::name_of(to.ip()).is_some()
            || !self.bound.values().any(may_be_bound)
            || !is_here(to.ip())
        {
            return None;
        }
        let sockets = [tcp, tcp6]
            .into_iter()
            .flat_map(|read| read().unwrap_or_default());
        let mut listening = sockets.filter(|socket| socket.state == TcpState::Listen);
        let own = listening.find(|socket| {
            let asked = self.bound.get(&socket.inode);
            asked.is_some_and(|&asked| [asked, socket.local_address.port()].contains(&to.port()))
        })?;
        // With another host, that port might be someone else's.
        let host = own.local_address.ip().to_canonical();
        Some(SocketAddr::new(
            if host.is_unspecified() { to.ip() } else { host },
            own.local_address.port(),
        ))
    }

    fn stand_in(&mut self, address: Address) -> Result<SocketAddr> {
        let (kafka, unnamed) = (self.routes.kafka.clone(), Arc::clone(&self.unnamed));
        let server = Server::start(move |client| {
            protocol::hear(client, address.clone(), kafka.clone(), Arc::clone(&unnamed))
        })?;
        Ok(self.stand_ins.push_mut(server).address)
    }

    /// Libraries connect a UDP socket only to learn their own address, so an address counts once it is sent something.
    fn datagram_stand_in(&mut self, address: Option<Address>) -> Result<SocketAddr> {
        let socket = runtime()?.block_on(tokio::net::UdpSocket::bind("127.0.0.1:0"))?;
        let (own, unnamed) = (socket.local_addr()?, Arc::clone(&self.unnamed));
        let discard = async move {
            while socket.recv(&mut [0]).await.is_ok() {
                (address.iter())
                    .for_each(|address| unnamed.add(address.to_string(), Protocol::Udp));
            }
        };
        self.datagram_stand_ins
            .spawn_on(discard, runtime()?.handle());
        Ok(own)
    }
}
