//! What the loop and the handler threads share, and where they stop for an exact fault.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};

use crate::control::Control;
use crate::model::job::Job;
use crate::model::workload::CrashPoint;
use commitbench_core::event::Event;
use commitbench_core::ledger::Ledger;

/// Which of the trial's faults is due in this handler call, if any.
pub type Due = Option<usize>;

pub struct Shared {
    pub job: Job,
    /// Handler calls of the trial at which a fault is due, ascending.
    pub fault_at: Vec<u64>,
    pub ledger: Arc<Ledger>,
    pub control: Control,
    pub stop: Arc<AtomicBool>,
}

impl Shared {
    pub fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn begin_call(&self) -> Due {
        if self.fault_at.is_empty() {
            return None;
        }
        self.fault_at.binary_search(&self.control.next_call()).ok()
    }

    #[inline]
    pub fn is_at(&self, due: Due, point: CrashPoint) -> bool {
        due.is_some() && point == self.job.spec.workload.crash_point
    }

    /// Dies here, or waits here until the supervisor has injected the fault.
    #[inline]
    pub fn pass(&self, due: Due, point: CrashPoint) {
        if let Some(fault) = due
            && self.is_at(due, point)
            && !self.is_stopping()
        {
            self.ledger.append(Event::AtFault);
            if self.job.spec.kills {
                let _ = kill_process(getpid(), Signal::KILL);
            }
            while !self.control.is_released(fault) && !self.is_stopping() {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }
}
