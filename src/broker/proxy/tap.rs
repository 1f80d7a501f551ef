//! What the proxy writes down about one worker's requests, and which faults it puts on them.

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::collections::HashSet;
use std::sync::atomic::AtomicBool;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, ensure};
use bytes::Bytes;
use kafka_protocol::protocol::StrBytes;

use super::frames::{Request, Watched};
use super::membership::Member;
use crate::client::codes;
use crate::ledger::Ledger;
use crate::model::chance::chance;
use crate::model::event::Event;
use crate::model::request_fault::Action;
use crate::model::spec::ProxyRules;
use crate::model::time::{Nanos, nanos};
use crate::os::locked;

/// These libraries cannot read the embedded broker's answer to their handshake.
const TOO_STRICT_FOR_THE_MOCK: [&str; 3] = ["apache-kafka-java", "kgo", "kafka-python"];
const BEYOND_THE_MOCK: &str = "this client cannot talk to the embedded broker, which is only a mock of Kafka. Use --broker local";

/// Something that the proxy does to a worker, without waiting for the supervisor's next look.
pub type Hook = Box<dyn Fn() + Send + Sync>;

/// Stops the worker as its next commit leaves. A window for loss may last under a millisecond.
pub struct Aim {
    pub stop: Hook,
    /// Whether that commit and all later ones are kept from the broker.
    pub withholds: bool,
}

/// What all the links of a trial share.
pub struct TrialWire {
    pub rules: ProxyRules,
    pub topic: Watched,
    /// Topics that a worker asked for, and that do not exist.
    pub missing: Mutex<BTreeSet<String>>,
    pub commits: AtomicU64,
    /// How many requests of each kind the workers have made, for `--request-fault`.
    pub requests: Mutex<HashMap<i16, u64>>,
    pub met_tls: AtomicBool,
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

/// What becomes of the records that the worker produces.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Output {
    #[default]
    Passes,
    Waits,
    /// The worker was killed while they waited, so it dies as if it had not yet sent them.
    IsDropped,
}

#[derive(Default)]
pub struct Orders {
    /// Moves all that the worker has reported so far into its ledger.
    pub flush: Option<Hook>,
    pub aim: Option<Aim>,
    pub reject_next: bool,
    withholds: bool,
    /// The partitions that the worker has fetched.
    fetched: HashSet<u32>,
    pub output: Output,
    pub members: Vec<Member>,
    hang_ups: u32,
}

pub struct Tap {
    pub wire: Arc<TrialWire>,
    pub ledger: Arc<Ledger>,
    /// The group that the worker was told to join.
    pub group: String,
    /// Locked until a request is in the ledger.
    pub orders: Mutex<Orders>,
}

/// A request whose answer is still owed. Kafka answers in order.
#[derive(Clone)]
pub struct Owed {
    pub request: Request,
    pub sent_at: Nanos,
    commit: Option<u64>,
    /// The answer, when the proxy gives it in the broker's place.
    pub own_answer: Option<Bytes>,
    /// How much longer the broker seems to take over it.
    pub delay: Nanos,
    pub drops_answer: bool,
}

impl Tap {
    /// `None` for a request that is withheld.
    pub fn requested(&self, request: Request, sent_at: Nanos) -> Result<Option<Owed>> {
        let note = |event| self.ledger.append_at(sent_at, event);
        let (rules, mut orders) = (&self.wire.rules, locked(&self.orders));
        let is_too_strict = |name: StrBytes| TOO_STRICT_FOR_THE_MOCK.contains(&name.as_str());
        ensure!(
            !rules.is_mock || !request.software().is_some_and(is_too_strict),
            BEYOND_THE_MOCK
        );
        let (mut commit, mut own_answer) = (None, request.refusal_of_version()?);
        let is_withheld = request.is_commit()
            && (orders.withholds || orders.aim.as_ref().is_some_and(|aim| aim.withholds));
        let fault = self.fault_on(&request, sent_at, is_withheld);
        if let Some(Action::Reject(error)) = fault {
            own_answer = Some(request.rejection(codes::by_name(error).unwrap_or(-1))?);
        }
        if request.is_commit() {
            // A transaction's offsets stand only at its end, so that is where a window is looked for.
            if let Some(aim) = orders
                .aim
                .take_if(|aim| aim.withholds || !request.is_in_transaction())
            {
                (aim.stop)();
                orders.withholds = aim.withholds;
            }
            // A report that was written before this commit must not seem to follow it.
            orders.flush.iter().for_each(|flush| flush());
            let commit = *commit.insert(self.wire.commits.fetch_add(1, SeqCst) + 1);
            note(Event::WireCommit { commit });
            if is_withheld {
                note(Event::WireWithheld { commit });
            } else if own_answer.is_some() {
                note(Event::WireRejection { commit });
            } else if std::mem::take(&mut orders.reject_next)
                || rules.reject.contains(&commit)
                || chance(rules.seed, commit) < rules.reject_share
            {
                note(Event::WireRejection { commit });
                own_answer = Some(request.rejection(rules.error)?);
            }
            if request.is_in_transaction() {
                note(Event::WireInTransaction);
            }
            request
                .offsets(&self.wire.topic.name)?
                .into_iter()
                .map(Event::WireOffset)
                .for_each(note);
        } else if let Some(committed) = request.transaction_end() {
            if let Some(aim) = orders.aim.take_if(|aim| committed && !aim.withholds) {
                (aim.stop)();
            }
            orders.flush.iter().for_each(|flush| flush());
            note(Event::WireTransactionEnd { committed });
        } else if let Some(session_ms) = request.joining_session() {
            note(Event::WireJoin { session_ms });
        } else {
            let starts = request
                .fetches(&self.wire.topic)
                .into_iter()
                .filter(|at| orders.fetched.insert(at.partition));
            starts.map(Event::WireStart).for_each(note);
        }
        let applied = fault.filter(|_| own_answer.is_none());
        Ok((!is_withheld).then_some(Owed {
            request,
            sent_at,
            commit,
            own_answer,
            delay: match applied {
                Some(Action::Delay(time)) => nanos(time.0),
                _ => 0,
            },
            drops_answer: applied == Some(&Action::DropAnswer),
        }))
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
        if let Some(commit) = owed.commit {
            let error = owed.request.commit_error(answer)?;
            self.ledger
                .append_at(at, Event::WireAnswer { commit, error });
        }
        let topic = &self.wire.topic;
        locked(&self.wire.missing).extend(owed.request.missing_topics(answer, topic));
        owed.request
            .assignment(answer, topic, broker)
            .map_or(Ok(()), |member| self.assigned(member, at))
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

    fn assigned(&self, member: Member, at: Nanos) -> Result<()> {
        let (rules, members) = (&self.wire.rules, &mut locked(&self.orders).members);
        let note = |event| self.ledger.append_at(at, event);
        let group = member.group.as_str();
        ensure!(
            !rules.checks_group || member.partitions.is_empty() || group == self.group,
            "the program reads in the group `{group}`, not in the one that it was given. Pass it {{group}}, or add --group {group}"
        );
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
        Ok(())
    }
}
