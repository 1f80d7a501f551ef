//! What becomes of each paused system call.

use std::collections::HashMap;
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
/// A lookup is over long before so many others have begun.
const MOST_LOOKUPS: usize = 1000;
const UNREADABLE: &str = "one of its processes does not let commitbench read its memory, so where it connects cannot be \
    controlled. Its connections were refused. It may run as another user, or have turned core dumps off with prctl";

pub struct Calls {
    router: Router,
    /// By the inode of the socket.
    lookups: HashMap<u64, Lookup>,
}

/// A socket that was meant for a name server. Resolvers check that an answer comes from there.
struct Lookup {
    server: RawAddress,
    /// The thread whose memory holds another address in its place, where, and which.
    rewritten: Option<(u32, u64, RawAddress)>,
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
        }
    }

    /// A call that cannot be understood fails.
    pub fn decide(&mut self, call: &Call) -> Reply {
        let is_receiving = matches!(call.number, libc::SYS_recvfrom | libc::SYS_recvmsg);
        if is_receiving && self.lookups.is_empty() {
            return Reply::Continue;
        }
        match Caller::new(call.thread) {
            Ok(caller) if is_receiving => {
                let _ = self.receive(&caller, call);
                Reply::Continue
            }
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
        if new != raw {
            caller.write(at, &new.0)?;
        }
        if is_lookup {
            if self.lookups.len() >= MOST_LOOKUPS {
                self.lookups.clear();
            }
            let lookup = Lookup {
                server: raw,
                rewritten: Some((caller.thread, at, new)),
            };
            self.lookups.insert(caller.inode(fd)?, lookup);
        }
        Ok(Reply::Continue)
    }

    /// Has the answer to a lookup seem to come from the server that was asked. The kernel writes no
    /// sender's address where it is told that there is no room for one.
    fn receive(&mut self, caller: &Caller, call: &Call) -> Result<()> {
        let [fd, message, _, _, from, from_length] = call.arguments;
        let Some(Lookup { server, rewritten }) = self.lookups.get_mut(&caller.inode(fd)?) else {
            return Ok(());
        };
        if let Some((_, at, new)) = rewritten.take_if(|(thread, ..)| *thread == caller.thread)
            && caller.address(at, new.0.len() as u32)? == new
        {
            caller.write(at, &server.0)?;
        }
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
