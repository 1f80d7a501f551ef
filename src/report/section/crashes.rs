//! What a crash can do at its worst instant, and the witness of each loss or refuted claim.

use super::aftermath::in_words;
use super::table::Column::Text;
use super::table::Section;
use super::{habits, remedy};
use crate::judge::verdict::{Doubt, Verdict};
use crate::judge::{Design, Summary};
use crate::model::effect_source::EffectSource;
use crate::model::kinds::{Cadence, Guarantee};
use crate::model::shell::quote;
use crate::report::format::{count, percent};
use crate::report::words::name;

pub fn sections(summary: &Summary) -> Vec<Section> {
    let row = |design: Design| {
        let share = design
            .every_crash()
            .map(|every| every.share_losing)
            .filter(|&share| share > 0.0);
        let share = share.map(|share| format!(" ({} of the time)", percent(share)));
        vec![
            name(design.strategy),
            claim(design),
            design.loss_in_words() + &share.unwrap_or_default(),
            design.repeats_in_words(),
        ]
    };
    let has_faults = summary
        .scenarios
        .iter()
        .any(|scenario| scenario.info.fault.is_some());
    let table = Section {
        title: "What a crash can do".into(),
        intro: "From the records handled and the commits sent, at every instant of the trials. Repeats are handler runs, at worst.".into(),
        columns: ["Strategy", "Claim", "Losses", "Repeats"].map(Text).into(),
        rows: summary.designs().filter(|design| has_faults && design.trials().next().is_some()).map(row).collect(),
        notes: summary.designs().map(basis).find(|notes| !notes.is_empty()).unwrap_or_default(),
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

/// What the verdict on an unedited service rests on.
pub fn basis(design: Design) -> Vec<String> {
    let source = design.effect_source().map(|source| match source {
        EffectSource::Stdout(pattern) => format!("Effects: the lines of its output that match `{pattern}`. Each must be written after its record's work and before its commit."),
        EffectSource::Topic(name) => format!("Effects: the committed records in the topic {name}."),
        EffectSource::Sql(query) => format!("Effects: the rows of `{query}`."),
        EffectSource::Http(_) => "Effects: the requests to {http} that were answered with success.".into(),
        EffectSource::File(path) => format!("Effects: the lines of the file {path}."),
        EffectSource::Command(line) => format!("Effects: the lines that `{line}` prints."),
    });
    let feed = design.trials().find_map(|trial| trial.feed).map(|feed| format!("It was given up to {} records/s, with {} waiting in each partition. More could mean more repeats.", count(feed.per_second), count(feed.lead)));
    source
        .into_iter()
        .chain(habits::yields(design))
        .chain(feed)
        .collect()
}

/// `None` for a design that did no harm, or only the harm that it admits to.
pub fn witness(design: Design) -> Option<Section> {
    let (group, trial) = match design.verdict() {
        Some(Verdict::Refuted(group, trial)) => (group, trial),
        Some(Verdict::Unknown(Doubt::Buffers(_))) => return None,
        _ if design.strategy.claims == Guarantee::AtMostOnce => return None,
        _ => design.witness()?,
    };
    let (strategy, results, witness) = (
        design.strategy,
        design.summary.results,
        trial.witness.as_ref(),
    );
    let is_loss = witness.map_or(
        trial.lost > Some(0) || !strategy.claims.forbids_repeats(),
        |witness| witness.is_loss,
    );
    let records = witness.map_or(&trial.lost_records, |witness| &witness.records);
    let mut notes = witness
        .map(|witness| witness.events.clone())
        .unwrap_or_default();
    let harm = match (is_loss, witness.is_none_or(|witness| witness.happened)) {
        (true, true) => "Lost",
        (true, false) => "At risk",
        (false, _) => "Repeated",
    };
    notes.extend((!records.is_empty()).then(|| format!("{harm}: {}.", in_words(records))));

    notes.extend(match is_loss {
        true => remedy::against_loss(design, witness.and_then(|witness| witness.cause)),
        false => remedy::against_repeats(design),
    });
    notes.extend(
        trial
            .history
            .iter()
            .map(|folder| format!("The trial's events are in {folder}.")),
    );
    notes.push("This shows it again:".into());
    // An aimed kill turns a window into a loss.
    let aimed = results
        .scenarios
        .iter()
        .find(|scenario| scenario.is_aimed && harm == "At risk");
    let client = Some(format!(" --client {}", strategy.client))
        .filter(|_| strategy.client_label.is_some() && strategy.cadence != Cadence::Unknown);
    let chosen = match &strategy.command {
        Some(command) if strategy.client_label.is_none() => format!(
            "--worker {}",
            quote(&format!("{}={command}", strategy.name))
        ),
        _ => format!("--strategy {}{}", strategy.name, client.unwrap_or_default()),
    };
    let narrowed = results.base_command.as_ref().map(|base| {
        format!(
            "{base} {chosen} --scenario {}",
            aimed.unwrap_or(group.scenario).name
        )
    });
    Some(Section {
        title: format!(
            "How {} {} records",
            if results.strategies.len() == 1 && strategy.command.is_some() {
                "it".into()
            } else {
                name(strategy)
            },
            if is_loss { "loses" } else { "repeats" }
        ),
        intro: format!("One worker, under {}.", group.scenario.name),
        notes,
        command: narrowed.or(Some(results.command.clone())),
        ..Section::default()
    })
}
