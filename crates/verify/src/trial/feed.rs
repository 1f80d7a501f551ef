//! Tops a backlog up as it is read. No backlog of a fixed size suits both a service that handles
//! three records a second and one that handles a million.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::journal::Journal;
use crate::history::Event;
use crate::profile::Profile;
use crate::run::Run;
use commitbench_core::os::{clock, interrupt};
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, nanos, seconds};
use commitbench_kafka::broker::Topic;
use commitbench_kafka::payload::Records;
use commitbench_kafka::producer::{Producer, stored_bytes};

/// A service that stays idle may be waiting for a larger batch. Its backlog grows by this factor at most.
const MOST_GROWTH: u64 = 4;
/// In all partitions, unless there are over 15. With three, each then holds several fetches of the usual 1 MiB.
const LARGE_BACKLOG: u64 = 150_000;
/// For a slow service it is no more than an hour's work.
const LARGE_BACKLOG_SECONDS: f64 = 3600.0;

pub struct Feed<'a> {
    run: &'a Run<'a>,
    topic: &'a Topic,
    producer: Producer<'a>,
    journal: Arc<Journal>,
    pub is_paused: bool,
    is_winding_down: bool,
    /// By partition: how many records have been sent, and how many may be added now.
    sent: Vec<u64>,
    allowance: Vec<f64>,
    /// Each of these three is for one partition.
    backlog: u64,
    growth: u64,
    per_second: f64,
    /// A service that makes no progress for this long is idle.
    idle_time: Nanos,
    topped_up_at: Nanos,
    grown_at: Nanos,
}

impl<'a> Feed<'a> {
    pub fn new(
        run: &'a Run,
        profile: &Profile,
        topic: &'a Topic,
        records: Records<'a>,
        journal: &Arc<Journal>,
    ) -> Result<Self> {
        let (plan, partitions) = (run.plan, f64::from(topic.partitions));
        let consumers = f64::from(journal.lock().tally.setup.consumers);
        // A trial's share of the disk must last to its end.
        let most = run.records_for_a_trial as f64;
        let backlog = ((profile.backlog * consumers).min(most / 16.0) / partitions)
            .ceil()
            .max(2.0);
        let per_second =
            (plan.throughput as f64).min(most / 2.0 / plan.longest_trial().as_secs_f64());
        Ok(Self {
            producer: Producer::for_feed(&run.broker.settings, topic, records)?,
            journal: Arc::clone(journal),
            is_paused: false,
            is_winding_down: false,
            sent: vec![0; topic.partitions as usize],
            allowance: vec![backlog; topic.partitions as usize],
            backlog: backlog as u64,
            growth: 0,
            per_second: per_second / partitions,
            idle_time: nanos(Duration::from_secs_f64(
                (6.0 / profile.backlog).clamp(0.5, 60.0),
            )),
            topped_up_at: clock::now(),
            grown_at: 0,
            run,
            topic,
        })
    }

    /// From now on the service gets records only while it is idle, so that its backlog drains.
    pub fn stop_building_backlog(&mut self) {
        self.is_winding_down = true;
    }

