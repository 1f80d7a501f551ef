//! The report's opening: which strategy, what it costs, what a fault does, and how far to trust it.

use std::collections::BTreeMap;

use super::guarantees::observed;
use super::recommendation::{described, limits_in_words, listed};
use crate::model::kinds::{BrokerKind, Cadence, Guarantee};
use crate::report::format::{counted, duration, number, spread};
use crate::report::summary::choice::Choice;
use crate::report::summary::{CRASH, Design, RESTART, Summary, name};
use crate::saved::results::Results;

/// More environments than this are left to the table of recommendations.
const SPELLED_OUT: usize = 3;

pub fn paragraphs(results: &Results, cells: &[Summary], choices: &[Choice]) -> Vec<String> {
    let limits = limits_in_words(&results.limits);
    let mut paragraphs = Vec::from_iter(own_program(cells));
    paragraphs.extend(limits.as_ref().map(|limits| format!("Limits: {limits}.")));
    if choices.len() > SPELLED_OUT {
        let met = choices
            .iter()
            .filter(|choice| !choice.best.is_empty())
            .count();
        paragraphs.push(format!(
            "There is a recommendation for {met} of the {} environments swept. The table of recommendations gives each.",
            choices.len()
        ));
    } else {
        for choice in choices {
            let place = match choice.environment.as_str() {
                "" => String::new(),
                environment => format!("At {environment}: "),
            };
            let mut parts = vec![place + &verdict(choice, limits.is_some())];
            if let Some(&design) = choice.best.first() {
                parts[0] += &format!(" {}", cost(design));
                parts.push(faults(design));
            }
            paragraphs.extend(if choices.len() > 1 {
                vec![parts.join(" ")]
            } else {
                parts
            });
        }
    }
    paragraphs.extend(losers(cells));
    paragraphs.extend(trade(results, choices));
    paragraphs.push(trust(results));
    paragraphs
}

fn verdict(choice: &Choice, limited: bool) -> String {
    let Some((&design, ties)) = choice.best.split_first() else {
        return if limited {
            "No strategy meets the limits.".into()
        } else {
            "No strategy can be recommended: controls, strategies that never commit, refuted claims and the unmeasured are ruled out.".into()
        };
    };
    let mut text = format!("Recommended: {}", described(design));
    text += &match (choice.eligible.len(), limited) {
        (1, true) => ", the only one that meets the limits.".into(),
        (1, false) => ", the only candidate.".into(),
        (all, true) => format!(", of the {all} that meet the limits."),
        (_, false) => ", ranked by losses, then throughput, then duplicates.".into(),
    };
    if !ties.is_empty() {
        text += &format!(
            " It is a tie with {}: no clear difference was found.",
            listed(ties)
        );
    }
    if choice.provisional {
        text += " The ranking is provisional: it takes 4 steady trials each to test throughput.";
    }
    text
}

fn cost(design: Design) -> String {
    let parts = [
        design.throughput().map(|rate| {
            let level = if rate.interval.is_some() {
                "95% interval "
            } else {
                ""
            };
            format!("{} records/s ({level}{})", number(rate.value), spread(rate))
        }),
        design
            .commit_rate()
            .map(|rate| format!("{} commit requests/s", number(rate.value))),
        design
            .p99()
            .map(|p99| format!("an end-to-end p99 of {}", duration(p99))),
    ];
    match Vec::from_iter(parts.into_iter().flatten())
        .join(", ")
        .as_str()
    {
        "" => "Its cost was not measured.".into(),
        parts => format!("{} ran at {parts}.", name(design.strategy)),
    }
}

fn faults(design: Design) -> String {
    let under = |scenario| {
        design
            .under(scenario)
            .map_or("not measured".into(), observed)
    };
    let mut text = format!(
        "On a crash: {}. On a deploy: {}.",
        under(CRASH),
        under(RESTART)
    );
    let by_effects = design.groups().any(|group| group.effects().is_some());
    if by_effects {
        text += " It is judged by its effects, not by handler runs.";
    }
    text += &format!(
        " At the worst instant: {}; {}.",
        design.loss_in_words(),
        design.repeats_in_words()
    );
    if design.worst_loss() == Some(0) && !design.strategy.claims.forbids_loss() {
        text += &format!(
            " Its design can lose records ({}).",
            design.strategy.claims.label()
        );
    }
    text
}

/// A built-in strategy that meets the limits must not hide that the user's own program does not.
fn own_program(cells: &[Summary]) -> Option<String> {
    let mut programs = cells
        .iter()
        .flat_map(Summary::designs)
        .filter(|design| design.strategy.cadence == Cadence::Unknown);
    let (design, objections) = programs.find_map(|design| {
        Some((design, design.objections(cells))).filter(|(_, all)| !all.is_empty())
    })?;
    let loss = design
        .worst_loss()
        .filter(|&lost| lost > 0)
        .map(|_| format!(" It {}.", design.loss_in_words()));
    let gate = " The exit status of `run` is about all the strategies. To gate on your program alone, use `commitbench verify -- COMMAND`.";
    let gate = if design.summary.results.strategies.len() > 1 {
        gate
    } else {
        ""
    };
    Some(format!(
        "Your program FAILED: {}.{}{gate}",
        objections.join("; "),
        loss.unwrap_or_default()
    ))
}

fn losers(cells: &[Summary]) -> Option<String> {
    let mut worst = BTreeMap::new();
    for design in cells
        .iter()
        .flat_map(Summary::designs)
        .filter(|design| design.worst_loss() > Some(0))
    {
        let known = worst.entry(name(design.strategy)).or_insert(design);
        *known = std::cmp::max_by_key(*known, design, |design| design.worst_loss());
    }
    let sentences = worst
        .iter()
        .map(|(name, design)| format!("{name} {}.", design.loss_in_words()));
    (!worst.is_empty()).then(|| Vec::from_iter(sentences).join(" "))
}

/// Where nothing that was run meets a ban on repeats, something that was not run might.
fn trade(results: &Results, choices: &[Choice]) -> Option<String> {
    let was_run = results
        .strategies
        .iter()
        .any(|strategy| strategy.claims == Guarantee::AtMostOnce && !strategy.control);
    (results.limits.favour_loss() && !was_run && choices.iter().any(|choice| choice.best.is_empty()))
        .then(|| "The strategy at-most-once repeats nothing, but a crash can lose a whole batch. Add it to --strategy to measure that.".into())
}

fn trust(results: &Results) -> String {
    let broker = match results.broker.kind {
        BrokerKind::Embedded => "on a mock broker with no disk or replication; confirm them with --broker local or on your own cluster".into(),
        _ => format!("on {}, with a synthetic handler", results.broker.label()),
    };
    let warnings = results.warnings.len() + crate::report::context::caveats(results).len();
    let warned = match warnings {
        0 => String::new(),
        warnings => format!(
            " Read the run's {} first.",
            counted(warnings as u64, "warning")
        ),
    };
    format!(
        "The figures come from {} {broker}.{warned}",
        counted(results.trials.len() as u64, "trial")
    )
}
