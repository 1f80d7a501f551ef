//! The decision's table. The slide, the terminal and the report all show these rows.

use super::recommendation::described;
use super::table::Column::{Figure, Text};
use super::table::Section;
use crate::judge::choice::{Choice, Reason, Standing};
use crate::judge::limits::Limit;
use crate::judge::{Design, Group};
use crate::report::format::{
    NOT_MEASURED, count, duration, duration_with_bounds, number, or_unmeasured, percent,
};
use crate::report::words::name;
use crate::saved::results::{Candidate, Results};
use crate::stats::Estimate;

pub struct Row<'a> {
    pub design: Design<'a>,
    pub is_chosen: bool,
    /// Why it stands where it does, in a few words.
    pub remark: String,
    /// Throughput, p99, repeats and losses.
    pub entries: [Entry; 4],
}

#[derive(Default)]
pub struct Entry {
    pub text: String,
    pub value: Option<f64>,
    pub bounds: Option<(f64, f64)>,
    /// The user's limit on it, and how it fares.
    pub limit: Option<(f64, Outcome)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Met,
    Missed,
    Unknown,
}

impl Outcome {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Met => "✓",
            Self::Missed => "✗",
            Self::Unknown => "?",
        }
    }
}

/// The best first. Designs that could not run are left out, unless none could.
pub fn rows<'a>(choice: &Choice<'a>) -> Vec<Row<'a>> {
    let (mut designs, has_run) = (choice.rows(), |design: &Design| {
        design.trials().next().is_some()
    });
    if designs.iter().any(has_run) {
        designs.retain(has_run);
    }
    let row = |design| Row {
        design,
        is_chosen: matches!(choice.standing(design), Standing::Chosen),
        remark: remark(choice, design),
        entries: entries(design),
    };
    designs.into_iter().map(row).collect()
}

fn entries(design: Design) -> [Entry; 4] {
    let (limits, demand) = (
        &design.summary.results.limits,
        design.summary.cell.workload.demand,
    );
    let limit = |value: Option<f64>, kinds: &[Limit]| {
        let misses = design.misses().filter(|miss| kinds.contains(&miss.limit));
        let outcome = match misses.map(|miss| miss.found.is_ok()).max() {
            Some(true) => Outcome::Missed,
            Some(false) => Outcome::Unknown,
            None => Outcome::Met,
        };
        Some((value?, outcome))
    };
    let words = |text: &str| Entry {
        text: text.into(),
        ..Entry::default()
    };
    let timed = |estimate: Option<Estimate>, trials: Option<&Group>, show: fn(f64) -> String| {
        match estimate {
            Some(estimate) => Entry {
                text: show(estimate.value),
                value: Some(estimate.value),
                bounds: Some(estimate.bounds()),
                limit: None,
            },
            None => words(trials.map_or(NOT_MEASURED, |_| "too short to tell")),
        }
    };
    let least_rate = limits
        .min_throughput
        .into_iter()
        .chain(demand.map(|rate| rate as f64));
    let p99 = match design.falls_behind() {
        true => words("falls behind"),
        false => timed(design.p99(), design.paced(), duration),
    };
    let (repeats, over) = (
        design.worst_repeats(),
        if design.has_whole_cycle() {
            ""
        } else {
            "over "
        },
    );
    let loss = match (design.can_lose(), design.worst_loss()) {
        (_, Some(lost @ 1..)) => format!("yes, {}", count(lost)),
        (Some(true), _) => "yes".into(),
        (Some(false), _) if design.shares_partitions() => {
            format!(
                "after {} tries",
                design.summary.results.broker.share_rules().delivery_limit
            )
        }
        (Some(false), _) => "no".into(),
        (None, lost) => or_unmeasured(lost, |_| "not seen".into()),
    };
    [
        Entry {
            limit: limit(
                least_rate.reduce(f64::max),
                &[Limit::Throughput, Limit::Capacity],
            ),
            ..timed(design.throughput(), design.steady(), number)
        },
        Entry {
            limit: limit(
                limits.max_p99.map(|most| most.0.as_nanos() as f64),
                &[Limit::P99, Limit::Capacity],
            ),
            ..p99
        },
        Entry {
            text: or_unmeasured(repeats, |worst| format!("{over}{}", count(worst))),
            value: repeats.map(|worst| worst as f64),
            bounds: None,
            limit: limit(
                limits.max_duplicates.map(|most| most as f64),
                &[Limit::Duplicates],
            ),
        },
        Entry {
            limit: limit(limits.max_lost.map(|most| most as f64), &[Limit::Lost]),
            ..words(&loss)
        },
    ]
}

