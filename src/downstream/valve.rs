//! Lets one worker's requests through, makes them wait, or fails them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use super::shapes::Shapes;
use crate::model::habits::Shape;
use crate::model::program::ProgramSpec;
use commitbench_core::event::Event;
use commitbench_core::ids::{Ids, MALFORMED};
use commitbench_core::ledger::Ledger;
use commitbench_core::os::{clock, locked};
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, nanos};
use commitbench_core::yields::Yields;

/// Of one failed request. A bulk request that is retried without a pause would fill the ledger.
const MOST_NAMED: usize = 16;

/// What is done at the request that the valve is aimed at.
#[derive(Clone, Copy)]
pub enum Order {
    Stall,
    /// That request fails, and so does every other for this long. Where a record can fail alone,
    /// the others are spared for the first part of it.
    Fail(Duration),
}

#[derive(Clone)]
enum Mode {
    Open,
    /// Without a shape, at the next request.
    Aimed(Option<Shape>, Order),
    /// Only the request that was aimed at waits, so later records may overtake it.
    HoldsOne,
    HoldsAll,
    FailsUntil(Nanos),
    /// Only the requests for this record fail at first.
    FailsOne(RecordId, Nanos),
    /// The worker has died, as if before it had sent what was waiting.
    Shut,
}

pub struct Valve {
    mode: watch::Sender<Mode>,
    shapes: Mutex<Shapes>,
    ledger: Arc<Ledger>,
    ids: Ids,
    yields: Yields,
}

pub struct Request<'a> {
    pub place: &'a str,
    /// The part that says what it does, where requests do more than one thing.
    pub heading: Option<&'a [u8]>,
    /// Those that may hold ids.
    pub parts: &'a [&'a [u8]],
    /// Whether it can be refused while others are served.
    pub can_fail_alone: bool,
}

/// A request on its way. Dropping one that waits means that the worker has given up on it.
pub struct Ticket {
    valve: Arc<Valve>,
    /// The slots whose ids are in it.
    pub named: Vec<RecordId>,
    is_chosen: bool,
    has_passed: bool,
}

impl Valve {
    /// It fails every request until `outage_end`, if that is yet to come.
    pub fn new(program: &ProgramSpec, ledger: Arc<Ledger>, outage_end: Nanos) -> Arc<Self> {
        Arc::new(Self {
            mode: watch::Sender::new(Mode::FailsUntil(outage_end)),
            shapes: Mutex::default(),
            ledger,
            ids: program.ids,
            yields: program.habits.yields.clone(),
        })
    }

    pub fn aim(&self, shape: Option<Shape>, order: Order) {
        self.mode.send_replace(Mode::Aimed(shape, order));
    }

    /// Gives up the shape that it waits for, and takes the next request.
    pub fn aim_at_any(&self) {
        self.mode.send_modify(|mode| {
            if let Mode::Aimed(shape, _) = mode {
                *shape = None;
            }
        });
    }

    pub fn is_aimed(&self) -> bool {
        matches!(*self.mode.borrow(), Mode::Aimed(..))
    }

    /// What has been done to one record is now done to all.
    pub fn widen(&self) {
        self.mode.send_modify(|mode| match *mode {
            Mode::HoldsOne => *mode = Mode::HoldsAll,
            Mode::FailsOne(_, end) => *mode = Mode::FailsUntil(end),
            _ => {}
        });
    }

    pub fn open(&self) {
        self.mode.send_replace(Mode::Open);
    }

    pub fn shut(&self) {
        self.mode.send_replace(Mode::Shut);
    }

    pub fn outage_end(&self) -> Nanos {
        match *self.mode.borrow() {
            Mode::FailsUntil(end) | Mode::FailsOne(_, end) => end,
            _ => 0,
        }
    }

    pub fn steps(&self) -> Vec<Shape> {
        locked(&self.shapes).steps()
    }

    /// `None` if the request is to fail.
    pub fn admit(self: &Arc<Self>, request: Request) -> Option<Ticket> {
        let named = self.ids.find(request.parts.iter().copied());
        let first = request.heading.and(named.first().copied());
        let shape =
            locked(&self.shapes).note(request.place, request.heading.unwrap_or_default(), first);
        let is_chosen = self.mode.send_if_modified(|mode| match mode {
            Mode::Aimed(wanted, order)
                if wanted.as_ref().is_none_or(|wanted| wanted.covers(&shape)) =>
            {
                *mode = match *order {
                    Order::Stall => {
                        self.ledger.append(Event::Stalled);
                        Mode::HoldsOne
                    }
                    Order::Fail(time) => match first.filter(|_| request.can_fail_alone) {
                        Some(slot) => Mode::FailsOne(slot, clock::now() + nanos(time)),
                        None => Mode::FailsUntil(clock::now() + nanos(time)),
                    },
                };
                true
            }
            _ => false,
        });
        (!self.refuses(&named)).then(|| Ticket {
            valve: Arc::clone(self),
            named,
            is_chosen,
            has_passed: false,
        })
    }

    /// Whether the downstream is out. If so, this counts as a try for the records in these slots.
    pub fn refuses(&self, named: &[RecordId]) -> bool {
        let is_spared =
            matches!(*self.mode.borrow(), Mode::FailsOne(slot, _) if !named.contains(&slot));
        let is_out = !is_spared && clock::now() < self.outage_end();
        if is_out {
            self.note_failure(named);
        }
        is_out
    }

    fn note_failure(&self, named: &[RecordId]) {
        self.ledger.append(Event::TryFailed);
        let slots = named.iter().filter(|&&slot| slot != MALFORMED);
        for id in slots
            .filter_map(|&slot| self.yields.record(slot))
            .take(MOST_NAMED)
        {
            self.ledger.append(Event::Tried(id));
        }
    }
}

impl Ticket {
    fn waits(&self, mode: &Mode) -> bool {
        matches!(
            (mode, self.is_chosen),
            (Mode::HoldsAll, _) | (Mode::HoldsOne, true)
        )
    }

    /// Waits for any stall to end, and says whether the request is to be passed on.
    pub async fn pass(&mut self) -> bool {
        let mut modes = self.valve.mode.subscribe();
        let mode = modes.wait_for(|mode| !self.waits(mode)).await;
        self.has_passed = true;
        mode.is_ok_and(|mode| !matches!(*mode, Mode::Shut))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let was_waiting = !self.has_passed && self.waits(&self.valve.mode.borrow());
        if was_waiting {
            self.valve.note_failure(&self.named);
            // Its next try would otherwise end the stall.
            self.valve.widen();
        }
    }
}
