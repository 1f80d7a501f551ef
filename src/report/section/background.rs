//! How the figures were made, and on what.

use std::collections::{BTreeMap, BTreeSet};

use crate::judge::label;
use crate::report::format::duration;
use crate::report::words::name;
use crate::saved::results::Results;
use crate::saved::trial::Status;
use commitbench_core::page::Column::Text;
use commitbench_core::page::Section;

pub const METHOD: [&str; 8] = [
    "A crash duplicates the records that a consumer has processed or started, but not committed. It loses the records that are committed but not processed. commitbench works this out for every moment of each trial, and checks your limits against the worst moment. Accepted commits count from the time when they were sent, and rejected commits are ignored. The scenario crash-aimed confirms the worst case with real kills, which are left out of the averages.",
    "Throughput is the median of the trials. Timing covers only the period when all consumers are running. It starts and ends at a commit, so that no partial batch is counted. If a trial gets more or fewer slow records by chance, its throughput is corrected for that. The 95% confidence interval assumes no particular distribution, and needs 6 trials.",
    "The p99 latency comes from one long trial at a steady load, ignoring its first tenth. Its confidence interval is wider if there are few samples, if the latency varies during the trial, or if the load is near capacity. If the trial was too short, the p99 is only a lower bound, and never counts as meeting a limit. If a limit lies inside the interval, the result is too close to call.",
    "Two strategies count as different if their medians are more than 1% apart, and a two-sided Mann-Whitney test agrees at the 5% level. Each is tested against the best, with no correction for the number of tests. \"No clear difference\" does not prove that they are equal.",
    "Duplicates and losses per fault are means, with a 95% Student's t interval that stops at 0. The interval is rough if there are few faults, or if most of them cause no duplicates.",
    "A strategy is not recommended if it misses a limit, cannot keep up with --throughput, breaks its guarantee or never commits. Nor is one that can lose records, unless your limits allow that. The others are ranked by throughput, then p99 latency, then duplicates a month, then time spent waiting for commits, and then duplicates in each scenario. In this ranking, throughputs within 5% count as a tie, and so do p99s or duplicates within a factor of 1.5. Without --deploys and --crashes, the ranking assumes ten deploys and one crash a month. In a final tie, a strategy with a blocking commit on close wins.",
    "A strategy that writes to a database or a topic is judged by what it wrote there. That is counted once, at the end of each trial, so --max-duplicates applies to the trial's total.",
    "Trials that could not run or did not finish are left out of all figures. \"n/a\" means not measured.",
];

pub const CAVEATS: [&str; 2] = [
    "A strategy that lost nothing here was checked at every moment of these trials. With a different workload, it might still lose records.",
    "The figures apply to this workload, broker and machine. What a commit costs depends most on --handler-time and --rtt, so set those to match your service.",
];

pub fn glossary(results: &Results) -> [Section; 2] {
    let strategies = results.strategies.iter().map(|strategy| {
        let control = if strategy.control {
            "Wrong on purpose. "
        } else {
            ""
        };
        let summary = strategy.summary.trim_end_matches('.');
        format!(
            "{}: {control}{summary}. Guarantee: {}.",
            name(strategy),
            strategy.claims.label()
        )
    });
    let scenarios = results
        .scenarios
        .iter()
        .map(|s| format!("{}: {}.", s.name, s.summary.trim_end_matches('.')));
    [
        Section::of_notes("Strategies", strategies),
        Section::of_notes("Scenarios", scenarios),
    ]
}

/// The broker's settings, and the client settings that the trials ran with.
pub fn settings(results: &Results) -> Section {
    let broker = &results.broker;
    let mut measured = broker.settings.clone();
    if let Some(factor) = broker.replication_factor {
        measured.insert("replication factor".into(), factor.to_string());
    }
    if let Some(seconds) = broker.round_trip_seconds {
        measured.insert(
            "measured round trip, before --rtt is added".into(),
            duration(seconds * 1e9),
        );
    }
    let broker = measured
        .into_iter()
        .map(|(key, value)| vec!["broker".into(), key, value]);
    Section {
        title: "Broker and client settings".into(),
        columns: ["Applies to", "Setting", "Value"].map(Text).into(),
        rows: broker.chain(client_settings(results)).collect(),
        ..Section::default()
    }
}

/// The names of some scenarios, strategies and cells.
type Scope = [BTreeSet<String>; 3];

/// A setting that not every trial had names the scenarios, strategies and cells that did.
fn client_settings(results: &Results) -> Vec<Vec<String>> {
    let (mut all, mut scopes) = (Scope::default(), BTreeMap::new());
    for trial in results.trials_that_ran().filter(|t| t.status == Status::Ok) {
        let cell = &results.cells[trial.cell];
        let strategy = results
            .strategies
            .iter()
            .find(|s| s.name == trial.strategy && s.client == trial.client);
        let names = [
            trial.scenario.clone(),
            strategy.map(name).unwrap_or_default(),
            label(&cell.swept),
        ];
        let widen = |scope: &mut Scope| {
            for (set, name) in scope.iter_mut().zip(&names) {
                set.insert(name.clone());
            }
        };
        widen(&mut all);
        for setting in cell.client_settings.iter().chain(&trial.client_settings) {
            widen(scopes.entry(setting).or_default());
        }
    }
    let row = |((key, value), scope): ((&String, &String), Scope)| {
        let partial = scope.into_iter().zip(&all).filter(|(own, all)| own != *all);
        let partial = partial.map(|(own, _)| format!(" in {}", Vec::from_iter(own).join(", ")));
        let whose = format!("client{}", Vec::from_iter(partial).join(";"));
        vec![whose, key.clone(), value.clone()]
    };
    scopes.into_iter().map(row).collect()
}
