//! The verdict of `verify`: a few lines for a person, and JUnit XML for a CI.

use anyhow::Result;
use minijinja::{Environment, context};

use super::format::{counted, plain};
use super::section::{crashes, recommendation};
use super::terminal;
use crate::judge::{Design, Summary};
use crate::saved::results::Results;
use crate::saved::trial::{Status, Verdict};

/// With fewer, a window for loss could have been missed.
const LEAST_CYCLES: u64 = 2;
const TOO_SELDOM: &str = "The program committed too seldom while it worked. Give its commit interval as \
    --auto-commit-interval, or raise --num-records if you set it.";

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Answer {
    Skipped,
    Held,
    Unknown,
    Failed,
}

struct Check {
    name: String,
    answer: Answer,
    message: String,
}

pub struct Gate {
    pub answer: Answer,
    pub text: String,
    checks: Vec<Check>,
}

fn check(name: &str, answer: Answer, message: &str) -> Check {
    Check {
        name: plain(name),
        answer,
        message: plain(message),
    }
}

/// `results` holds one program, in one cell.
pub fn judge(results: &Results) -> Gate {
    let cells = Summary::of_cells(results);
    let designs = Vec::from_iter(cells.iter().flat_map(Summary::designs));
    let checks = Vec::from_iter(designs.iter().flat_map(|&design| checks(design)));
    let answer = checks
        .iter()
        .map(|check| check.answer)
        .max()
        .unwrap_or(Answer::Unknown);
    let mut lines = Vec::new();
    for &design in &designs {
        let claim = design.strategy.claims.label();
        lines.push(match answer {
            Answer::Failed if design.is_refuted() => {
                format!("REFUTED: the program is not {claim}.")
            }
            Answer::Failed => "FAILED: the program misses a limit.".into(),
            Answer::Held => format!(
                "HELD: the program is {claim}, through {}.",
                counted(
                    design.groups().flat_map(|group| group.faults()).count() as u64,
                    "fault"
                )
            ),
            _ => format!("COULD NOT TELL whether the program is {claim} and within the limits."),
        });
        if design.trials().next().is_some() {
            lines.extend([
                format!("Losses: {}.", design.loss_in_words()),
                format!("Repeats: {}.", design.repeats_in_words()),
            ]);
            lines.extend(crashes::basis(design));
        }
    }
    for check in checks
        .iter()
        .filter(|check| check.answer != Answer::Held && !check.message.is_empty())
    {
        lines.extend(Some(check.message.clone()).filter(|line| !lines.contains(line)));
    }
    lines.push(format!("Broker: {}.", results.broker.label()));
    let witnesses = Vec::from_iter(designs.into_iter().filter_map(crashes::witness));
    Gate {
        answer,
        text: terminal::lay_out(&lines, &witnesses),
        checks,
    }
}

fn checks(design: Design) -> Vec<Check> {
    let results = design.summary.results;
    let mut checks = vec![claim(design)];
    for group in design.groups() {
        let name = &group.scenario.name;
        let failed = group
            .left_out
            .iter()
            .find(|trial| trial.status == Status::Inconclusive);
        checks.push(
            match (
                group.verdict(),
                failed
                    .or(group.left_out.first())
                    .and_then(|trial| trial.reason.as_ref()),
            ) {
                (Some(Verdict::Refuted), _) => check(name, checks[0].answer, ""),
                (_, Some(reason)) if failed.is_some() => check(
                    name,
                    Answer::Unknown,
                    &format!("A trial was inconclusive: {reason}"),
                ),
                (_, Some(reason)) => check(
                    name,
                    Answer::Skipped,
                    &format!("{name} was not run: {reason}"),
                ),
                (None, None) => check(name, Answer::Unknown, "The run was cut short."),
                (Some(Verdict::Confirmed), None) => check(name, Answer::Held, ""),
            },
        );
    }
    if let Some(limits) = recommendation::limits_in_words(&results.limits) {
        let misses = Vec::from_iter(design.misses());
        let answer = misses
            .iter()
            .map(|miss| {
                if miss.excess().is_some() {
                    Answer::Failed
                } else {
                    Answer::Unknown
                }
            })
            .max();
        let misses = design.misses_in_words().join("; ");
        checks.push(check(
            "limits",
            answer.unwrap_or(Answer::Held),
            &answer
                .map(|_| format!("The limits are {limits}. Not met: {misses}."))
                .unwrap_or_default(),
        ));
    }
    checks
}

fn claim(design: Design) -> Check {
    let (answer, doubt) = match (unproved_window(design), too_little_seen(design)) {
        (Some(doubt), _) => (Answer::Unknown, doubt),
        _ if design.is_refuted() => (Answer::Failed, ""),
        (_, Some(doubt)) => (Answer::Unknown, doubt),
        _ => (Answer::Held, ""),
    };
    check("claim", answer, doubt)
}

/// A window that no kill turned into a loss neither refutes the claim nor lets it hold.
fn unproved_window(design: Design) -> Option<&'static str> {
    let claims = design.strategy.claims;
    let breaks_its_claim =
        claims.forbids_repeats() && design.trials().any(|trial| trial.duplicates > Some(0));
    if !claims.forbids_loss() || !design.outlives_its_window() || breaks_its_claim {
        return None;
    }
    match design.probes() {
        Some(_) => Some(
            "It commits records before their effects are made, so it can probably lose them, yet no kill did. A write that was on its way may have landed, as it does with several consumers or where its statement cannot be cancelled.",
        ),
        None if claims.forbids_repeats() => None,
        None => Some(
            "It commits records before it has handled them, yet a kill at such an instant lost nothing. It may resume from offsets of its own, which the wire does not show.",
        ),
    }
}

/// The claim holds only where every crash was computed over whole commit cycles.
fn too_little_seen(design: Design) -> Option<&'static str> {
    let is_killed_at_peak = design
        .groups()
        .any(|group| group.scenario.is_aimed && group.faults().next().is_some());
    Some(match design.every_crash() {
        _ if design.trials().next().is_none() => "",
        None if let Some(probes) = design.probes() => match probes.commits {
            0 => {
                "No commit could be checked against its effects. It must commit to Kafka while it works. If it does so seldom, give its interval as --auto-commit-interval."
            }
            commits if commits < LEAST_CYCLES || !is_killed_at_peak => TOO_SELDOM,
            _ => return None,
        },
        None if design.trials().any(|trial| trial.effects.is_some()) => {
            "Effects in a database or a topic need the scenario crash-aimed, as random kills would miss a narrow window."
        }
        None => {
            "Its commits could not be seen on the wire, and random kills alone would miss a narrow window."
        }
        Some(every) if every.commits == 0 => {
            "The program never committed. It must use the address, topic and group that it is given."
        }
        Some(every) if every.cycles < LEAST_CYCLES => TOO_SELDOM,
        Some(_) => return None,
    })
}

impl Gate {
    pub fn junit(&self) -> Result<String> {
        let count = |answer| {
            self.checks
                .iter()
                .filter(|check| check.answer == answer)
                .count()
        };
        let page = context! {
            checks => Vec::from_iter(self.checks.iter().map(|check| context! { name => &check.name, answer => check.answer.to_string(), message => &check.message })),
            verdict => self.text.lines().map(plain).collect::<Vec<_>>(),
            failures => count(Answer::Failed),
            errors => count(Answer::Unknown),
            skipped => count(Answer::Skipped),
        };
        Ok(Environment::new().render_named_str("junit.xml", include_str!("junit.xml"), page)?)
    }
}
