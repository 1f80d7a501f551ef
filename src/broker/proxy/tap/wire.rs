//! What the proxy knows of a whole trial.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::watch;

use crate::broker::proxy::frames::Watched;
use crate::broker::proxy::guard::Guard;
use crate::broker::proxy::settlement::Settlement;
use crate::model::program::Seen;
use crate::model::record::Positions;
use crate::model::spec::ProxyRules;

/// What all the links of a trial share.
pub struct TrialWire {
    pub rules: ProxyRules,
    pub guard: Option<Arc<Guard>>,
    pub topic: Watched,
    /// Topics that a worker asked for, and that do not exist.
    pub missing: Mutex<BTreeSet<String>>,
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
    /// Whether a connection from another user's process was turned away.
    pub met_stranger: AtomicBool,
    /// Why the trial cannot go on, such as a frame that the proxy could not read.
    pub trouble: OnceLock<String>,
}

impl TrialWire {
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
