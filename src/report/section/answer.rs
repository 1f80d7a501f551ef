//! The report's opening: which strategy, why, and how far to trust it.

use std::collections::BTreeMap;

use super::recommendation::{described, limits_in_words, listed};
use super::shortfall;
use crate::judge::choice::{Choice, Reason};
use crate::judge::limits::Limit;
use crate::judge::{Design, Summary};
use crate::model::kinds::{BrokerKind, Cadence, Guarantee};
use crate::report::format::{count, counted, duration_with_bounds, number};
use crate::report::words::name;
use crate::saved::results::{Limits, Results};

/// More environments than this are left to the table of recommendations.
const SPELLED_OUT: usize = 3;

/// `explains` adds why the recommendation beat each of the others, which the table's notes give in brief.
pub fn paragraphs(
    results: &Results,
    cells: &[Summary],
    choices: &[Choice],
    explains: bool,
) -> Vec<String> {
    let limits = limits_in_words(&results.limits);
    let mut paragraphs = own_programs(cells);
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
            let mut parts = vec![verdict(choice, results)];
            parts.extend(
                reasons(choice)
                    .into_iter()
                    .filter(|_| explains || choice.best.is_empty()),
            );
            paragraphs.extend(if choices.len() > 1 {
                vec![parts.join(" ")]
            } else {
                parts
            });
        }
    }
    let mut designs = cells.iter().flat_map(Summary::designs);
    paragraphs.extend(designs.find_map(|design| design.trials().next().and(design.share_caveat())));
    paragraphs.extend(losers(cells));
    paragraphs.extend(limits.map(|limits| format!("Limits: {limits}.")));
    paragraphs.extend(trade(results, choices));
    paragraphs
}

/// One sentence.
fn verdict(choice: &Choice, results: &Results) -> String {
    let place = match choice.environment.as_str() {
        "" => String::new(),
        environment => format!("At {environment}: "),
    };
    let is_limited = results.limits != Limits::default();
    place
        + &match (choice.best.first().copied().map(described), choice.eligible) {
            (None, _) if choice.is_too_close() => {
                "Too close to call: no strategy is known to meet the limits.".into()
            }
            (None, _) if is_limited => "No strategy meets the limits.".into(),
            (None, _) => "No strategy can be recommended.".into(),
            (Some(name), 1) if is_limited => {
                format!("Recommended: {name}, the only one that meets the limits.")
            }
            (Some(name), all) if is_limited => {
                format!("Recommended: {name}, of the {all} that meet the limits.")
            }
            (Some(name), _) => format!("Recommended: {name}."),
        }
}

/// Why that is the verdict, in a paragraph or two.
fn reasons(choice: &Choice) -> Vec<String> {
    let Some((&design, ties)) = choice.best.split_first() else {
        return shortfall::paragraphs(choice);
    };
    let mut against = Vec::from_iter(choice.passed_over.iter().map(|(reason, designs)| {
        let what = match reason {
            Reason::CanLose => "can lose records".into(),
            Reason::PromisesLess => "promised nothing against loss".into(),
            Reason::FallsBehind => "would fall behind".into(),
            Reason::NotKilled => "had no kills to judge by".into(),
            Reason::Slower => "ran slower".into(),
            Reason::Later => "had a longer p99".into(),
            Reason::Blocks => "waited longer for commits".into(),
            Reason::Repeats(scenario) => format!("repeated more under {scenario}"),
        };
        format!("{} {what}", listed(designs))
    }));
    let is_out = |row: &Design| {
        choice.candidates.iter().any(|design| design.is(*row)) && row.misses().next().is_some()
    };
    let (behind, missing): (Vec<_>, Vec<_>) = choice
        .rows()
        .into_iter()
        .filter(is_out)
        .partition(|row| row.misses().any(|miss| miss.limit == Limit::Capacity));
    for (designs, what) in [
        (behind, "would be over capacity"),
        (missing, "did not meet a limit"),
    ] {
        against.extend((!designs.is_empty()).then(|| format!("{} {what}", listed(&designs))));
    }
    let others = [
        (!against.is_empty()).then(|| format!("Of the others, {}.", against.join("; "))),
        (!ties.is_empty()).then(|| {
            format!(
                "It is a tie with {}: no clear difference was found.",
                listed(ties)
            )
        }),
        choice.provisional.then(|| {
            "The ranking is provisional: testing throughput takes 4 steady trials each that give a rate.".into()
        }),
    ];
    let others = Vec::from_iter(others.into_iter().flatten()).join(" ");
    Vec::from_iter(
        [merits(design), others]
            .into_iter()
            .filter(|text| !text.is_empty()),
    )
}

