//! What the proxy writes down about one worker's requests, and which faults it puts on them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, ensure};
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;

use super::frames::{Request, Watched};
use super::guard::Guard;
use super::membership::{Join, Member};
use super::settlement::Settlement;
use super::share::{Asked, Verb};
use crate::client::codes;
use crate::downstream::{self, Ticket, Valve};
use crate::ledger::Ledger;
use crate::model::chance::chance;
use crate::model::event::Event;
use crate::model::program::Seen;
use crate::model::record::{Position, Positions, Settled};
use crate::model::request_fault::Action;
use crate::model::spec::ProxyRules;
use crate::model::time::{Nanos, nanos};
use crate::os::locked;

/// These libraries cannot read the embedded broker's answer to their handshake.
const TOO_STRICT_FOR_THE_MOCK: [&str; 3] = ["apache-kafka-java", "kgo", "kafka-python"];
const BEYOND_THE_MOCK: &str = "this client cannot talk to the embedded broker, which is only a mock of Kafka. Use --broker local";

/// Something that the proxy does to a worker, without waiting for the supervisor's next look.
pub type Hook = Box<dyn Fn() + Send + Sync>;

/// Is shown the offsets of each commit as it leaves the worker, before the broker has them.
pub type CommitHook = Box<dyn FnMut(&[Settled]) + Send>;

/// What all the links of a trial share.
pub struct TrialWire {
    pub rules: ProxyRules,
    pub guard: Option<Arc<Guard>>,
    pub topic: Watched,
    /// Topics that a worker asked for, and that do not exist.
    pub missing: Mutex<BTreeSet<String>>,
    pub seen: Mutex<Seen>,
    pub commits: AtomicU64,
    pub settlement: Mutex<Settlement>,
    /// Whether a broker's handshake showed that it has no share groups.
    pub lacks_share_groups: AtomicBool,
    /// How many requests of each kind the workers have made, for `--request-fault`.
    pub requests: Mutex<HashMap<i16, u64>>,
    /// Whether a connection from another user's process was turned away.
    pub met_stranger: AtomicBool,
    /// Why the trial cannot go on, such as a frame that the proxy could not read.
    pub trouble: OnceLock<String>,
}

impl TrialWire {
    /// A connection that breaks is the client's to get over. Anything else ends the trial.
    pub fn note_failure(&self, error: anyhow::Error) {
        let cause = match error.downcast_ref().map(std::io::Error::raw_os_error) {
            Some(Some(libc::EMFILE | libc::ENFILE)) => {
                "the proxy ran out of open files. Lower --consumers or --jobs, or have the hard limit (`ulimit -Hn`) raised".into()
            }
            Some(_) => return,
            None => format!("{error:#}"),
        };
        let _ = self.trouble.set(cause);
    }
}

/// The topic that holds the worker's effects, and the valve that its writes there go through.
pub struct Output {
    pub topic: String,
    pub valve: Arc<Valve>,
}

#[derive(Default)]
pub struct Orders {
    /// Moves all that the worker has reported so far into its ledger.
    pub flush: Option<Hook>,
    pub before_commit: Option<CommitHook>,
    /// Stops the worker as its next commit leaves. That commit and all later ones are withheld.
    pub stop_at_commit: Option<Hook>,
    withholds: bool,
    /// How often the next commit is still to be rejected, should the worker send it again.
    pub rejections: u32,
    rejected: Option<Vec<Settled>>,
    /// The offsets of the open transaction, which stand only at its end.
    in_transaction: Vec<Settled>,
    /// The group's offsets, as the worker was told them.
    committed: Positions,
    /// The partitions that the worker has fetched.
    fetched: HashSet<u32>,
    /// Its first request to join the group.
    pub join: Option<Join>,
    pub members: Vec<Member>,
    hang_ups: u32,
}

impl Orders {
    fn rejects(&mut self, offsets: &[Settled]) -> bool {
        let is_due =
            self.rejections > 0 && self.rejected.get_or_insert_with(|| offsets.into()) == offsets;
        self.rejections = if is_due { self.rejections - 1 } else { 0 };
        self.rejected.take_if(|_| self.rejections == 0);
        is_due
    }

    fn show(&mut self, offsets: &[Settled]) {
        self.before_commit.iter_mut().for_each(|hook| hook(offsets));
    }
}

