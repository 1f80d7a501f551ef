//! Writes a program's effects into its ledger, as a built-in worker would itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::control::Control;
use crate::model::job::Job;
use crate::model::workload::CrashPoint;
use commitbench_core::event::Event;
use commitbench_core::ids::MALFORMED;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::locked;
use commitbench_core::record::RecordId;
use commitbench_core::yields::Yields;

/// By slot: the effects so far of each record that has several.
pub type Counts = Arc<Mutex<HashMap<RecordId, u32>>>;

pub struct Recorder {
    pub ledger: Arc<Ledger>,
    /// How many partitions it is taken to own. A lone consumer need not say.
    pub unreported_partitions: u32,
    yields: Yields,
    counts: Counts,
    control: Control,
    fault_at: Vec<u64>,
    crash_point: CrashPoint,
    /// The handler call after which it last said `fault`.
    faulted_after: u64,
    has_started: bool,
}

impl Recorder {
    pub fn new(job: &Job, ledger: Arc<Ledger>, counts: Counts) -> Result<Self> {
        let (spec, control) = (&job.spec, Control::open(&job.control)?);
        let is_alone = spec.workload.consumers == 1 && !spec.wire_reports_assignments();
        Ok(Self {
            ledger,
            unreported_partitions: if is_alone {
                spec.workload.partitions
            } else {
                0
            },
            yields: spec.program.habits.yields.clone(),
            counts,
            fault_at: spec.fault_calls(),
            crash_point: spec.workload.crash_point,
            // The fault that ended the worker before is not this one's to report.
            faulted_after: control.calls(),
            control,
            has_started: false,
        })
    }

    /// A record is handled with the last of its effects, and handled again with the first of another round.
    pub fn effect(&mut self, slot: RecordId) {
        if slot == MALFORMED {
            self.ledger.append(Event::HandledMalformed);
        } else if let Some(id) = self.yields.record(slot) {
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
    }

    fn handled(&mut self, id: RecordId) {
        for partition in 0..std::mem::take(&mut self.unreported_partitions) {
            self.ledger.append(Event::Assigned { partition });
        }
        if !std::mem::replace(&mut self.has_started, true) {
            self.ledger.append(Event::FirstRecord);
        }
        self.ledger.append(Event::Handled(id));
        let previous = self.control.next_call() - 1;
        if self.fault_at.contains(&previous) && self.faulted_after != previous {
            self.ledger.append(Event::Overran);
            self.ledger.append(Event::AtFault);
        }
    }

    /// It waits at the handler call of an exact fault.
    pub fn at_fault(&mut self) {
        self.faulted_after = match self.crash_point {
            CrashPoint::BeforeHandle => self.control.next_call(),
            _ => self.control.calls(),
        };
        self.ledger.append(Event::AtFault);
    }
}
