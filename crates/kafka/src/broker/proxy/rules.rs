//! What a trial's proxy does to the requests that pass through it.

use std::time::Duration;

use commitbench_core::time::HumanDuration;
use serde::{Deserialize, Serialize};

use super::request_fault::RequestFault;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ProxyRules {
    pub rtt: HumanDuration,
    /// The share of commits to reject, chosen by `seed`.
    pub reject_share: f64,
    pub seed: u64,
    /// For a rejected commit. With 0, it is the one that Kafka would send.
    pub error: i16,
    #[serde(default)]
    pub faults: Vec<RequestFault>,
    /// Whether the proxy reports assignments for workers that cannot.
    #[serde(default)]
    pub reports_assignments: bool,
    /// For a share group: how often it delivers a record before archiving it.
    #[serde(default)]
    pub delivery_limit: Option<u16>,
    /// Whether an unknown client meets the embedded broker.
    #[serde(default)]
    pub is_mock: bool,
    /// Whether the proxy answers fetches for the embedded broker, as Kafka would.
    #[serde(default)]
    pub answers_fetches: bool,
    /// Whether it keeps the commits that the embedded broker rejects during a rebalance, as Kafka would.
    #[serde(default)]
    pub keeps_commits: bool,
}

impl ProxyRules {
    /// How long a dead client's connection stays open after its last request has arrived.
    pub const LINGER: Duration = Duration::from_millis(20);
}
