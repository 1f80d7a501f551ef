//! Which cadence `--tune` tries next. A longer commit cycle costs less time and repeats more, so
//! the best is the shortest whose commits and flushes cost next to nothing, if the limits allow it.

use super::cases::{Case, Plan};
use super::{length, settings, warnings};
use crate::model::kinds::Cadence;
use crate::model::workload::Workload;
use crate::saved::results::Swept;
use commitbench_core::guarantee::Guarantee;
use commitbench_core::time::HumanDuration;

/// A group's most commits in a second. Even those that do not block the loop load the broker.
const MOST_COMMITS_PER_SECOND: f64 = 10.0;
/// The share of the time in commit calls and flushes that counts as next to nothing.
const BLOCKED_SHARE: f64 = 0.008;
/// The share of a limit to aim at, since a later trial may find a worse cycle than the search did.
const MARGIN: f64 = 0.9;

/// What one consumer does at some cadence.
#[derive(Clone, Copy)]
pub struct Behaviour {
    /// Seconds in each commit call.
    pub blocked: f64,
    /// What a crash would repeat at worst, for each record or millisecond of the cadence.
    pub repeats_per_step: f64,
}

/// The setting that bounds a strategy's repeats.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    BatchSize,
    CommitInterval,
    Timer,
    /// A timer that commits only between polls or flushes cannot commit more often than they come.
    /// So the batch size is tuned, under this name, and the timer is set to fire once in each batch.
    BatchAndTimer(&'static str),
}

/// A cadence is a number of steps: records in a batch, or milliseconds on a timer.
pub struct Tuner {
    setting: Setting,
    /// The most that one worker may repeat.
    pub most_repeats: f64,
    /// Whether a crash repeats at most one batch, to the record.
    is_exact: bool,
    /// Of one consumer's handler, in records per second.
    rate: f64,
    /// In seconds.
    flush: f64,
    most_steps: f64,
    /// In seconds.
    shortest_cycle: f64,
    /// In seconds. The timed trials must hold a whole cycle.
    longest_cycle: f64,
}

impl Tuner {
    /// `None` for a strategy that has no cadence to choose.
    pub fn of(plan: &Plan, case: Case) -> Option<Self> {
        let (strategy, workload) = (case.strategy, &plan.cells[case.cell].workload);
        let setting = match strategy.cadence {
            Cadence::EachBatch => Setting::BatchSize,
            Cadence::Interval => Setting::CommitInterval,
            Cadence::ClientTimer if workload.flush_time.is_some() => {
                Setting::BatchAndTimer("batch-size")
            }
            Cadence::ClientTimer if case.client.can.batches_by_fetch => {
                Setting::BatchAndTimer("max.poll.records")
            }
            Cadence::ClientTimer => Setting::Timer,
            _ => return None,
        };
        // A strategy that never repeats a record is bound by no such limit.
        let limit = plan
            .limits
            .max_duplicates
            .filter(|_| !strategy.claims.forbids_duplicates());
        let longest_cycle =
            length::longest_cycle(workload).min(length::LONGEST_TUNED_CYCLE.as_secs_f64());
        let fill = longest_fill(plan, workload, longest_cycle);
        Some(Self {
            setting,
            most_repeats: limit.map_or(f64::INFINITY, |most| most as f64),
            is_exact: setting == Setting::BatchSize && !strategy.commits_async,
            rate: strategy.handler_rate(workload),
            flush: workload.flush_seconds(),
            most_steps: match setting {
                Setting::CommitInterval => 1e3 * fill,
                Setting::Timer => f64::INFINITY,
                _ => largest_batch(plan, case, fill),
            },
            shortest_cycle: f64::from(plan.workload(case).working_consumers())
                / MOST_COMMITS_PER_SECOND,
            longest_cycle,
        })
    }

    /// Divides the limit, for a strategy whose surviving consumers repeat records too after a crash.
    pub fn share_among(&mut self, consumers: u32) {
        self.most_repeats = (self.most_repeats / f64::from(consumers)).floor();
    }

    fn steps_per_second(&self) -> f64 {
        match self.setting {
            Setting::CommitInterval | Setting::Timer => 1e3,
            _ => self.rate,
        }
    }

    /// The behaviour to assume before any trial has measured it.
    pub fn guess(&self, blocked: f64) -> Behaviour {
        Behaviour {
            blocked,
            repeats_per_step: self.rate / self.steps_per_second(),
        }
    }

    /// The cadence to try next, in steps.
    pub fn best(&self, seen: Behaviour) -> u64 {
        let cycle = ((seen.blocked + self.flush) / BLOCKED_SHARE)
            .max(self.shortest_cycle)
            .min(self.longest_cycle);
        let cheap = (cycle - self.flush).max(self.flush) * self.steps_per_second();
        let aim = if self.is_exact {
            self.most_repeats
        } else {
            MARGIN * self.most_repeats
        };
        // Rounded down to two digits, for a figure that someone will type.
        let steps = (cheap.min(self.most_steps).min(aim / seen.repeats_per_step) as u64).max(1);
        steps - steps % 10_u64.pow(steps.ilog10().saturating_sub(1))
    }

