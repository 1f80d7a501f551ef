//! How quickly a group notices that a member has gone.

use std::time::Duration;

use anyhow::Result;

use crate::client::settings::Properties;
use crate::model::error::refuse;
use crate::model::results::BrokerKind;
use crate::model::time::HumanDuration;
use crate::model::workload::GroupProtocol;

/// Kafka's default session, under both protocols.
const USUAL_SESSION: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, Debug)]
pub struct GroupTiming {
    pub session: Duration,
}

impl GroupTiming {
    /// Far below Kafka's 45 s, which would have a run spend its time waiting. The session
    /// sets recovery time, but not what a crash repeats.
    pub fn new(kind: BrokerKind, asked: Option<HumanDuration>) -> Self {
        let millis = match kind {
            // The mock waits the session less 1 s at each rebalance, or all of it below 1 s.
            BrokerKind::Embedded => 1500,
            BrokerKind::Local => 3000,
            // The least that Kafka allows by default.
            BrokerKind::External => 6000,
        };
        Self {
            session: asked.unwrap_or(HumanDuration::millis(millis)).0,
        }
    }

    pub fn heartbeat(self) -> Duration {
        (self.session / 10).min(Duration::from_secs(3))
    }
}

/// The sessions that a cluster allows, where it lets us read them.
#[derive(Clone, Copy, Default)]
pub struct SessionLimits {
    least: Option<Duration>,
    most: Option<Duration>,
    consumer_protocol: Option<Duration>,
}

impl SessionLimits {
    pub fn from_settings(settings: &Properties) -> Self {
        let read = |key: &str| Some(Duration::from_millis(settings.get(key)?.parse().ok()?));
        Self {
            least: read("group.min.session.timeout.ms"),
            most: read("group.max.session.timeout.ms"),
            consumer_protocol: read("group.consumer.session.timeout.ms"),
        }
    }

    fn fit(self, session: Duration) -> Duration {
        session
            .max(self.least.unwrap_or_default())
            .min(self.most.unwrap_or(Duration::MAX))
    }

    /// Moves a default into the limits. A session that the user asked for is never changed.
    pub fn settle(self, kind: BrokerKind, asked: Option<HumanDuration>) -> Result<GroupTiming> {
        let wanted = GroupTiming::new(kind, asked).session;
        let session = self.fit(wanted);
        if asked.is_some() && session != wanted {
            refuse!(
                "this cluster does not allow a session of {}. The nearest is --session-timeout {}.",
                HumanDuration(wanted),
                HumanDuration(session)
            );
        }
        Ok(GroupTiming { session })
    }

    /// The session that is really in force: under the consumer protocol it is the broker's.
    pub fn in_force(
        self,
        timing: GroupTiming,
        kind: BrokerKind,
        protocol: GroupProtocol,
    ) -> Duration {
        match (protocol, kind) {
            (GroupProtocol::Classic, _) | (_, BrokerKind::Embedded) => timing.session,
            (GroupProtocol::Consumer, _) => self.consumer_protocol.unwrap_or(USUAL_SESSION),
        }
    }

    /// For a lone consumer that nobody kills, and that a short session could only disturb.
    pub fn calm(self) -> GroupTiming {
        GroupTiming {
            session: self.fit(USUAL_SESSION),
        }
    }

    pub fn beacon_session(self) -> Duration {
        self.fit(GroupTiming::new(BrokerKind::External, None).session)
    }

    pub fn are_known(self) -> bool {
        self.least.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::settings::properties;

    #[test]
    fn a_default_session_moves_into_the_limits_but_a_chosen_one_is_refused() {
        let limits = SessionLimits::from_settings(&properties([
            ("group.min.session.timeout.ms", "10000"),
            ("group.max.session.timeout.ms", "30000"),
        ]));
        assert_eq!(
            limits
                .settle(BrokerKind::External, None)
                .unwrap()
                .session
                .as_secs(),
            10
        );
        assert_eq!(limits.calm().session.as_secs(), 30);
        let refusal = limits
            .settle(BrokerKind::External, Some(HumanDuration::millis(2000)))
            .unwrap_err();
        assert!(
            refusal.to_string().contains("--session-timeout 10s"),
            "{refusal}"
        );
    }
}
