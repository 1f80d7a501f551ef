//! Says what the history shows of a lost or repeated record, and no more.

use std::cmp::Reverse;

use super::advice::{self, Cause};
use super::tally::{Record, Tally};
use crate::history::{Entry, Event, History};
use crate::saved::Explanation;
use commitbench_core::format::{count, counted, duration};
use commitbench_core::record::Settled;
use commitbench_core::time::{Nanos, seconds};
use commitbench_kafka::broker::proxy::ConsumerRequest;
use commitbench_service::downstream::Failure;
use commitbench_service::downstream::topics::PRODUCE;
use commitbench_service::sink::RequestOutcome;

const LONGEST_TIMELINE: usize = 20;

/// One record, and the entries up to the kill or the restart after which it did not come back.
struct Case<'a> {
    history: &'a History,
    record: &'a Record,
    entries: &'a [Entry],
    /// Where the service first went beyond it: by a commit, or by starting to read after it.
    passed: Option<usize>,
}

pub fn loss(history: &History, lost: &[&Record]) -> Option<Explanation> {
    let most_telling = |record: &&&Record| {
        (
            record.tries.count,
            record.was_held,
            Reverse(record.produced_at),
        )
    };
    let record = *lost.iter().max_by_key(most_telling)?;
    let end = history
        .entries
        .partition_point(|entry| record.sent_again_at.is_none_or(|at| entry.at < at));
    let entries = &history.entries[..end];
    let passed = entries.iter().position(|entry| match &entry.event {
        Event::Commit(spans) => spans.iter().any(|span| span.covers(record.position())),
        Event::Fetched(at) => Settled::from(*at).covers(record.position()),
        _ => false,
    });
    let case = Case {
        history,
        record,
        entries,
        passed,
    };
    let (cause, sentence) = case.cause();
    let mut text = format!("{} was lost", case.name());
    if lost.len() > 1 {
        text += &format!(", along with {} more", count(lost.len() as u64 - 1));
    }
    text += &format!(".{} {sentence}", case.partial());
    text.extend(
        case.last_error()
            .map(|line| format!(" The service's last error was: \"{line}\"")),
    );
    Some(Explanation {
        cause: text,
        timeline: case.timeline(),
        advice: advice::against_loss(history, cause, case.last_failure()),
        ..Explanation::default()
    })
}

pub fn repeat(history: &History, tally: &Tally) -> Option<Explanation> {
    let record = tally.record(tally.first_repeated?)?;
    let case = Case {
        history,
        record,
        entries: &history.entries,
        passed: None,
    };
    let has_changed = history
        .events()
        .any(|event| matches!(event, Event::RowChanged { record: id, .. } if *id == record.id));
    let how = match has_changed {
        true => "its row changed when it was delivered again",
        false => "its effect happened twice",
    };
    Some(Explanation {
        cause: format!(
            "{} was duplicated: {how}. A single fault duplicated up to {}.",
            case.name(),
            counted(tally.worst_repeats, "record")
        ),
        timeline: case.timeline(),
        advice: vec![advice::AGAINST_DUPLICATES.into()],
        ..Explanation::default()
    })
}

impl<'a> Case<'a> {
    fn name(&self) -> String {
        let (id, at) = (
            self.history.setup.ids.number(self.record.id),
            self.record.position(),
        );
        format!(
            "The record with id {id} (partition {}, offset {})",
            at.partition, at.offset
        )
    }

