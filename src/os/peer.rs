//! Who is at the other end of a connection on loopback. Only Linux tells.

use std::net::{IpAddr, SocketAddr};

const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
/// A socket that has been closed shows root as its owner, so only this state counts.
const ESTABLISHED: &str = "01";
/// A table that changes while it is read may skip a row.
const READINGS: usize = 3;

pub fn can_tell() -> bool {
    std::path::Path::new(TABLES[0]).exists()
}

/// Whether this user owns the socket that has connected from `peer` to `own`.
pub fn is_same_user(peer: SocketAddr, own: SocketAddr) -> bool {
    let tables = TABLES.iter().cycle().take(READINGS * TABLES.len());
    let owner = tables
        .filter_map(|path| std::fs::read_to_string(path).ok())
        .find_map(|table| owner(&table, peer, own));
    owner == Some(rustix::process::geteuid().as_raw())
}

fn owner(table: &str, peer: SocketAddr, own: SocketAddr) -> Option<u32> {
    table
        .lines()
        .find_map(|row| match Vec::from_iter(row.split_whitespace())[..] {
            [_, local, remote, ESTABLISHED, _, _, _, user, ..]
                if address(local) == Some(peer) && address(remote) == Some(own) =>
            {
                user.parse().ok()
            }
            _ => None,
        })
}

/// The kernel writes an address as 32-bit words in the machine's own byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |at: usize| {
        Some(
            u32::from_str_radix(host.get(at..at + 8)?, 16)
                .ok()?
                .to_ne_bytes(),
        )
    };
    let bytes = (0..host.len())
        .step_by(8)
        .map(word)
        .collect::<Option<Vec<_>>>()?
        .concat();
    let host = match <[u8; 16]>::try_from(bytes) {
        Ok(long) => IpAddr::from(long).to_canonical(),
        Err(short) => IpAddr::from(<[u8; 4]>::try_from(short).ok()?),
    };
    Some(SocketAddr::new(host, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn only_the_live_socket_between_both_addresses_names_the_owner() {
        let find = |local: &str, state: &str| {
            let row = format!("0: {local}:C350 0100007F:2384 {state} 0:0 0:0 0 1001 0 77");
            owner(
                &row,
                ([127, 0, 0, 1], 50_000).into(),
                ([127, 0, 0, 1], 9092).into(),
            )
        };
        assert_eq!(find("0100007F", "01"), Some(1001));
        assert_eq!(find("0000000000000000FFFF00000100007F", "01"), Some(1001));
        assert_eq!([find("0200007F", "01"), find("0100007F", "05")], [None; 2]);
    }
}
