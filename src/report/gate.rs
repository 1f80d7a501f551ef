//! The verdict of `verify`: a screen for a person, and JUnit XML for a CI.

use anyhow::Result;
use minijinja::{Environment, context};

use super::format::printable;
use super::section::verdict;
use crate::judge::gate::Answer;
use crate::judge::verdict::{Outcome, Verdict};
use crate::judge::{Design, Summary};
use crate::saved::results::Results;

pub const JUNIT: &str = "junit.xml";

/// `results` holds one program, in one cell.
pub fn text(results: &Results) -> String {
    let cells = Summary::of_cells(results);
    let screen = |design| {
        commitbench_core::page::terminal::lay_out(
            &verdict::paragraphs(design),
            &verdict::sections(design),
        )
    };
    cells
        .iter()
        .flat_map(Summary::designs)
        .map(screen)
        .collect()
}

/// A test case for the claim, for each scenario and for the limits: its name, answer and message.
fn cases<'a>(design: Design<'a>) -> Vec<(&'a str, Answer, String)> {
    let doubt = match design.verdict() {
        Some(Verdict::Unknown(doubt)) => verdict::doubt_in_words(doubt),
        _ => String::new(),
    };
    let mut cases = vec![("claim", design.claim_answer(), doubt)];
    for group in design.judged_groups() {
        let (answer, message) = match group.outcome() {
            Outcome::Held => (Answer::Held, String::new()),
            Outcome::Refuted => (design.claim_answer(), String::new()),
            Outcome::NotTried(why) => (Answer::Skipped, why.into()),
            // Once the claim is refuted, what other scenarios could not tell is no error.
            Outcome::Unknown(doubt) if design.is_refuted() => {
                (Answer::Skipped, verdict::doubt_in_words(doubt))
            }
            Outcome::Unknown(doubt) => (Answer::Unknown, verdict::doubt_in_words(doubt)),
        };
        cases.push((&group.scenario.name, answer, message));
    }
    if design.summary.results.limits.any() {
        cases.push((
            "limits",
            design.limits_answer(),
            verdict::unmet_limits(design).unwrap_or_default(),
        ));
    }
    cases
}

pub fn junit(results: &Results) -> Result<String> {
    let cells = Summary::of_cells(results);
    let cases = Vec::from_iter(cells.iter().flat_map(Summary::designs).flat_map(cases));
    let count = |wanted| {
        cases
            .iter()
            .filter(|(_, answer, _)| *answer == wanted)
            .count()
    };
    let checks = cases.iter().map(|(name, answer, message)| {
        context! { name => printable(name), answer => answer.to_string(), message => printable(message) }
    });
    let page = context! {
        checks => Vec::from_iter(checks),
        verdict => Vec::from_iter(text(results).lines().map(printable)),
        failures => count(Answer::Failed),
        errors => count(Answer::Unknown),
        skipped => count(Answer::Skipped),
    };
    Ok(Environment::new().render_named_str("junit.xml", include_str!("junit.xml"), page)?)
}
