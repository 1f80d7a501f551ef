//! The methods that stall the service, fail its dependencies and cut its connections to Kafka.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Trial;
use crate::coverage::{CUT, KAFKA, STALL};
use crate::history::Event;
use commitbench_core::os::clock;
use commitbench_core::time::nanos;
use commitbench_kafka::broker::proxy::ConsumerRequest;
use commitbench_service::downstream::{BriefFaults, Failure, Shape};
use commitbench_service::effects::Step;
use commitbench_service::sink::RequestOutcome;

/// How often a stall looks for an instant at which a later record has overtaken an earlier one.
const GAP_SEARCHES: u32 = 20;
const BETWEEN_SEARCHES: Duration = Duration::from_millis(10);
/// Longer than an empty fetch usually takes, after which a service may log that it has reached the end.
const GOING_IDLE: Duration = Duration::from_millis(700);

impl<'a> Trial<'a> {
    /// Whether a stall or an outage is on.
    pub(super) fn is_faulted(&self) -> bool {
        self.stalled.is_some() || self.outage_end.is_some()
    }

    /// For a quarter of the time it holds one request, so that others can overtake that. It leaves the
    /// stall on, unless its instance has ended.
    pub fn stall(&mut self, time: Duration) -> Result<()> {
        self.begin_stall().and_then(|()| self.keep_stall(time))
    }

    pub fn keep_stall(&mut self, time: Duration) -> Result<()> {
        let is_over = |trial: &Self| trial.stalled.is_none();
        self.wait_for(time / 4, is_over)?;
        if let Some(instance) = self.stalled {
            self.instances[instance].request_gate.widen();
            self.journal.write(Event::FaultWidened);
        }
        self.wait_for(time - time / 4, is_over).map(drop)
    }

    /// Makes the service wait at the trial's step. Does nothing if it has none, or does not come to it.
    pub fn begin_stall(&mut self) -> Result<()> {
        let Some(step) = self
            .case
            .step
            .as_ref()
            .filter(|_| !self.plan.skips(&[STALL]))
        else {
            return Ok(());
        };
        let instance = self.target()?.number;
        let has_begun = match step {
            Step::Request(shape) => self.hold_request(instance, shape)?,
            _ => self.hold_all_writes(instance, step)?,
        };
        if has_begun {
            self.journal.write(Event::StallBegan(step.to_string()));
        }
        Ok(())
    }

    /// Says whether the request came.
    fn hold_request(&mut self, instance: usize, step: &Shape) -> Result<bool> {
        let request_gate = Arc::clone(&self.instances[instance].request_gate);
        request_gate.aim(Some(step.clone()));
        let waited = self.wait_for(self.longest_wait_for_a_request(), |trial| {
            !request_gate.is_aimed() || trial.instances[instance].has_ended
        });
        let has_come = !request_gate.is_aimed() && !self.instances[instance].has_ended;
        match has_come {
            true => self.stalled = Some(instance),
            false if request_gate.is_aimed() => request_gate.open(),
            false => {}
        }
        waited.and(Ok(has_come))
    }

    fn longest_wait_for_a_request(&self) -> Duration {
        self.profile.silence.max(self.plan.stall)
    }

    /// A lock, or a terminal that is held, stops all of a pool's threads. So it is tried until one
    /// has just overtaken another. Failing that it is taken while the service is idle, so that the
    /// write which it stops is a record's, and not a line such as "committed".
    fn hold_all_writes(&mut self, instance: usize, step: &Step) -> Result<bool> {
        let was_paused = self.feed.is_paused;
        for _ in 0..if was_paused { 0 } else { GAP_SEARCHES } {
            self.work(BETWEEN_SEARCHES)?;
            if !self.hold(instance, step)? {
                break;
            }
            if self.journal.lock().tally.has_just_overtaken() {
                return Ok(true);
            }
            self.stalled = None;
            self.outputs.effects.release(instance)?;
        }
        self.finish_backlog()?;
        self.work(GOING_IDLE)?;
        self.feed.is_paused = was_paused;
        self.hold(instance, step)
    }

    fn hold(&mut self, instance: usize, step: &Step) -> Result<bool> {
        // A frozen service could hold the lock that the stall needs.
        let checked = std::mem::replace(&mut self.journal.lock().checks_commits, false);
        self.work(Duration::ZERO)?;
        let is_held = self.outputs.effects.stall(instance, step)?;
        self.stalled = is_held.then_some(instance);
        self.journal.lock().checks_commits = checked;
        self.read_effects(Duration::ZERO).and(Ok(is_held))
    }

