//! What a program was seen to do with failures, with a bad record and with its samples.

use std::collections::{BTreeMap, BTreeSet};

use crate::judge::Design;
use crate::report::format::{count, counted, number};
use crate::saved::program::{BadRecord, GaveUp, Program};

fn gave_up_in_words(gave_up: GaveUp) -> String {
    let (tries, seconds, records) = (gave_up.tries, gave_up.seconds, gave_up.records);
    let time = |seconds: f64| match seconds < 1.0 {
        true => format!("{:.0} ms", 1e3 * seconds),
        false => format!("{} s", number(seconds)),
    };
    let (all, whole) = (counted(records, "record"), time(seconds));
    let tried = counted(tries, "try");
    let each = (tries as f64 / records as f64).round() as u64;
    match (records, each) {
        _ if tries == 1 && seconds == 0.0 => {
            "gave a record up after 1 try, so it survives no outage".into()
        }
        (1, _) => {
            format!("gave a record up after {tried} in {whole}, so it survives no longer outage")
        }
        (_, 0) => {
            format!("gave {all} up after {tried} in {whole}, so it survives no longer outage")
        }
        _ => format!(
            "gave {all} up after {tried} in {whole}. That is about {each} in {} for each, so it survives no longer outage",
            time(seconds / records as f64)
        ),
    }
}

/// What the program did when its downstream failed, and with a record that cannot be parsed.
pub fn under_failure(design: Design) -> Vec<String> {
    let gave_up = design
        .trials()
        .filter_map(|trial| trial.witness.as_ref()?.gave_up);
    let soonest = gave_up.min_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let outage = soonest
        .map(|soonest| format!("A downstream that fails: it {}.", gave_up_in_words(soonest)));
    let bad_record = design.programs().find_map(|program| program.bad_record).map(|fate| {
        let words = match fate {
            BadRecord::Handled => "it handled it like any other",
            BadRecord::Skipped => "it skipped it",
            BadRecord::SetAside => "it set it aside",
            BadRecord::Stops => "it ran on, but no commit passed that record during the trial. Unless it gives up later, one bad record stops its partition for good",
            BadRecord::Exits => "it exited at that record after every start. One bad record stops it for good",
        };
        format!("A record that cannot be parsed: {words}.")
    });
    outage
        .into_iter()
        .chain(bad_record)
        .chain(dead_letters(design))
        .collect()
}

fn dead_letters(design: Design) -> Option<String> {
    let mut places = BTreeMap::<&str, u64>::new();
    for (place, records) in design.programs().flat_map(|program| &program.set_aside) {
        let sum = places.entry(place).or_default();
        *sum = sum.saturating_add(*records);
    }
    let places = Vec::from_iter(
        places
            .iter()
            .map(|(place, &records)| format!("{} in {place}", counted(records, "record"))),
    );
    if places.is_empty() {
        return None;
    }
    let places = places.join(", ");
    let mut text = format!("Dead letters and retries, which count as not lost: {places}.");
    if let left @ 1.. = total(design, |program| program.left_aside) {
        text += &format!(
            " {} of the sound ones had no effect by the end.",
            count(left)
        );
    }
    Some(text)
}

fn total(design: Design, figure: fn(&Program) -> u64) -> u64 {
    design.programs().map(figure).fold(0, u64::saturating_add)
}

/// Notes on samples that have no effect, and on records that have several.
pub fn effects_per_record(design: Design) -> Vec<String> {
    let Some(program) = design.programs().next() else {
        return Vec::new();
    };
    let filtered = (program.filtered_samples > 0).then(|| {
        format!(
            "Without faults, {} of --payload had no effect. It is taken to filter those out, and their records are in no count.",
            counted(program.filtered_samples as u64, "sample")
        )
    });
    let several = (program.most_effects > 1).then(|| {
        format!(
            "A record has up to {} effects, and is done once it has them all.",
            program.most_effects
        )
    });
    filtered.into_iter().chain(several).collect()
}

/// Notes under the table of what was tried.
pub fn notes(design: Design) -> Vec<String> {
    let downstreams = design.programs().filter_map(|p| p.downstream.as_deref());
    let usual = design.programs().flat_map(|program| &program.usual_outputs);
    let (downstreams, usual) = (downstreams.collect(), usual.map(String::as_str).collect());
    let list = |names: BTreeSet<&str>| {
        Some(Vec::from_iter(names).join(" and ")).filter(|list| !list.is_empty())
    };
    let times = |figure| {
        Some(total(design, figure))
            .filter(|&times| times > 0)
            .map(|times| counted(times, "time"))
    };
    let by_steps = design.judged_groups().filter(|group| group.steps() > 1);
    let steps = Vec::from_iter(
        by_steps.map(|group| format!("{} at each of {} steps", group.scenario.name, group.steps())),
    );
    let notes = [
        (!steps.is_empty()).then(|| format!("A record's work was struck in turn: {}.", steps.join(", and "))),
        list(downstreams).map(|list| format!("The faults struck its requests to {list}.")),
        list(usual).map(|list| format!("Records also went to {list} when nothing failed, so those are no dead letters.")),
        times(|program| program.restarts).map(|times| format!("It exited by itself {times}, and was started again.")),
        times(|program| program.revivals).map(|times| {
            format!("About 10 s after a fault it had neither gone back to work nor exited, and had to be restarted ({times}).")
        }),
    ];
    notes.into_iter().flatten().collect()
}
