//! Faults at an exact handler call. The supervisor cannot time those from outside.

use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};

use super::Shared;
use crate::model::event::Event;
use crate::model::workload::CrashPoint;

/// Which of the trial's faults is due in this handler call, if any.
pub type Due = Option<usize>;

impl Shared {
    #[inline]
    pub(super) fn begin_call(&self) -> Due {
        if self.job.fault_at.is_empty() {
            return None;
        }
        self.job
            .fault_at
            .binary_search(&self.control.next_call())
            .ok()
    }

    #[inline]
    pub(super) fn is_at(&self, due: Due, point: CrashPoint) -> bool {
        due.is_some() && point == self.job.workload.crash_point
    }

    /// Dies here, or waits here until the supervisor has injected the fault.
    #[inline]
    pub(super) fn pass(&self, due: Due, point: CrashPoint) {
        if let Some(fault) = due
            && self.is_at(due, point)
            && !self.is_stopping()
        {
            self.ledger.append(Event::AtFault);
            if self.job.fault_kills {
                let _ = kill_process(getpid(), Signal::KILL);
            }
            while !self.control.is_released(fault) && !self.is_stopping() {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }
}
