//! The verdict in words: a screen for a person, a report to keep, and JUnit XML for a CI.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use minijinja::{Environment, context};

use crate::saved::{Answer, Explanation, Outcome, Results, Row, ScenarioResult};
use commitbench_core::exit::print;
use commitbench_core::format::{count, counted, printable};
use commitbench_core::os::outputs::Outputs;
use commitbench_core::os::say;
use commitbench_core::page::Column::{Figure, Text};
use commitbench_core::page::{Block, Document, Section, html, markdown, terminal};

pub const JUNIT: &str = "junit.xml";

fn headline(results: &Results) -> String {
    let claim = results.claim.label().replace(' ', "-");
    match (results.claim_answer(), results.answer()) {
        (Answer::Failed, _) => format!("REFUTED: the service does not keep its {claim} guarantee."),
        (_, Answer::Failed) => "FAILED: the service exceeds one of your limits.".into(),
        (_, Answer::Held) => format!(
            "HELD: the service kept its {claim} guarantee {}.",
            extent(results)
        ),
        (Answer::Held, _) => {
            format!(
                "COULD NOT TELL whether the service meets your limits. It kept its {claim} guarantee."
            )
        }
        _ => format!("COULD NOT TELL whether the service keeps its {claim} guarantee."),
    }
}

/// How much was tried, if the user left anything out.
fn extent(results: &Results) -> String {
    let sum = |ways: fn(&Row) -> &Vec<String>| {
        results
            .coverage
            .iter()
            .map(|row| ways(row).len())
            .sum::<usize>()
    };
    let (tried, skipped) = (sum(|row| &row.tried), sum(|row| &row.skipped));
    let (ran, left_out) = (results.scenarios.len(), results.left_out.len());
    match skipped + left_out {
        0 => "in every test below".into(),
        _ => format!(
            "in the tests that ran: {ran} of {} scenarios and {tried} of {} kinds of failure",
            ran + left_out,
            tried + skipped
        ),
    }
}

fn paragraphs(results: &Results) -> Vec<String> {
    let mut lines = vec![headline(results)];
    match results.claim_answer() {
        Answer::Failed => lines.extend(
            results
                .explanations
                .first()
                .map(|first| first.cause.clone()),
        ),
        Answer::Held => {
            let records = results
                .scenarios
                .iter()
                .fold(0_u64, |sum, scenario| sum.saturating_add(scenario.records));
            lines.push(match results.most_lost() {
                Some(lost @ 1..) => {
                    format!("Losses: the worst trial lost {}.", counted(lost, "record"))
                }
                _ => format!("Losses: none, out of {}.", counted(records, "record")),
            });
            lines.extend(results.most_duplicates().map(|most| match most {
                0 => "Duplicates: no crash or restart duplicated a record.".into(),
                _ => format!(
                    "Duplicates: the worst crash or restart duplicated {}.",
                    counted(most, "record")
                ),
            }));
        }
        _ => lines.extend(results.all_doubts().into_iter().map(String::from)),
    }
    lines.extend(
        results
            .limit_answers()
            .into_iter()
            .map(|(_, sentence)| sentence),
    );
    lines
}

/// The first has its timeline. The others have theirs only `in_full`.
fn explanations(results: &Results, in_full: bool) -> Vec<Section> {
    let Some((first, others)) = results.explanations.split_first() else {
        return Vec::new();
    };
    let timeline = |explanation: &Explanation, intro: &str| Section {
        title: format!("What happened in the \"{}\" test", explanation.scenario),
        intro: intro.into(),
        columns: vec![Figure("Time"), Text("Event")],
        rows: explanation
            .timeline
            .iter()
            .map(|(time, event)| vec![time.clone(), event.clone()])
            .collect(),
        notes: Vec::from_iter(
            explanation
                .evidence
                .iter()
                .map(|folder| format!("All events and the service's logs are in {folder}.")),
        ),
        ..Section::default()
    };
    let mut sections = vec![timeline(first, "")];
    match in_full {
        true => sections.extend(others.iter().map(|other| timeline(other, &other.cause))),
        false => sections.push(Section::of_notes(
            "In other scenarios",
            others
                .iter()
                .map(|other| format!("{}: {}", other.scenario, other.cause)),
        )),
    }
    let mut advice = Vec::new();
    for sentence in results
        .explanations
        .iter()
        .flat_map(|explanation| &explanation.advice)
    {
        advice.extend((!advice.contains(sentence)).then(|| sentence.clone()));
    }
    sections.push(Section::of_notes("What to change", advice));
    sections
}

