//! Notices a service that remembers offsets from another trial. It keeps them outside Kafka under its topic's
//! name, which is the same in every trial, and would seem to lose the records that it skips.

use anyhow::Result;

use super::Trial;
use crate::history::Event;
use commitbench_core::error::refuse;

impl Trial<'_> {
    /// For a service that has just had its first effect.
    pub(super) fn check_for_leftovers(&self) -> Result<()> {
        let state = self.journal.lock();
        let (tally, entries) = (&state.tally, &state.entries);
        let is_plain_start = !tally.setup.lacks_offsets
            && tally.disturbed_at == 0
            && !self.profile.subscription.is_share;
        // A service that skips records wherever it starts has done so in the warm-up too.
        if !self.setting.view.has_fixed_input() || !is_plain_start || self.profile.expected.had_gaps
        {
            return Ok(());
        }
        let started = entries
            .iter()
            .find(|entry| matches!(entry.event, Event::Started(_)));
        let started_at = started.map_or(0, |entry| entry.at);
        let mut has_handled_a_first = false;
        for (partition, &first) in tally.partitions.iter().zip(&tally.setup.first_offsets) {
            let waiting = || {
                partition
                    .records()
                    .take_while(|record| record.produced_at < started_at)
            };
            has_handled_a_first |= waiting().any(|record| !record.effects.is_empty());
            // To start one too far, or at the end, is a mistake of its own.
            let ends = waiting().last().map_or(first, |record| record.offset + 1)..=partition.end();
            if let Some((_, offset)) = partition
                .fetched
                .filter(|(_, offset)| *offset > first + 1 && !ends.contains(offset))
            {
                return self.refuse(&format!("began to read a new topic at offset {offset}"));
            }
        }
        let may_filter = self.plan.payload.samples() > 1;
        match has_handled_a_first || may_filter || self.case.scenario.is_none() {
            true => Ok(()),
            false => self.refuse("passed over the first records of a new topic, which it did not do in its first trial"),
        }
    }

    fn refuse(&self, deed: &str) -> Result<()> {
        refuse!(
            "the service {deed}. It seems to keep offsets outside Kafka under the name `{}`, which every trial shares, so its losses cannot be told. \
             Give it {{topic}} as its topic's name, as with --env TOPIC={{topic}}, or have it keep them in {{dir}}.",
            self.setting.view.namespace.input.escape_debug()
        )
    }
}
