//! Writes a program's effects and reports into its ledger, as a built-in worker would itself.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rdkafka::error::RDKafkaErrorCode;

use crate::control::Control;
use crate::model::job::Job;
use crate::model::workload::CrashPoint;
use commitbench_core::event::{Event, TIMER_COMMIT};
use commitbench_core::ledger::Ledger;
use commitbench_core::os::locked;
use commitbench_core::record::RecordId;
use commitbench_core::yields::Yields;
use commitbench_service::sink::{EventSink, Kind, Report};

/// By slot: the effects so far of each record that has several, in all of a trial's workers.
pub type Counts = Arc<Mutex<HashMap<RecordId, u32>>>;

pub struct Recorder {
    ledger: Arc<Ledger>,
    yields: Yields,
    counts: Counts,
    control: Control,
    fault_at: Vec<u64>,
    crash_point: CrashPoint,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many partitions the worker is taken to own. A lone consumer need not say.
    unreported_partitions: u32,
    /// The handler call after which it last said `fault`.
    faulted_after: u64,
    has_started: bool,
    commits: u64,
    unanswered: VecDeque<u64>,
}

impl Recorder {
    pub fn new(job: &Job, ledger: Arc<Ledger>, counts: Counts) -> Result<Self> {
        let (spec, control) = (&job.spec, Control::open(&job.control)?);
        let is_alone = spec.workload.consumers == 1 && !spec.wire_reports_assignments();
        Ok(Self {
            ledger,
            yields: spec.program.habits.yields.clone(),
            counts,
            fault_at: spec.fault_calls(),
            crash_point: spec.workload.crash_point,
            state: Mutex::new(State {
                unreported_partitions: if is_alone {
                    spec.workload.partitions
                } else {
                    0
                },
                // The fault that ended the worker before is not this one's to report.
                faulted_after: control.calls(),
                ..State::default()
            }),
            control,
        })
    }

    fn handled(&self, id: RecordId) {
        let mut state = locked(&self.state);
        for partition in 0..std::mem::take(&mut state.unreported_partitions) {
            self.ledger.append(Event::Assigned { partition });
        }
        if !std::mem::replace(&mut state.has_started, true) {
            self.ledger.append(Event::FirstRecord);
        }
        self.ledger.append(Event::Handled(id));
        let previous = self.control.next_call() - 1;
        if self.fault_at.contains(&previous) && state.faulted_after != previous {
            self.ledger.append(Event::Overran);
            self.ledger.append(Event::AtFault);
        }
    }
}

impl EventSink for Recorder {
    /// A record is handled with the last of its effects, and handled again with the first of another round.
    fn effect(&self, slot: RecordId, _: Kind) {
        let Some(id) = self.yields.record(slot) else {
            return;
        };
        let due = self.yields.effects_of(slot);
        let count = match due {
            1 => 1,
            _ => *locked(&self.counts)
                .entry(slot)
                .and_modify(|count| *count += 1)
                .or_insert(1),
        };
        if count == due || count > due && count % due == 1 {
            self.handled(id);
        }
    }

    fn report(&self, report: Report) {
        let state = &mut *locked(&self.state);
        match report {
            Report::Assigned(partitions) => {
                state.unreported_partitions = 0;
                for partition in partitions {
                    self.ledger.append(Event::Assigned { partition });
                }
            }
            Report::Revoked(partitions) => {
                state.unreported_partitions = 0;
                for partition in partitions {
                    self.ledger.append(Event::Revoked {
                        partition,
                        lost: false,
                    });
                }
            }
            Report::Commit => {
                state.commits += 1;
                let commit = state.commits;
                state.unanswered.push_back(commit);
                self.ledger.append(Event::CommitRequested { commit });
            }
            Report::CommitAnswered { is_ok } => {
                let commit = state.unanswered.pop_front().unwrap_or(TIMER_COMMIT);
                let error = if is_ok {
                    0
                } else {
                    RDKafkaErrorCode::Fail as i16
                };
                self.ledger.append(Event::CommitAnswered { commit, error });
            }
            Report::Fault => {
                state.faulted_after = match self.crash_point {
                    CrashPoint::BeforeHandle => self.control.next_call(),
                    _ => self.control.calls(),
                };
                self.ledger.append(Event::AtFault);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::spec::TrialSpec;

    #[test]
    fn reports_become_entries() {
        let dir = tempfile::tempdir().unwrap();
        let job = Job::new(TrialSpec::example(), dir.path());
        Control::create(&job.control).unwrap();
        let ledger = Arc::new(Ledger::create(&job.ledger, 100).unwrap());
        let recorder = Recorder::new(&job, Arc::clone(&ledger), Counts::default()).unwrap();
        let id = RecordId {
            partition: 2,
            sequence: 7,
        };
        recorder.report(Report::Assigned(vec![2]));
        recorder.effect(id, Kind::default());
        recorder.report(Report::Commit);
        recorder.report(Report::CommitAnswered { is_ok: true });
        assert_eq!(
            Vec::from_iter(ledger.entries().map(|entry| entry.event)),
            [
                Event::Assigned { partition: 2 },
                Event::FirstRecord,
                Event::Handled(id),
                Event::CommitRequested { commit: 1 },
                Event::CommitAnswered {
                    commit: 1,
                    error: 0
                }
            ]
        );
    }
}