fn remark(choice: &Choice, design: Design) -> String {
    let rate = |design: &Design| Some(design.throughput()?.value);
    let is_deploy = |name| {
        design
            .failed_deploys()
            .is_some_and(|group| group.scenario.name == name)
    };
    let is_crash = |name| {
        design
            .crashes()
            .is_none_or(|group| group.scenario.name == name)
    };
    match choice.standing(design) {
        Standing::Chosen if design.shares_partitions() => {
            "recommended, if order does not matter".into()
        }
        Standing::Chosen => "recommended".into(),
        Standing::Tied => "ties with the first".into(),
        Standing::PassedOver(_, reason) => match reason {
            Reason::CanLose => "can lose records".into(),
            Reason::PromisesLess => "promises nothing against loss".into(),
            Reason::FallsBehind => "falls behind".into(),
            Reason::NotKilled => "was never killed".into(),
            Reason::Slower => match rate(&design).zip(choice.best.first().and_then(rate)) {
                Some((own, best)) if own < 0.99 * best => {
                    format!("{:.0}% slower", (100.0 - 100.0 * own / best).min(99.0))
                }
                _ => "slower".into(),
            },
            Reason::Later => "has a longer p99".into(),
            Reason::Blocks => format!(
                "waits {} of its time for commits",
                or_unmeasured(design.blocked_share(), |share| percent(
                    (100.0 * share).round() / 100.0
                ))
            ),
            Reason::Repeats(name) if is_deploy(name) => "repeats if a deploy's commit fails".into(),
            Reason::Repeats(name) if is_crash(name) => "repeats more in a crash".into(),
            Reason::Repeats(name) => format!("repeats more under {name}"),
        },
        Standing::MissesALimit if design.is_too_close() => "too close to a limit to call".into(),
        Standing::MissesALimit if design.falls_behind() => "over capacity".into(),
        Standing::MissesALimit if design.misses().any(|miss| miss.found.is_ok()) => {
            "misses a limit".into()
        }
        Standing::MissesALimit => "not measured against a limit".into(),
        Standing::Barred => {
            let bars = design.bars_in_words(std::slice::from_ref(design.summary));
            bars.first()
                .copied()
                .unwrap_or("its claim was refuted")
                .into()
        }
    }
}

pub fn table(choice: &Choice) -> Section {
    let rows = rows(choice);
    let cells = |row: &Row| {
        let mut texts = row.entries.each_ref().map(|entry| entry.text.clone());
        if let Some(p99) = row.entries[1].value.and(row.design.p99()) {
            texts[1] = duration_with_bounds(p99);
        }
        let marked = texts
            .into_iter()
            .zip(&row.entries)
            .map(|(text, entry)| match entry.limit {
                Some((_, outcome)) => format!("{text} {}", outcome.sign()),
                None => text,
            });
        Vec::from_iter(std::iter::once(described(row.design)).chain(marked))
    };
    let remarks = rows.iter().filter(|row| !row.is_chosen);
    let remarks = Vec::from_iter(
        remarks.map(|row| format!("{}: {}.", name(row.design.strategy), row.remark)),
    );
    let offered = rows
        .first()
        .map_or(0, |row| row.design.cell().workload.throughput);
    Section {
        title: match choice.environment.as_str() {
            "" => "The strategies".into(),
            environment => format!("The strategies, at {environment}"),
        },
        intro: format!(
            "Records/s is the median on a backlog. p99 is end to end at {} records/s, with its interval.",
            count(offered)
        ),
        columns: vec![
            Text("Strategy"),
            Figure("Records/s"),
            Figure("p99"),
            Figure("Worst repeats"),
            Text("Can it lose?"),
        ],
        rows: rows.iter().map(cells).collect(),
        notes: Vec::from_iter((!remarks.is_empty()).then(|| remarks.join(" "))),
        command: None,
    }
}

pub fn tuning(results: &Results) -> Section {
    let row = |candidate: &Candidate| {
        Some(vec![
            name(results.strategies.get(candidate.strategy)?),
            format!("{}={}", candidate.cadence.name, candidate.cadence.value),
            or_unmeasured(candidate.records_per_second, number),
            or_unmeasured(candidate.worst_duplicates, count),
        ])
    };
    Section {
        title: "Cadences that were tried".into(),
        intro: "One short trial each. The repeats are one worker's own, in a crash at the worst instant.".into(),
        columns: vec![Text("Strategy"), Text("Cadence"), Figure("Records/s"), Figure("Worst repeats")],
        rows: results.tuning.iter().flatten().filter_map(row).collect(),
        ..Section::default()
    }
}
