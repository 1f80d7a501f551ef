//! What a file of format 1 says that the service did, in words.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use commitbench_core::format::{count, counted, duration};

use super::file::{GaveUp, Program, Range, Trial};
use super::{Run, total};
use crate::saved::{Explanation, Outcome};

/// The earlier ones need less to go wrong.
#[rustfmt::skip]
const CAUSES: [(&str, &str); 12] = [
    ("timer", "A timer or another thread committed while the record was still in hand."),
    ("in-hand", "It committed while the record was still in hand."),
    ("send", "It committed before the broker had acknowledged the record's output."),
    ("overtaken", "A later record finished first, and its commit covered this one."),
    ("early", "It committed before the work was done."),
    ("close", "As it closed, it committed records that it had only read."),
    ("revoke", "In the rebalance it gave up work that its commits then passed."),
    ("rejection", "When a commit failed, it dropped records that a later commit passed."),
    ("gave-up", "A write failed or timed out, and the record was committed all the same."),
    ("bad-record", "It dropped sound records along with the one that cannot be parsed."),
    ("archived", "Its share group archived the record at the delivery limit."),
    ("skip", "No commit passed these records: it began to read beyond them."),
];

fn cause_of(trial: &Trial) -> Option<usize> {
    let cause = trial.witness.as_ref()?.cause.as_ref()?;
    CAUSES.iter().position(|(name, _)| name == cause)
}

fn tries_in_words(gave_up: GaveUp) -> String {
    let (records, tries) = (gave_up.records, counted(gave_up.tries, "try"));
    let time = (gave_up.seconds > 0.0).then(|| format!(" in {}", duration(gave_up.seconds * 1e9)));
    let (records, time) = (counted(records, "record"), time.unwrap_or_default());
    format!("It gave {records} up after {tries}{time}.")
}

fn range_in_words(range: &Range) -> String {
    match (range.partition, range.first_offset, range.last_offset) {
        (partition, first, last) if first == last => {
            format!("partition {partition}, offset {first}")
        }
        (partition, first, last) => format!("partition {partition}, offsets {first} to {last}"),
    }
}

/// Events were saved as sentences, such as "At 0.254 s it was killed."
fn split_event(event: &str) -> (String, String) {
    match (event.strip_prefix("At ")).and_then(|rest| rest.split_once(" s ")) {
        Some((seconds, what)) => (format!("{seconds} s"), what.trim_end_matches('.').into()),
        None => (String::new(), event.into()),
    }
}

impl Run {
    /// The trial that best shows harm: it refutes the claim, its harm is real, and its cause is plain.
    pub fn witness(&self) -> Option<&Trial> {
        let comes_back = self.brings_records_back();
        let is_harmed = |trial: &Trial| {
            let computed = trial.every_crash.map(|every| every.worst_lost);
            let lost = (trial.lost.max(computed)).max(trial.effects.map(|all| all.lost));
            trial.is_refuted() || lost > Some(0) && !comes_back && !trial.never_began()
        };
        let all = (self.scenarios.iter()).flat_map(|s| s.ok.iter().map(move |trial| (s, trial)));
        let best = (all.filter(|(_, trial)| is_harmed(trial))).max_by_key(|(scenario, trial)| {
            let seen = trial.witness.as_ref();
            let happened = seen.map(|seen| seen.happened);
            let harm = (trial.is_refuted(), happened, cause_of(trial).map(Reverse));
            let events = Reverse(seen.map(|seen| seen.events.len()));
            (harm, scenario.is_aimed, !scenario.seeks_loss_only, events)
        });
        best.map(|(_, trial)| trial)
    }