fn tried(results: &Results) -> Section {
    let row = |scenario: &ScenarioResult| {
        let result = match scenario.outcome {
            Outcome::Held => "held".into(),
            Outcome::Refuted if scenario.lost > 0 && results.claim.forbids_loss() => {
                format!("LOST {}", count(scenario.lost))
            }
            Outcome::Refuted => format!("DUPLICATED {}", count(scenario.duplicates)),
            Outcome::NotTried(_) => "not tried".into(),
            Outcome::Unknown(_) => "unknown".into(),
        };
        vec![
            scenario.name.clone(),
            scenario.summary.clone(),
            count(scenario.records),
            count(scenario.commits),
            result,
        ]
    };
    Section {
        title: format!("What was tested, on {}", results.broker.label()),
        columns: vec![
            Text("Scenario"),
            Text("What was done"),
            Figure("Records"),
            Figure("Commits"),
            Text("Result"),
        ],
        rows: results.scenarios.iter().map(row).collect(),
        notes: results.notes.clone(),
        ..Section::default()
    }
}

fn coverage(results: &Results) -> Section {
    let row = |row: &Row| {
        let skipped =
            (!row.skipped.is_empty()).then(|| format!("skipped: {}", row.skipped.join(", ")));
        let untried = Vec::from_iter(row.missed.iter().cloned().chain(skipped));
        vec![
            row.dependency.clone(),
            row.request.clone(),
            row.tried.join(", "),
            untried.join(", "),
        ]
    };
    Section {
        title: "Failures that were injected".into(),
        columns: vec![
            Text("Dependency"),
            Text("Request"),
            Text("Tried"),
            Text("Not tried"),
        ],
        rows: results.coverage.iter().map(row).collect(), intro: "Key: stall = no response; reset, cut = connection closed; down = server unreachable; a number = HTTP status; no-offsets, backlog = the scenarios of those names. \
                A trial stops at its first loss, so later failures may not be tried. \"skipped\" means left out by --skip or --scenario.".into(),
        ..Section::default()
    }
}

fn not_tried(results: &Results) -> Section {
    let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
    for scenario in &results.scenarios {
        if let Outcome::NotTried(why) = &scenario.outcome {
            by_reason
                .entry(why.trim_end_matches('.'))
                .or_default()
                .push(&scenario.name);
        }
    }
    let scenarios = by_reason
        .into_iter()
        .map(|(why, names)| format!("{}: {why}.", names.join(", ")));
    Section::of_notes("Not tried", scenarios.chain(results.not_tried.clone()))
}

fn repeat(results: &Results) -> Section {
    let note = match results.lacks_private_values {
        true => "Values that may be secret are hidden in this command. Put them back, and run:",
        false => "Run this command:",
    };
    Section {
        command: Some(results.command.clone()),
        ..Section::of_notes("To run this test again", [note.into()])
    }
}

fn sections(results: &Results, in_full: bool) -> Vec<Section> {
    let mut sections = explanations(results, in_full);
    sections.extend([tried(results), coverage(results), not_tried(results)]);
    sections.extend((in_full || results.claim_answer() == Answer::Failed).then(|| repeat(results)));
    sections.retain(|section| !section.is_empty());
    sections
}

/// Tells this run's pages from any other's.
fn signature(results: &Results) -> String {
    format!(
        "Started at {} with seed {}",
        results.started_at, results.seed
    )
}

