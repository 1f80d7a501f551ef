//! Which cadence `--tune` tries next. A longer commit cycle costs less time and repeats more, so
//! the best is the shortest whose commits cost next to nothing, if the limit on duplicates allows it.

use std::time::Duration;

use super::length;
use crate::model::kinds::Cadence;
use crate::model::time::HumanDuration;
use crate::model::workload::{Workload, survivors_replay};
use crate::saved::results::Swept;
use crate::strategy::Definition;

/// Commits that are free to the loop still load the broker, so it gets ten a second at most.
const SHORTEST_CYCLE: f64 = 0.1;
pub const LONGEST_CYCLE: Duration = Duration::from_secs(3);
/// The share of the time in commit calls that counts as next to nothing.
const BLOCKED_SHARE: f64 = 0.008;
/// Where the worst crash varies from cycle to cycle, a later trial may find a worse one.
const MARGIN: f64 = 0.85;

/// What one consumer does at some cadence.
#[derive(Clone, Copy)]
pub struct Behaviour {
    /// Records per second.
    pub rate: f64,
    /// Seconds in each commit call.
    pub blocked: f64,
    /// What a crash would repeat at worst, for each record or millisecond of the cadence.
    pub repeats_per_step: f64,
}

/// A cadence is a number of steps: records in a batch, or milliseconds on a timer.
pub struct Dial {
    cadence: Cadence,
    /// The most that one worker may repeat.
    pub allowed: f64,
    aim: f64,
    largest_batch: u64,
    /// In seconds. The timed trials must hold a whole one.
    longest_cycle: f64,
}

impl Dial {
    /// `None` for a strategy that has no cadence to choose.
    pub fn of(
        strategy: &Definition,
        workload: &Workload,
        max_duplicates: Option<u64>,
        largest_batch: u64,
    ) -> Option<Self> {
        let others_replay = survivors_replay(
            strategy.cadence,
            strategy.commits_on_revoke,
            workload.membership,
        );
        let sharing = if others_replay {
            workload.working_consumers()
        } else {
            1
        };
        // A strategy that never repeats a record is bound by no such limit.
        let limit = max_duplicates.filter(|_| !strategy.claims.forbids_repeats());
        let allowed = limit.map_or(f64::INFINITY, |most| (most / u64::from(sharing)) as f64);
        let is_exact = strategy.cadence == Cadence::EachBatch && !strategy.commits_async;
        [Cadence::EachBatch, Cadence::Interval, Cadence::ClientTimer]
            .contains(&strategy.cadence)
            .then_some(Self {
                cadence: strategy.cadence,
                allowed,
                aim: if is_exact { allowed } else { MARGIN * allowed },
                largest_batch,
                longest_cycle: length::longest_cycle(workload).min(LONGEST_CYCLE.as_secs_f64()),
            })
    }

    /// Before anything is measured.
    pub fn guess(&self, rate: f64, blocked: f64) -> Behaviour {
        let repeats_per_step = if self.cadence == Cadence::EachBatch {
            1.0
        } else {
            rate / 1e3
        };
        Behaviour {
            rate,
            blocked,
            repeats_per_step,
        }
    }

    pub fn best(&self, seen: Behaviour) -> u64 {
        let cycle = (seen.blocked / BLOCKED_SHARE)
            .max(SHORTEST_CYCLE)
            .min(self.longest_cycle);
        let cheap = match self.cadence {
            Cadence::EachBatch => (cycle * seen.rate).min(self.largest_batch as f64),
            _ => cycle * 1e3,
        };
        // Two digits, for a figure that someone will type.
        let steps = (cheap.min(self.aim / seen.repeats_per_step) as u64).max(1);
        steps - steps % 10_u64.pow(steps.ilog10().saturating_sub(1))
    }

    /// Sets the cadence, and gives it as a flag and its value.
    pub fn turn(&self, workload: &mut Workload, steps: u64) -> Swept {
        let time = HumanDuration::millis(steps);
        let (name, value) = match self.cadence {
            Cadence::EachBatch => {
                workload.batch_size = steps;
                ("batch-size", steps.to_string())
            }
            Cadence::Interval => (
                "commit-interval",
                workload.commit_interval.insert(time).to_string(),
            ),
            _ => {
                workload.auto_commit_interval = time;
                ("auto-commit-interval", time.to_string())
            }
        };
        Swept {
            name: name.into(),
            value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::spec::TrialSpec;
    use crate::strategy::find;

    #[test]
    fn the_cadence_is_as_long_as_pays_and_as_the_limit_allows() {
        let best = |name, consumers, limit, blocked| {
            let workload = Workload {
                consumers,
                partitions: 12,
                budget: Some(HumanDuration::millis(30_000)),
                ..TrialSpec::example().workload
            };
            let dial = Dial::of(find(name).unwrap(), &workload, limit, 10_000)?;
            Some(dial.best(dial.guess(1000.0, blocked)))
        };
        assert_eq!(best("sync-per-batch", 1, None, 0.003), Some(370));
        assert_eq!(best("async", 1, None, 0.0), Some(100));
        assert_eq!(best("sync-per-batch", 1, None, 0.08), Some(1600));
        assert_eq!(best("sync-per-batch", 1, Some(200), 0.003), Some(200));
        assert_eq!(best("sync-per-batch", 6, Some(200), 0.003), Some(33));
        assert_eq!(best("commit-on-revoke", 6, Some(200), 0.003), Some(200));
        assert_eq!(best("auto-store-after-handle", 1, Some(40), 0.0), Some(34));
        assert_eq!(best("async", 1, Some(0), 0.0), Some(1));
        assert_eq!(best("sync-per-message", 1, None, 0.003), None);
    }
}
