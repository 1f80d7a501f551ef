//! Who is at the other end of a connection on loopback.

use std::net::SocketAddr;

use procfs::net::{TcpState, tcp, tcp6};

/// A table that changes while it is read may skip a row.
const READINGS: usize = 3;

/// Whether this user owns the socket that has connected from `peer` to `own`.
pub fn is_same_user(peer: SocketAddr, own: SocketAddr) -> bool {
    // Java connects to an IPv4 address from an IPv6 socket.
    let plain = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    let tables = (0..READINGS).flat_map(|_| [tcp, tcp6]);
    let mut sockets = tables.flat_map(|read| read().unwrap_or_default());
    // A socket that has been closed shows root as its owner.
    let socket = sockets.find(|socket| {
        socket.state == TcpState::Established
            && (plain(socket.local_address), plain(socket.remote_address)) == (peer, own)
    });
    socket.is_some_and(|socket| socket.uid == rustix::process::geteuid().as_raw())
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn only_a_live_socket_between_both_addresses_has_an_owner() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let own = listener.local_addr().unwrap();
        let client = TcpStream::connect(own).unwrap();
        let (_server, peer) = listener.accept().unwrap();
        assert!(is_same_user(peer, own));
        assert!(!is_same_user(([127, 0, 0, 2], peer.port()).into(), own));
        client.shutdown(std::net::Shutdown::Both).unwrap();
        assert!(!is_same_user(peer, own));
    }
}
