//! How quickly a group notices that a member has gone.

use std::time::Duration;

use crate::model::results::BrokerKind;

#[derive(Clone, Copy, Debug)]
pub struct GroupTiming {
    pub session: Duration,
}

impl GroupTiming {
    /// Far below Kafka's 45 s, which would have a run spend its time waiting. The session
    /// sets recovery time, but not what a crash repeats.
    pub fn default_for(kind: BrokerKind) -> Self {
        let millis = match kind {
            // The mock waits the session less 1 s at each rebalance, or all of it below 1 s.
            BrokerKind::Embedded => 1500,
            BrokerKind::Local => 2000,
            // The least that Kafka allows by default.
            BrokerKind::External => 6000,
        };
        Self {
            session: Duration::from_millis(millis),
        }
    }

    pub fn heartbeat(self) -> Duration {
        (self.session / 10).min(Duration::from_secs(3))
    }
}