    /// Whether the service has hung up on a request that was made to wait.
    pub fn has_timed_out(&self) -> bool {
        let entries = &self.journal.lock().entries;
        entries.iter().any(|entry| {
            matches!(
                entry.event,
                Event::Request {
                    fate: RequestOutcome::Abandoned,
                    ..
                }
            )
        })
    }

    fn request(&self) -> Option<&'a Shape> {
        match &self.case.step {
            Some(Step::Request(shape)) => Some(shape),
            _ => None,
        }
    }

    /// Fails the trial's step for one record, in every instance. The outage is meant to last for `time`.
    /// Says whether the request came.
    pub fn begin_outage(&mut self, time: Duration) -> Result<bool> {
        let Some(step) = self.request() else {
            return Ok(false);
        };
        self.wait_for(Duration::MAX, |trial| !trial.is_starting())?;
        self.faults.aim(step);
        let waited = self.wait_for(self.longest_wait_for_a_request(), |trial| {
            !trial.faults.is_aimed()
        });
        let has_come = !self.faults.is_aimed();
        if has_come {
            self.outage_end = Some(clock::now() + nanos(time));
            self.journal
                .write(Event::OutageBegan(Step::Request(step.clone()).to_string()));
        } else {
            self.faults.end_outage();
        }
        waited.and(Ok(has_come))
    }

    /// The step now fails for every record.
    pub fn widen_outage(&mut self) {
        self.request()
            .iter()
            .for_each(|step| self.faults.fail_all(step));
        self.journal.write(Event::FaultWidened);
    }

    /// From now on each try meets another error. That is meant to last for `time`.
    pub fn rotate_errors(&mut self, time: Duration) {
        self.faults.rotate_errors();
        self.outage_end = Some(clock::now() + nanos(time));
    }

    /// Resets every connection to the dependency of the trial's step, until `heal`. That is meant to come after `time`.
    pub fn take_down(&mut self, time: Duration) {
        let place = match &self.case.step {
            Some(Step::Request(Shape { place, .. }) | Step::Connect(place)) => place,
            _ => return,
        };
        if !self.plan.skips(&[&Failure::Down.name()]) {
            self.faults.take_down(place);
        }
        self.outage_end = Some(clock::now() + nanos(time));
    }

    /// In how many ways the trial's step has not yet failed.
    pub fn failures_left(&self) -> usize {
        self.request().map_or(0, |step| self.faults.untried(step))
    }

    /// Ends a stall or an outage.
    pub fn heal(&mut self) -> Result<()> {
        if !self.is_faulted() {
            return Ok(());
        }
        self.journal.write(Event::FaultEnded);
        (self.outage_end, self.fruitless_exits.0) = (None, 0);
        self.faults.end_outage();
        self.live()
            .for_each(|instance| instance.request_gate.open());
        let stalled = self.stalled.take();
        stalled.map_or(Ok(()), |instance| self.outputs.effects.release(instance))
    }

    /// Each kind of request that it has not made so far fails briefly when it comes, and is then stalled.
    /// This reaches rare paths and error paths, such as a write to a dead-letter topic.
    pub fn fail_new_kinds_of_request(&self) {
        let plan = self.plan;
        self.faults.fail_new_requests(BriefFaults {
            only_at: None,
            fail: plan.brief_fault(),
            stall: match plan.skips(&[STALL]) {
                true => Duration::ZERO,
                false => plan.commit_interval.mul_f64(1.2).min(plan.stall / 2),
            },
        });
    }

    /// Each kind of request to the trial's dependency that is no step fails briefly when it comes.
    pub fn fail_start_up_requests(&self) {
        if let Some(Step::Connect(place)) = &self.case.step {
            self.faults.fail_new_requests(BriefFaults {
                only_at: Some(place.clone()),
                fail: self.plan.brief_fault(),
                stall: Duration::ZERO,
            });
        }
    }

    /// Cuts the connection at each such request to Kafka, for a short time from the next one on.
    pub fn cut_at(&self, request: ConsumerRequest) {
        if self.plan.skips(&[KAFKA, request.name(), CUT]) {
            return;
        }
        // In a share group, each cut uses up one of the records' few deliveries.
        let time = match self.profile.subscription.is_share {
            true => Duration::ZERO,
            false => self.plan.brief_fault(),
        };
        let journal = Arc::clone(&self.journal);
        self.proxy.cut_at(
            request,
            time,
            Box::new(move || _ = journal.write(Event::Cut(request))),
        );
    }
}
