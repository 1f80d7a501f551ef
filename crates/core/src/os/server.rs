//! A server on a loopback port, which lasts until it is dropped.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::runtime::runtime;

/// Accepting fails when open files run out, and would fail again at once.
const AFTER_FAILURE: Duration = Duration::from_millis(10);

pub struct Server {
    pub address: SocketAddr,
    _accepting: JoinSet<()>,
}

impl Server {
    pub fn start<F: Future<Output: Send> + Send + 'static>(
        serve: impl Fn(TcpStream) -> F + Send + 'static,
    ) -> Result<Self> {
        let (listener, mut accepting) = (listen()?, JoinSet::new());
        let address = listener.local_addr()?;
        let accept = async move {
            let mut connections = JoinSet::new();
            loop {
                match listener.accept().await {
                    Ok((client, _)) => {
                        let _ = client.set_nodelay(true);
                        connections.spawn(serve(client));
                    }
                    Err(_) => tokio::time::sleep(AFTER_FAILURE).await,
                }
                while connections.try_join_next().is_some() {}
            }
        };
        accepting.spawn_on(accept, runtime()?.handle());
        Ok(Self {
            address,
            _accepting: accepting,
        })
    }
}

pub fn listen() -> Result<TcpListener> {
    let listener = std::net::TcpListener::bind(("127.0.0.1", 0))?;
    listener.set_nonblocking(true)?;
    let _inside = runtime()?.enter();
    Ok(TcpListener::from_std(listener)?)
}
