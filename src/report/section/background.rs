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
    "A crash at any instant duplicates what its worker has handled, or is handling, at or beyond the committed offset, and loses what lies below that offset unhandled. A commit counts from when it leaves the client, if the broker accepts it. Limits are held against the worst such instant. Aimed kills prove it, and are left out of every mean.",
    "Throughput is timed while every worker is at work, over whole commit cycles, with slow records weighted to their stated share. It is the median of the trials. Its 95% interval lies between two order statistics, assumes no distribution, and needs 6 trials.",
    "The end-to-end p99 comes from a long paced trial, without its first tenth. Its interval is the widest of three: by the rank of the sample, by the spread of ten batches of the trial, and by how slowly a queue at that load changes. If the queue had no time to settle, only a lower bound is given. That can miss a limit, but never meet one. A limit that lies inside a figure's interval is too close to call.",
    "Two strategies differ only if a two-sided Mann-Whitney test says so at 5% and their medians are more than 1% apart. Each is tested against the best, with no correction for the number of tests. Otherwise there is no clear difference, which does not show that they are equal.",
    "Duplicates and losses per fault are means with a 95% Student's t interval, cut off at 0. It treats faults as independent, and is rough when they are few or when most cost nothing.",
    "The recommendation rules out controls, strategies that never commit, refuted claims and whatever misses a limit or cannot keep up with --throughput. A design that can lose records is recommended only if the limits allow that. Of the rest it prefers the fastest, then those with the shortest p99, then those with the fewest duplicates in a month (ten deploys and one crash, unless you give your own), then those that wait least for commits, then those with the fewest duplicates in each scenario. Among ties it names one that makes a blocking commit on close, or else the first.",
    "A strategy that writes to a store or a topic is judged by the effects found there. These are counted once a trial, so a limit on duplicates is held against the trial's total.",
    "Unsupported and inconclusive trials count towards no figure. \"n/a\" means not measured.",
];

pub const CAVEATS: [&str; 2] = [
    "\"Held\" covers every instant of these trials, at this pace. A window for loss that only another workload opens is not seen.",
    "The figures belong to this workload, broker and machine. Handler time and the round trip to the broker decide what a commit costs, so set them to yours.",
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
            "{}: {control}{summary}. It claims: {}.",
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
        measured.insert("round trip".into(), duration(seconds * 1e9));
    }
    let broker = measured
        .into_iter()
        .map(|(key, value)| vec!["broker".into(), key, value]);
    Section {
        title: "Broker and client settings".into(),
        columns: ["Of", "Setting", "Value"].map(Text).into(),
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
