//! A thread whose system call is paused: its memory, its sockets, and the addresses that it has written.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Error, ErrorKind, Result};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

const LONGEST_ADDRESS: usize = size_of::<libc::sockaddr_storage>();

pub struct Caller {
    pub thread: u32,
    memory: File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transport {
    Tcp,
    Udp,
}

/// The bytes of a `sockaddr`.
#[derive(Clone, PartialEq)]
pub struct RawAddress(pub Vec<u8>);

impl Caller {
    pub fn new(thread: u32) -> Result<Self> {
        let memory = File::options()
            .read(true)
            .write(true)
            .open(format!("/proc/{thread}/mem"))?;
        Ok(Self { thread, memory })
    }

    /// Writes a byte of its stack back as it was.
    pub fn check_access(&self) -> Result<()> {
        let stat =
            procfs::process::Process::new(self.thread as i32).and_then(|process| process.stat());
        let at = stat.map_err(Error::other)?.startstack;
        self.write(at, &self.read::<1>(at)?)
    }

    pub fn read<const N: usize>(&self, at: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, at).and(Ok(bytes))
    }

    pub fn address(&self, at: u64, length: u32) -> Result<RawAddress> {
        let mut bytes = vec![0; LONGEST_ADDRESS.min(length as usize)];
        self.memory
            .read_exact_at(&mut bytes, at)
            .and(Ok(RawAddress(bytes)))
    }

    pub fn write(&self, at: u64, bytes: &[u8]) -> Result<()> {
        self.memory.write_all_at(bytes, at)
    }

    fn descriptor(&self, fd: u64) -> String {
        format!("/proc/{}/fd/{}", self.thread, fd as i32)
    }

    pub fn inode(&self, fd: u64) -> Result<u64> {
        Ok(std::fs::metadata(self.descriptor(fd))?.ino())
    }

    /// `None` for any other kind of socket, such as a raw one.
    pub fn transport(&self, fd: u64) -> Result<Option<Transport>> {
        let mut name = [0; 32];
        rustix::fs::getxattr(self.descriptor(fd), "system.sockprotoname", &mut name[..])?;
        Ok(match name.strip_prefix(b"MP").unwrap_or(&name) {
            [b'T', b'C', b'P', ..] => Some(Transport::Tcp),
            [b'U', b'D', b'P', ..] => Some(Transport::Udp),
            _ => None,
        })
    }

    /// The file of a Unix socket. `None` for an abstract socket, and for any other family.
    pub fn path(&self, address: &RawAddress) -> Result<Option<PathBuf>> {
        let name = address
            .0
            .get(2..)
            .filter(|_| address.family() == libc::AF_UNIX);
        match name.and_then(|name| name.split(|&byte| byte == 0).next()) {
            None | Some([]) => Ok(None),
            Some(name) => {
                let folder = std::fs::read_link(format!("/proc/{}/cwd", self.thread))?;
                Ok(Some(folder.join(OsStr::from_bytes(name))))
            }
        }
    }
}

impl RawAddress {
    fn field<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.0.get(at..at + N)?.try_into().ok()
    }

    fn family(&self) -> i32 {
        self.field(0)
            .map_or(libc::AF_UNSPEC, |bytes| u16::from_ne_bytes(bytes).into())
    }

    pub fn is_ipv6(&self) -> bool {
        self.family() == libc::AF_INET6
    }

    /// Java reaches an IPv4 address from an IPv6 socket. It is given here as IPv4.
    pub fn on_internet(&self) -> Option<SocketAddr> {
        let ip = match self.family() {
            libc::AF_INET => Ipv4Addr::from(self.field::<4>(4)?).into(),
            libc::AF_INET6 => Ipv6Addr::from(self.field::<16>(8)?).to_canonical(),
            _ => return None,
        };
        Some(SocketAddr::new(ip, u16::from_be_bytes(self.field(2)?)))
    }

    /// Another address in the same family. This one must be [`Self::on_internet`].
    pub fn changed_to(&self, new: SocketAddr) -> Result<Self> {
        let mut bytes = self.0.clone();
        bytes[2..4].copy_from_slice(&new.port().to_be_bytes());
        match (new.ip(), self.is_ipv6()) {
            (IpAddr::V4(ip), false) => bytes[4..8].copy_from_slice(&ip.octets()),
            (IpAddr::V4(ip), true) => bytes[8..24].copy_from_slice(&ip.to_ipv6_mapped().octets()),
            (IpAddr::V6(ip), true) => bytes[8..24].copy_from_slice(&ip.octets()),
            (IpAddr::V6(_), false) => return Err(ErrorKind::AddrNotAvailable.into()),
        }
        Ok(Self(bytes))
    }

    pub fn without_port(&self) -> Self {
        let mut bytes = self.0.clone();
        bytes[2..4].fill(0);
        Self(bytes)
    }
}
