//! The child process: one consume loop, shared by every strategy.
//!
//! A record's path is inlined by force, here and in the client and the ledger. Passing the record
//! from call to call through memory shows in `scripts/peers`.

mod batch;
mod handler;
mod pool;
mod shared;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::consumer::{Consumer, Polled, Rebalance};
use crate::control::Control;
use crate::model::job::Job;
use crate::model::workload::CrashPoint;
use crate::strategy::{self, Definition, Strategy, Threads};
use batch::Batch;
use commitbench_core::event::Event;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::clock;
use commitbench_core::record::{Positions, Record};
use handler::{Done, Handler};
use pool::Pool;
use shared::{Due, Shared};

/// Bounds how long SIGTERM waits to be noticed when there is no input.
const POLL_TIMEOUT: Duration = Duration::from_millis(10);

/// Runs the job on standard input until SIGTERM.
pub fn main() -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::clone(&stop))?;
    let job: Job = serde_json::from_reader(std::io::stdin().lock())
        .context("`commitbench run` starts workers itself")?;
    let shared = Arc::new(Shared {
        ledger: Arc::new(Ledger::open(&job.ledger)?),
        control: Control::open(&job.control)?,
        fault_at: job.spec.fault_calls(),
        job,
        stop,
    });
    let mut worker = Worker::new(&shared)?;
    while !shared.is_stopping() {
        worker.obey()?;
        worker.step()?;
    }
    worker.close()
}

struct Worker<'a> {
    shared: &'a Arc<Shared>,
    definition: &'static Definition,
    strategy: Box<dyn Strategy>,
    consumer: Consumer,
    handler: Handler,
    pool: Option<Pool>,
    batch: Batch,
    /// Under `--flush-time`, the records that wait to be written.
    buffer: Vec<Done>,
    read_ahead: u32,
    handled: Positions,
    /// Partitions stay paused until the whole group has formed.
    held: bool,
    may_seek: bool,
    started: bool,
}

impl<'a> Worker<'a> {
    fn new(shared: &'a Arc<Shared>) -> Result<Self> {
        let Shared {
            job,
            ledger,
            control,
            ..
        } = &**shared;
        let definition = strategy::find(&job.spec.strategy).context("unknown strategy")?;
        let threads = definition.handler_threads(&job.spec.workload);
        Ok(Self {
            shared,
            definition,
            strategy: (definition.build)(job)?,
            consumer: Consumer::subscribe(&job.settings, &job.spec.topic, Arc::clone(ledger))?,
            handler: Handler::new(Arc::clone(shared)),
            pool: (threads > 1)
                .then(|| Pool::start(shared, threads))
                .transpose()?,
            batch: Batch::new(&job.spec.workload, definition.cadence),
            buffer: Vec::new(),
            read_ahead: match definition.takes_whole_batch {
                true => job.spec.workload.batch_size as u32,
                false => job.spec.workload.read_ahead,
            },
            handled: Positions::default(),
            held: !control.may_read(),
            may_seek: job.spec.seeks && !control.is_seek_asked(),
            started: false,
        })
    }

