//! The addresses that a run's programs have tried and that no flag names, with the flags that would name them.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::address::Address;
use super::protocol::Protocol;
use commitbench_core::error::refuse;
use commitbench_core::format::printable;
use commitbench_core::os::locked;
use commitbench_core::shell::quote;

/// After the first such address, a program gets this long to show its others.
const COLLECTING: Duration = Duration::from_secs(2);
const MOST_LISTED: usize = 20;

#[derive(Default)]
pub struct Unnamed {
    /// The server of `--store`, which is the likely place for a connection in its protocol.
    store: Option<Address>,
    /// Each with when it was first tried.
    tried: Mutex<BTreeMap<String, (Protocol, Instant)>>,
    /// Any other reason to stop the run.
    reason: OnceLock<String>,
}

impl Unnamed {
    pub fn new(store: Option<Address>) -> Self {
        Self {
            store,
            ..Self::default()
        }
    }

    /// What an address has been heard to speak outweighs a silence. Kafka needs no flag.
    pub(super) fn add(&self, address: String, protocol: Protocol) {
        let mut tried = locked(&self.tried);
        let (known, _) = tried.entry(address).or_insert((protocol, Instant::now()));
        if protocol != Protocol::Silent && [Protocol::Silent, Protocol::Kafka].contains(known) {
            *known = protocol;
        }
    }

    pub fn stop(&self, reason: String) {
        let _ = self.reason.set(reason);
    }

    /// Fails if the run must stop. With `is_last`, there may be no later chance to say so.
    pub fn check(&self, is_last: bool) -> Result<()> {
        let tried = locked(&self.tried);
        let unnamed = Vec::from_iter(
            tried
                .iter()
                .filter(|(_, (protocol, _))| *protocol != Protocol::Kafka),
        );
        if let Some(reason) = self.reason.get() {
            refuse!("the service was stopped: {reason}.");
        }
        if unnamed
            .iter()
            .any(|(_, (_, since))| is_last || since.elapsed() > COLLECTING)
        {
            let listed = unnamed.iter().take(MOST_LISTED);
            refuse!(
                "the service tried to connect to {} that you have not allowed, so it was stopped. Nothing was sent there. Add one flag for each address:\n{}",
                if unnamed.len() == 1 {
                    "an address".into()
                } else {
                    format!("{} addresses", unnamed.len())
                },
                String::from_iter(
                    listed.map(
                        |(address, (protocol, _))| self.choices(&printable(address), *protocol)
                    )
                )
                .trim_end()
            );
        }
        Ok(())
    }

    fn choices(&self, address: &str, protocol: Protocol) -> String {
        let port = address.rsplit(':').next().unwrap_or_default();
        let target = match &self.store {
            Some(store) if protocol == Protocol::Postgres => store.to_string(),
            _ => format!("localhost:{port}"),
        };
        let (has_server, has_port) = (
            ![Protocol::Udp, Protocol::UnixSocket].contains(&protocol),
            protocol != Protocol::UnixSocket,
        );
        let flags = [
            (
                protocol == Protocol::Http,
                "--effects",
                format!("http://{address}"),
                "if these calls are the records' effects. commitbench plays the server",
            ),
            (
                has_server,
                "--downstream",
                format!("{address}={target}"),
                "to redirect it to a test server, whose address goes after the =",
            ),
            (
                has_port,
                "--downstream",
                format!("{address}=none"),
                "to refuse it, if the service works without it",
            ),
            (
                true,
                "--allow",
                address.into(),
                "to let it through. No failures are injected there",
            ),
        ];
        let flags = flags.into_iter().filter(|(applies, ..)| *applies);
        let lines = Vec::from_iter(
            flags.map(|(_, flag, value, purpose)| (format!("{flag} {}", quote(&value)), purpose)),
        );
        let width = lines.iter().map(|(flag, _)| flag.len()).max().unwrap_or(0);
        let remark = match protocol {
            Protocol::Tls => {
                ". If this is Kafka, or an API for commitbench to answer, have the service connect without TLS"
            }
            Protocol::UnixSocket => ". For a database, have the service connect by TCP",
            _ => "",
        };
        let lines = lines
            .iter()
            .map(|(flag, purpose)| format!("    {flag:width$}  {purpose}\n"));
        format!(
            "\n  {address} ({}){remark}\n{}",
            protocol.name(),
            String::from_iter(lines)
        )
    }
}
