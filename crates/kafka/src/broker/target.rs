//! Which broker a run asks for.

use super::local;
use super::timing::Sessions;
use crate::broker::info::BrokerKind;
use commitbench_core::time::HumanDuration;

#[derive(Clone)]
pub struct Target {
    pub place: Place,
    /// Starts the name of every topic and group that the run makes.
    pub prefix: String,
    pub session: Option<HumanDuration>,
    /// The user's own topic, to use in the place of making any.
    pub topic: Option<String>,
    /// Whether the run makes its own after all, if that topic is missing or holds others' records.
    pub may_spare_topic: bool,
    pub replication: Option<u16>,
}

#[derive(Clone)]
pub enum Place {
    Embedded,
    Local(local::Options),
    /// Its address is in the client settings.
    External,
}

impl Target {
    /// Before the cluster has been asked for its limits.
    pub fn sessions(&self) -> Sessions {
        Sessions::new(self.kind(), self.session)
    }

    pub fn kind(&self) -> BrokerKind {
        match self.place {
            Place::Embedded => BrokerKind::Embedded,
            Place::Local(_) => BrokerKind::Local,
            Place::External => BrokerKind::External,
        }
    }
}
