//! Asks a cluster about itself, and explains why when it does not answer.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::groups::GroupList;
use rdkafka::metadata::Metadata;
use rdkafka::{ClientContext, Offset};

use crate::client::login::{LoggedIn, Open};
use crate::client::settings::{ClientSettings, config};
use crate::client::{partition_list, positions_in};
use commitbench_core::os::interrupt;
use commitbench_core::record::Positions;
use commitbench_core::secret::mask;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Default)]
struct ClientErrors(Mutex<Option<(Option<RDKafkaErrorCode>, String)>>);

impl ClientContext for ClientErrors {
    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code();
        // "All brokers are down" follows every failure and would hide its cause.
        if let (Ok(mut last), false) = (
            self.0.lock(),
            code == Some(RDKafkaErrorCode::AllBrokersDown),
        ) {
            *last = Some((code, reason.into()));
        }
    }
}

impl ConsumerContext for ClientErrors {}

/// A client outside any group.
pub struct Probe {
    client: LoggedIn<BaseConsumer<ClientErrors>>,
    address: String,
}

impl Probe {
    pub fn new(settings: &ClientSettings) -> Result<Self> {
        let common = &settings.common;
        let client = config(common)
            .set("isolation.level", "read_uncommitted")
            .set("reconnect.backoff.max.ms", "500")
            .open_with(ClientErrors::default())
            .context("the Kafka client cannot start with these settings")?;
        Ok(Self {
            client,
            address: common.get("bootstrap.servers").cloned().unwrap_or_default(),
        })
    }

    /// Waits for the cluster to answer, and returns its number of brokers.
    pub fn await_answer(&self) -> Result<usize> {
        let address = &self.address;
        let brokers = interrupt::retry(CONNECT_TIMEOUT, || {
            match (
                self.metadata(None, Duration::from_secs(2)),
                self.complaint(),
            ) {
                (Ok(metadata), _) => Ok(Some(metadata.brokers().len())),
                (_, Some((Some(RDKafkaErrorCode::Authentication), reason))) => {
                    bail!(
                        "authentication failed at {address}: {reason}\nCheck sasl.mechanism, and the user name and password or the token."
                    )
                }
                (_, Some((Some(RDKafkaErrorCode::SSL), reason))) => bail!(
                    "TLS failed at {address}: {reason}\nCheck that the trust store or ssl.ca.location holds the CA of the broker's certificate, \
                 and give a client certificate if the broker asks for one."
                ),
                _ => Ok(None),
            }
        })?;
        brokers.with_context(|| {
            let cause = self.complaint().map_or("no answer".into(), |(_, reason)| reason);
            format!("cannot reach a Kafka broker at {address}: {cause}\nCheck the address and security.protocol, and that the broker is up.")
        })
    }

    fn complaint(&self) -> Option<(Option<RDKafkaErrorCode>, String)> {
        while self.client.poll(Duration::from_millis(1)).is_some() {}
        let (code, reason) = self.client.context().0.lock().ok()?.clone()?;
        Some((code, mask(&reason)))
    }

    pub fn any_broker(&self) -> Result<i32> {
        Ok(self
            .metadata(None, REQUEST_TIMEOUT)?
            .brokers()
            .first()
            .context("the cluster lists no brokers")?
            .id())
    }

    pub fn groups(&self) -> Result<GroupList> {
        let list = || self.client.fetch_group_list(None, REQUEST_TIMEOUT);
        // A coordinator that is still loading its groups answers with an error.
        let listed = interrupt::retry(REQUEST_TIMEOUT, || Ok(list().ok()))?;
        listed
            .map_or_else(list, Ok)
            .context("cannot list the cluster's groups")
    }

    pub fn metadata(&self, topic: Option<&str>, timeout: Duration) -> Result<Metadata> {
        Ok(self.client.fetch_metadata(topic, timeout)?)
    }

    /// The median time of a small request.
    pub fn round_trip(&self, topic: &str) -> Result<Duration> {
        let mut times = Vec::new();
        for _ in 0..21 {
            let started = Instant::now();
            self.metadata(Some(topic), REQUEST_TIMEOUT)?;
            times.push(started.elapsed());
        }
        times.sort();
        Ok(times[times.len() / 2])
    }

    /// Each partition's first offset (`Offset::Beginning`) or next one (`Offset::End`).
    pub fn log_bounds(&self, topic: &str, partitions: u32, bound: Offset) -> Result<Positions> {
        let mut list = partition_list(topic, 0..partitions);
        list.set_all_offsets(bound)?;
        let answer = self.client.offsets_for_times(list, REQUEST_TIMEOUT)?;
        let bounds: Positions = positions_in(&answer).collect();
        anyhow::ensure!(
            bounds.iter().count() == partitions as usize,
            "a partition has no leader"
        );
        Ok(bounds)
    }
}
