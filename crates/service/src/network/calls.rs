//! What becomes of each paused system call.

use std::collections::hash_map::{Entry, HashMap};
use std::hash::Hash;
use std::io::ErrorKind;
use std::mem::offset_of;

use anyhow::Result;

use super::caller::{Caller, RawAddress, Transport};
use super::dns;
use super::router::Router;
use super::seccomp::{Call, Reply};

/// The kernel sends no more in one call.
const MOST_MESSAGES: u64 = 1024;
const LENGTH_IN_MESSAGE: u64 = offset_of!(libc::msghdr, msg_namelen) as u64;
/// A lookup is over, and a thread has ended, long before so many others have begun.
const MOST_REMEMBERED: usize = 1000;
const UNREADABLE: &str = "one of its processes does not let commitbench read its memory, so where it connects cannot be \
    controlled. Its connections were refused. It may run as another user, or have turned core dumps off with prctl";

pub struct Calls {
    router: Router,
    /// By the inode of a socket: the name server that it was meant for. Resolvers check that an answer comes from there.
    lookups: HashMap<u64, RawAddress>,
    /// By thread: what its last call on a UDP socket has left in its memory.
    rewritten: HashMap<u32, Vec<Rewritten>>,
}

/// It is undone at the thread's next paused call. `getaddrinfo` connects to each of its results in place, to
/// sort them, and a resolver keeps its servers' addresses.
struct Rewritten {
    at: u64,
    old: RawAddress,
    new: RawAddress,
}

fn remember<K: Eq + Hash, V>(map: &mut HashMap<K, V>, key: K) -> Entry<'_, K, V> {
    if map.len() >= MOST_REMEMBERED {
        map.clear();
    }
    map.entry(key)
}

/// Where an address is in the caller's memory, and its length.
type Place = (u64, u32);

fn place_in_message(caller: &Caller, message: u64) -> Result<Place> {
    let length = u32::from_ne_bytes(caller.read(message + LENGTH_IN_MESSAGE)?);
    Ok((u64::from_ne_bytes(caller.read(message)?), length))
}

impl Calls {
    pub fn new(router: Router) -> Self {
        Self {
            router,
            lookups: HashMap::new(),
            rewritten: HashMap::new(),
        }
    }

    /// A call that cannot be understood fails.
    pub fn decide(&mut self, call: &Call) -> Reply {
        let rewritten = self.rewritten.remove(&call.thread).unwrap_or_default();
        let is_receiving = matches!(call.number, libc::SYS_recvfrom | libc::SYS_recvmsg);
        let may_be_answer = is_receiving && !self.lookups.is_empty();
        let is_harmless = is_receiving || call.number == libc::SYS_getsockname;
        if is_harmless && rewritten.is_empty() && !may_be_answer {
            return Reply::Continue;
        }
        let caller = Caller::new(call.thread).inspect(|caller| {
            for Rewritten { at, old, new } in rewritten {
                if caller
                    .address(at, new.0.len() as u32)
                    .is_ok_and(|now| now == new)
                {
                    let _ = caller.write(at, &old.0);
                }
            }
        });
        match caller {
            Ok(caller) if may_be_answer => {
                let _ = self.receive(&caller, call);
                Reply::Continue
            }
            _ if is_harmless => Reply::Continue,
            Ok(caller) => (self.address(&caller, call)).unwrap_or(Reply::Fail(libc::EHOSTUNREACH)),
            Err(error) => {
                // A process that is being killed has no memory left, and its files in /proc pass to root.
                let is_alive = || {
                    std::fs::read(format!("/proc/{}/cmdline", call.thread))
                        .is_ok_and(|line| !line.is_empty())
                };
                if error.kind() == ErrorKind::PermissionDenied && is_alive() {
                    self.router.unnamed.stop(UNREADABLE.into());
                }
                Reply::Fail(libc::EPERM)
            }
        }
    }

    fn address(&mut self, caller: &Caller, call: &Call) -> Result<Reply> {
        let [fd, pointer, count, _, to, to_length] = call.arguments;
        let messages = match call.number {
            libc::SYS_bind => return self.bind(caller, fd, (pointer, count as u32)),
            libc::SYS_connect => return self.send(caller, fd, (pointer, count as u32)),
            libc::SYS_sendto => return self.send(caller, fd, (to, to_length as u32)),
            libc::SYS_sendmmsg => MOST_MESSAGES.min((count as u32).into()),
            _ => 1,
        };
        for index in 0..messages {
            let place =
                place_in_message(caller, pointer + index * size_of::<libc::mmsghdr>() as u64)?;
            if let failure @ Reply::Fail(_) = self.send(caller, fd, place)? {
                return Ok(failure);
            }
        }
        Ok(Reply::Continue)
    }

    fn bind(&mut self, caller: &Caller, fd: u64, (at, length): Place) -> Result<Reply> {
        let raw = caller.address(at, length)?;
        if let Some(address) = raw.on_internet() {
            if self.router.frees_port(caller.inode(fd)?, address.port()) {
                caller.write(at, &raw.without_port().0)?;
            }
        } else if let Some(path) = caller.path(&raw)? {
            self.router.add_own_socket(path);
        }
        Ok(Reply::Continue)
    }

    fn send(&mut self, caller: &Caller, fd: u64, (at, length): Place) -> Result<Reply> {
        if at == 0 {
            return Ok(Reply::Continue);
        }
        let refused = Reply::Fail(libc::ECONNREFUSED);
        let raw = caller.address(at, length)?;
        let Some(address) = raw.on_internet() else {
            let may_pass = caller
                .path(&raw)?
                .is_none_or(|path| self.router.admits_socket(path));
            return Ok(if may_pass { Reply::Continue } else { refused });
        };
        let Some(transport) = caller.transport(fd)? else {
            return Ok(Reply::Fail(libc::EPERM));
        };
        let is_lookup = address.port() == dns::PORT;
        let new = match transport {
            Transport::Udp if is_lookup || address == dns::server()? => Some(dns::server()?),
            Transport::Tcp if is_lookup => None,
            _ => self.router.route(address, transport, raw.is_ipv6())?,
        };
        let Some(new) = new.map(|new| raw.changed_to(new)).transpose()? else {
            return Ok(refused);
        };
        if is_lookup {
            remember(&mut self.lookups, caller.inode(fd)?).insert_entry(raw.clone());
        }
        if new != raw {
            caller.write(at, &new.0)?;
            if transport == Transport::Udp {
                let own = remember(&mut self.rewritten, caller.thread).or_default();
                own.push(Rewritten { at, old: raw, new });
            }
        }
        Ok(Reply::Continue)
    }

    /// Has the answer to a lookup seem to come from the server that was asked. The kernel writes no
    /// sender's address where it is told that there is no room for one.
    fn receive(&mut self, caller: &Caller, call: &Call) -> Result<()> {
        let [fd, message, _, _, from, from_length] = call.arguments;
        let Some(server) = self.lookups.get(&caller.inode(fd)?) else {
            return Ok(());
        };
        let (at, length_at) = match call.number {
            libc::SYS_recvmsg => (
                place_in_message(caller, message)?.0,
                message + LENGTH_IN_MESSAGE,
            ),
            _ => (from, from_length),
        };
        if at != 0 && u32::from_ne_bytes(caller.read(length_at)?) as usize >= server.0.len() {
            caller.write(at, &server.0)?;
            caller.write(length_at, &[0; 4])?;
        }
        Ok(())
    }
}
