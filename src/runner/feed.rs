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

pub struct Feed<'a> {
    producer: Producer<'a>,
    rules: FeedRules,
    /// By partition: the records that may be added now.
    allowance: Vec<f64>,
    at: Nanos,
}

impl<'a> Feed<'a> {
    pub fn new(producer: Producer<'a>, rules: FeedRules, group: &GroupState) -> Self {
        Self {
            producer: producer.after(group.produced.clone()),
            rules,
            allowance: vec![0.0; group.produced.partitions.len()],
            at: clock::now(),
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
        for (partition, allowance) in (0..).zip(&mut self.allowance) {
            *allowance = (*allowance + earned).min(1.0 + per_second * SAVED_SECONDS);
            let wanted = most.min(group.passed(partition) + lead);
            let offsets = &mut group.produced.partitions[partition as usize];
            while offsets.records() < wanted && *allowance >= 1.0 {
                self.producer.send(RecordId {
                    partition,
                    sequence: offsets.records(),
                })?;
                // The topic is new and has no other writer. `finish` checks that.
                offsets.push(offsets.end_offset());
                *allowance -= 1.0;
            }
        }
        group.is_fed = group
            .produced
            .partitions
            .iter()
            .any(|offsets| offsets.records() < most);
        self.producer.take_receipts(std::time::Duration::ZERO)
    }

    pub(super) fn finish(self) -> Result<()> {
        self.producer.finish().map(drop)
    }
}
