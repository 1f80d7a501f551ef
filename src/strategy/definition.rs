//! What a strategy is, and what every strategy's file imports.

pub use anyhow::Result;

pub use crate::consumer::Consumer;
use crate::model::job::Job;
pub use crate::model::kinds::{Cadence, Sink};
use crate::model::workload::Workload;
pub use commitbench_core::guarantee::Guarantee;
pub use commitbench_core::record::{Position, Positions, Record};
use commitbench_core::time::HumanDuration;
use commitbench_kafka::client::settings::Properties;
use std::time::Duration;

/// What the consume loop calls. `handled` holds, for each partition that the worker owns and
/// has read from, the offset after the last record handled.
#[allow(unused_variables)]
pub trait Strategy {
    /// Whether to handle the record at all.
    fn admit(&mut self, consumer: &Consumer, record: Record) -> bool {
        true
    }

    fn before_handle(&mut self, consumer: &Consumer, record: Record) -> Result<()> {
        Ok(())
    }

    fn after_handle(&mut self, consumer: &Consumer, record: Record) -> Result<()> {
        Ok(())
    }

    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        Ok(())
    }

    /// Gives the offsets to start from, where they are not the group's.
    fn on_assign(&mut self, partitions: &[u32]) -> Result<Positions> {
        Ok(Positions::default())
    }

    /// `lost` when the partitions may already have another owner.
    fn on_revoke(
        &mut self,
        consumer: &Consumer,
        handled: &Positions,
        partitions: &[u32],
        lost: bool,
    ) -> Result<()> {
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
    /// Client settings beside `enable.auto.commit`, which follows from the cadence.
    pub settings: &'static [(&'static str, &'static str)],
    pub threads: Threads,
    pub sink: Sink,
    /// Whether it commits when a partition is taken away.
    pub commits_on_revoke: bool,
    /// Whether it makes one more, blocking commit as it closes.
    pub commits_on_close: bool,
    pub pauses_before_close: bool,
    /// Whether the loop polls a whole batch before it handles the first record.
    pub takes_whole_batch: bool,
    /// Whether the loop goes on without waiting for a commit's answer.
    pub commits_async: bool,
    /// Whether its consumers form a share group, and acknowledge records in place of committing offsets.
    pub shares_partitions: bool,
    /// Whether the worker under scripts/java has a loop for it too.
    pub is_in_java_worker: bool,
    /// Its loop in words, where the fields above do not tell all of it.
    pub steps: &'static [&'static str],
    pub build: fn(&Job) -> Result<Box<dyn Strategy>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// In the default run.
    Core,
    /// In the default run of several consumers, since it commits when it loses a partition.
    CoreInAGroup,
    Extra,
    /// Wrong on purpose.
    Control,
}

/// How a strategy gets on with a pool of handler threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Threads {
    /// It relies on records finishing in order.
    One,
    /// The loop waits for the whole batch before ending it.
    Batched,
    /// The loop never waits.
    Free,
    /// As `Free`, and it has a pool by default.
    Pool,
}

/// Leaves everything to the client, or to nobody.
struct Passive;

impl Strategy for Passive {}

impl Definition {
    /// For other definitions to start from.
    pub(super) const BASE: Self = Self {
        name: "",
        summary: "",
        claims: Guarantee::AtLeastOnce,
        role: Role::Extra,
        cadence: Cadence::EachBatch,
        settings: &[],
        threads: Threads::Batched,
        sink: Sink::None,
        commits_on_revoke: false,
        commits_on_close: false,
        steps: &[],
        pauses_before_close: true,
        takes_whole_batch: false,
        commits_async: false,
        shares_partitions: false,
        is_in_java_worker: false,
        build: |_| Ok(Box::new(Passive)),
    };

    pub fn handler_threads(&self, workload: &Workload) -> u32 {
        workload.handler_threads.unwrap_or(self.default_threads())
    }

    pub fn default_threads(&self) -> u32 {
        if self.threads == Threads::Pool { 4 } else { 1 }
    }

    /// The records per second that one consumer's handler and flushes allow.
    pub fn ceiling_rate(&self, workload: &Workload) -> f64 {
        let rate = self.handler_rate(workload);
        let fill = workload.fill_seconds(self.cadence, rate);
        rate * fill / (fill + workload.flush_seconds())
    }

    /// Records per second of one consumer, where a commit to Kafka takes `round_trip` seconds.
    pub fn rate(&self, workload: &Workload, round_trip: f64) -> f64 {
        let commits_per_record = match self.cadence {
            _ if self.commits_async || self.sink == Sink::Store => 0.0,
            Cadence::EachRecord => 1.0,
            Cadence::EachBatch => 1.0 / workload.batch_size as f64,
            _ => 0.0,
        };
        1.0 / (1.0 / self.ceiling_rate(workload) + commits_per_record * round_trip)
    }

    pub fn handler_rate(&self, workload: &Workload) -> f64 {
        workload.handler_rate(self.handler_threads(workload))
    }

    /// As [`Workload::longest_gap`].
    pub fn longest_gap(&self, workload: &Workload) -> Duration {
        workload.longest_gap(self.cadence, self.handler_threads(workload))
    }

    /// The time between commits, for a consumer that handles `rate` records a second.
    pub fn cycle(&self, workload: &Workload, rate: f64) -> Duration {
        let records = |count: u64| Duration::from_secs_f64(count as f64 / rate);
        let flushed =
            |interval: HumanDuration| interval.0 + workload.flush_time.unwrap_or_default().0;
        match self.cadence {
            Cadence::EachRecord => records(1),
            Cadence::EachBatch => records(workload.batch_size)
                .min(workload.commit_interval.map_or(Duration::MAX, flushed)),
            Cadence::Interval => flushed(workload.interval()),
            Cadence::ClientTimer | Cadence::Unknown => workload.auto_commit_interval.0,
            // Any stretch will do: there is no cycle to be fair to.
            Cadence::Never => Duration::from_millis(500),
        }
    }

    pub fn client_settings(&self) -> Properties {
        let auto = (
            "enable.auto.commit",
            if self.cadence == Cadence::ClientTimer {
                "true"
            } else {
                "false"
            },
        );
        self.settings
            .iter()
            .chain((!self.shares_partitions).then_some(&auto))
            .map(|&(key, value)| (key.into(), value.into()))
            .collect()
    }
}
