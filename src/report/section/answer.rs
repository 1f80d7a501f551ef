//! The report's opening: which strategy, why, and how far to trust it.

use std::collections::BTreeMap;

use super::phrases::{limits_in_words, listed};
use super::{combinations, shortfall};
use crate::judge::choice::{Choice, Standing};
use crate::judge::limits::Answer;
use crate::judge::limits::Limit;
use crate::judge::verdict::Doubt;
use crate::judge::{Design, Summary};
use crate::report::context;
use crate::report::format::{count, counted, duration_with_bounds, number};
use crate::report::words::name;
use crate::saved::results::{Limits, Results};
use commitbench_core::guarantee::Guarantee;
use commitbench_kafka::broker::info::BrokerKind;

/// More environments, or more designs that can lose, than this are left to the tables.
pub const SPELLED_OUT: usize = 3;

/// `explains` adds why the recommendation beat each of the others, which the table's notes give in brief.
pub fn paragraphs<'a>(
    results: &Results,
    cells: &'a [Summary<'a>],
    choices: &[Choice<'a>],
    explains: bool,
) -> Vec<String> {
    let mut paragraphs = failed_programs(cells);
    if choices.len() > SPELLED_OUT {
        paragraphs.push(combinations::headline(cells, choices) + ".");
    } else {
        for choice in choices {
            let mut parts = vec![verdict(choice, &results.limits)];
            parts.extend(shortfall::contender(choice));
            match choice.recommended() {
                Some(design) if explains => {
                    parts.push(figures_in_words(design));
                    parts.extend(the_others(choice));
                }
                Some(_) => {}
                None => parts.extend(shortfall::paragraphs(choice)),
            }
            match choices.len() {
                1 => paragraphs.extend(parts),
                _ => paragraphs.push(parts.join(" ")),
            }
        }
    }
    let designs = cells.iter().flat_map(Summary::designs);
    let mut measured = designs.filter(|design| design.is_measured());
    paragraphs.extend(measured.find_map(Design::share_caveat));
    paragraphs.extend(losses(cells));
    paragraphs.extend(missing_lines(cells));
    paragraphs.extend(limits_in_words(&results.limits).map(|limits| format!("Limits: {limits}.")));
    paragraphs.extend(suggest_at_most_once(results, choices));
    paragraphs
}

/// The recommended design, or why there is none.
fn recommended<'a>(choice: &Choice<'a>, limits: &Limits) -> Result<Design<'a>, &'static str> {
    choice.recommended().ok_or(match choice.answer(limits) {
        Answer::Unknown => "Too close to call: no strategy is known to meet the limits",
        Answer::Failed => "No strategy meets the limits",
        _ => "No strategy can be recommended",
    })
}

/// The report's first sentence.
fn verdict(choice: &Choice, limits: &Limits) -> String {
    let name = recommended(choice, limits).map(Design::full_name);
    let text = match (name, choice.ranking.eligible) {
        (Err(why), _) => format!("{why}."),
        (Ok(name), _) if !limits.any() => format!("Recommended: {name}."),
        (Ok(name), 1) => format!("Recommended: {name}, the only strategy that meets your limits."),
        (Ok(name), all) => {
            format!("Recommended: {name}, the best of the {all} strategies that meet your limits.")
        }
    };
    at_environment(choice, text)
}

/// The slide's title. A slide is read alone, so the title carries any catch.
pub fn headline(choice: &Choice, limits: &Limits) -> String {
    let design = match recommended(choice, limits) {
        Ok(design) => design,
        Err(_) if let Some(design) = choice.nearest().filter(|_| choice.is_too_close()) => {
            return format!(
                "Too close to call: {} may meet the limits",
                design.name_with_threads()
            );
        }
        Err(why) if let Some(design) = shortfall::closest(choice) => {
            return format!("{why}. The closest is {}", design.name_with_threads());
        }
        Err(why) => return why.into(),
    };
    let name = design.name_with_threads();
    if design.can_lose() == Some(true) && limits.max_lost.is_none() {
        format!("{name} comes first, but can lose records")
    } else if !design.was_killed() {
        format!("{name} comes first, but no crash was tested")
    } else if let Some(better) = choice.contender() {
        let better = better.name_with_threads();
        format!("{name} meets the limits. {better} is better, if it meets them too")
    } else if design.shares_partitions() {
        format!("Ship {name}, if the order of records does not matter")
    } else if let Some(cadence) = design.cadence_in_words() {
        format!("Ship {name}, committing {cadence}")
    } else {
        format!("Ship {name}")
    }
}

pub fn at_environment(choice: &Choice, text: String) -> String {
    match choice.environment.as_str() {
        "" => text,
        environment => format!("At {environment}: {text}"),
    }
}

/// How the designs that were not recommended fared.
fn the_others(choice: &Choice) -> Option<String> {
    let rows = choice.rows().into_iter();
    let (behind, missing): (Vec<_>, Vec<_>) = rows
        .filter(|(_, standing)| matches!(standing, Standing::MissesALimit))
        .map(|(design, _)| design)
        .partition(|design| design.misses().any(|miss| miss.limit == Limit::Capacity));
    let passed_over = choice.ranking.passed_over.iter();
    let against = passed_over
        .map(|(reason, designs)| (designs, reason.in_words()))
        .chain([
            (&behind, "could not keep up".into()),
            (&missing, "did not meet a limit".into()),
        ])
        .filter(|(designs, _)| !designs.is_empty())
        .map(|(designs, what)| format!("{} {what}", listed(designs)));
    let (against, ties) = (Vec::from_iter(against).join("; "), listed(choice.ties()));
    let sentences = [
        (!against.is_empty()).then(|| format!("Of the others, {against}.")),
        (!ties.is_empty()).then(|| format!("It is a tie with {ties}: the measurements show no clear difference.")),
        choice.ranking.provisional.then(|| {
            "The ranking is provisional, because comparing throughput takes at least 4 trials of each strategy.".into()
        }),
    ];
    let text = Vec::from_iter(sentences.into_iter().flatten()).join(" ");
    (!text.is_empty()).then_some(text)
}