    /// The entries up to where the service went beyond the record.
    fn before(&self) -> &'a [Entry] {
        &self.entries[..self.passed.unwrap_or(self.entries.len())]
    }

    /// Its requests with such a fate: when, and which.
    fn requests(
        &self,
        is_wanted: impl Fn(RequestOutcome) -> bool,
    ) -> impl DoubleEndedIterator<Item = (Nanos, RequestOutcome, String)> {
        self.entries
            .iter()
            .filter_map(move |entry| match &entry.event {
                Event::Request {
                    place,
                    request,
                    records,
                    fate,
                } if is_wanted(*fate) && records.contains(&self.record.id) => {
                    Some((entry.at, *fate, format!("{request} to {place}")))
                }
                _ => None,
            })
    }

    fn last_failure(&self) -> Option<Failure> {
        self.requests(|_| true)
            .rev()
            .find_map(|(_, fate, _)| match fate {
                RequestOutcome::Failed(failure) => Some(failure),
                _ => None,
            })
    }

    fn cause(&self) -> (Cause, String) {
        let archived = self.entries.iter().find_map(|entry| match entry.event {
            Event::Delivered { offsets, count } if offsets.covers(self.record.position()) => {
                Some(count).filter(|&count| Some(count) >= self.history.setup.delivery_limit)
            }
            _ => None,
        });
        if let Some(count) = archived {
            return (
                Cause::Archived,
                format!("The share group delivered it {count} times, and then archived it."),
            );
        }
        let mut fetches = self.before().iter().filter_map(|entry| match entry.event {
            Event::Fetched(at) if at.partition == self.record.id.partition => Some(at.offset),
            _ => None,
        });
        let first = self.history.setup.first_offsets[self.record.id.partition as usize];
        if fetches.next().is_some_and(|offset| offset < first) && self.record.offset == first {
            let sentence = "Retention had deleted the record at the group's committed offset. The service then jumped to the end of the partition, and skipped the backlog.";
            return (Cause::NoOffset, sentence.into());
        }
        match self.passed.map(|index| &self.entries[index]) {
            Some(Entry {
                at,
                event: Event::Commit(_),
            }) => self.cause_of_commit(*at),
            Some(Entry {
                event: Event::Fetched(at),
                ..
            }) => self.cause_of_skip(at.offset),
            _ => (
                Cause::Unknown,
                "The service skipped it and processed later records, even after a restart.".into(),
            ),
        }
    }

    fn cause_of_skip(&self, offset: i64) -> (Cause, String) {
        let began = format!("the service began to read that partition at offset {offset}");
        let partition = self.record.id.partition;
        let events = || self.before().iter().map(|entry| &entry.event);
        let commits_it = |event: &Event| matches!(event, Event::Commit(spans) if spans.iter().any(|span| span.to.partition == partition));
        if self.history.setup.lacks_offsets && !events().any(commits_it) {
            (
                Cause::NoOffset,
                format!(
                    "The group had no offset for its partition, and {began}. That skipped the backlog."
                ),
            )
        } else if events().any(|event| *event == Event::Cut(ConsumerRequest::OffsetLookup)) {
            (
                Cause::Cut,
                format!(
                    "Its offset was never committed. The connection to Kafka was cut during an offset lookup, and then {began}."
                ),
            )
        } else {
            (
                Cause::ResumedBeyond,
                format!("Its offset was never committed, yet {began}."),
            )
        }
    }

    fn cause_of_commit(&self, committed_at: Nanos) -> (Cause, String) {
        if let Some(found) = self.after_failed_tries(committed_at) {
            return found;
        }
        let is_fault = |entry: &&Entry| match &entry.event {
            Event::Request { fate, .. } => *fate != RequestOutcome::Held,
            Event::StallBegan(_)
            | Event::Terminated(_)
            | Event::MemberJoined
            | Event::Cut(_)
            | Event::CommitRejected => true,
            other => other.produces_malformed(),
        };
        let passed = "the service committed past the record before it was processed";
        let Some(fault) = self.before().iter().rfind(is_fault) else {
            let has_backlog = self
                .history
                .events()
                .any(|event| matches!(event, Event::Backlog { .. }));
            let when = if has_backlog {
                "Under a large backlog"
            } else {
                "With no fault injected"
            };
            return match self.was_overtaken() {
                true => (
                    Cause::Overtaken,
                    format!("{when}, later records were processed first, and {passed}."),
                ),
                false => (Cause::Early, format!("{when}, {passed}.")),
            };
        };
        match &fault.event {
            Event::Request {
                place,
                request,
                records,
                ..
            } => {
                let is_anonymous = |entry: &Entry| matches!(&entry.event, Event::Request { records, .. } if records.is_empty());
                match records
                    .first()
                    .filter(|_| !self.before().iter().any(is_anonymous))
                {
                    Some(&other) => (
                        Cause::DroppedWithOthers,
                        format!(
                            "The service never attempted to process it. {request} to {place} had failed for another record \
                             (id {}, partition {}), and then {passed}.",
                            self.history.setup.ids.number(other),
                            other.partition
                        ),
                    ),
                    None => (
                        Cause::GaveUp,
                        format!(
                            "While requests to {place} were failing, {passed}.{}",
                            self.first_failure(place)
                        ),
                    ),
                }
            }
            Event::Terminated(_) => (
                Cause::Close,
                format!("While shutting down after SIGTERM, {passed}."),
            ),
            Event::MemberJoined => (
                Cause::Rebalance,
                format!("Another member joined the group, and then {passed}."),
            ),
            Event::Cut(request) => (
                Cause::Cut,
                format!(
                    "The connection to Kafka was cut during the {}, and then {passed}.",
                    request.name()
                ),
            ),
            Event::CommitRejected => (
                Cause::Rejection,
                format!("A commit was rejected, and then {passed}."),
            ),
            Event::StallBegan(step) => {
                let held = self
                    .requests(|fate| fate == RequestOutcome::Held)
                    .next_back()
                    .map(|(_, _, request)| request);
                let waiting = held.map_or(format!("processing was blocked at {step}"), |request| {
                    format!("the {request} had no response yet")
                });
                let is_busy =
                    |entry: &Entry| entry.at > fault.at && matches!(entry.event, Event::Logged(_));
                let cause = match self.was_overtaken() {
                    true => Cause::Overtaken,
                    // It may have noticed the stall, and given the record up.
                    false if self.entries.iter().any(is_busy) => Cause::Unknown,
                    false => Cause::Early,
                };
                let overtaken = if cause == Cause::Overtaken {
                    " A later record had finished first."
                } else {
                    ""
                };
                (cause, format!("While {waiting}, {passed}.{overtaken}"))
            }
            _ => (
                Cause::BadRecord,
                format!("A record that cannot be parsed arrived, and then {passed}."),
            ),
        }
    }

    fn first_failure(&self, at: &str) -> String {
        let first = self.before().iter().find_map(|entry| match &entry.event {
            Event::Request {
                place,
                request,
                fate: RequestOutcome::Failed(failure),
                ..
            } if place == at => Some(format!(
                " The first to fail was {request}, with {}.",
                failure.in_words()
            )),
            _ => None,
        });
        first.unwrap_or_default()
    }

    /// If a request for the record failed or timed out before the commit.
    fn after_failed_tries(&self, committed_at: Nanos) -> Option<(Cause, String)> {
        let mut all = Vec::from_iter(self.requests(|fate| fate != RequestOutcome::Held));
        // The tries are those of one request. A write to a topic may only have followed its failure.
        let earlier = Vec::from_iter(
            all.iter()
                .filter(|(at, ..)| *at <= committed_at)
                .map(|(.., request)| request.clone()),
        );
        let is_produce = |request: &&String| request.starts_with(PRODUCE);
        let own = earlier
            .iter()
            .rfind(|request| !is_produce(request))
            .or(earlier.last())?;
        let other = earlier.last().filter(|last| *last != own);
        let too = other
            .map(|other| format!(" The {other} failed too."))
            .unwrap_or_default();
        all.retain(|(.., request)| request == own);
        let (before, after) = all.split_at(all.partition_point(|(at, ..)| *at <= committed_at));
        let ((first, ..), (last, fate, request)) = (before.first()?, before.last()?);
        let verb = if *fate == RequestOutcome::Abandoned {
            "timed out"
        } else {
            "failed"
        };
        let tries = match before.len() {
            1 => "1 attempt".into(),
            count => format!("{count} attempts in {}", duration((last - first) as f64)),
        };
        let met = match fate {
            RequestOutcome::Failed(failure) => {
                format!(" The last attempt failed with {}.", failure.in_words())
            }
            _ => String::new(),
        };
        let restart = self
            .entries
            .iter()
            .find(|entry| entry.at > committed_at && matches!(entry.event, Event::Exited { .. }));
        let is_retried = after
            .first()
            .is_some_and(|(at, ..)| restart.is_none_or(|restart| *at < restart.at));
        Some(match is_retried {
            true => (
                Cause::StillRetrying,
                format!(
                    "The {request} {verb}. The service committed past the record while it was still being retried, after {tries}."
                ),
            ),
            false => (
                Cause::GaveUp,
                format!(
                    "The {request} {verb}. The service gave up after {tries}, and committed past the record.{met}{too}"
                ),
            ),
        })
    }

    /// Whether a later record of its partition had an effect first.
    fn was_overtaken(&self) -> bool {
        let own = self.record.id;
        self.before().iter().any(|entry| {
            matches!(entry.event, Event::Effect { record, .. } if record.partition == own.partition && record.sequence > own.sequence)
        })
    }

    /// Which effect is missing, for a record that had others.
    fn partial(&self) -> String {
        let effects = Vec::from_iter(self.entries.iter().filter_map(|entry| match &entry.event {
            Event::Effect { record, kind } if *record == self.record.id => Some(kind.clone()),
            _ => None,
        }));
        match self
            .history
            .setup
            .expected
            .lacking(self.record.id, &effects)[..]
        {
            _ if effects.is_empty() => String::new(),
            [name, ..] if !name.is_empty() => {
                format!(" One of its effects happened, but another is missing: {name}.")
            }
            _ => " Only some of its effects happened.".into(),
        }
    }

    /// One that names the record, or the first after its last failed try, or else the last between the first fault
    /// and the end of that instance.
    fn last_error(&self) -> Option<&'a str> {
        let is_fault = |entry: &Entry| {
            matches!(entry.event, Event::Request { .. }) || entry.event.produces_malformed()
        };
        let from = self.entries.iter().position(is_fault)?;
        let after = self.passed.unwrap_or(from);
        let exit = self.entries[after..]
            .iter()
            .position(|entry| matches!(entry.event, Event::Exited { .. }));
        let during = self
            .entries
            .get(from..exit.map_or(self.entries.len(), |exit| after + exit))?;
        let mut lines = during.iter().filter_map(|entry| match &entry.event {
            Event::Logged(line) => Some(line.as_str()),
            _ => None,
        });
        let names_it = |line: &&str| {
            self.history
                .setup
                .ids
                .find([line.as_bytes()])
                .contains(&self.record.id)
        };
        let last_try = self
            .requests(|fate| fate != RequestOutcome::Held)
            .next_back();
        let after_last_try = during.iter().find_map(|entry| match &entry.event {
            Event::Logged(line) if entry.at > last_try.as_ref()?.0 => Some(line.as_str()),
            _ => None,
        });
        (lines.clone().rfind(names_it))
            .or(after_last_try)
            .or(lines.next_back())
    }

    /// What happened to the record and to the service, from when it was produced. Of a run of like events, the first stands for all.
    fn timeline(&self) -> Vec<(String, String)> {
        let (record, mut lines) = (self.record, Vec::<(Nanos, String, u64)>::new());
        let start = self.history.entries.first().map_or(0, |entry| entry.at);
        for (index, Entry { at, event }) in self.history.entries.iter().enumerate() {
            let words = match event {
                Event::Produced { record: id, .. } if *id == record.id => {
                    Some(match *at == record.produced_at {
                        true => "the record was produced".into(),
                        false => "the record was still missing, so commitbench produced it again, to check that the service does not filter it out".into(),
                    })
                }
                Event::Effect { record: id, .. } if *id == record.id => {
                    Some(match record.sent_again_at.is_some_and(|again| *at > again) {
                        true => "the service processed this copy, so the original was lost".into(),
                        false => "the service processed the record".into(),
                    })
                }
                Event::RowChanged { record: id, .. } if *id == record.id => {
                    Some("its row changed".into())
                }
                Event::Request { records, .. } if !records.contains(&record.id) => None,
                Event::Commit(_) if Some(index) != self.passed => None,
                Event::Fetched(at) if at.partition != record.id.partition => None,
                Event::Logged(_) | Event::Started(_) => None,
                // The record's own requests show the fault.
                Event::StallBegan(_) | Event::OutageBegan(_) if self.requests(|_| true).next().is_some() => None,
                Event::Exited { instance, .. }
                    if self
                        .history
                        .events()
                        .any(|event| *event == Event::Killed(*instance)) =>
                {
                    None
                }
                other => other.in_words(),
            };
            match (words, lines.last_mut()) {
                (Some(words), Some((_, last, count))) if *last == words => *count += 1,
                (Some(words), _) => lines.push((*at, words, 1)),
                (None, _) => {}
            }
        }
        let shown = |(at, words, count): (Nanos, String, u64)| {
            let times = if count > 1 {
                format!(" ({count} times)")
            } else {
                String::new()
            };
            (format!("{:.3} s", seconds(at - start)), words + &times)
        };
        let mut lines = Vec::from_iter(lines.into_iter().map(shown));
        if lines.len() > LONGEST_TIMELINE {
            let middle = LONGEST_TIMELINE / 2..lines.len() - LONGEST_TIMELINE / 2;
            let gap = format!("({} left out)", counted(middle.len() as u64, "event"));
            lines.splice(middle, [(String::new(), gap)]);
        }
        lines
    }
}