    /// `is_ready` if nothing that the trial does keeps the service from working.
    pub fn top_up(&mut self, is_ready: bool) -> Result<()> {
        let now = clock::now();
        let earned =
            self.per_second * seconds(now - std::mem::replace(&mut self.topped_up_at, now));
        let (mut waiting, mut progress_at) = (Vec::new(), 0);
        for partition in &self.journal.lock().tally.partitions {
            waiting.push((partition.end() - partition.reached).max(0) as u64);
            progress_at = progress_at.max(partition.progress_at);
        }
        if progress_at > self.grown_at {
            self.growth = 0;
        }
        // An idle service gets at least one more record, as it may have skipped to the end.
        let is_idle = is_ready && now > progress_at.max(self.grown_at) + self.idle_time;
        if is_idle {
            let growth = (2 * self.growth).max(self.backlog / 4).max(1);
            (self.growth, self.grown_at) = (growth.min(MOST_GROWTH * self.backlog), now);
        }
        for (partition, waiting) in waiting.into_iter().enumerate() {
            let allowance = (self.allowance[partition] + earned).min(self.backlog as f64);
            let backlog = if self.is_winding_down {
                0
            } else {
                self.backlog
            };
            let wanted = (backlog + self.growth)
                .saturating_sub(waiting)
                .max(is_idle.into());
            let count = if self.is_paused {
                0
            } else {
                wanted.min(allowance as u64)
            };
            self.allowance[partition] = allowance - count as f64;
            (0..count).try_for_each(|_| self.send_new(partition as u32).map(drop))?;
        }
        self.producer.take_delivery_reports(Duration::ZERO)
    }

    /// The record that will be sent to the partition after so many others.
    pub fn coming(&self, partition: u32, after: u64) -> RecordId {
        RecordId {
            partition,
            sequence: self.sent[partition as usize] + after,
        }
    }

    pub fn send_to_each(&mut self, records: u64) -> Result<()> {
        for partition in 0..self.topic.partitions {
            (0..records).try_for_each(|_| self.send_new(partition).map(drop))?;
        }
        self.producer.flush().map(drop)
    }

    /// `rate` is the records that the service handles in a second.
    pub fn send_large_backlog(&mut self, rate: f64) -> Result<()> {
        let partitions = u64::from(self.topic.partitions);
        let all = (LARGE_BACKLOG.max(partitions * LARGE_BACKLOG / 15))
            .min((rate * LARGE_BACKLOG_SECONDS) as u64)
            .min(self.run.records_for_a_trial / 2);
        let each = all.div_ceil(partitions).max(self.backlog);
        // No batch is larger than the usual backlog, so that the last drain has little to read.
        for sent in (0..each).step_by(self.backlog as usize) {
            interrupt::check()?;
            self.send_to_each(self.backlog.min(each - sent))?;
        }
        let bytes = each * stored_bytes(self.run.plan.record_size);
        self.journal.write(Event::Backlog { each, bytes });
        Ok(())
    }

    pub fn send_new(&mut self, partition: u32) -> Result<RecordId> {
        let record = self.coming(partition, 0);
        self.send(record).and(Ok(record))
    }

    /// Every offset takes a slot, also that of a record which is sent again.
    pub fn send(&mut self, record: RecordId) -> Result<()> {
        let (partition, left) = (record.partition, &self.run.records_left);
        ensure!(
            left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
                .is_ok(),
            "the run has written all that it may. Use a smaller --payload, or set TMPDIR to a larger disk"
        );
        let slot = self.coming(partition, 0);
        self.sent[partition as usize] += 1;
        if slot != record {
            self.journal.lock().out_of_place.insert(slot, record);
        }
        // The topic has no other writer. `confirm` checks that.
        let offset = self.topic.start.get(partition).unwrap_or(0) + slot.sequence as i64;
        self.journal.write(Event::Produced { record, offset });
        self.producer.send_uncounted(record)
    }

    /// Waits until the broker has every record, and checks that each is at the offset that the history gives.
    pub fn confirm(&self) -> Result<()> {
        self.producer.flush()?;
        let (starts, ends) = (
            self.topic.log_start()?,
            self.topic.log_end(self.topic.partitions)?,
        );
        for (first, sent) in self.topic.start.iter().zip(&self.sent) {
            ensure!(
                ends.get(first.partition) == Some(first.offset + *sent as i64),
                "its topic holds records that the trial did not send. Nothing else may write to it. If a send was retried, add -X enable.idempotence=true"
            );
            ensure!(
                starts.get(first.partition) <= Some(first.offset),
                "the broker deleted records during the trial. Give the topic a longer retention, or use --broker local"
            );
        }
        Ok(())
    }
}
