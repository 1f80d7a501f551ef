//! How the figures were made, and on what.

use std::collections::BTreeMap;

use super::table::Column::Text;
use super::table::Section;
use crate::model::results::Results;
use crate::report::format::duration;
use crate::report::summary::{Summary, name};

pub const METHOD: [&str; 7] = [
    "Throughput is the median of the trials. Its 95% interval lies between two order statistics, assumes no distribution, and needs 6 trials.",
    "Two strategies differ only if a two-sided Mann-Whitney test says so at 5% and their medians are more than 1% apart. Each is tested against the best, with no correction for the number of tests. Otherwise there is no clear difference, which does not show that they are equal.",
    "Duplicates and losses per fault are means with a 95% Student's t interval, cut off at 0. It treats faults as independent, and is rough when they are few or when most cost nothing.",
    "The recommendation rules out controls, strategies that never commit, refuted claims and whatever misses a limit. Of the rest it prefers those that lost nothing, then those that claim to lose nothing, then the fastest, then those with the fewest duplicates in each scenario, crash first. Among ties it names the one with the fewest duplicates seen.",
    "A strategy that writes to a store or a topic is judged by the effects found there. These are counted once a trial, so a limit on duplicates is held against the trial's total.",
    "A commit that was neither acknowledged (acked) nor failed was in flight when its worker died.",
    "Unsupported and inconclusive trials count towards no figure. \"n/a\" means not measured.",
];

pub const CAVEATS: [&str; 2] = [
    "\"No loss seen\" and \"held\" cover the faults that were tried. A narrow window for loss can escape many random faults.",
    "The figures belong to this workload, broker and machine. Handler time and the round trip to the broker decide what a commit costs, so set them to yours.",
];

pub fn glossary(results: &Results) -> [Section; 2] {
    let strategies = results.strategies.iter().map(|strategy| {
        let control = if strategy.control {
            "A control, wrong on purpose. "
        } else {
            ""
        };
        vec![
            name(strategy),
            strategy.claims.label().into(),
            format!("{control}{}", strategy.summary),
        ]
    });
    let scenarios = results
        .scenarios
        .iter()
        .map(|s| vec![s.name.clone(), s.summary.clone()]);
    [
        table(
            "Strategies",
            &["Strategy", "Claims", "What it does"],
            strategies,
        ),
        table("Scenarios", &["Scenario", "What happens"], scenarios),
    ]
}

/// The broker's settings, and the client settings that all cells share.
pub fn settings(results: &Results, cells: &[Summary]) -> Section {
    let broker = &results.broker;
    let mut measured = broker.settings.clone();
    measured.extend(
        broker
            .replication_factor
            .map(|factor| ("replication factor".into(), factor.to_string())),
    );
    measured.extend(
        broker
            .round_trip_seconds
            .map(|seconds| ("round trip".into(), duration(seconds * 1e9))),
    );
    let mut shared: BTreeMap<_, _> = cells
        .iter()
        .flat_map(|summary| summary.cell.client_settings.clone())
        .collect();
    shared.retain(|key, value| {
        cells
            .iter()
            .all(|summary| summary.cell.client_settings.get(key) == Some(value))
    });
    let rows = [("broker", measured), ("client", shared)]
        .into_iter()
        .flat_map(|(owner, settings)| {
            settings
                .into_iter()
                .map(move |(key, value)| vec![owner.into(), key, value])
        });
    table(
        "Broker and client settings",
        &["Of", "Setting", "Value"],
        rows,
    )
}

fn table(
    title: &str,
    headings: &[&'static str],
    rows: impl Iterator<Item = Vec<String>>,
) -> Section {
    Section {
        title: title.into(),
        columns: headings.iter().copied().map(Text).collect(),
        rows: rows.collect(),
        ..Section::default()
    }
}
