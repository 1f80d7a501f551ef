//! How quickly a group notices that a member has gone.

use std::time::Duration;

use anyhow::Result;

use crate::broker::info::BrokerKind;
use crate::client::settings::Properties;
use clap::ValueEnum;
use commitbench_core::error::refuse;
use commitbench_core::time::HumanDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum GroupProtocol {
    /// Members agree on the assignment through JoinGroup and SyncGroup
    Classic,
    /// The broker assigns partitions (KIP-848)
    Consumer,
}

/// Kafka's default session, under both protocols.
const USUAL: Duration = Duration::from_secs(45);
/// The least that Kafka allows by default.
const SHORTEST: Duration = Duration::from_secs(6);

pub fn heartbeat(session: Duration) -> Duration {
    (session / 10).min(Duration::from_secs(3))
}

/// The sessions that a cluster allows, where it lets us read them, and the run's own.
#[derive(Clone, Copy, Debug)]
pub struct Sessions {
    /// The user's, or one far below Kafka's 45 s, which would have a run spend its time waiting.
    pub short: Duration,
    kind: BrokerKind,
    is_asked: bool,
    least: Option<Duration>,
    most: Option<Duration>,
    consumer_protocol: Option<Duration>,
}

impl Sessions {
    pub fn new(kind: BrokerKind, asked: Option<HumanDuration>) -> Self {
        let short = match kind {
            // The mock waits the session less 1 s at each rebalance, or all of it below 1 s.
            BrokerKind::Embedded => Duration::from_millis(1500),
            BrokerKind::Local => Duration::from_secs(3),
            BrokerKind::External => SHORTEST,
        };
        Self {
            short: asked.map_or(short, |asked| asked.0),
            kind,
            is_asked: asked.is_some(),
            least: None,
            most: None,
            consumer_protocol: None,
        }
    }

    /// Moves a default into the limits of a broker's settings. The user's session is never changed.
    pub fn within(mut self, settings: &Properties) -> Result<Self> {
        let read = |key: &str| Some(Duration::from_millis(settings.get(key)?.parse().ok()?));
        self.least = read("group.min.session.timeout.ms");
        self.most = read("group.max.session.timeout.ms");
        self.consumer_protocol = read("group.consumer.session.timeout.ms");
        let short = self.fit(self.short);
        if self.is_asked && short != self.short {
            refuse!(
                "this cluster does not allow a session of {}. The nearest is --session-timeout {}.",
                HumanDuration(self.short),
                HumanDuration(short)
            );
        }
        Ok(Self { short, ..self })
    }

    pub fn fit(self, session: Duration) -> Duration {
        session
            .max(self.least.unwrap_or_default())
            .min(self.most.unwrap_or(Duration::MAX))
    }

    /// The session of a group that asks for nothing else. Under KIP-848 it is the broker's.
    pub fn in_force(self, protocol: GroupProtocol) -> Duration {
        match (protocol, self.kind) {
            (GroupProtocol::Classic, _) | (_, BrokerKind::Embedded) => self.short,
            (GroupProtocol::Consumer, _) => self.consumer_protocol.unwrap_or(USUAL),
        }
    }

    /// Whether commitbench chose that session, and so may choose another for a trial.
    pub fn is_ours(self, protocol: GroupProtocol) -> bool {
        !self.is_asked
            && self.in_force(protocol) == self.short
            && (protocol, self.kind) != (GroupProtocol::Consumer, BrokerKind::External)
    }

    pub fn usual(self) -> Duration {
        self.fit(USUAL)
    }

    /// The longest that any trial may have had.
    pub fn longest(self) -> Duration {
        let usual = if self.is_asked {
            self.short
        } else {
            self.usual()
        };
        usual
            .max(self.short)
            .max(self.in_force(GroupProtocol::Consumer))
    }

    pub fn for_run_marker(self) -> Duration {
        self.least.map_or(self.short, |_| self.fit(SHORTEST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::settings::properties;

    #[test]
    fn a_default_session_moves_into_the_limits_but_a_chosen_one_is_refused() {
        let limits = properties([
            ("group.min.session.timeout.ms", "10000"),
            ("group.max.session.timeout.ms", "30000"),
        ]);
        let within = |asked| Sessions::new(BrokerKind::External, asked).within(&limits);
        let sessions = within(None).unwrap();
        assert_eq!(
            (sessions.short.as_secs(), sessions.usual().as_secs()),
            (10, 30)
        );
        let refusal = within(Some(HumanDuration::millis(2000))).unwrap_err();
        assert!(
            refusal.to_string().contains("--session-timeout 10s"),
            "{refusal}"
        );
    }
}
