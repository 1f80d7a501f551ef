//! Ways to commit offsets: one file each, and one line in [`ALL`].

mod r#async;
mod async_with_sync_on_close;
mod auto;
mod commit_before_handle;
mod sync_per_batch;
mod sync_per_message;

use anyhow::Result;

use crate::client::consumer::Consumer;
use crate::model::job::Job;
use crate::model::record::{Positions, Record};
use crate::model::results::{Cadence, Client, Guarantee, StrategyInfo};

/// A strategy's place here fixes its colour in charts, so add at the end.
pub static ALL: &[&Definition] = &[
    &auto::DEFINITION,
    &sync_per_message::DEFINITION,
    &sync_per_batch::DEFINITION,
    &r#async::DEFINITION,
    &async_with_sync_on_close::DEFINITION,
    &commit_before_handle::DEFINITION,
];

pub fn find(name: &str) -> Option<&'static Definition> {
    ALL.iter().copied().find(|strategy| strategy.name == name)
}

/// What the consume loop calls. `handled` holds, for each partition that the worker owns and
/// has read from, the offset after the last record handled.
#[allow(unused_variables)]
pub trait Strategy {
    fn before_handle(&mut self, consumer: &Consumer, record: Record) -> Result<()> {
        Ok(())
    }

    fn after_handle(&mut self, consumer: &Consumer, record: Record) -> Result<()> {
        Ok(())
    }

    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        Ok(())
    }

    fn on_close(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        Ok(())
    }
}

pub struct Definition {
    pub name: &'static str,
    pub summary: &'static str,
    pub claims: Guarantee,
    pub role: Role,
    pub cadence: Cadence,
    pub build: fn(&Job) -> Result<Box<dyn Strategy>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// In the default run.
    Core,
    /// Wrong on purpose.
    Control,
}

impl Definition {
    pub fn info(&self) -> StrategyInfo {
        StrategyInfo {
            name: self.name.into(),
            summary: self.summary.into(),
            client: Client::Rust,
            claims: self.claims,
            cadence: self.cadence,
            settings: Default::default(),
            control: self.role == Role::Control,
            index: ALL
                .iter()
                .position(|other| other.name == self.name)
                .unwrap_or(0),
        }
    }
}

/// What every strategy's file uses.
mod prelude {
    pub use anyhow::Result;

    pub use super::{Definition, Role, Strategy};
    pub use crate::client::consumer::Consumer;
    pub use crate::model::record::{Positions, Record};
    pub use crate::model::results::{Cadence, Guarantee};
}
