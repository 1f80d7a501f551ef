//! An address as a user writes it.

use std::fmt;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    /// In lower case, and without the brackets of IPv6.
    pub host: String,
    pub port: u16,
}

/// A value of `--allow`.
#[derive(Clone, Debug, PartialEq)]
pub enum Allowed {
    Address(Address),
    /// The file of a Unix socket.
    Socket(PathBuf),
}

impl Address {
    /// That of an `http://` or `https://` URL.
    pub fn of_url(url: &str) -> Option<Self> {
        let url: hyper::Uri = url.parse().ok()?;
        let usual = match url.scheme_str()? {
            "http" => 80,
            "https" => 443,
            _ => return None,
        };
        let has_port = url
            .authority()?
            .as_str()
            .rsplit(['@', ']'])
            .next()?
            .contains(':');
        let port = if has_port { url.port_u16()? } else { usual };
        format!("{}:{port}", url.host()?).parse().ok()
    }

    pub fn is_local(&self) -> bool {
        ["localhost", "127.0.0.1", "::1"].contains(&self.host.as_str())
    }

    /// Empty if the host cannot be looked up.
    pub fn resolve(&self) -> Vec<SocketAddr> {
        (self.host.as_str(), self.port)
            .to_socket_addrs()
            .into_iter()
            .flatten()
            .collect()
    }

    /// As [`Self::is_same`], for two servers that exist. One may go by several names.
    pub fn is_same_server(&self, other: &Self) -> bool {
        let meet = |one: &SocketAddr, other: &SocketAddr| {
            one == other || is_here(one.ip()) && is_here(other.ip())
        };
        self.is_same(other)
            || self.port == other.port && {
                let others = other.resolve();
                (self.resolve().iter()).any(|one| others.iter().any(|other| meet(one, other)))
            }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.port == other.port && (self.host == other.host || self.is_local() && other.is_local())
    }
}

/// Whether it is one of this machine's own. Only those can be bound.
pub fn is_here(ip: IpAddr) -> bool {
    UdpSocket::bind((ip, 0)).is_ok()
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write HOST:PORT, as in localhost:4318";
        let (host, port) = text.trim().rsplit_once(':').ok_or(FORM)?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let host = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.to_canonical().to_string(),
            Err(_) if !host.is_empty() && host.chars().all(is_plain) => {
                host.trim_end_matches('.').to_lowercase()
            }
            Err(_) => return Err(FORM),
        };
        match port.parse() {
            Ok(port @ 1..) => Ok(Self { host, port }),
            _ => Err(FORM),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Socket(path) => path.display().fmt(f),
        }
    }
}

impl FromStr for Allowed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.starts_with('/') {
            true => Ok(Self::Socket(text.into())),
            false => text.parse().map(Self::Address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_the_same_however_it_is_written() {
        let address = |text: &str| text.parse::<Address>().unwrap();
        assert!(address("[::1]:80").is_same(&address("LocalHost:80")));
        assert!(address("127.0.0.2:80").is_same_server(&address("localhost:80")));
        assert!(!address("db.test:80").is_same(&address("db.test:81")));
        assert_eq!(
            Address::of_url("https://me:pw@DB.test./a"),
            Some(address("db.test:443"))
        );
        assert_eq!(
            Address::of_url("http://[::1]").unwrap().to_string(),
            "[::1]:80"
        );
        assert_eq!(Address::of_url("http://db.test:99999"), None);
        assert!(
            ["db.test", "db.test:0", ":80", "a b:80", "http://db.test:80"]
                .iter()
                .all(|text| text.parse::<Address>().is_err())
        );
    }
}