    /// Does what the supervisor has asked for since the last record.
    #[inline]
    fn obey(&mut self) -> Result<()> {
        if self.held && self.shared.control.may_read() {
            self.held = false;
            self.consumer.resume()?;
        }
        if self.may_seek && self.shared.control.is_seek_asked() {
            self.may_seek = false;
            self.seek()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn step(&mut self) -> Result<()> {
        if let Some(pool) = &mut self.pool {
            // A full pool is waited for here, so that polling keeps to its pace.
            let (full, wait) = (
                pool.is_full(),
                if pool.is_full() {
                    POLL_TIMEOUT
                } else {
                    Duration::ZERO
                },
            );
            match pool.next_done(wait) {
                Some(done) => return self.finish(done),
                None if full => return Ok(()),
                None => {}
            }
        }
        match self.consumer.poll(POLL_TIMEOUT, self.read_ahead)? {
            Polled::Record(record) => self.begin(record),
            Polled::Rebalance(rebalance) => self.rebalance(rebalance),
            Polled::Nothing if self.batch.is_stale(clock::now()) => self.end_batch(),
            Polled::Nothing => Ok(()),
        }
    }

    #[inline(always)]
    fn begin(&mut self, record: Record) -> Result<()> {
        if !std::mem::replace(&mut self.started, true) {
            self.shared.ledger.append(Event::FirstRecord);
        }
        if !self.strategy.admit(&self.consumer, record) {
            return Ok(());
        }
        self.strategy.before_handle(&self.consumer, record)?;
        let Some(pool) = &mut self.pool else {
            let done = self.handler.handle(record);
            return self.finish(done);
        };
        pool.submit(record);
        if self.definition.threads == Threads::Batched && pool.unfinished() >= self.batch.room() {
            self.drain_pool()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn finish(&mut self, done: Done) -> Result<()> {
        self.add_to_batch(done)?;
        if self.batch.is_complete() {
            self.end_batch()?;
        }
        if !self.handler.buffers() {
            self.pass_commit(done.fault);
        }
        Ok(())
    }

    #[inline(always)]
    fn add_to_batch(&mut self, done: Done) -> Result<()> {
        self.batch.add(done.at);
        if self.handler.buffers() {
            self.buffer.push(done);
            return Ok(());
        }
        self.note(done)
    }

    #[inline(always)]
    fn pass_commit(&self, fault: Due) {
        if self.shared.is_at(fault, CrashPoint::AfterCommit) {
            self.consumer.await_async_commits();
            self.shared.pass(fault, CrashPoint::AfterCommit);
        }
    }

    /// Tells the strategy of a record that has had its effect.
    #[inline(always)]
    fn note(&mut self, Done { record, fault, .. }: Done) -> Result<()> {
        if self.shared.is_at(fault, CrashPoint::MidCommit) {
            let shared = Arc::clone(self.shared);
            self.consumer
                .arm_mid_commit(Box::new(move || shared.pass(fault, CrashPoint::MidCommit)));
        }
        // In a pool a slow record can finish after later ones.
        if self.pool.is_none() || self.handled.get(record.id.partition) <= Some(record.offset) {
            self.handled.set(record.next());
        }
        self.strategy.after_handle(&self.consumer, record)
    }

    fn drain_pool(&mut self) -> Result<()> {
        while let Some(done) = self.pool.as_mut().and_then(Pool::await_done) {
            self.finish(done)?;
        }
        Ok(())
    }

    fn end_batch(&mut self) -> Result<()> {
        if self.definition.threads == Threads::Batched {
            while let Some(done) = self.pool.as_mut().and_then(Pool::await_done) {
                self.add_to_batch(done)?;
            }
        }
        self.flush(|worker| match worker.batch.end() {
            true => worker
                .strategy
                .end_of_batch(&worker.consumer, &worker.handled),
            false => Ok(()),
        })
    }

    /// Writes the buffer, if there is one, and then lets the strategy commit.
    fn flush(&mut self, commit: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        self.handler.flush(&buffer);
        buffer.iter().try_for_each(|&done| self.note(done))?;
        commit(self)?;
        buffer
            .drain(..)
            .for_each(|done| self.pass_commit(done.fault));
        self.buffer = buffer;
        Ok(())
    }

    fn rebalance(&mut self, rebalance: Rebalance) -> Result<()> {
        match rebalance {
            Rebalance::Assign(partitions) => {
                let start = self.strategy.on_assign(&partitions)?;
                self.consumer.assign(&partitions, &start)?;
                // A partition remembers a pause from when this worker last owned it.
                if self.held {
                    self.consumer.pause()
                } else {
                    self.consumer.resume()
                }
            }
            Rebalance::Revoke { partitions, lost } => {
                self.drain_pool()?;
                self.flush(|worker| {
                    worker
                        .strategy
                        .on_revoke(&worker.consumer, &worker.handled, &partitions, lost)
                })?;
                partitions
                    .iter()
                    .for_each(|&partition| self.handled.forget(partition));
                self.consumer.unassign(&partitions, lost)
            }
        }
    }

    fn seek(&mut self) -> Result<()> {
        self.finish_taken()?;
        for &target in &self.shared.job.spec.targets {
            if self.consumer.owns(target.partition)? {
                self.consumer.seek(target)?;
                self.handled.forget(target.partition);
                self.shared.ledger.append(Event::Sought(target));
            }
        }
        Ok(())
    }

    /// Handles every record already taken from the client, and ends the batch.
    fn finish_taken(&mut self) -> Result<()> {
        while let Some(record) = self.consumer.next_ahead() {
            self.begin(record)?;
        }
        self.drain_pool()?;
        self.end_batch()
    }

    fn close(mut self) -> Result<()> {
        self.shared.ledger.append(Event::Stopping);
        self.finish_taken()?;
        self.shared.ledger.append(Event::Closing);
        self.strategy.on_close(&self.consumer, &self.handled)?;
        // Closing polls. Unpaused, it would take prefetched records, and auto commit would
        // commit them unhandled.
        if self.definition.pauses_before_close {
            self.consumer.pause()?;
        }
        self.consumer.close();
        self.shared.ledger.append(Event::Closed);
        Ok(())
    }
}
