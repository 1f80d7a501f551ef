//! What the proxy knows of a whole trial.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::watch;

use super::cuts::{ConsumerRequest, Cut};
use crate::broker::proxy::ProxyRules;
use crate::broker::proxy::frames::Watched;
use crate::broker::proxy::namespace::Namespace;
use crate::broker::proxy::settlement::Settlement;
use commitbench_core::record::{Positions, Settled};
use serde::{Deserialize, Serialize};

/// What all the links of a trial share.
pub struct TrialWire {
    pub rules: ProxyRules,
    pub namespace: Option<Arc<Namespace>>,
    pub topic: Watched,
    pub seen: Mutex<Seen>,
    pub commits: AtomicU64,
    /// The last offset that a live producer has sent to each partition.
    pub sent: watch::Sender<Positions>,
    /// Those that the embedded broker rejected, and that Kafka would have accepted.
    pub kept_commits: Mutex<Positions>,
    pub settlement: Mutex<Settlement>,
    /// Whether a broker's handshake showed that it has no share groups.
    pub lacks_share_groups: AtomicBool,
    /// How many requests of each kind the workers have made, for `--request-fault`.
    pub requests: Mutex<HashMap<i16, u64>>,
    pub cuts: Mutex<BTreeMap<ConsumerRequest, Cut>>,
    /// The records that no fetch is to get.
    pub withdrawn: OnceLock<Vec<Settled>>,
    /// Whether a connection from another user's process was turned away.
    pub refused_another_user: AtomicBool,
    /// Why the trial cannot go on, such as a frame that the proxy could not read.
    pub trouble: OnceLock<String>,
}

impl TrialWire {
    /// What the workers call a topic.
    pub fn own_name<'a>(&'a self, topic: &'a str) -> &'a str {
        (self.namespace.as_ref()).map_or(topic, |namespace| namespace.own_topic(topic))
    }

    /// A connection that breaks is the client's to get over. Anything else ends the trial.
    pub fn note_failure(&self, error: anyhow::Error) {
        let cause = match error.downcast_ref().map(std::io::Error::raw_os_error) {
            Some(Some(libc::EMFILE | libc::ENFILE)) => {
                "the proxy ran out of open files. Lower --consumers or --jobs, or have the hard limit (`ulimit -Hn`) raised".into()
            }
            Some(_) => return,
            None => format!("{error:#}"),
        };
        let _ = self.trouble.set(cause);
    }
}

/// What the proxy learnt about a program from its requests. Topics have the names that it gives them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    /// What its client calls itself and its assignors, which tells its library.
    pub names: BTreeSet<String>,
    /// The groups in which it reads the trial's topic.
    pub groups: BTreeSet<String>,
    /// What else it subscribes to.
    pub other_topics: BTreeSet<String>,
    /// The topics that it writes to.
    pub outputs: BTreeSet<String>,
    pub requests: BTreeSet<ConsumerRequest>,
    /// Whether a write that was stalled or failed had `acks=0`.
    pub writes_without_acks: bool,
}