fn merits(design: Design) -> String {
    let rate = design
        .throughput()
        .map(|rate| format!("It reached {} records/s on a backlog. ", number(rate.value)));
    let p99 = design.p99().map(|p99| {
        let offered = count(design.cell().workload.throughput);
        format!(
            "At {offered} records/s its end-to-end p99 was {}. ",
            duration_with_bounds(p99)
        )
    });
    let mut text = String::from_iter(rate.into_iter().chain(p99));
    text += &format!(
        "Losses: {}. Repeats: {}.",
        design.loss_in_words(),
        design.repeats_in_words()
    );
    if design.groups().any(|group| group.effects().is_some()) {
        text += " It is judged by its effects, not by handler runs.";
    }
    if design.worst_loss() == Some(0) && !design.strategy.claims.forbids_loss() {
        text += &format!(
            " It promises nothing against loss ({}).",
            design.strategy.claims.label()
        );
    }
    text
}

/// A built-in strategy that meets the limits must not hide that the user's own program does not.
fn own_programs(cells: &[Summary]) -> Vec<String> {
    let mut failures = BTreeMap::new();
    let designs = cells.iter().flat_map(Summary::designs);
    for design in designs.filter(|design| design.strategy.cadence == Cadence::Unknown) {
        let (objections, strategy) = (design.objections(cells), design.strategy);
        let loss = design
            .worst_loss()
            .filter(|&lost| lost > 0)
            .map(|_| format!(" It {}.", design.loss_in_words()));
        let name = strategy
            .client_label
            .is_none()
            .then(|| format!(" {}", strategy.name));
        if !objections.is_empty() {
            let sentence = format!(
                "Your program{} FAILED: {}.{}",
                name.unwrap_or_default(),
                objections.join("; "),
                loss.unwrap_or_default()
            );
            failures.entry(&strategy.name).or_insert(sentence);
        }
    }
    let mut failures = Vec::from_iter(failures.into_values());
    if let Some(last) = failures
        .last_mut()
        .filter(|_| cells[0].results.strategies.len() > 1)
    {
        *last += " The exit status of `run` is about all the strategies. To gate on your program alone, use `commitbench verify -- COMMAND`.";
    }
    failures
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
    // The table names every control. Here they would crowd out the designs that someone might use.
    if worst.len() > SPELLED_OUT {
        worst.retain(|_, design| !design.strategy.control);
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

pub fn trust(results: &Results) -> String {
    let broker = match results.broker.kind {
        BrokerKind::Embedded => "on the embedded broker, a mock with no disk or replication; confirm them with --broker local or on your own cluster".into(),
        _ if results.runs_only_services() => format!("on {}", results.broker.label()),
_ => format!("on {}, with a synthetic handler", results.broker.label()),
    };
    let reruns = match results
        .trials
        .iter()
        .map(|trial| trial.reruns.len() as u64)
        .sum()
    {
        0 => String::new(),
        reruns => format!(
            " Disturbed trials were run again, {} in all.",
            counted(reruns, "time")
        ),
    };
    format!(
        "The figures come from {} {broker}.{reruns}",
        counted(results.trials.len() as u64, "trial")
    )
}