fn document(results: &Results) -> Document {
    let title = results
        .title
        .clone()
        .unwrap_or("Can this service lose a record?".into());
    let mut document = Document {
        title,
        ..Document::default()
    };
    document
        .blocks
        .push(Block::Code("sh".into(), results.service.clone()));
    document.paragraphs(paragraphs(results));
    document.sections(sections(results, true));
    let machine = &results.machine;
    document.paragraphs(vec![format!(
        "{}. commitbench {}, on {} with {}.",
        signature(results),
        results.commitbench_version,
        machine.cpu.as_ref().unwrap_or(&machine.arch),
        counted(machine.cores as u64, "core")
    )]);
    document
}

/// A test case for the claim, for each scenario, for each way in which a request can fail, and for the limits.
fn junit(results: &Results, screen: &str) -> Result<String> {
    let claim = results.claim_answer();
    let doubt = results
        .all_doubts()
        .first()
        .filter(|_| claim == Answer::Unknown)
        .map(|doubt| doubt.to_string());
    let mut cases = vec![("claim".to_owned(), claim, doubt.unwrap_or_default())];
    for scenario in &results.scenarios {
        let own = results
            .explanations
            .iter()
            .find(|explanation| explanation.scenario == scenario.name);
        let (answer, message) = match &scenario.outcome {
            Outcome::Held => (Answer::Held, ""),
            Outcome::Refuted => (Answer::Failed, own.map_or("", |own| &own.cause)),
            Outcome::NotTried(why) => (Answer::Skipped, why.as_str()),
            // Once the claim is refuted, what other scenarios could not tell is no error.
            Outcome::Unknown(why) if claim == Answer::Failed => (Answer::Skipped, why.as_str()),
            Outcome::Unknown(why) => (Answer::Unknown, why.as_str()),
        };
        cases.push((scenario.name.clone(), answer, message.into()));
    }
    for row in &results.coverage {
        let (missed, why) = match claim {
            Answer::Failed => (Answer::Skipped, "the claim was refuted first".into()),
            _ => (Answer::Unknown, row.doubt().unwrap_or_default()),
        };
        for (ways, answer, message) in [
            (&row.tried, Answer::Held, String::new()),
            (
                &row.skipped,
                Answer::Skipped,
                "left out by --skip or --scenario".into(),
            ),
            (&row.missed, missed, why),
        ] {
            let name = |way| format!("tried {} to {}: {way}", row.request, row.dependency);
            cases.extend(ways.iter().map(|way| (name(way), answer, message.clone())));
        }
    }
    let worst_limit = results.limit_answers().into_iter().max();
    cases.extend(worst_limit.map(|(answer, sentence)| ("limits".into(), answer, sentence)));
    let count = |wanted| {
        cases
            .iter()
            .filter(|(_, answer, _)| *answer == wanted)
            .count()
    };
    let checks = cases.iter().map(|(name, answer, message)| {
        context! { name => printable(name), answer => format!("{answer:?}").to_lowercase(), message => printable(message) }
    });
    let page = context! {
        checks => Vec::from_iter(checks),
        verdict => Vec::from_iter(screen.lines().map(printable)),
        failures => count(Answer::Failed),
        errors => count(Answer::Unknown),
        skipped => count(Answer::Skipped),
    };
    Ok(Environment::new().render_named_str(JUNIT, include_str!("junit.xml"), page)?)
}

/// Prints the verdict, and writes the report.
pub fn publish(results: &Results, folder: &Path) -> Result<()> {
    let screen = terminal::lay_out(&paragraphs(results), &sections(results, false));
    let (printed, document) = (print(&screen), document(results));
    let mut outputs = Outputs::signed(signature(results));
    outputs.add("report.html", html::render(&document)?);
    outputs.add("report.md", markdown::render(&document));
    outputs.add(JUNIT, junit(results, &screen)?);
    outputs.save(folder)?;
    say(format_args!(
        "Report: {}",
        folder.join("report.html").display()
    ));
    printed
}
