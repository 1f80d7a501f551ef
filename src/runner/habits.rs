//! The end of a program's warm-up, which learns its habits.

use anyhow::{Result, ensure};

use super::disturb::DOWNSTREAM_BYPASSED;
use super::supervise::Runner;
use crate::model::habits::Step;
use crate::model::program::{IN_HAND, Reach};

impl Runner<'_> {
    /// Lets the service meet every sample, and notes the steps of its work.
    pub fn watch_habits(&mut self) -> Result<()> {
        let program = &self.spec.program;
        if program.effects.is_some() {
            while !self.has_met_every_sample() {
                let latest = self.group.last_handled();
                let goes_on = |runner: &Self| runner.group.last_handled() > latest;
                if !self.wait_at_most(self.longest_silence(), "the other samples", goes_on)? {
                    break;
                }
            }
            self.pause(IN_HAND.mul_f64(1.3), "a record without an effect to show")?;
        }
        let steps = self.processes.iter().map(|running| running.valve.steps());
        let requests = steps.max_by_key(Vec::len).unwrap_or_default();
        ensure!(
            !requests.is_empty() || program.reach != Reach::Fail || !program.is_untimed,
            DOWNSTREAM_BYPASSED
        );
        self.history.notes.steps = self.outputs.effects.steps();
        self.history
            .notes
            .steps
            .extend(requests.into_iter().map(Step::Request));
        Ok(())
    }

    fn has_met_every_sample(&self) -> bool {
        let (yields, samples) = (&self.spec.program.habits.yields, self.payload.samples());
        let mut partitions = (0..).zip(&self.group.highest);
        self.group.is_drained()
            || partitions.any(|(partition, &records)| {
                yields.slots_taken(partition, records) >= samples as u64
            })
    }
}
