//! What the proxy writes down about one worker's requests, and which commits it rejects.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use bytes::Bytes;

use super::frames::Request;
use crate::ledger::Ledger;
use crate::model::chance::chance;
use crate::model::event::Event;
use crate::model::spec::ProxyRules;
use crate::model::time::Nanos;
use crate::os::locked;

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
    pub topic: String,
    pub commits: AtomicU64,
    /// A frame that the proxy could not read.
    pub trouble: OnceLock<String>,
}

#[derive(Default)]
pub struct Orders {
    /// Moves all that the worker has reported so far into its ledger.
    pub flush: Option<Hook>,
    pub aim: Option<Aim>,
    pub reject_next: bool,
    withholds: bool,
    /// The partitions that the client has fetched since it joined.
    fetched: HashSet<u32>,
}

pub struct Tap {
    pub wire: Arc<TrialWire>,
    pub ledger: Arc<Ledger>,
    /// Locked until a request is in the ledger.
    pub orders: Mutex<Orders>,
}

/// A request whose answer is still owed. Kafka answers in order.
pub struct Owed {
    pub request: Request,
    pub sent_at: Nanos,
    commit: Option<u64>,
    /// The answer, when the proxy gives it in the broker's place.
    pub own_answer: Option<Bytes>,
}

impl Tap {
    /// `None` for a request that is withheld.
    pub fn requested(&self, request: Request, sent_at: Nanos) -> Result<Option<Owed>> {
        let note = |event| self.ledger.append_at(sent_at, event);
        let (rules, mut orders) = (&self.wire.rules, locked(&self.orders));
        let (mut commit, mut own_answer) = (None, request.refusal_of_version()?);
        if request.is_commit() {
            if let Some(aim) = orders.aim.take() {
                (aim.stop)();
                orders.withholds = aim.withholds;
            }
            // A report that was written before this commit must not seem to follow it.
            orders.flush.iter().for_each(|flush| flush());
            let commit = *commit.insert(self.wire.commits.fetch_add(1, SeqCst) + 1);
            note(Event::WireCommit { commit });
            if orders.withholds {
                note(Event::WireWithheld { commit });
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
                .offsets(&self.wire.topic)?
                .into_iter()
                .map(Event::WireOffset)
                .for_each(note);
        } else if let Some(committed) = request.transaction_end() {
            orders.flush.iter().for_each(|flush| flush());
            note(Event::WireTransactionEnd { committed });
        } else if let Some(session_ms) = request.joining_session() {
            orders.fetched.clear();
            note(Event::WireJoin { session_ms });
        } else {
            let starts = request
                .fetches()
                .into_iter()
                .filter(|at| orders.fetched.insert(at.partition));
            starts.map(Event::WireStart).for_each(note);
        }
        let passes = commit.is_none() || !orders.withholds;
        Ok(passes.then_some(Owed {
            request,
            sent_at,
            commit,
            own_answer,
        }))
    }

    pub fn answered(&self, owed: &Owed, answer: &Bytes, at: Nanos) -> Result<()> {
        if let Some(commit) = owed.commit {
            let error = owed.request.commit_error(answer)?;
            self.ledger
                .append_at(at, Event::WireAnswer { commit, error });
        }
        for partition in owed
            .request
            .assignment(answer, &self.wire.topic)
            .unwrap_or_default()
        {
            self.ledger.append_at(
                at,
                Event::WireAssigned {
                    partition: partition as u32,
                },
            );
        }
        Ok(())
    }
}
