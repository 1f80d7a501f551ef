//! What the proxy writes down about one worker's requests, and which faults it puts on them.

mod cuts;
mod group;
mod orders;
mod share_group;
mod wire;
mod writes;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, ensure};
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_response::TopicProduceResponse;
use kafka_protocol::protocol::StrBytes;

pub use self::cuts::{ConsumerRequest, Cut};
use self::orders::Orders;
pub use self::orders::{CommitHook, Hook};
pub use self::wire::{Seen, TrialWire};
pub use self::writes::{Admission, Admit};
use super::frames::Request;
use super::share::Verb;
use crate::broker::proxy::request_fault::Action;
use crate::client::codes;
use commitbench_core::chance::chance;
use commitbench_core::event::Event;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::locked;
use commitbench_core::record::{Position, Settled};
use commitbench_core::time::{Nanos, nanos};

/// These libraries cannot read the embedded broker's answer to their handshake.
const TOO_STRICT_FOR_THE_MOCK: [&str; 3] = ["apache-kafka-java", "kgo", "kafka-python"];
const BEYOND_THE_MOCK: &str = "this client cannot talk to the embedded broker, which is only a mock of Kafka. Use --broker local";
const STREAMS_GROUP: &str = "it joins a streams group (KIP-1071), whose protocol commitbench cannot read. Give it group.protocol=classic";

pub struct Tap {
    pub wire: Arc<TrialWire>,
    pub ledger: Arc<Ledger>,
    /// Tells its link from the trial's others.
    pub number: usize,
    /// The trial's group. What the worker does in any other is passed on and is no evidence.
    pub group: String,
    pub admit: OnceLock<Admit>,
    /// Locked until a request is in the ledger.
    pub orders: Mutex<Orders>,
}

/// A request whose answer is still owed. Kafka answers in order.
#[derive(Clone)]
pub struct InFlightRequest {
    pub request: Request,
    /// The request's frame as the broker gets it.
    pub outgoing: Bytes,
    pub sent_at: Nanos,
    commit: Option<u64>,
    /// For a request in the trial's share group: what it settles.
    acknowledged: Option<Vec<Settled>>,
    /// The answer, when the proxy gives it in the broker's place.
    pub own_answer: Option<Bytes>,
    /// The answers for the topics of a write that the proxy has taken out of it.
    refused: Vec<TopicProduceResponse>,
    /// How much longer the broker seems to take over it.
    pub delay: Nanos,
    pub drops_answer: bool,
}

impl Tap {
    /// `None` for a request that is withheld.
    pub fn requested(&self, request: Request, sent_at: Nanos) -> Result<Option<InFlightRequest>> {
        ensure!(!request.joins_streams_group(), STREAMS_GROUP);
        let outgoing = (self.past_withdrawn(&request)?).unwrap_or_else(|| request.frame.clone());
        let note = |event| self.ledger.append_at(sent_at, event);
        let (rules, mut orders) = (&self.wire.rules, locked(&self.orders));
        let is_too_strict = |name: StrBytes| TOO_STRICT_FOR_THE_MOCK.contains(&name.as_str());
        ensure!(
            !rules.is_mock || !request.software().is_some_and(is_too_strict),
            BEYOND_THE_MOCK
        );
        locked(&self.wire.seen)
            .names
            .extend(request.software().map(|name| name.to_string()));
        let share = request
            .share_asked(&self.wire.topic)?
            .filter(|asked| asked.group == self.group);
        let acknowledged = share.as_ref().map(|asked| {
            let settled = asked
                .acknowledged
                .iter()
                .filter(|(verb, _)| *verb == Verb::Settle);
            Vec::from_iter(settled.map(|&(_, span)| span))
        });
        let offsets = self
            .own_offsets(&request)?
            .or(acknowledged.clone().filter(|spans| !spans.is_empty()));
        self.cut_if_ordered(&request, offsets.is_some())?;
        let (mut commit, mut own_answer) = (None, request.refusal_of_version()?);
        if let Some(stop) = orders.stop_at_commit.take_if(|_| offsets.is_some()) {
            stop();
            orders.withholds = true;
        }
        let is_withheld = offsets.is_some() && orders.withholds;
        if let Some(asked) = share.filter(|_| !is_withheld) {
            self.share_requested(asked, sent_at, &mut orders);
        }
        let fault = self.fault_on(&request, sent_at, is_withheld);
        if let Some(Action::Reject(error)) = fault {
            own_answer = Some(request.rejection(codes::by_name(error).unwrap_or(-1))?);
        }
        if let Some(offsets) = offsets {
            // A report that was written before this commit must not seem to follow it.
            orders.flush.iter().for_each(|flush| flush());
            let commit = *commit.insert(self.wire.commits.fetch_add(1, SeqCst) + 1);
            note(Event::WireCommit { commit });
            if is_withheld {
                note(Event::WireWithheld { commit });
            } else if own_answer.is_some() {
                note(Event::WireRejection { commit });
            } else if orders.rejects(&offsets) || chance(rules.seed, commit) < rules.reject_share {
                note(Event::WireRejection { commit });
                own_answer = Some(request.rejection(self.rejection_of_commit(&request, &orders))?);
            }
            let transaction = request.transaction_of_commit();
            if let Some(id) = transaction.clone() {
                let producer = orders.producer(id).0;
                note(Event::WireInTransaction { producer });
            }
            for &Settled { from, to } in &offsets {
                from.into_iter()
                    .for_each(|offset| note(Event::WireFrom(Position { offset, ..to })));
                note(Event::WireOffset(to));
            }
            match transaction {
                _ if is_withheld || own_answer.is_some() => {}
                Some(id) => orders.producer(id).1.extend(offsets),
                None => orders.show(&offsets),
            }
        } else if let Some((id, committed)) = request.transaction_end() {
            orders.flush.iter().for_each(|flush| flush());
            let (producer, open) = orders.producer(id);
            let (producer, offsets) = (*producer, std::mem::take(open));
            note(Event::WireTransactionEnd {
                producer,
                committed,
            });
            if committed && !offsets.is_empty() {
                orders.show(&offsets);
            }
        } else if let Some(join) = request.join() {
            self.joining(&request, join, sent_at, &mut orders);
        } else {
            for start in request.fetches(&self.wire.topic) {
                if self.is_own_fetch(start, &orders) && orders.fetched.insert(start.partition) {
                    note(Event::WireStart(start));
                }
            }
        }
        let applied = fault.filter(|_| own_answer.is_none());
        Ok((!is_withheld).then_some(InFlightRequest {
            request,
            outgoing,
            sent_at,
            commit,
            acknowledged,
            own_answer,
            refused: Vec::new(),
            delay: match applied {
                Some(Action::Delay(time)) => nanos(time.0),
                _ => 0,
            },
            drops_answer: applied == Some(&Action::DropAnswer),
        }))
    }

