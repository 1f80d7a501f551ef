//! What the rest of commitbench knows of a kind of effect.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::listener::Listener;
use crate::downstream::{RequestGate, Shape};
use crate::network::Routes;
use crate::sink::{EventSink, Kind};
use commitbench_core::record::RecordId;
use commitbench_core::secret;
use commitbench_kafka::broker::proxy::Link;

/// It names its record by slot.
#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    Effect(RecordId, Kind),
    /// The record's row is not as it was. `is_selected` if the user's query shows the change.
    Change {
        id: RecordId,
        is_selected: bool,
    },
}

/// A point in a record's work at which it can be made to wait.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// The write of a line, or of a row in SQLite.
    Write,
    /// In SQLite.
    Commit,
    /// This one can be made to fail too.
    Request(Shape),
    /// Its first use of this dependency.
    Connect(String),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write => f.write_str("its next write"),
            Self::Commit => f.write_str("its next COMMIT in SQLite"),
            Self::Request(shape) if shape.turn > 1 => write!(
                f,
                "{} to {}, number {} for a record",
                shape.name, shape.place, shape.turn
            ),
            Self::Request(shape) => write!(f, "{} to {}", shape.name, shape.place),
            Self::Connect(place) => write!(f, "its first use of {place}"),
        }
    }
}

/// What belongs to one worker, before it starts.
#[derive(Clone, Copy)]
pub struct WorkerSetup<'a> {
    pub sink: &'a Arc<dyn EventSink>,
    pub link: Option<&'a Arc<Link>>,
    pub request_gate: &'a Arc<RequestGate>,
    /// The worker's files have this path, each with an extension.
    pub files: &'a Path,
}

/// Where one worker must write.
#[derive(Clone, Default)]
pub struct Attached {
    /// By placeholder.
    pub addresses: BTreeMap<String, String>,
    pub routes: Routes,
    /// For its lines.
    pub listener: Option<Arc<Listener>>,
}

/// One trial's effects. Those that are made by a request are stalled and failed in the worker's
/// [`RequestGate`]. The others may have a way of their own to be stalled.
pub trait Effects {
    /// Is told of each worker. Workers are numbered in this order, from 0.
    fn attach(&mut self, _: WorkerSetup, _: &mut Attached) -> Result<()> {
        Ok(())
    }

    /// Gives each new effect to `found`, unless it goes straight to its worker's sink. Says
    /// whether that is all: an open transaction or a lock may hide some for longer than `patience`.
    fn read(&mut self, patience: Duration, found: &mut dyn FnMut(Found)) -> Result<bool>;

    /// Those that `stall` can stop at.
    fn steps(&self) -> Vec<Step> {
        Vec::new()
    }

    /// Makes the worker wait when it next comes to that step. Says whether it could.
    fn stall(&mut self, _worker: usize, _step: &Step) -> Result<bool> {
        Ok(false)
    }

    fn release(&mut self, _worker: usize) -> Result<()> {
        Ok(())
    }

    /// What is there in place of effects, for a user who expected some.
    fn describe(&self) -> String {
        String::new()
    }
}

pub fn excerpt(bytes: &[u8]) -> String {
    secret::excerpt(&String::from_utf8_lossy(bytes), 200)
}
