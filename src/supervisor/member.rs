//! One worker process, and what its ledger has shown so far.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::launch::{Listener, Program};
use crate::broker::proxy::Link;
use crate::check::ownership::Tenure;
use crate::ledger::Ledger;
use crate::model::event::{Entry, Event};
use crate::model::job::Job;
use crate::model::record::Position;
use crate::model::time::Nanos;
use crate::os::clock;
use crate::os::process::{Process, Signal};

/// A partition in a worker's hands.
#[derive(Clone, Copy, Default)]
pub struct Holding {
    /// One past the highest sequence number handled since it was assigned.
    pub next: u64,
    pub at_end: bool,
    /// When it was assigned, unless the worker has been frozen since.
    since: Option<Nanos>,
}

pub struct Member {
    /// A replacement takes over the slot of the worker before it.
    pub slot: u32,
    pub process: Process,
    /// After `process`, so that the program is dead before this stops listening.
    pub listener: Option<Listener>,
    pub ledger: Arc<Ledger>,
    pub link: Option<Arc<Link>>,
    /// For a JVM, when it had warmed up.
    pub started_at: Nanos,
    /// Processor time used before then.
    pub start_up_cpu: Nanos,
    /// When it was told to go, after which its exit is no surprise.
    pub dismissed_at: Option<Nanos>,
    /// It outlasted the grace period.
    pub overdue: bool,
    pub frozen: bool,
    pub peak_memory: Option<u64>,
    /// By partition.
    pub holdings: Vec<Option<Holding>>,
    pub assigned_at: Nanos,
    pub handled_at: Nanos,
    /// When it first handled a record after its latest assignment.
    pub resumed_at: Option<Nanos>,
    /// How many of its commits have had an answer, and when the latest came.
    pub answered: (u64, Nanos),
    pub acknowledged_at: Nanos,
    /// When it reached an exact fault that the supervisor has yet to act on.
    pub at_fault: Option<Nanos>,
    /// How often the group gave up on it, and when it last did.
    pub evictions: (u32, Nanos),
    /// How often it got through the poisoned record, and when it last did.
    pub poisoned: (u32, Nanos),
    /// Where it sought to, with how many of the partition's records had been read.
    pub jumps: Vec<(Position, u64)>,
    ended_tenures: Vec<Tenure>,
    cursor: usize,
}

