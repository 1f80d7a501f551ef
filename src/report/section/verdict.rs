//! A gate's verdict: its headline, what was tried, and what was not.

use std::collections::{BTreeMap, BTreeSet};

use super::recommendation::limits_in_words;
use super::{crashes, habits};
use crate::judge::gate::Answer;
use crate::judge::verdict::{Doubt, Outcome, Verdict};
use crate::judge::{Design, Group};
use crate::model::program::Reach;
use crate::model::workload::OffsetReset;
use crate::report::format::{count, counted, or_unmeasured};
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::Section;

pub fn headline(design: Design) -> String {
    let claim = design.strategy.claims.label();
    match (design.answer(), design.verdict()) {
        (_, Some(Verdict::Refuted(..))) => format!("REFUTED: the program is not {claim}."),
        (Answer::Failed, _) => "FAILED: the program misses a limit.".into(),
        (Answer::Held, _) => format!("HELD: the program is {claim}, through all that was tried."),
        (_, Some(Verdict::Held)) => {
            format!("COULD NOT TELL whether the program is within the limits. It is {claim}.")
        }
        _ => format!("COULD NOT TELL whether the program is {claim}."),
    }
}

pub fn paragraphs(design: Design) -> Vec<String> {
    let mut lines = vec![headline(design)];
    match design.verdict() {
        Some(Verdict::Unknown(doubt)) => lines.push(doubt_in_words(doubt)),
        _ => lines.extend([
            format!("Losses: {}.", design.loss_in_words()),
            format!("Duplicates: {}.", design.repeats_in_words()),
        ]),
    }
    lines.extend(habits::under_failure(design));
    lines.extend(design.share_caveat());
    lines.extend(unmet_limits(design));
    lines
}

pub fn unmet_limits(design: Design) -> Option<String> {
    let (limits, misses) = (
        limits_in_words(&design.summary.results.limits)?,
        design.misses_in_words(),
    );
    (!misses.is_empty())
        .then(|| format!("The limits are {limits}. Not met: {}.", misses.join("; ")))
}

pub fn doubt_in_words(doubt: Doubt) -> String {
    const SELDOM: &str =
        "If it commits seldom, raise --stall. If you set --num-records, raise that.";
    match doubt {
        Doubt::Inconclusive(reason) => format!("A trial was inconclusive: {reason}"),
        Doubt::CutShort => "The run was cut short.".into(),
        Doubt::NoFault => "No fault struck.".into(),
        Doubt::Missed(scenario) => format!(
            "Under {} the fault never struck, as the program began at the newest offset, ran out of records or made no commit. {SELDOM}",
            scenario.name
        ),
        Doubt::NoLaterCommit(scenario) => format!("Under {} no later commit passed the records that were touched. {SELDOM}", scenario.name),
        Doubt::NeverCommitted => "The program never committed. It must commit to Kafka, with the address, topic and group that it is given. If it does so seldom, raise --stall.".into(),
        Doubt::CommitsUnseen => "Its commits could not be checked on the wire, and random kills alone would miss a narrow window.".into(),
        Doubt::TooShort => format!("No trial held a whole commit cycle. {SELDOM}"),
        Doubt::Buffers(cause) => format!(
            "Lines are missing from its log, but {cause}, so they may only have been waiting in a buffer. Have it write each line straight to its output, or watch the real effect, as with --effects sql:, topic: or http."
        ),
        Doubt::CommitsAhead => "It commits records before their effects are made, so it can probably lose them, yet no kill did. A write that was on its way may have landed.".into(),
        Doubt::Bypassed => "It reaches PostgreSQL by itself, so no write could be stalled or failed, and a loss may have been missed. Give it {store} as its database's URL, or add --downstream NAME=HOST:PORT and give it {NAME} as the address.".into(),
        Doubt::NoRedelivery => "No kill had records sent again, so whether it repeats them was not seen. Add --scenario crash-aimed.".into(),
        Doubt::HiddenChanges => "Rows changed when their records were delivered again, in columns that the query does not select. Select the columns that a repeat would change, such as an amount.".into(),
    }
}

pub fn sections(design: Design) -> Vec<Section> {
    let mut sections = Vec::from_iter(crashes::witness(design));
    if design.is_measured() {
        sections.extend([tried(design), not_tried(design)]);
    }
    sections
}

