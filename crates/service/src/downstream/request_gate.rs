//! Lets one worker's requests through, makes them wait, or fails them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use super::failure::Failure;
use super::faults::Faults;
use super::shapes::{Shape, Shapes};
use crate::sink::{Disturbed, EventSink, RequestOutcome};
use commitbench_core::ids::Ids;
use commitbench_core::os::{clock, locked};
use commitbench_core::record::RecordId;
use commitbench_core::time::Nanos;

/// A stall that is aimed at a step strikes only that step's place.
#[derive(Clone)]
enum Stall {
    None,
    /// Without a step, at the next request.
    Aimed(Option<Shape>),
    /// Only the request that was aimed at waits, so later records may overtake it.
    OfOne(Option<String>),
    OfAll(Option<String>),
    /// The worker has died, as if before it had sent what was waiting.
    Shut,
}

pub struct RequestGate {
    stall: watch::Sender<Stall>,
    shapes: Mutex<Shapes>,
    faults: Arc<Faults>,
    sink: Arc<dyn EventSink>,
    pub ids: Ids,
    /// Whether the worker has been told to end, so that a hang-up is no timeout.
    is_ending: AtomicBool,
    /// Each of its connections to the server of `--store` holds a clone.
    pub(super) store_connection: Arc<()>,
}

pub struct Request<'a> {
    pub place: &'a str,
    /// Such as `POST /orders`.
    pub name: &'a str,
    /// What tells it from other requests to the place, from the most telling on.
    pub marks: Vec<String>,
    /// Those that may hold ids.
    pub parts: &'a [&'a [u8]],
    /// The ways in which it can fail, in the order in which they are tried.
    pub failures: &'static [Failure],
    pub is_write: bool,
    /// Whether its protocol is read.
    pub is_read: bool,
}

/// A request on its way. Dropping one that waits means that the worker has given up on it.
pub struct PendingRequest {
    request_gate: Arc<RequestGate>,
    place: String,
    name: String,
    /// The slots whose ids are in it.
    pub named: Vec<RecordId>,
    is_chosen: bool,
    /// The end of a brief stall of its own.
    waits_until: Nanos,
    has_passed: bool,
}

impl RequestGate {
    pub fn new(ids: Ids, sink: Arc<dyn EventSink>, faults: Arc<Faults>) -> Arc<Self> {
        Arc::new(Self {
            stall: watch::Sender::new(Stall::None),
            shapes: Mutex::default(),
            faults,
            sink,
            ids,
            is_ending: false.into(),
            store_connection: Arc::default(),
        })
    }

    /// Stalls the step's next request, or without a step any.
    pub fn aim(&self, step: Option<Shape>) {
        self.stall.send_replace(Stall::Aimed(step));
    }

    pub fn is_aimed(&self) -> bool {
        matches!(*self.stall.borrow(), Stall::Aimed(_))
    }

    /// What has been done to one request is now done to all.
    pub fn widen(&self) {
        self.stall.send_modify(|stall| {
            if let Stall::OfOne(place) = stall {
                *stall = Stall::OfAll(place.take());
            }
        });
    }

    pub fn open(&self) {
        self.stall.send_replace(Stall::None);
    }

    pub fn expect_hang_ups(&self) {
        self.is_ending.store(true, Relaxed);
    }

    pub fn shut(&self) {
        self.stall.send_replace(Stall::Shut);
    }

    pub fn store_connections(&self) -> usize {
        Arc::strong_count(&self.store_connection) - 1
    }

    pub fn steps(&self) -> Vec<Shape> {
        locked(&self.shapes).steps()
    }

    pub fn admit(self: &Arc<Self>, request: Request) -> Result<PendingRequest, Failure> {
        let named = self.ids.find(request.parts.iter().copied());
        let shape = locked(&self.shapes).note(&request, named.first().copied());
        let decision = self.faults.decide(&shape, &named);
        if decision.is_new {
            self.sink.new_kind(&shape.place, &decision.name);
        }
        if let Some(failure) = decision.failure {
            self.tell(
                &shape.place,
                &decision.name,
                &named,
                RequestOutcome::Failed(failure),
            );
            return Err(failure);
        }
        let is_chosen = self.stall.send_if_modified(|stall| match stall {
            Stall::Aimed(step)
                if step
                    .as_ref()
                    .is_none_or(|step| step.covers_with_turn(&shape)) =>
            {
                *stall = Stall::OfOne(step.take().map(|step| step.place));
                true
            }
            _ => false,
        });
        let ticket = PendingRequest {
            request_gate: Arc::clone(self),
            place: shape.place,
            name: decision.name,
            named,
            is_chosen,
            waits_until: decision.waits_until,
            has_passed: false,
        };
        ticket.tell_if_waiting(RequestOutcome::Held);
        Ok(ticket)
    }

    /// For what is no request of the service's own. If the place is down, the sink is told that this has failed.
    pub fn is_down(&self, place: &str, what: &str) -> bool {
        let is_down = self.faults.is_down(place);
        if is_down {
            self.tell(place, what, &[], RequestOutcome::Failed(Failure::Down));
        }
        is_down
    }

    fn tell(&self, place: &str, request: &str, records: &[RecordId], fate: RequestOutcome) {
        self.sink.request(&Disturbed {
            place,
            request,
            records,
            fate,
        });
    }
}

impl PendingRequest {
    fn is_stalled_by(&self, stall: &Stall) -> bool {
        match stall {
            Stall::OfOne(_) => self.is_chosen,
            Stall::OfAll(place) => place.as_ref().is_none_or(|place| *place == self.place),
            _ => false,
        }
    }

    pub fn waits(&self) -> bool {
        !self.has_passed
            && (clock::now() < self.waits_until
                || self.is_stalled_by(&self.request_gate.stall.borrow()))
    }

    fn tell_if_waiting(&self, fate: RequestOutcome) {
        if self.waits() {
            self.request_gate
                .tell(&self.place, &self.name, &self.named, fate);
        }
    }

    /// Waits for any stall to end, and says whether the request is to be passed on.
    pub async fn pass(&mut self) -> bool {
        let mut stalls = self.request_gate.stall.subscribe();
        if let left @ 1.. = self.waits_until.saturating_sub(clock::now()) {
            let shut = stalls.wait_for(|stall| matches!(stall, Stall::Shut));
            let _ = tokio::time::timeout(Duration::from_nanos(left), shut).await;
        }
        let stall = stalls.wait_for(|stall| !self.is_stalled_by(stall)).await;
        self.has_passed = true;
        stall.is_ok_and(|stall| !matches!(*stall, Stall::Shut))
    }
}

impl Drop for PendingRequest {
    fn drop(&mut self) {
        if self.request_gate.is_ending.load(Relaxed) {
            return;
        }
        self.tell_if_waiting(RequestOutcome::Abandoned);
        if self.is_chosen && self.waits() {
            // Its next try would otherwise end the stall.
            self.request_gate.widen();
        }
    }
}
