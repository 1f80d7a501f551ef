//! The child process: one consume loop, shared by every strategy.

mod handler;
mod tripwire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::client::consumer::{Consumer, Polled, Rebalance};
use crate::ledger::Ledger;
use crate::ledger::control::Control;
use crate::model::event::Event;
use crate::model::job::Job;
use crate::model::record::{Positions, Record};
use crate::model::time::{Nanos, nanos};
use crate::model::workload::CrashPoint;
use crate::os::clock;
use crate::strategy::{self, Strategy};
use handler::Handler;
use tripwire::Tripwire;

/// Bounds how long SIGTERM waits to be noticed when there is no input.
const POLL_TIMEOUT: Duration = Duration::from_millis(10);
/// Input that has been silent for this long ends the batch.
const IDLE: Nanos = 100_000_000;

/// Runs the job on standard input until SIGTERM.
pub fn main() -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::clone(&stop))?;
    let job: Job = serde_json::from_reader(std::io::stdin().lock())
        .context("`commitbench run` starts workers itself")?;
    let definition = strategy::find(&job.strategy).context("unknown strategy")?;
    let ledger = Arc::new(Ledger::open(&job.ledger)?);
    let control = Control::open(&job.control)?;
    let mut worker = Worker {
        strategy: (definition.build)(&job)?,
        consumer: Consumer::subscribe(&job.settings, &job.topic, Arc::clone(&ledger))?,
        handler: Handler::new(&job.workload),
        tripwire: Tripwire::new(&job, &ledger, &control, &stop),
        ledger: &ledger,
        batch: Batch::new(&job),
        handled: Positions::default(),
        held: !control.is_gate_open(),
        started: false,
    };
    while !stop.load(Ordering::Relaxed) {
        if worker.held && control.is_gate_open() {
            worker.held = false;
            worker.consumer.resume()?;
        }
        worker.step()?;
    }
    worker.close()
}

struct Worker<'a> {
    strategy: Box<dyn Strategy>,
    consumer: Consumer,
    handler: Handler,
    tripwire: Tripwire<'a>,
    ledger: &'a Ledger,
    batch: Batch,
    handled: Positions,
    /// Partitions stay paused until the whole group has formed.
    held: bool,
    started: bool,
}

impl Worker<'_> {
    fn step(&mut self) -> Result<()> {
        match self.consumer.poll(POLL_TIMEOUT)? {
            Polled::Record(record) => self.process(record),
            Polled::Rebalance(rebalance) => self.rebalance(rebalance),
            Polled::Nothing if self.batch.is_stale(clock::now()) => self.end_batch(),
            Polled::Nothing => Ok(()),
        }
    }

    fn process(&mut self, record: Record) -> Result<()> {
        if !std::mem::replace(&mut self.started, true) {
            self.ledger.append(Event::FirstRecord);
        }
        let fault = self.tripwire.begin_call();
        self.strategy.before_handle(&self.consumer, record)?;
        self.tripwire.pass(fault, CrashPoint::BeforeHandle);

        self.handler.work();
        let done_at = self.ledger.append(Event::Handled(record.id));
        self.tripwire.pass(fault, CrashPoint::AfterHandle);

        self.handled.set(record.next());
        self.strategy.after_handle(&self.consumer, record)?;
        if self.batch.add(done_at) {
            self.end_batch()?;
        }
        if self.tripwire.is_at(fault, CrashPoint::AfterCommit) {
            self.consumer.await_async_commits();
            self.tripwire.pass(fault, CrashPoint::AfterCommit);
        }
        Ok(())
    }

    fn end_batch(&mut self) -> Result<()> {
        if std::mem::take(&mut self.batch.records) > 0 {
            self.strategy.end_of_batch(&self.consumer, &self.handled)?;
        }
        Ok(())
    }

    fn rebalance(&mut self, rebalance: Rebalance) -> Result<()> {
        match rebalance {
            Rebalance::Assign(partitions) => {
                self.consumer.assign(&partitions)?;
                // A partition remembers a pause from when this worker last owned it.
                if self.held {
                    self.consumer.pause()
                } else {
                    self.consumer.resume()
                }
            }
            Rebalance::Revoke { partitions, lost } => {
                partitions
                    .iter()
                    .for_each(|&partition| self.handled.forget(partition));
                self.consumer.unassign(&partitions, lost)
            }
        }
    }

    fn close(mut self) -> Result<()> {
        self.ledger.append(Event::Stopping);
        self.end_batch()?;
        self.ledger.append(Event::Closing);
        self.strategy.on_close(&self.consumer, &self.handled)?;
        // Closing polls. Unpaused, it would take prefetched records, and auto commit would
        // commit them unhandled.
        self.consumer.pause()?;
        self.consumer.close();
        self.ledger.append(Event::Closed);
        Ok(())
    }
}

/// Decides when a batch ends: by count, by time, or when input goes idle.
struct Batch {
    size: u64,
    interval: Nanos,
    records: u64,
    began: Nanos,
    latest: Nanos,
}

impl Batch {
    fn new(job: &Job) -> Self {
        let interval = job
            .workload
            .commit_interval
            .map_or(Nanos::MAX, |span| nanos(span.0));
        Self {
            size: job.workload.batch_size,
            interval,
            records: 0,
            began: 0,
            latest: 0,
        }
    }

    /// Counts a record, and says whether that completes the batch.
    fn add(&mut self, now: Nanos) -> bool {
        if self.records == 0 {
            self.began = now;
        }
        self.records += 1;
        self.latest = now;
        self.records >= self.size || now.saturating_sub(self.began) >= self.interval
    }

    fn is_stale(&self, now: Nanos) -> bool {
        now - self.latest >= IDLE || now - self.began >= self.interval
    }
}
