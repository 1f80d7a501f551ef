//! Tops a backlog up as it is read. No backlog of a fixed size suits both a service that handles
//! ten records a second and one that handles a million.

use anyhow::Result;

use super::state::GroupState;
use crate::model::program::FeedRules;
use crate::model::record::RecordId;
use crate::model::time::{Nanos, seconds};
use crate::os::clock;
use crate::producer::Producer;

/// Unused allowance is kept for this many seconds, for a consumer that works in bursts.
const SAVED_SECONDS: f64 = 0.5;
/// A consumer that has been idle for this long gets one more record, as it may have skipped to the end.
const IDLE: Nanos = 500_000_000;

pub struct Feed<'a> {
    producer: Producer<'a>,
    rules: FeedRules,
    /// By partition: the records that may be added now.
    allowance: Vec<f64>,
    at: Nanos,
    trickled_at: Nanos,
    /// When a slow `--payload-cmd` last let it go on. The consumer had no records meanwhile.
    pub(super) held_up_until: Nanos,
}

impl<'a> Feed<'a> {
    pub fn new(producer: Producer<'a>, rules: FeedRules, group: &GroupState) -> Self {
        Self {
            producer: producer.after(group.produced.clone()),
            rules,
            allowance: vec![0.0; group.produced.partitions.len()],
            at: clock::now(),
            trickled_at: 0,
            held_up_until: 0,
        }
    }

    pub(super) fn top_up(&mut self, group: &mut GroupState) -> Result<()> {
        let (
            FeedRules {
                lead,
                per_second,
                most,
            },
            now,
        ) = (self.rules, clock::now());
        let earned = per_second * seconds(now - std::mem::replace(&mut self.at, now));
        let trickles = group.first_handled.is_some()
            && now > group.last_handled().max(self.trickled_at) + IDLE;
        if trickles {
            self.trickled_at = now;
        }
        for ((partition, allowance), reached) in (0..).zip(&mut self.allowance).zip(group.reached())
        {
            *allowance = (*allowance + earned).min(1.0 + per_second * SAVED_SECONDS);
            let offsets = &mut group.produced.partitions[partition as usize];
            let wanted = most.min((reached + lead).max(offsets.records() + u64::from(trickles)));
            while offsets.records() < wanted && *allowance >= 1.0 {
                self.producer.send(RecordId {
                    partition,
                    sequence: offsets.records(),
                })?;
                // The topic is new and has no other writer. `confirm` checks that.
                offsets.push(offsets.end_offset());
                *allowance -= 1.0;
            }
        }
        if clock::now() > now + IDLE {
            self.held_up_until = clock::now();
        }
        group.is_fed = group
            .produced
            .partitions
            .iter()
            .any(|offsets| offsets.records() < most);
        self.producer.take_receipts(std::time::Duration::ZERO)
    }

    /// Waits until the broker has every record that was sent.
    pub(super) fn confirm(&self) -> Result<()> {
        self.producer.finish().map(drop)
    }
}