    /// Sets the cadence, and gives it as settings and their values.
    pub fn set_cadence(&self, workload: &mut Workload, steps: u64) -> Vec<Swept> {
        let swept = |name: &str, value: &dyn ToString| Swept {
            name: name.into(),
            value: value.to_string(),
        };
        let (batch, timer) = match self.setting {
            Setting::CommitInterval => {
                let interval = workload
                    .commit_interval
                    .insert(HumanDuration::millis(steps));
                return vec![swept("commit-interval", interval)];
            }
            Setting::BatchSize => (Some("batch-size"), None),
            Setting::Timer => (None, Some(steps)),
            Setting::BatchAndTimer(name) => {
                // Most batches meet no slow record.
                let usual = workload
                    .handler_time
                    .0
                    .div_duration_f64(workload.mean_handler_time());
                let seconds = usual.min(1.0) * steps as f64 / self.rate + self.flush;
                (Some(name), Some(((1e3 * MARGIN * seconds) as u64).max(1)))
            }
        };
        let batch = batch.map(|name| {
            workload.batch_size = steps;
            swept(name, &steps)
        });
        let timer = timer.map(|millis| {
            workload.auto_commit_interval = HumanDuration::millis(millis);
            swept("auto-commit-interval", &workload.auto_commit_interval)
        });
        batch.into_iter().chain(timer).collect()
    }
}

/// The seconds for which a record may wait in a buffer, at the rate that is offered.
fn longest_fill(plan: &Plan, workload: &Workload, longest_cycle: f64) -> f64 {
    let (limit, flush) = (plan.limits.max_p99, workload.flush_seconds());
    if workload.flush_time.is_none() || limit.is_none() && workload.demand.is_none() {
        return f64::INFINITY;
    }
    let allowed = limit.map_or(f64::INFINITY, |most| MARGIN * most.0.as_secs_f64());
    // A limit that no cadence can meet still gets the nearest one, to show how far off it is.
    (allowed.min(longest_cycle) - flush).max(flush)
}

fn largest_batch(plan: &Plan, case: Case, fill: f64) -> f64 {
    let (cell, strategy) = (&plan.cells[case.cell], case.strategy);
    let (workload, consumers) = (&cell.workload, f64::from(cell.workload.working_consumers()));
    let poll_limit = settings::poll_limit(plan, case).unwrap_or(warnings::USUAL_POLL_LIMIT);
    let between_polls = strategy.handler_rate(workload) * poll_limit.as_secs_f64() / 2.0;
    let in_backlog = cell.backlog as f64 / (4.0 * consumers);
    // A strategy that commits before it handles loses up to a batch in a crash.
    let losable = plan
        .limits
        .max_lost
        .filter(|_| strategy.claims == Guarantee::AtMostOnce);
    let is_ended_sooner = workload
        .commit_interval
        .is_some_and(|time| time.0.as_secs_f64() <= fill);
    let buffered = (!is_ended_sooner).then(|| fill * workload.throughput as f64 / consumers);
    let bounds = [
        Some(between_polls),
        Some(in_backlog),
        losable.map(|most| most as f64),
        buffered,
    ];
    bounds.into_iter().flatten().fold(f64::INFINITY, f64::min)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::spec::TrialSpec;

    fn tuner(setting: Setting, most_repeats: f64) -> Tuner {
        Tuner {
            setting,
            most_repeats,
            is_exact: setting == Setting::BatchSize,
            rate: 1000.0,
            flush: 0.0,
            most_steps: 10_000.0,
            shortest_cycle: 0.1,
            longest_cycle: 1.65,
        }
    }

    #[test]
    fn the_cadence_is_as_long_as_pays_and_as_the_limit_allows() {
        let best = |tuner: Tuner, blocked| tuner.best(tuner.guess(blocked));
        let batch = |allowed| tuner(Setting::BatchSize, allowed);
        assert_eq!(best(batch(f64::INFINITY), 0.003), 370);
        assert_eq!(best(batch(f64::INFINITY), 0.0), 100);
        assert_eq!(best(batch(f64::INFINITY), 0.08), 1600);
        assert_eq!(
            best(
                Tuner {
                    flush: 0.4,
                    ..batch(f64::INFINITY)
                },
                0.0
            ),
            1200
        );
        assert_eq!(best(batch(200.0), 0.003), 200);
        assert_eq!(best(batch(0.0), 0.0), 1);
        assert_eq!(best(tuner(Setting::Timer, 40.0), 0.0), 36);
        let mut shared = batch(200.0);
        shared.share_among(6);
        assert_eq!(best(shared, 0.003), 33);
    }

    #[test]
    fn a_timer_that_commits_between_polls_fires_in_each() {
        let mut workload = TrialSpec::example().workload;
        tuner(Setting::BatchAndTimer("max.poll.records"), 50.0).set_cadence(&mut workload, 40);
        assert_eq!(
            (workload.batch_size, workload.auto_commit_interval),
            (40, HumanDuration::millis(36))
        );
    }
}
