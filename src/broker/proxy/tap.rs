//! What the proxy writes down about one worker's requests, and which commits it rejects.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use bytes::Bytes;

use super::frames::Request;
use crate::ledger::Ledger;
use crate::model::chance::chance;
use crate::model::event::Event;
use crate::model::spec::ProxyRules;
use crate::model::time::Nanos;

/// Moves all that a worker has reported so far into its ledger.
pub type Flush = Box<dyn Fn() + Send + Sync>;

/// What all the links of a trial share.
pub struct TrialWire {
    pub rules: ProxyRules,
    pub topic: String,
    pub commits: AtomicU64,
    /// A frame that the proxy could not read.
    pub trouble: OnceLock<String>,
}

pub struct Tap {
    pub wire: Arc<TrialWire>,
    pub ledger: Arc<Ledger>,
    pub flush: OnceLock<Flush>,
    pub reject_next: AtomicBool,
}

/// A request whose answer is still owed. Kafka answers in order.
pub struct Owed {
    pub request: Request,
    pub sent_at: Nanos,
    commit: Option<u64>,
    /// The answer, when the proxy gives it in the broker's place.
    pub rejection: Option<Bytes>,
}

impl Tap {
    pub fn requested(&self, request: Request, sent_at: Nanos) -> Result<Owed> {
        let note = |event| self.ledger.append_at(sent_at, event);
        let (rules, mut commit, mut rejection) = (&self.wire.rules, None, None);
        if request.is_commit() {
            // A report that was written before this commit must not seem to follow it.
            self.flush.get().inspect(|flush| flush());
            let commit = *commit.insert(self.wire.commits.fetch_add(1, SeqCst) + 1);
            note(Event::WireCommit { commit });
            request
                .offsets(&self.wire.topic)?
                .into_iter()
                .map(Event::WireOffset)
                .for_each(note);
            if self.reject_next.swap(false, SeqCst)
                || rules.reject.contains(&commit)
                || chance(rules.seed, commit) < rules.reject_share
            {
                note(Event::WireRejection { commit });
                rejection = Some(request.rejection(rules.error)?);
            }
        } else if let Some(session_ms) = request.joining_session() {
            note(Event::WireJoin { session_ms });
        }
        Ok(Owed {
            request,
            sent_at,
            commit,
            rejection,
        })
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
