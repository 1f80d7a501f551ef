//! What goes into a worker's ledger: its own reports, and what the proxy saw on its link.

use serde::{Deserialize, Serialize};

use crate::record::{Position, RecordId};
use crate::time::Nanos;

/// Stands for the number of a commit that the client made on its own timer.
pub const TIMER_COMMIT: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub at: Nanos,
    pub event: Event,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// The handler's effect.
    Handled(RecordId),
    /// The handler has been called. A kill before its `Handled` interrupts the call.
    Began(RecordId),
    /// A buffer has been written. A `Handled` follows for each of its records.
    Flushed {
        records: u64,
    },
    /// The worker has started and warmed up, having used this much processor time.
    Ready {
        cpu: Nanos,
    },
    /// The worker's first record has arrived.
    FirstRecord,
    /// Commits are numbered from 1 in each worker.
    CommitRequested {
        commit: u64,
    },
    /// `error` is a Kafka or librdkafka error code, 0 for success.
    CommitAnswered {
        commit: u64,
        error: i16,
    },
    /// One partition of an acknowledged commit.
    Committed(Position),
    /// The loop has just spent this long in a commit call.
    Blocked {
        nanos: Nanos,
    },
    Assigned {
        partition: u32,
    },
    /// `lost` when the group had already given up on this worker.
    Revoked {
        partition: u32,
        lost: bool,
    },
    /// The client has delivered all that the partition holds.
    AtEnd {
        partition: u32,
    },
    /// The worker has moved to this position because the supervisor asked.
    Sought(Position),
    /// The handler has got through the poisoned record.
    Poisoned,
    /// The worker has reached a handler call at which a fault is due.
    AtFault,
    /// The worker has seen SIGTERM.
    Stopping,
    /// The last batch has ended. Commits from here on belong to the close.
    Closing,
    Closed,
    /// The worker has run past a fault's handler call without stopping.
    Overran,
    /// From here on, the worker's next effect waits.
    Stalled,
    Released,
    /// A commit request has left the client. They are numbered from 1 in each trial.
    WireCommit {
        commit: u64,
    },
    /// One partition of the latest `WireCommit`.
    WireOffset(Position),
    /// Where the range that follows begins: that of an acknowledgement, which a `WireOffset` ends,
    /// or that of a `WireDelivery`.
    WireFrom(Position),
    /// A share group has handed the worker this many records, each for the `count`-th time.
    WireDelivery {
        records: u64,
        count: u16,
    },
    /// The proxy answers this commit with an error, and the broker never sees it.
    WireRejection {
        commit: u64,
    },
    /// The proxy keeps this commit back, so that the worker dies as if it had not yet sent it.
    WireWithheld {
        commit: u64,
    },
    /// The latest `WireCommit` belongs to a transaction, and stands only if that commits.
    /// A worker's transactional producers are numbered from 0.
    WireInTransaction {
        #[serde(default)]
        producer: u32,
    },
    WireTransactionEnd {
        #[serde(default)]
        producer: u32,
        committed: bool,
    },
    /// This `--request-fault`, counted from 0, has struck a request.
    WireFault {
        fault: u32,
    },
    /// The worker's first fetch of a partition.
    WireStart(Position),
    WireAnswer {
        commit: u64,
        error: i16,
    },
    /// The client has asked to join its group. The session is 0 where the broker decides it.
    WireJoin {
        session_ms: u64,
    },
    /// One partition of an assignment that the group has sent.
    WireAssigned {
        partition: u32,
    },
}
