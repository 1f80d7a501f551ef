//! What a crash can do at its worst instant, and the witness of each loss or refuted claim.

use super::remedy;
use super::totals::ranges_in_words;
use crate::judge::verdict::{Doubt, Verdict};
use crate::judge::{Design, Summary};
use crate::report::format::{count, counted, percent};
use crate::report::words::name;
use crate::saved::results::{Results, ScenarioInfo};
use commitbench_core::guarantee::Guarantee;
use commitbench_core::page::Column::Text;
use commitbench_core::page::Section;
use commitbench_core::shell::quote;
use commitbench_service::source::EffectSource;

pub fn sections(summary: &Summary) -> Vec<Section> {
    let row = |design: Design| {
        let mut losses = design.loss_in_words();
        if let Some(every) = design
            .every_crash()
            .filter(|every| every.share_losing > 0.0)
        {
            losses += &format!(
                ". {} of randomly timed crashes would lose a record",
                percent(every.share_losing)
            );
        }
        vec![
            name(design.strategy),
            claim(design),
            losses,
            design.crash_duplicates_in_words(),
        ]
    };
    let has_faults = summary
        .scenarios
        .iter()
        .any(|scenario| scenario.info.fault.is_some());
    let mut notes = summary
        .designs()
        .map(effects_notes)
        .find(|notes| !notes.is_empty())
        .unwrap_or_default();
    notes.extend(summary.designs().filter(|_| has_faults).filter_map(doubt));
    let table = Section {
        title: "What a crash can do".into(),
        intro: "commitbench records when each record is processed and each commit is sent. From that it calculates the worst that a crash could do. \"Observed\" is the worst that a real kill did.".into(),
        columns: ["Strategy", "Guarantee", "Losses", "A crash on a backlog"].map(Text).into(),
        rows: summary.designs().filter(|design| has_faults && design.is_measured()).map(row).collect(),
        notes,
        ..Section::default()
    };
    std::iter::once(table)
        .chain(summary.designs().filter_map(witness))
        .collect()
}

fn claim(design: Design) -> String {
    let verdict = match design.verdict() {
        Some(Verdict::Held) => ": held",
        Some(Verdict::Refuted(..)) => ": REFUTED",
        Some(Verdict::Unknown(Doubt::TooShort)) => ": too short to tell",
        Some(Verdict::Unknown(Doubt::NoFault)) => ": no fault tried",
        Some(Verdict::Unknown(_)) => ": could not tell",
        None => "",
    };
    format!("{}{verdict}", design.strategy.claims.label())
}

/// Why it could not be told whether a user's program keeps its claim.
fn doubt(design: Design) -> Option<String> {
    match design
        .verdict()
        .filter(|_| design.is_program() && design.is_measured())?
    {
        Verdict::Unknown(doubt) => Some(format!("{}: {}", name(design.strategy), doubt.in_words())),
        _ => None,
    }
}

/// How an unedited service's effects were found, and how fast it was fed.
fn effects_notes(design: Design) -> Vec<String> {
    let source = design.effect_source().map(|source| match source {
        EffectSource::Stdout(pattern) => format!("Effects: the lines of its output that match `{pattern}`. Each must be written after its record's work and before its commit."),
        EffectSource::Topic(name) => format!("Effects: the committed records in the topic {name}."),
        EffectSource::Sql(query) => format!("Effects: the rows of `{query}`."),
        EffectSource::Http(_) => "Effects: the requests to {http} that were answered with success.".into(),
        EffectSource::HttpAt(address) => format!("Effects: the requests to {address} that were answered with success."),
        EffectSource::File(path) => format!("Effects: the lines of the file {path}."),
        EffectSource::Command(line) => format!("Effects: the lines that `{}` prints.", line.shown),
    });
    let feed = design.trials().find_map(|trial| trial.feed).map(|feed| format!("It was given up to {} records/s, with {} waiting in each partition. A higher load could cause more duplicates.", count(feed.per_second), count(feed.lead)));
    source
        .into_iter()
        .chain(effects_per_record(design))
        .chain(feed)
        .collect()
}

