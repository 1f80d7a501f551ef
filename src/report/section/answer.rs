//! The report's opening: which strategy, what it costs, what a fault does, and how far to trust it.

use super::guarantees::observed;
use super::recommendation::{described, limits_in_words, listed};
use crate::model::kinds::BrokerKind;
use crate::report::format::{counted, duration, number, spread};
use crate::report::summary::choice::Choice;
use crate::report::summary::{CRASH, Design, Harm, RESTART, Summary, name};
use crate::saved::results::Results;

/// More environments than this are left to the table of recommendations.
const SPELLED_OUT: usize = 3;

pub fn paragraphs(results: &Results, cells: &[Summary], choices: &[Choice]) -> Vec<String> {
    let limits = limits_in_words(&results.limits);
    let mut paragraphs = Vec::from_iter(limits.as_ref().map(|limits| format!("Limits: {limits}.")));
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
    if let Some(lost) = design.lost().filter(|&lost| lost > 0) {
        text += &format!(" It lost {} over all scenarios.", counted(lost, "record"));
    } else if !design.claims_no_loss() {
        text += &format!(
            " Its design can lose records ({}).",
            design.strategy.claims.label()
        );
    }
    let most = design
        .summary
        .results
        .limits
        .max_duplicates
        .filter(|_| !by_effects);
    let worst = design.exposure().map(|exposure| exposure.worst());
    if let Some((worst, _)) = worst.zip(most).filter(|&(worst, most)| worst > most as f64) {
        text += &format!(
            " A crash at the worst instant would repeat an estimated {}, which is over the limit.",
            number(worst)
        );
    }
    text
}

fn losers(cells: &[Summary]) -> Option<String> {
    let mut names = Vec::new();
    for group in cells.iter().flat_map(Summary::groups) {
        let (lost, name) = (group.judged_total(Harm::Lost), name(group.strategy));
        if lost > Some(0) && !names.contains(&name) {
            names.push(name);
        }
    }
    (!names.is_empty()).then(|| format!("Records were lost by {}.", names.join(", ")))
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