    /// The error of `--commit-error`, or else one that Kafka really sends for such a commit.
    fn rejection_of_commit(&self, request: &Request, orders: &Orders) -> i16 {
        let error = match &orders.join {
            _ if self.wire.rules.error != 0 => return self.wire.rules.error,
            None => ResponseError::CoordinatorLoadInProgress,
            Some(_) if request.transaction_of_commit().is_some() => {
                ResponseError::IllegalGeneration
            }
            Some(join) if join.classic.is_some() => ResponseError::RebalanceInProgress,
            Some(_) => ResponseError::StaleMemberEpoch,
        };
        error.code()
    }

    /// `None` unless this is a commit of the trial's own group and topic.
    fn own_offsets(&self, request: &Request) -> Result<Option<Vec<Settled>>> {
        if !request.is_commit() {
            return Ok(None);
        }
        let (group, offsets) = request.offsets(&self.wire.topic.name)?;
        Ok((!offsets.is_empty() && self.reads_in(&group))
            .then(|| offsets.into_iter().map(Settled::from).collect()))
    }

    /// Counts the request, and gives the first `--request-fault` that strikes it.
    fn fault_on(&self, request: &Request, at: Nanos, is_withheld: bool) -> Option<&Action> {
        let (rules, key) = (
            &self.wire.rules,
            request.api.filter(|_| !is_withheld)? as i16,
        );
        let mut own = (0..)
            .zip(&rules.faults)
            .filter(|(_, fault)| fault.request as i16 == key)
            .peekable();
        own.peek()?;
        let number = *locked(&self.wire.requests)
            .entry(key)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        let (index, fault) = own.find(|(index, fault)| {
            fault.strikes(rules.seed ^ u64::from(index + 1) << 48, number)
        })?;
        self.ledger.append_at(at, Event::WireFault { fault: index });
        Some(&fault.action)
    }

    pub fn answered(
        &self,
        owed: &InFlightRequest,
        answer: &Bytes,
        at: Nanos,
        broker: &str,
    ) -> Result<()> {
        if self.wire.rules.delivery_limit.is_some() && owed.request.lacks_share_groups(answer) {
            self.wire.lacks_share_groups.store(true, SeqCst);
        }
        // The lock keeps each `WireFrom` next to the event that ends its range.
        let orders = locked(&self.orders);
        let error = match (&owed.acknowledged, owed.commit) {
            (Some(spans), _) => self.share_answered(&owed.request, spans, answer, at)?,
            (None, Some(_)) => owed.request.commit_error(answer)?,
            (None, None) => 0,
        };
        drop(orders);
        if let Some(commit) = owed.commit {
            self.ledger
                .append_at(at, Event::WireAnswer { commit, error });
        }
        let topic = &self.wire.topic;
        owed.request.learn_id(answer, topic);
        for (group, position) in owed
            .request
            .committed(answer, &topic.name)
            .into_iter()
            .flatten()
        {
            if self.reads_in(&group) {
                locked(&self.orders).committed.set(position);
            }
        }
        owed.request
            .assignment(answer, topic, broker)
            .into_iter()
            .for_each(|member| self.assigned(member, at));
        Ok(())
    }

    /// The embedded broker hangs up on a request that it cannot read.
    pub fn hung_up(&self) -> Result<()> {
        let mut orders = locked(&self.orders);
        orders.hang_ups += 1;
        ensure!(
            !self.wire.rules.is_mock || orders.hang_ups < 3,
            BEYOND_THE_MOCK
        );
        Ok(())
    }
}
