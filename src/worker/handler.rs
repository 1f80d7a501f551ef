//! Stands in for a service's work on one record. Its effect is its entry in the ledger.

use std::sync::Arc;

use super::shared::{Due, Shared};

use crate::model::workload::{CrashPoint, HandlerMode};
use commitbench_core::event::Event;
use commitbench_core::os::clock;
use commitbench_core::record::Record;
use commitbench_core::time::{Nanos, nanos};

/// The kernel cannot sleep for less than about this, so shorter work spins.
const SHORTEST_SLEEP: Nanos = 50_000;
/// About as long as another process may keep a core.
const TIME_SLICE: Nanos = 1_000_000;

/// A record that the handler is through with. Under `--flush-time` it has had no effect yet.
#[derive(Clone, Copy)]
pub struct Done {
    pub record: Record,
    pub at: Nanos,
    pub fault: Due,
}

pub struct Handler {
    shared: Arc<Shared>,
    work: Sleeper,
    flush: Option<Sleeper>,
    may_be_held: bool,
    notes_calls: bool,
}

impl Handler {
    pub fn new(shared: Arc<Shared>) -> Self {
        let workload = &shared.job.spec.workload;
        Self {
            work: Sleeper::new(nanos(workload.handler_time.0)),
            flush: workload.flush_time.map(|time| Sleeper::new(nanos(time.0))),
            may_be_held: shared.job.spec.checks_commits(),
            notes_calls: shared.job.spec.notes_calls(),
            shared,
        }
    }

    #[inline]
    pub fn buffers(&self) -> bool {
        self.flush.is_some()
    }

    #[inline(always)]
    pub fn handle(&mut self, record: Record) -> Done {
        let fault = self.shared.begin_call();
        if self.notes_calls {
            self.shared.ledger.append(Event::Began(record.id));
        }
        match self
            .shared
            .job
            .spec
            .poison_time
            .filter(|_| self.shared.control.is_poisoned(record.id))
        {
            Some(time) => {
                std::thread::sleep(time.0);
                self.shared.ledger.append(Event::Poisoned);
            }
            None => {
                let spec = &self.shared.job.spec;
                self.work(spec.workload.handler_time_of(spec.seed, record.id));
            }
        }
        if self.buffers() {
            self.shared.pass(fault, CrashPoint::BeforeHandle);
            return Done {
                record,
                at: clock::now(),
                fault,
            };
        }
        self.wait_while_held();
        self.shared.pass(fault, CrashPoint::BeforeHandle);
        let at = self.shared.ledger.append(Event::Handled(record.id));
        self.shared.pass(fault, CrashPoint::AfterHandle);
        Done { record, at, fault }
    }

    /// Writes the buffered records, which are only then done.
    pub fn flush(&mut self, buffer: &[Done]) {
        let Some(flush) = self.flush.as_mut().filter(|_| !buffer.is_empty()) else {
            return;
        };
        flush.sleep(flush.usual);
        self.wait_while_held();
        let records = buffer.len() as u64;
        let at = self.shared.ledger.append(Event::Flushed { records });
        for done in buffer {
            self.shared
                .ledger
                .append_at(at, Event::Handled(done.record.id));
        }
        for done in buffer {
            self.shared.pass(done.fault, CrashPoint::AfterHandle);
        }
    }

    #[inline]
    fn wait_while_held(&self) {
        while self.may_be_held && self.shared.control.is_held() && !self.shared.is_stopping() {
            clock::sleep_until(clock::now() + SHORTEST_SLEEP);
        }
    }

    #[inline]
    fn work(&mut self, time: Nanos) {
        if time == 0 {
            return;
        }
        if self.shared.job.spec.workload.handler_mode == HandlerMode::Burn {
            // Counted in processor time, so that threads which share a core take longer.
            let until = clock::thread_cpu() + time;
            while clock::thread_cpu() < until {}
        } else {
            self.work.sleep(time);
        }
    }
}

struct Sleeper {
    usual: Nanos,
    /// How far earlier sleeps ran over. Taking it off later ones keeps the mean at the stated
    /// time, on a busy machine too.
    overslept: Nanos,
}

impl Sleeper {
    fn new(usual: Nanos) -> Self {
        Self {
            usual,
            overslept: 0,
        }
    }

    #[inline]
    fn sleep(&mut self, time: Nanos) {
        let credit = self.overslept.min(time / 2);
        let until = clock::now() + time - credit;
        if time >= SHORTEST_SLEEP {
            clock::sleep_until(until);
        }
        let mut now = clock::now();
        while now < until {
            now = clock::now();
        }
        // Bounded, so that a long stall is not made up for by a burst.
        self.overslept =
            (self.overslept - credit + now - until).min(4 * self.usual.max(TIME_SLICE));
    }
}
