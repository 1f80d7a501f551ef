//! Starting, stopping and killing workers.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::effects::LANDING_TIME;
use super::recorder::Recorder;
use super::state::{GroupState, Member};
use super::supervise::{Runner, Running};
use crate::history::{Entries, WorkerHistory, WorkerId};
use crate::model::job::SinkAddress;
use crate::model::kinds::Input;
use crate::model::workload::Membership;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::clock;
use commitbench_core::os::process::Signal;
use commitbench_core::time::nanos;
use commitbench_kafka::broker::timing::GroupProtocol;
use commitbench_kafka::client::settings::{Properties, drop_tls, protocol};
use commitbench_service::downstream::RequestGate;
use commitbench_service::effects::WorkerSetup;
use commitbench_service::sink::EventSink;

/// How long a lone worker that need not report its assignment gets to join.
const UNANNOUNCED_JOIN: Duration = Duration::from_secs(6);
/// A few heartbeats, in which a group rebalances for a member that has just started.
const IDLE_JOIN: Duration = Duration::from_secs(2);

impl Runner<'_> {
    /// Starts the workers, and returns once they have shared out the partitions.
    pub fn start_group(&mut self) -> Result<()> {
        let (consumers, is_live) = (
            self.spec.workload.consumers,
            self.spec.input == Input::Paced,
        );
        if consumers == 1 || is_live {
            self.control.allow_reading();
        }
        self.add_workers(consumers)?;
        self.job.warm_up.clear();
        if self.spec.can.reports_assignments {
            // A member that gets no partition reports no assignment, yet its join rebalances the others.
            if self.spec.workload.working_consumers() < consumers {
                let warms_up = self.spec.can.warms_up;
                self.wait("every worker to start", |group| {
                    !warms_up || group.active().all(|(_, member)| member.joined_at.is_some())
                })?;
                self.pause(IDLE_JOIN, "the idle members to join")?;
            }
            self.wait_or_exact_fault("the group to form", GroupState::is_settled)?;
        } else if is_live && self.spec.program.effects.is_some() {
            self.wait("the first fetch", |group| {
                group.first_fetch.is_some() && (consumers == 1 || group.is_settled())
            })?;
        } else if is_live && consumers == 1 {
            self.wait_at_most(UNANNOUNCED_JOIN, "an assignment", |runner| {
                runner.group.is_settled()
            })?;
        } else {
            let what = match self.spec.program.effects {
                Some(_) => "the program's first effect",
                None => "the program's first report (with several consumers, its `assigned` lines)",
            };
            self.wait_or_exact_fault(what, |group| group.is_settled() || group.has_begun_at_end())?;
        }
        self.control.allow_reading();
        Ok(())
    }

    pub fn add_workers(&mut self, count: u32) -> Result<()> {
        (0..count).try_for_each(|_| self.start(self.processes.len()))
    }

    /// Starts a new worker in the seat of one that has ended, unless the seat has been filled.
    pub fn replace(&mut self, worker: WorkerId) -> Result<()> {
        let (workload, ended) = (&self.spec.workload, &self.processes[worker]);
        let seat = ended.seat;
        let has_left = ended.exit.is_some_and(|status| status.success())
            && !ended.link.as_ref().is_some_and(|link| link.was_cut());
        // Under KIP-848 a newcomer is refused while a dead member still holds its instance id.
        let is_refused = (workload.group_protocol, workload.membership)
            == (GroupProtocol::Consumer, Some(Membership::Static))
            && !has_left;
        if self.spec.program.polls_effects() {
            self.await_last_requests()?;
            self.pause(LANDING_TIME, "the last commits and effects to land")?;
            self.read_effects(LANDING_TIME)?;
        }
        if is_refused {
            self.pause(
                self.spec.session.0 + Duration::from_secs(1),
                "a dead member's session to end",
            )?;
        }
        let mut later = self.processes[worker + 1..].iter();
        match later.any(|running| running.seat == seat) {
            true => Ok(()),
            false => self.start(seat),
        }
    }

    pub(super) fn leave_group(&self, worker: WorkerId) -> bool {
        let needs_login = protocol(&self.job.settings).starts_with("sasl");
        !needs_login && self.link(worker).is_ok_and(|link| link.leave_group())
    }

    fn start(&mut self, seat: usize) -> Result<()> {
        let (mut job, workload) = (self.job.clone(), &self.spec.workload);
        tracing::info!("starting worker {}", self.processes.len());
        job.ledger
            .set_file_name(format!("worker-{}", self.processes.len()));
        // The file is sparse, so it can be generous: a commit names every partition twice, and rebalances repeat records.
        let per_record = 24 + 4 * u64::from(workload.partitions) / workload.batch_size;
        let capacity = (1 << 24) + per_record * self.group.produced.records();
        let ledger = Arc::new(Ledger::create(&job.ledger, capacity)?);
        let (index, group) = (self.processes.len(), self.history.group());
        let link = (self.proxy.as_ref())
            .map(|proxy| proxy.link(index, Arc::clone(&ledger), group, self.tls.clone()));
        let address = link.as_ref().map_or(Ok(self.address.clone()), |link| {
            link.bootstrap(&self.address)
        })?;
        let route = |settings: &mut Properties| {
            settings.insert("bootstrap.servers".into(), address.clone());
            if link.is_some() {
                drop_tls(settings);
            }
        };
        if workload.membership == Some(Membership::Static) {
            job.settings
                .insert("group.instance.id".into(), format!("slot-{seat}"));
        }
        if let Some(SinkAddress::Topic { name, settings }) = &mut job.sink {
            // A replacement has the same id, and so ends the transaction that was left open.
            settings.insert("transactional.id".into(), format!("{name}-{seat}"));
            route(settings);
        }
        route(&mut job.settings);
        let counts = Arc::clone(&self.effect_counts);
        let recorder: Arc<dyn EventSink> =
            Arc::new(Recorder::new(&job, Arc::clone(&ledger), counts)?);
        let request_gate =
            RequestGate::new(self.spec.program.ids, Arc::clone(&recorder), Arc::default());
        let attached = self.outputs.attach(WorkerSetup {
            sink: &recorder,
            link: link.as_ref(),
            request_gate: &request_gate,
            files: &job.ledger,
        })?;
        let (started_at, worker) = (clock::now(), self.driver.start(&job, attached)?);
        self.group.members.push(Member::default());
        let entries = Entries(Some(Arc::clone(&ledger)));
        self.history.workers.push(WorkerHistory {
            started_at,
            entries,
            ..WorkerHistory::default()
        });
        self.processes.push(Running {
            seat,
            worker,
            exit: None,
            link,
            request_gate,
            log: job.log(),
            ledger,
            recorder,
            cursor: 0,
        });
        Ok(())
    }

    fn dismiss(&mut self, worker: WorkerId, signal: Signal) {
        tracing::info!("sending {signal:?} to worker {worker}");
        self.sample_memory(worker);
        let member = &mut self.group.members[worker];
        member.dismissed = true;
        let at = member.at_fault.unwrap_or_else(clock::now);
        self.history.workers[worker].dismissed_at.get_or_insert(at);
        self.processes[worker].worker.signal(signal);
    }

    /// Sends SIGSTOP, or SIGCONT.
    pub fn set_frozen(&mut self, worker: WorkerId, frozen: bool) {
        self.processes[worker]
            .worker
            .signal(if frozen { Signal::STOP } else { Signal::CONT });
        self.group.members[worker].frozen = frozen;
        self.history.workers[worker]
            .frozen_at
            .extend(frozen.then(clock::now));
    }

    /// Sends SIGTERM, and SIGKILL to any worker that outlasts the grace period.
    pub fn stop(&mut self, workers: &[WorkerId]) -> Result<()> {
        for &worker in workers {
            self.dismiss(worker, Signal::TERM);
        }
        let deadline = clock::now() + nanos(self.spec.workload.grace_period.0);
        let term = Signal::TERM.as_raw();
        for &worker in workers {
            let left = Duration::from_nanos(deadline.saturating_sub(clock::now()));
            match self.await_exit(worker, left)? {
                Some(status) if status.success() || self.was_killed_in_a_window(worker) => {}
                // A replacement that gets no partition may still have been starting.
                Some(status)
                    if self.spec.can.exits_cleanly
                        && self.group.members[worker].joined_at.is_some() =>
                {
                    return Err(self.error_with_output(
                        worker,
                        format!("a consumer failed while closing ({status})"),
                    ));
                }
                // A shell gives the signal that ended its child as a status of 128 more.
                Some(status) => match status
                    .code()
                    .filter(|code| (129..160).contains(code))
                    .map(|code| code - 128)
                    .or(status.signal())
                {
                    Some(signal) if signal == term => {}
                    signal => {
                        self.history.workers[worker].failed_close =
                            Some(signal.map_or(status, ExitStatus::from_raw).to_string())
                    }
                },
                None => {
                    self.history.workers[worker].overdue = true;
                    self.end_by_force(worker)?;
                }
            }
        }
        Ok(())
    }

    /// Sends SIGKILL to whatever is left of the worker, and discards its stalled work.
    pub(super) fn end_by_force(&mut self, worker: WorkerId) -> Result<ExitStatus> {
        self.dismiss(worker, Signal::KILL);
        let status = self.await_exit(worker, self.spec.stall_timeout.0)?;
        if self.stalled == Some(worker) {
            self.end_stall()?;
        }
        status.context("a worker survived SIGKILL")
    }

    /// Sends SIGKILL, and confirms that the worker died of it.
    pub fn kill(&mut self, worker: WorkerId) -> Result<()> {
        let status = self.end_by_force(worker)?;
        if status.signal() != Some(Signal::KILL.as_raw()) {
            return Err(self.error_with_output(
                worker,
                format!("a worker ended ({status}) before SIGKILL reached it"),
            ));
        }
        match self.spec.is_program() {
            true => self.await_last_requests(),
            false => Ok(()),
        }
    }

    fn await_exit(&mut self, worker: WorkerId, limit: Duration) -> Result<Option<ExitStatus>> {
        self.wait_at_most(limit, "a worker to end", |runner| {
            runner.processes[worker].exit.is_some()
        })?;
        Ok(self.processes[worker].exit)
    }

    /// Waits until every request of the workers that have ended has reached the broker.
    pub fn await_last_requests(&mut self) -> Result<()> {
        let is_sending = |running: &Running| {
            running.exit.is_some()
                && running
                    .link
                    .as_ref()
                    .is_some_and(|link| link.has_connections())
        };
        let limit = self.spec.workload.rtt.0 + Duration::from_secs(5);
        let is_quiet = self.wait_at_most(limit, "requests in flight", |runner| {
            !runner.processes.iter().any(is_sending)
        })?;
        ensure!(
            is_quiet || !self.spec.is_program(),
            "its connections stayed open after its processes had ended, so the consumer runs elsewhere, as under `docker run`. \
             Stop it yourself, and run commitbench inside the container"
        );
        Ok(())
    }
}