fn figures_in_words(design: Design) -> String {
    let rate = design.throughput().map(|rate| {
        format!(
            "It processed {} records/s at full speed. ",
            number(rate.value)
        )
    });
    let p99 = design.p99().map(|p99| {
        let offered = count(design.cell().workload.throughput);
        format!(
            "At {offered} records/s its p99 latency was {}. ",
            duration_with_bounds(p99)
        )
    });
    let mut text = String::from_iter(rate.into_iter().chain(p99));
    text += &format!(
        "It {}. A crash {}.",
        design.loss_in_words(),
        design.crash_duplicates_in_words()
    );
    if let Some(mean) = design.duplicates_per_deploy() {
        text += &format!(
            " A deploy duplicates {} records on average.",
            number(mean.value)
        );
    }
    if let Some(records) = design.duplicates_a_month() {
        let month = context::month(design.month_for_ranking());
        text += &format!(
            " With {month} a month, expect about {} duplicates a month.",
            number(records)
        );
    }
    if design.is_judged_by_effects() {
        text += " It is judged by its effects, which are what it writes, and not by how often it processes a record.";
    }
    if design.worst_loss() == Some(0) && !design.strategy.claims.forbids_loss() {
        text += &format!(
            " It does not guarantee that records are never lost (its guarantee: {}).",
            design.strategy.claims.label()
        );
    }
    text
}

/// A built-in strategy that meets the limits must not hide that the user's own program does not.
fn failed_programs(cells: &[Summary]) -> Vec<String> {
    let mut failures = BTreeMap::new();
    let designs = cells.iter().flat_map(Summary::designs);
    for design in designs.filter(|design| design.is_program()) {
        let (objections, strategy) = (design.objections(cells).join("; "), design.strategy);
        if objections.is_empty() {
            continue;
        }
        let outcome = match design.answer_on(|_| true) {
            Answer::Unknown if design.missing_lines().is_some() && !design.is_refuted() => {
                "may miss the limits"
            }
            _ => "FAILED",
        };
        let mut text = match strategy.client_label {
            Some(_) => format!("Your service {outcome}: {objections}."),
            None => format!("Your service {} {outcome}: {objections}.", strategy.name),
        };
        if design.worst_loss() > Some(0) {
            text += &format!(" It {}.", design.loss_in_words());
        }
        failures.entry(&strategy.name).or_insert(text);
    }
    let mut failures = Vec::from_iter(failures.into_values());
    if let Some(last) = failures.last_mut()
        && cells[0].results.strategies.len() > 1
    {
        *last += " The exit status of `run` covers all the strategies. For a verdict on your service alone, use `commitbench verify -- COMMAND`.";
    }
    failures
}

/// A sentence for each strategy that can lose records, from its worst cell.
fn losses(cells: &[Summary]) -> Option<String> {
    let mut worst = BTreeMap::new();
    let designs = cells.iter().flat_map(Summary::designs);
    for design in designs.filter(|design| design.worst_loss() > Some(0)) {
        let known = worst.entry(name(design.strategy)).or_insert(design);
        *known = std::cmp::max_by_key(*known, design, |design| design.worst_loss());
    }
    // The table names every control. Here they would crowd out the designs that someone might use.
    if worst.len() > SPELLED_OUT {
        worst.retain(|_, design| !design.strategy.control);
    }
    let sentences = worst
        .iter()
        .map(|(name, design)| format!("{name} {}.", design.loss_in_words()));
    (!worst.is_empty()).then(|| Vec::from_iter(sentences).join(" "))
}

fn missing_lines(cells: &[Summary]) -> Option<String> {
    let designs = cells.iter().flat_map(Summary::designs);
    let doubtful = Vec::from_iter(designs.filter(|design| design.missing_lines().is_some()));
    (!doubtful.is_empty()).then(|| {
        format!(
            "It is not known whether {} can lose records. {}",
            listed(&doubtful),
            Doubt::LinesMissing.in_words()
        )
    })
}

/// For limits that forbid repeats and allow loss, when no strategy that ran meets them.
fn suggest_at_most_once(results: &Results, choices: &[Choice]) -> Option<String> {
    let mut strategies = results.strategies.iter();
    let was_run = strategies.any(|s| s.claims == Guarantee::AtMostOnce && !s.control);
    let is_unmet = choices.iter().any(|choice| choice.recommended().is_none());
    (results.limits.ask_for_at_most_once() && is_unmet && !was_run)
        .then(|| "The strategy at-most-once duplicates nothing, but a crash can lose a whole batch. Add it to --strategy to measure that.".into())
}

/// Where the figures come from, and so how far to trust them.
pub fn provenance(results: &Results) -> String {
    let broker = match results.broker.kind {
        BrokerKind::Embedded => "the embedded broker, a mock with no disk or replication. Confirm them with --broker local, or on your own cluster".into(),
        _ if results.runs_only_services() => results.broker.label(),
        _ => format!("{}, with simulated processing", results.broker.label()),
    };
    let trials = counted(results.trials_that_ran().count() as u64, "trial");
    let mut text = format!("The figures come from {trials} on {broker}.");
    let reruns: usize = results
        .trials_that_ran()
        .map(|trial| trial.reruns.len())
        .sum();
    if reruns > 0 {
        let times = counted(reruns as u64, "time");
        text += &format!(
            " Trials that other work on the machine had disturbed were run again, {times} in all."
        );
    }
    text
}