pub struct Tap {
    pub wire: Arc<TrialWire>,
    pub ledger: Arc<Ledger>,
    /// Tells its link from the trial's others.
    pub number: usize,
    /// The trial's group. What the worker does in any other is passed on and is no evidence.
    pub group: String,
    pub output: OnceLock<Output>,
    /// Locked until a request is in the ledger.
    pub orders: Mutex<Orders>,
}

/// A request whose answer is still owed. Kafka answers in order.
#[derive(Clone)]
pub struct Owed {
    pub request: Request,
    /// The request's frame as the broker gets it.
    pub outgoing: Bytes,
    pub sent_at: Nanos,
    commit: Option<u64>,
    /// For a request in the trial's share group: what it settles.
    acknowledged: Option<Vec<Settled>>,
    /// The answer, when the proxy gives it in the broker's place.
    pub own_answer: Option<Bytes>,
    /// How much longer the broker seems to take over it.
    pub delay: Nanos,
    pub drops_answer: bool,
}

impl Tap {
    /// `None` for a request that is withheld.
    pub fn requested(&self, request: Request, sent_at: Nanos) -> Result<Option<Owed>> {
        let outgoing = match &self.wire.guard {
            Some(guard) => guard.admit(&request)?,
            None => request.frame.clone(),
        };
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
            .share_asked(Some(&self.wire.topic))?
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
                own_answer = Some(request.rejection(rules.error)?);
            }
            if request.is_in_transaction() {
                note(Event::WireInTransaction);
            }
            for &Settled { from, to } in &offsets {
                from.into_iter()
                    .for_each(|offset| note(Event::WireFrom(Position { offset, ..to })));
                note(Event::WireOffset(to));
            }
            match (
                is_withheld || own_answer.is_some(),
                request.is_in_transaction(),
            ) {
                (true, _) => {}
                (false, true) => orders.in_transaction.extend(offsets),
                (false, false) => orders.show(&offsets),
            }
        } else if let Some(committed) = request.transaction_end() {
            orders.flush.iter().for_each(|flush| flush());
            note(Event::WireTransactionEnd { committed });
            let offsets = std::mem::take(&mut orders.in_transaction);
            if committed && !offsets.is_empty() {
                orders.show(&offsets);
            }
        } else if let Some(id) = request.transactional_id() {
            locked(&self.wire.seen).transactional_ids.insert(id);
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
        Ok((!is_withheld).then_some(Owed {
            request,
            outgoing,
            sent_at,
            commit,
            acknowledged,
            own_answer,
            delay: match applied {
                Some(Action::Delay(time)) => nanos(time.0),
                _ => 0,
            },
            drops_answer: applied == Some(&Action::DropAnswer),
        }))
    }

    /// Puts a write to the output topic through the valve. Its error is one that no client retries
    /// by itself, so that the program gets to hear of it.
    pub fn admit_write(&self, asked: &mut Owed) -> Result<Option<Ticket>> {
        let topics = asked.request.written_topics();
        let output = self
            .output
            .get()
            .filter(|output| topics.contains(&output.topic));
        locked(&self.wire.seen).outputs.extend(topics);
        let Some(Output { valve, .. }) = output else {
            return Ok(None);
        };
        let ticket = valve.admit(downstream::Request {
            place: "its output topic",
            heading: None,
            parts: &[&asked.request.frame],
            can_fail_alone: false,
        });
        if ticket.is_none() {
            let error = ResponseError::UnknownServerError.code();
            asked.own_answer = Some(asked.request.rejection(error)?);
        }
        Ok(ticket)
    }

    /// Notes that the program reads the trial's topic in this group, and says whether it is the trial's.
    fn reads_in(&self, group: &str) -> bool {
        locked(&self.wire.seen).groups.insert(group.into());
        group == self.group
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

    /// A worker starts where the group stands, as it would at a committed offset.
    fn share_requested(&self, asked: Asked, at: Nanos, orders: &mut Orders) {
        let mut settlement = locked(&self.wire.settlement);
        for partition in asked
            .partitions
            .into_iter()
            .filter(|&partition| orders.fetched.insert(partition))
        {
            let offset = settlement.starts(at).get(partition).unwrap_or(0);
            self.ledger
                .append_at(at, Event::WireStart(Position { partition, offset }));
        }
        for (verb, span) in asked.acknowledged {
            settlement.acknowledged(verb, span, self.number, at);
        }
    }

    /// Gives the first error of its acknowledgements, or 0.
    fn share_answered(
        &self,
        request: &Request,
        acknowledged: &[Settled],
        answer: &Bytes,
        at: Nanos,
    ) -> Result<i16> {
        let answered = request.share_answered(answer, &self.wire.topic)?;
        let mut settlement = locked(&self.wire.settlement);
        for &span in acknowledged {
            let mut failed = answered.failed.iter();
            let has_failed = failed.any(|(partition, _)| {
                partition.is_none_or(|partition| partition == span.to.partition)
            });
            settlement.answered(span, !has_failed);
        }
        for (span, count) in answered.delivered {
            let is_last = self
                .wire
                .rules
                .delivery_limit
                .is_some_and(|limit| count >= limit);
            settlement.delivered(
                span,
                is_last,
                self.number,
                1_000_000 * answered.lock_millis,
                at,
            );
            let from = span.from.unwrap_or(0);
            self.ledger.append_at(
                at,
                Event::WireFrom(Position {
                    offset: from,
                    ..span.to
                }),
            );
            let records = span.to.offset.abs_diff(from);
            self.ledger
                .append_at(at, Event::WireDelivery { records, count });
        }
        Ok(answered.failed.first().map_or(0, |&(_, error)| error))
    }

    /// A fetch names no group. Where several read the topic, the trial's starts at its offsets.
    fn is_own_fetch(&self, start: Position, orders: &Orders) -> bool {
        let committed = orders.committed.get(start.partition);
        committed.is_some_and(|offset| offset < 0 || offset == start.offset)
            || locked(&self.wire.seen)
                .groups
                .iter()
                .all(|group| *group == self.group)
    }

    fn joining(&self, request: &Request, join: Join, at: Nanos, orders: &mut Orders) {
        let (topic, mut seen) = (&self.wire.topic.name, locked(&self.wire.seen));
        seen.other_topics
            .extend(join.topics.iter().filter(|name| *name != topic).cloned());
        if join.is_share && join.topics.contains(topic) {
            seen.groups.insert(join.group.to_string());
            seen.share_groups.insert(join.group.to_string());
        }
        if join.group.as_str() == self.group {
            let assignors = join.classic.iter().flat_map(|join| &join.protocols);
            let names = assignors
                .map(|assignor| assignor.name.clone())
                .chain(request.client_id());
            seen.names.extend(names.map(|name| name.to_string()));
            let session_ms = join.session_ms;
            self.ledger.append_at(at, Event::WireJoin { session_ms });
            if join.topics.is_empty() || join.topics.contains(topic) {
                orders.join.get_or_insert(join);
            }
        }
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

    pub fn answered(&self, owed: &Owed, answer: &Bytes, at: Nanos, broker: &str) -> Result<()> {
        if let Some(guard) = &self.wire.guard {
            guard.answered(&owed.request, answer)?;
        }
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
        let (missing, is_subscription) = owed.request.missing_topics(answer, topic);
        // librdkafka leaves a topic that does not exist out of its request to join.
        if is_subscription {
            locked(&self.wire.seen).other_topics.extend(missing.clone());
        }
        if !missing.is_empty() && owed.request.may_make_topics() {
            locked(&self.wire.seen).outputs.extend(missing.clone());
        }
        locked(&self.wire.missing).extend(missing);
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

    fn assigned(&self, mut member: Member, at: Nanos) {
        let (rules, members) = (&self.wire.rules, &mut locked(&self.orders).members);
        let note = |event| self.ledger.append_at(at, event);
        if !member.partitions.is_empty() && !self.reads_in(&member.group) {
            member.partitions.clear();
        }
        let earlier = Vec::from_iter(members.extract_if(.., |known| known.id == member.id));
        for partition in earlier.iter().flat_map(|known| &known.partitions) {
            let is_kept = members
                .iter()
                .chain([&member])
                .any(|owner| owner.partitions.contains(partition));
            if rules.reports_assignments && !is_kept {
                note(Event::Revoked {
                    partition: *partition as u32,
                    lost: false,
                });
            }
        }
        for partition in member.partitions.iter().map(|&partition| partition as u32) {
            note(Event::WireAssigned { partition });
            if rules.reports_assignments {
                note(Event::Assigned { partition });
            }
        }
        members.push(member);
    }
}