    pub fn explain(&self, trial: &Trial) -> Explanation {
        let seen = trial.witness.as_ref();
        let is_loss = trial.lost > Some(0) || !self.service.claims.forbids_duplicates();
        let harm = match seen.map_or((is_loss, true), |seen| (seen.is_loss, seen.happened)) {
            (true, true) => "Lost",
            (true, false) => "At risk",
            (false, _) => "Repeated",
        };
        let records = seen.map_or(&trial.lost_records, |seen| &seen.records);
        let records = Vec::from_iter(records.iter().take(10).map(range_in_words)).join("; ");
        let reads_log = (self.service.effects.iter()).any(|place| place.starts_with("stdout:"));
        let sentences = [
            cause_of(trial).map(|place| CAUSES[place].1.into()),
            seen.and_then(|seen| seen.gave_up).map(tries_in_words),
            Some(match records.is_empty() {
                true => format!("Records were {}.", harm.to_lowercase()),
                false => format!("{harm}: {records}."),
            }),
            (reads_log && harm == "Lost").then(|| "What was lost is a line of its log.".into()),
        ];
        let events = seen.into_iter().flat_map(|seen| &seen.events);
        Explanation {
            scenario: trial.scenario.clone(),
            cause: Vec::from_iter(sentences.into_iter().flatten()).join(" "),
            timeline: events.map(|event| split_event(event)).collect(),
            advice: Vec::new(),
            evidence: trial.history.clone(),
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(
            (self.service.effects.iter())
                .map(|place| format!("Its effects were read from `{place}`.")),
        );
        if self.computed_lost().is_some() {
            notes.push("Counts include what a crash at the worst instant would have done.".into());
        }
        let gave_up = self.trials().filter_map(|t| t.witness.as_ref()?.gave_up);
        let soonest = gave_up.min_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let is_told = (self.witness()).and_then(|trial| trial.witness.as_ref()?.gave_up);
        notes.extend(soonest.filter(|_| is_told.is_none()).map(tries_in_words));
        let bad_record = self.programs().find_map(|p| p.bad_record.as_deref());
        let fate = bad_record.map(|fate| match fate {
            "handled" => "it handled it like any other",
            "skipped" => "it skipped it",
            "set-aside" => "it set it aside",
            "stops" => "it ran on, but no commit passed that record during the trial",
            _ => "it exited at that record after every start",
        });
        notes.extend(fate.map(|fate| format!("A record that cannot be parsed: {fate}.")));
        notes.extend(
            self.programs()
                .find_map(|p| p.reset.as_deref())
                .map(|reset| match reset {
                    "latest" => {
                        "With no offset it starts at the newest record, and skips the backlog."
                            .into()
                    }
                    _ => "With no offset it starts at the oldest record.".into(),
                }),
        );
        let mut places = BTreeMap::<_, Vec<u64>>::new();
        for (place, &records) in self.programs().flat_map(|program| &program.set_aside) {
            places.entry(place).or_default().push(records);
        }
        notes.extend(places.into_iter().map(|(place, records)| {
            let records = counted(total(records), "record");
            format!("Dead letters and retries, which count as not lost: {records} in {place}.")
        }));
        let sum = |figure: fn(&Program) -> u64| total(self.programs().map(figure));
        let filtered = self.programs().next().map_or(0, |p| p.filtered_samples);
        let counts = [
            (
                "Sound records that it set aside, and that had no effect",
                sum(|p| p.left_aside),
            ),
            (
                "Times that it exited by itself, and was started again",
                sum(|p| p.restarts),
            ),
            (
                "Times that it stood idle after a fault, and was restarted",
                sum(|p| p.revivals),
            ),
            ("Samples of --payload that it filters out", filtered),
        ];
        let counts = counts.into_iter().filter(|&(_, amount)| amount > 0);
        notes.extend(counts.map(|(what, amount)| format!("{what}: {}.", count(amount))));
        notes
    }

    /// Apart from the scenarios that give their own reason.
    pub fn not_tried(&self, left_out: &[String]) -> Vec<String> {
        let mut notes = Vec::new();
        for scenario in self.scenarios.iter().filter(|s| !s.has_no_verdict) {
            let was_struck = |t: &&Trial| !t.faults.is_empty() && t.nothing_to_strike.is_none();
            let untried = scenario.steps_beyond(scenario.ok.iter().filter(was_struck)) as u64;
            if untried > 0 && scenario.outcome() == Outcome::Held {
                let (name, steps) = (&scenario.name, counted(untried, "step"));
                notes.push(format!(
                    "{name}: {steps} of its work, which did not come again."
                ));
            }
        }
        if !left_out.is_empty() {
            notes.push(left_out.join(", ") + ": --scenario left them out.");
        }
        for topic in BTreeSet::from_iter(self.programs().flat_map(|p| &p.other_topics)) {
            notes.push(format!("The topic {topic}, which it also reads."));
        }
        if (self.programs()).any(|program| ["bypassed", "watch"].contains(&&*program.reach)) {
            notes.push("A stall in any scenario.".into());
        }
        if let Some(stall) = &self.workload.stall {
            notes.push(format!(
                "A commit timer, or an outage, longer than {stall}."
            ));
        }
        if let Some(steps @ 1..) = self.programs().map(|program| program.steps_left_out).max() {
            notes.push(counted(steps, "step") + " of its work, as it has too many.");
        }
        notes
    }
}
