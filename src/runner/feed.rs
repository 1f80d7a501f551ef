//! Tops a backlog up as it is read. No backlog of a fixed size suits both a service that handles
//! ten records a second and one that handles a million.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::commit_check::{CommitCheck, Shared};
use super::state::GroupState;
use crate::model::program::FeedRules;
use commitbench_core::os::{clock, locked};
use commitbench_core::record::{Position, RecordId};
use commitbench_core::time::{Nanos, seconds};
use commitbench_kafka::producer::Producer;

/// Unused allowance is kept for this many seconds, for a consumer that works in bursts.
const SAVED_SECONDS: f64 = 0.5;
/// A consumer that has been idle for this long gets one more record, as it may have skipped to the end.
const IDLE: Nanos = 500_000_000;

pub struct Feed<'a> {
    producer: Producer<'a>,
    rules: FeedRules,
    commit_check: Arc<Mutex<Shared>>,
    /// By partition: the records that may be added now.
    allowance: Vec<f64>,
    topped_up_at: Nanos,
    /// When an idle consumer was last sent one more record.
    trickled_at: Nanos,
    /// When the latest wait for a slow `--payload-cmd` ended. The consumer had no records meanwhile.
    pub(super) held_up_until: Nanos,
}

impl<'a> Feed<'a> {
    pub fn new(
        producer: Producer<'a>,
        rules: FeedRules,
        group: &GroupState,
        commit_check: &CommitCheck,
    ) -> Self {
        Self {
            producer: producer.after(group.produced.clone()),
            rules,
            commit_check: Arc::clone(&commit_check.shared),
            allowance: vec![0.0; group.produced.partitions.len()],
            topped_up_at: clock::now(),
            trickled_at: 0,
            held_up_until: 0,
        }
    }

    pub(super) fn top_up(&mut self, group: &mut GroupState) -> Result<()> {
        let (rules, now) = (self.rules, clock::now());
        let earned =
            rules.per_second * seconds(now - std::mem::replace(&mut self.topped_up_at, now));
        let trickles = group.first_handled.is_some()
            && now > group.last_handled().max(self.trickled_at) + IDLE;
        if trickles {
            self.trickled_at = now;
        }
        for (partition, reached) in (0..).zip(group.reached()) {
            let allowance = &mut self.allowance[partition as usize];
            *allowance = (*allowance + earned).min(1.0 + rules.per_second * SAVED_SECONDS);
            let sent = group.produced.partitions[partition as usize].records();
            let wanted = rules
                .most
                .min((reached + rules.lead).max(sent + u64::from(trickles)));
            let count = wanted.saturating_sub(sent).min(*allowance as u64);
            *allowance -= count as f64;
            self.send(group, partition, count)?;
        }
        if clock::now() > now + IDLE {
            self.held_up_until = clock::now();
        }
        group.is_fed = group
            .produced
            .partitions
            .iter()
            .any(|offsets| offsets.records() < rules.most);
        self.producer
            .take_delivery_reports(std::time::Duration::ZERO)
    }

    fn send(&mut self, group: &mut GroupState, partition: u32, count: u64) -> Result<()> {
        let offsets = &mut group.produced.partitions[partition as usize];
        for sequence in offsets.records()..offsets.records() + count {
            // The topic is new and has no other writer. `confirm` checks that.
            let offset = self.producer.send(RecordId {
                partition,
                sequence,
            })?;
            offsets.push(offset);
            locked(&self.commit_check)
                .done
                .expect(Position { partition, offset });
        }
        Ok(())
    }

    /// Waits until the broker has every record that was sent.
    pub(super) fn confirm(&self) -> Result<()> {
        self.producer.finish().map(drop)
    }
}
