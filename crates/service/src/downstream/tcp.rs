//! A proxy for any TCP service. Whatever the client writes at once is one request.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use super::valve::{Request, Valve};
use crate::database;
use crate::placeholder;
use commitbench_core::error::refuse;
use commitbench_core::os::runtime::runtime;
use commitbench_core::os::server::Server;
use commitbench_core::secret::Secret;

const CONNECTING: Duration = Duration::from_secs(10);
const CHUNK: usize = 64 << 10;
/// Of what a client writes while it is stalled. Beyond that it has to wait.
const MOST_HELD: usize = 16 << 20;

#[derive(Clone)]
pub struct Downstream {
    pub name: String,
    /// Its `host:port`.
    pub address: String,
    /// For PostgreSQL: what its placeholder stands for, in place of the address.
    pub url: Option<Secret>,
}

impl Downstream {
    /// What its placeholders become, for a client that is to connect to `address`.
    pub fn placeholders(&self, address: &str) -> BTreeMap<String, String> {
        let (host, port) = address.rsplit_once(':').unwrap_or_default();
        match &self.url {
            Some(url) => [(
                self.name.clone(),
                database::url_at(url.expose(), host, port),
            )]
            .into(),
            None => (placeholder::of_downstream(&self.name).into_iter())
                .zip([address, host, port].map(String::from))
                .collect(),
        }
    }

    pub fn check(&self) -> Result<()> {
        let connect =
            async { tokio::time::timeout(CONNECTING, TcpStream::connect(&self.address)).await? };
        if let Err(error) = runtime()?.block_on(connect) {
            let Self { name, address, .. } = self;
            refuse!(
                "cannot connect to --downstream {name} at {address}: {error}. Start it, or correct the address."
            );
        }
        Ok(())
    }

    pub fn proxy(&self, valve: &Arc<Valve>) -> Result<Server> {
        let (place, address) = (placeholder::mark(&self.name), self.address.clone());
        let valve = Arc::clone(valve);
        Server::start(move |mut client| {
            let (place, address, valve) = (place.clone(), address.clone(), Arc::clone(&valve));
            async move {
                if relay(&mut client, &address, &place, &valve).await.is_err() {
                    // A reset, as from a server that has gone.
                    let _ = client.set_zero_linger();
                }
            }
        })
    }
}

async fn relay(
    client: &mut TcpStream,
    address: &str,
    place: &str,
    valve: &Arc<Valve>,
) -> Result<()> {
    ensure!(!valve.refuses(place, "a new connection", &[]));
    let mut server = TcpStream::connect(address).await?;
    server.set_nodelay(true)?;
    let ((from_client, mut to_client), (mut from_server, to_server)) =
        (client.split(), server.split());
    let answers = async {
        tokio::io::copy(&mut from_server, &mut to_client).await?;
        Ok(to_client.shutdown().await?)
    };
    tokio::try_join!(requests(from_client, to_server, place, valve), answers).map(drop)
}

async fn requests(
    mut client: ReadHalf<'_>,
    mut server: WriteHalf<'_>,
    place: &str,
    valve: &Arc<Valve>,
) -> Result<()> {
    let mut request = Vec::with_capacity(CHUNK);
    while client.read_buf(&mut request).await? > 0 {
        let Some(mut ticket) = valve.admit(Request {
            place,
            name: None,
            heading: Some(&request),
            parts: &[&request],
            can_fail_alone: false,
        }) else {
            anyhow::bail!("the downstream is out");
        };
        // A request whose client hangs up while it waits is lost on the way.
        let may_pass = loop {
            tokio::select! {
                biased;
                may_pass = ticket.pass() => break may_pass,
                read = client.read_buf(&mut request), if request.len() < MOST_HELD => ensure!(read? > 0),
            }
        };
        ensure!(may_pass);
        server.write_all(&request).await?;
        request.clear();
    }
    Ok(server.shutdown().await?)
}