fn tried(design: Design) -> Section {
    let row = |group: &Group| {
        let result = match group.outcome() {
            Outcome::Held => "held".into(),
            Outcome::Refuted => match group.worst_lost() {
                Some(lost @ 1..) if design.strategy.claims.forbids_loss() => {
                    format!("LOST {}", count(lost))
                }
                _ => format!(
                    "REPEATED {}",
                    or_unmeasured(group.worst_duplicates(), count)
                ),
            },
            Outcome::NotTried(_) => "not tried".into(),
            Outcome::Unknown(_) => "unknown".into(),
        };
        let commits = group.sum(|trial| Some(trial.wire_commits.as_ref()?.acknowledged));
        vec![
            group.scenario.name.clone(),
            group.scenario.summary.clone(),
            or_unmeasured(group.sum(|trial| trial.handled), count),
            or_unmeasured(commits, count),
            result,
        ]
    };
    let results = design.summary.results;
    let mut notes = Vec::from_iter(offset_reset(design));
    notes.extend(habits::notes(design));
    notes.extend(crashes::effects_notes(design));
    Section {
        title: format!("What was tried, on {}", results.broker.label()),
        columns: vec![
            Text("Scenario"),
            Text("What was done"),
            Figure("Records"),
            Figure("Commits"),
            Text("Result"),
        ],
        rows: design.judged_groups().map(row).collect(),
        notes,
        ..Section::default()
    }
}

/// Where the program starts to read when its group has no offset.
fn offset_reset(design: Design) -> Option<String> {
    let seen = design.programs().find_map(|program| program.reset);
    let was_asked =
        design.groups().any(|group| group.scenario.has_no_verdict) && design.is_measured();
    let text = match seen {
        Some(OffsetReset::Latest) => {
            "With no offset it starts at the newest record. It would skip what an added partition holds before it is noticed, and its whole backlog if an offset expired. auto.offset.reset=earliest prevents that."
        }
        Some(OffsetReset::Earliest) => {
            "With no offset it starts at the oldest record, so an added partition or an expired offset would skip nothing."
        }
        None if design.shares_partitions() => {
            "Its share group was set to start at the oldest record. By default one starts at the newest, and share.auto.offset.reset=earliest on the group prevents that."
        }
        None if was_asked => {
            "Where it starts with no offset was not seen, so what an added partition or an expired offset would skip is not known."
        }
        None => return None,
    };
    Some(text.into())
}

fn not_tried(design: Design) -> Section {
    let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
    for group in design.judged_groups() {
        if let Outcome::NotTried(why) = group.outcome() {
            by_reason.entry(why).or_default().push(&group.scenario.name);
        }
    }
    let note = |(why, names): (&str, Vec<&str>)| {
        format!("{}: {}.", names.join(", "), why.trim_end_matches('.'))
    };
    let mut notes = Vec::from_iter(by_reason.into_iter().map(note));
    for group in design.judged_groups() {
        let untried = group.planned_steps() - group.steps();
        if untried > 0 && matches!(group.outcome(), Outcome::Held) {
            notes.push(format!(
                "{}: {} of its work, which did not come again or could not be judged.",
                group.scenario.name,
                counted(untried as u64, "step")
            ));
        }
    }
    if let Some(gate) = &design.summary.results.gate
        && !gate.left_out.is_empty()
    {
        let names = Vec::from_iter(gate.left_out.iter().map(|s| s.name.as_str())).join(", ");
        notes.push(format!("{names}: --scenario left them out."));
    }
    let topics = BTreeSet::from_iter(design.programs().flat_map(|program| &program.other_topics));
    notes.extend(topics.into_iter().map(|topic| format!("The topic {topic}, which it also reads, was not tried. Verify again with {{topic}} in its place.")));
    if design
        .programs()
        .any(|program| program.reach < Reach::Stall)
    {
        notes.push(
            "A stall in any scenario. SIGTERM and the rebalance met it at its usual work.".into(),
        );
    }
    let stall = design.cell().workload.more.get("stall");
    if let Some(stall) = stall.and_then(|stall| stall.as_str()) {
        notes.push(format!("A commit timer, or an outage, that is longer than the stall of {stall}. Raise --stall for that."));
    }
    let steps = design.programs().map(|program| program.steps_left_out);
    if let Some(steps @ 1..) = steps.max() {
        notes.push(counted(steps as u64, "step") + " of its work, as it has too many.");
    }
    Section::of_notes("Not tried", notes)
}
