//! One worker process, and what its ledger has shown so far.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;

use crate::broker::proxy::Link;
use crate::ledger::Ledger;
use crate::model::event::{Entry, Event};
use crate::model::job::Job;
use crate::model::time::Nanos;
use crate::os::clock;
use crate::os::process::Process;

/// A partition in a worker's hands.
#[derive(Clone, Copy, Default)]
pub struct Holding {
    /// One past the highest sequence number handled since it was assigned.
    pub next: u64,
    pub at_end: bool,
}

pub struct Member {
    /// A replacement takes over the slot of the worker before it.
    pub slot: u32,
    pub process: Process,
    pub ledger: Ledger,
    pub link: Option<Arc<Link>>,
    pub started_at: Nanos,
    /// It has been signalled, so its exit is no surprise.
    pub dismissed: bool,
    pub peak_memory: Option<u64>,
    /// By partition.
    pub holdings: Vec<Option<Holding>>,
    pub assigned_at: Nanos,
    pub handled_at: Nanos,
    /// When it first handled a record after its latest assignment.
    pub resumed_at: Option<Nanos>,
    pub acknowledged: u64,
    pub acknowledged_at: Nanos,
    /// When it reached an exact fault that the supervisor has yet to act on.
    pub at_fault: Option<Nanos>,
    /// How often the group gave up on it, and when it last did.
    pub evictions: (u32, Nanos),
    cursor: usize,
}

impl Member {
    pub fn spawn(
        program: &Path,
        job: &Job,
        slot: u32,
        ledger: Ledger,
        link: Option<Arc<Link>>,
    ) -> Result<Self> {
        let started_at = clock::now();
        let log = job.ledger.with_extension("log");
        let process = Process::spawn(
            Command::new(program).arg("worker"),
            &serde_json::to_vec(job)?,
            &log,
        )?;
        Ok(Self {
            slot,
            process,
            ledger,
            link,
            started_at,
            dismissed: false,
            peak_memory: None,
            holdings: Vec::new(),
            assigned_at: 0,
            handled_at: 0,
            resumed_at: None,
            acknowledged: 0,
            acknowledged_at: 0,
            at_fault: None,
            evictions: (0, 0),
            cursor: 0,
        })
    }

    pub fn holding(&self, partition: usize) -> Option<Holding> {
        *self.holdings.get(partition)?
    }

    pub fn partitions(&self) -> usize {
        self.holdings.iter().flatten().count()
    }

    pub fn sample_memory(&mut self) {
        self.peak_memory = self.peak_memory.max(self.process.memory_bytes());
    }

    /// Reads new entries. `highest` is, by partition, how far any worker has got.
    pub fn catch_up(&mut self, highest: &mut [u64]) {
        self.holdings.resize(highest.len(), None);
        let ended = self.process.status().is_some();
        let begun = self.ledger.len();
        while self.cursor < begun {
            match self.ledger.get(self.cursor) {
                Some(entry) => self.note(entry, highest),
                None if ended => {}
                None => break,
            }
            self.cursor += 1;
        }
    }

    fn note(&mut self, Entry { at, event }: Entry, highest: &mut [u64]) {
        match event {
            Event::Handled(id) => {
                self.handled_at = at;
                self.resumed_at.get_or_insert(at);
                if let Some(high) = highest.get_mut(id.partition as usize) {
                    *high = (*high).max(id.sequence + 1);
                }
                if let Some(Some(holding)) = self.holdings.get_mut(id.partition as usize) {
                    holding.next = holding.next.max(id.sequence + 1);
                }
            }
            Event::Assigned { partition } => {
                self.hold(partition, Some(Holding::default()));
                (self.assigned_at, self.resumed_at) = (at, None);
            }
            Event::Revoked { partition, lost } => {
                self.hold(partition, None);
                if lost && self.evictions.1 < self.assigned_at {
                    self.evictions = (self.evictions.0 + 1, at);
                }
            }
            Event::AtEnd { partition } => {
                if let Some(Some(holding)) = self.holdings.get_mut(partition as usize) {
                    holding.at_end = true;
                }
            }
            Event::CommitAnswered { error: 0, .. } => {
                self.acknowledged += 1;
                self.acknowledged_at = at;
            }
            Event::AtFault => self.at_fault = Some(at),
            _ => {}
        }
    }

    fn hold(&mut self, partition: u32, holding: Option<Holding>) {
        if let Some(slot) = self.holdings.get_mut(partition as usize) {
            *slot = holding;
        }
    }
}