/// Notes on samples that have no effect, and on records that have several.
fn effects_per_record(design: Design) -> Vec<String> {
    let Some(program) = design.programs().next() else {
        return Vec::new();
    };
    let filtered = (program.filtered_samples > 0).then(|| {
        format!(
            "Without faults, {} of --payload had no effect. commitbench assumes that the service filters those out, and does not count them.",
            counted(program.filtered_samples as u64, "sample")
        )
    });
    let several = (program.most_effects > 1).then(|| {
        format!(
            "A record has up to {} effects, and counts as processed only when all have happened.",
            program.most_effects
        )
    });
    filtered.into_iter().chain(several).collect()
}

/// `None` for a design that did no harm, or only the harm that it admits to.
fn witness(design: Design) -> Option<Section> {
    let (group, trial) = match design.verdict() {
        Some(Verdict::Refuted(group, trial)) => (group, trial),
        _ if design.missing_lines().is_some() => return None,
        _ if design.strategy.claims == Guarantee::AtMostOnce => return None,
        _ => design.witness()?,
    };
    let (strategy, results) = (design.strategy, design.summary.results);
    let (is_loss, happened, records, mut notes) = match &trial.witness {
        Some(seen) => (
            seen.is_loss,
            seen.happened,
            &seen.records,
            seen.events.clone(),
        ),
        None => {
            let is_loss = trial.lost > Some(0) || !strategy.claims.forbids_duplicates();
            (is_loss, true, &trial.lost_records, Vec::new())
        }
    };
    if !records.is_empty() {
        let harm = match (is_loss, happened) {
            (true, true) => "Lost",
            (true, false) => "At risk",
            (false, _) => "Duplicated",
        };
        notes.push(format!("{harm}: {}.", ranges_in_words(records)));
    }
    notes.extend(match is_loss {
        true => remedy::against_loss(design, trial.witness.as_ref().and_then(|seen| seen.cause)),
        false => remedy::against_duplicates(design),
    });
    if let Some(folder) = &trial.history {
        notes.push(format!("The trial's events are in {folder}."));
    }
    notes.push(match results.lacks_private_values {
        true => own_command(results),
        false => "To reproduce it, run:".into(),
    });
    // An aimed kill turns records at risk into a real loss.
    let aimed = results.scenarios.iter().find(|scenario| scenario.is_aimed);
    let scenario = aimed.filter(|_| is_loss && !happened);
    let subject = match results.strategies.len() == 1 && strategy.cadence.is_program() {
        true => "it".into(),
        false => name(strategy),
    };
    let verb = if is_loss { "loses" } else { "duplicates" };
    Some(Section {
        title: format!("How {subject} {verb} records"),
        intro: format!(
            "This happened to one consumer in the scenario {}. In crash-aimed, commitbench can block a record's processing while it waits for a commit.",
            group.scenario.name
        ),
        notes,
        command: (!results.lacks_private_values)
            .then(|| command_for(design, scenario.unwrap_or(group.scenario))),
        ..Section::default()
    })
}

/// Stands in for a command that would not run when pasted.
pub fn own_command(results: &Results) -> String {
    format!(
        "To repeat this run, add --seed {} to your own command. That is not shown here, because it may hold secrets.",
        results.seed
    )
}

/// The run's command, narrowed to one design and one scenario where that is possible.
fn command_for(design: Design, scenario: &ScenarioInfo) -> String {
    let (strategy, results) = (design.strategy, design.summary.results);
    let Some(base) = &results.base_command else {
        return results.command.clone();
    };
    let name = &strategy.name;
    let chosen = match (&strategy.command, &strategy.client_label) {
        (Some(command), None) => format!("--worker {}", quote(&format!("{name}={command}"))),
        (_, Some(_)) if !design.is_program() => {
            format!("--strategy {name} --client {}", strategy.client)
        }
        _ => format!("--strategy {name}"),
    };
    let has_burst = design
        .bursts()
        .is_some_and(|group| group.scenario.name == scenario.name);
    let burst = design.cell().workload.burst.filter(|_| has_burst);
    let burst = burst.map(|burst| format!(" --burst {}x:{}", burst.factor, burst.length));
    format!(
        "{base} {chosen} --scenario {}{}",
        scenario.name,
        burst.unwrap_or_default()
    )
}
