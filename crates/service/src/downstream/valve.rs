//! Lets one worker's requests through, makes them wait, or fails them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use super::shapes::{self, Shape, Shapes};
use crate::effects::Step;
use crate::sink::{Disturbed, EventSink, Fate};
use commitbench_core::ids::Ids;
use commitbench_core::os::{clock, locked};
use commitbench_core::record::RecordId;
use commitbench_core::time::{Nanos, nanos};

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
    sink: Arc<dyn EventSink>,
    ids: Ids,
    /// Whether the worker has been told to end, so that a hang-up is no timeout.
    is_ending: AtomicBool,
}

pub struct Request<'a> {
    pub place: &'a str,
    /// Such as `POST /orders`, where the protocol is read.
    pub name: Option<&'a str>,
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
    place: String,
    name: String,
    /// The slots whose ids are in it.
    pub named: Vec<RecordId>,
    is_chosen: bool,
    has_passed: bool,
}

impl Valve {
    /// It fails every request until `outage_end`, if that is yet to come.
    pub fn new(ids: Ids, sink: Arc<dyn EventSink>, outage_end: Nanos) -> Arc<Self> {
        Arc::new(Self {
            mode: watch::Sender::new(Mode::FailsUntil(outage_end)),
            shapes: Mutex::default(),
            sink,
            ids,
            is_ending: false.into(),
        })
    }

    pub fn aim(&self, shape: Option<Shape>, order: Order) {
        self.mode.send_replace(Mode::Aimed(shape, order));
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

    pub fn expect_hang_ups(&self) {
        self.is_ending.store(true, Relaxed);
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

    pub fn steps(&self) -> Vec<Step> {
        let steps = locked(&self.shapes).steps().into_iter();
        steps
            .map(|(shape, name)| Step::Request(shape, name))
            .collect()
    }

    /// `None` if the request is to fail.
    pub fn admit(self: &Arc<Self>, request: Request) -> Option<Ticket> {
        let named = self.ids.find(request.parts.iter().copied());
        let first = request.heading.and(named.first().copied());
        let (place, heading) = (request.place, request.heading.unwrap_or_default());
        let name =
            (request.name).map_or_else(|| shapes::name_of(heading, first.is_some()), String::from);
        let shape = locked(&self.shapes).note(place, &name, heading, first);
        let is_chosen = self.mode.send_if_modified(|mode| match mode {
            Mode::Aimed(wanted, order)
                if wanted.as_ref().is_none_or(|wanted| wanted.covers(&shape)) =>
            {
                *mode = match *order {
                    Order::Stall => Mode::HoldsOne,
                    Order::Fail(time) => match first.filter(|_| request.can_fail_alone) {
                        Some(slot) => Mode::FailsOne(slot, clock::now() + nanos(time)),
                        None => Mode::FailsUntil(clock::now() + nanos(time)),
                    },
                };
                true
            }
            _ => false,
        });
        if self.refuses(place, &name, &named) {
            return None;
        }
        let ticket = Ticket {
            valve: Arc::clone(self),
            place: place.into(),
            name,
            named,
            is_chosen,
            has_passed: false,
        };
        ticket.tell_if_waiting(Fate::Held);
        Some(ticket)
    }

    /// Whether the downstream is out. If so, the sink is told that this request has failed.
    pub fn refuses(&self, place: &str, request: &str, records: &[RecordId]) -> bool {
        let is_spared =
            matches!(*self.mode.borrow(), Mode::FailsOne(slot, _) if !records.contains(&slot));
        let is_out = !is_spared && clock::now() < self.outage_end();
        if is_out {
            self.sink.request(&Disturbed {
                place,
                request,
                records,
                fate: Fate::Failed,
            });
        }
        is_out
    }
}

impl Ticket {
    fn waits(&self, mode: &Mode) -> bool {
        matches!(
            (mode, self.is_chosen),
            (Mode::HoldsAll, _) | (Mode::HoldsOne, true)
        )
    }

    fn tell_if_waiting(&self, fate: Fate) -> bool {
        let is_waiting = !self.has_passed && self.waits(&self.valve.mode.borrow());
        if is_waiting {
            self.valve.sink.request(&Disturbed {
                place: &self.place,
                request: &self.name,
                records: &self.named,
                fate,
            });
        }
        is_waiting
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
        let has_timed_out = !self.valve.is_ending.load(Relaxed);
        if has_timed_out && self.tell_if_waiting(Fate::Abandoned) {
            // Its next try would otherwise end the stall.
            self.valve.widen();
        }
    }
}