impl Member {
    pub fn spawn(
        program: &Program,
        job: &Job,
        slot: u32,
        ledger: Ledger,
        link: Option<Arc<Link>>,
        is_first: bool,
    ) -> Result<Self> {
        let (started_at, ledger) = (clock::now(), Arc::new(ledger));
        let (process, listener) = program.launch(job, &ledger, is_first)?;
        Ok(Self {
            slot,
            process,
            listener,
            start_up_cpu: 0,
            ledger,
            link,
            started_at,
            dismissed_at: None,
            overdue: false,
            frozen: false,
            peak_memory: None,
            holdings: Vec::new(),
            assigned_at: 0,
            handled_at: 0,
            resumed_at: None,
            answered: (0, 0),
            poisoned: (0, 0),
            jumps: Vec::new(),
            ended_tenures: Vec::new(),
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

    pub fn dismiss(&mut self, signal: Signal) {
        self.sample_memory();
        self.dismissed_at
            .get_or_insert(self.at_fault.unwrap_or_else(clock::now));
        self.process.signal(signal);
    }

    pub fn freeze(&mut self) {
        self.process.signal(Signal::STOP);
        self.frozen = true;
        let now = clock::now();
        (0..self.holdings.len() as u32).for_each(|partition| self.end_tenure(partition, now));
    }

    /// When it was a working owner of each partition.
    pub fn tenures(&self) -> impl Iterator<Item = Tenure> + '_ {
        let end = self.dismissed_at.unwrap_or(Nanos::MAX);
        let open = (0..)
            .zip(&self.holdings)
            .filter_map(move |(partition, holding)| {
                Some(Tenure {
                    partition,
                    time: (*holding)?.since?..end,
                })
            });
        self.ended_tenures.iter().cloned().chain(open)
    }

    fn end_tenure(&mut self, partition: u32, at: Nanos) {
        if let Some(since) = self
            .holding_mut(partition)
            .and_then(|holding| holding.since.take())
        {
            self.ended_tenures.push(Tenure {
                partition,
                time: since..at,
            });
        }
    }

    pub fn last_words(&self) -> String {
        match self.process.log_tail(5) {
            tail if tail.is_empty() => tail,
            tail => format!(". Its last output: {}", tail.replace('\n', " | ")),
        }
    }

    /// Reads new entries, and fails if the worker has ended unasked.
    /// `highest` is, by partition, how far any worker has got.
    pub fn catch_up(&mut self, highest: &mut [u64]) -> Result<()> {
        let status = self.process.status();
        if let Some(listener) = &mut self.listener {
            if status.is_some() {
                listener.finish();
            }
            if let Some(cause) = listener.protocol_error().cloned() {
                bail!(
                    "the program cannot be trusted: {cause}{}",
                    self.last_words()
                );
            }
        }
        let begun = self.ledger.len();
        while self.cursor < begun {
            match self.ledger.get(self.cursor) {
                Some(entry) => self.note(entry, highest),
                None if status.is_some() => {}
                None => break,
            }
            self.cursor += 1;
        }
        ensure!(
            !self.ledger.overflowed(),
            "a worker filled its ledger by repeating records"
        );
        if let (Some(status), None, None) = (status, self.dismissed_at, self.at_fault) {
            let hint = if status.signal() == Some(Signal::BUS.as_raw()) {
                "; the disk under TMPDIR may be full"
            } else {
                ""
            };
            bail!(
                "a worker ended unasked ({status}){hint}{}",
                self.last_words()
            );
        }
        Ok(())
    }

    fn note(&mut self, Entry { at, event }: Entry, highest: &mut [u64]) {
        match event {
            Event::Handled(id) => {
                self.handled_at = at;
                self.resumed_at.get_or_insert(at);
                if let Some(high) = highest.get_mut(id.partition as usize) {
                    *high = (*high).max(id.sequence + 1);
                }
                if let Some(holding) = self.holding_mut(id.partition) {
                    holding.next = holding.next.max(id.sequence + 1);
                }
            }
            Event::Assigned { partition } => {
                self.holdings
                    .resize(self.holdings.len().max(partition as usize + 1), None);
                self.holdings[partition as usize] = Some(Holding {
                    since: Some(at),
                    ..Holding::default()
                });
                (self.assigned_at, self.resumed_at) = (at, None);
            }
            Event::Sought(to) => {
                self.jumps
                    .extend(highest.get(to.partition as usize).map(|&read| (to, read)));
                if let Some(holding) = self.holding_mut(to.partition) {
                    (holding.next, holding.at_end) = (0, false);
                }
                (self.assigned_at, self.resumed_at) = (at, None);
            }
            Event::Revoked { partition, lost } => {
                self.end_tenure(partition, at);
                if let Some(holding) = self.holdings.get_mut(partition as usize) {
                    *holding = None;
                }
                if lost && self.evictions.1 < self.assigned_at {
                    self.evictions = (self.evictions.0 + 1, at);
                }
            }
            Event::AtEnd { partition } => {
                if let Some(holding) = self.holding_mut(partition) {
                    holding.at_end = true;
                }
            }
            Event::CommitAnswered { error, .. } => {
                self.answered = (self.answered.0 + 1, at);
                if error == 0 {
                    self.acknowledged_at = at;
                }
            }
            Event::Ready(cpu) => (self.started_at, self.start_up_cpu) = (at, cpu),
            Event::AtFault => self.at_fault = Some(at),
            Event::Poisoned => self.poisoned = (self.poisoned.0 + 1, at),
            _ => {}
        }
    }

    fn holding_mut(&mut self, partition: u32) -> Option<&mut Holding> {
        self.holdings.get_mut(partition as usize)?.as_mut()
    }
}
