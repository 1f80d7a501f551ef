//! Where two runs were set up differently.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::judge::regression::Pair;
use crate::report::context;
use crate::report::format::printable;
use crate::saved::results::{Cell, Results};
use commitbench_kafka::broker::info::BrokerInfo;
use commitbench_kafka::broker::info::BrokerKind;

/// A broker's round trip is measured, so only a gap beyond both of these counts.
const ROUND_TRIP_RATIO: f64 = 2.0;
const ROUND_TRIP_SECONDS: f64 = 0.001;

pub fn describe(run: &str, results: &Results) -> String {
    let title = results
        .title
        .as_ref()
        .map(|title| format!("{title}, "))
        .unwrap_or_default();
    let programs = results.strategies.iter().filter_map(|strategy| {
        Some(format!(
            ". {} is `{}`",
            strategy.name,
            printable(strategy.command.as_ref()?)
        ))
    });
    format!(
        "{run}: {title}started at {}, on {}{}",
        results.started_at,
        results.broker.label(),
        String::from_iter(programs)
    )
}

pub fn differences(a: &Results, b: &Results, pairs: &[Pair]) -> Vec<String> {
    let trips = a.broker.round_trip_seconds.zip(b.broker.round_trip_seconds);
    // The round trip to a broker on this machine is only noise.
    let trips_differ = a.broker.kind == BrokerKind::External
        && trips.is_some_and(|(x, y)| {
            x.max(y) > (ROUND_TRIP_RATIO * x.min(y)).max(x.min(y) + ROUND_TRIP_SECONDS)
        });
    let facts = |results: &Results| {
        let round_trip_seconds = results.broker.round_trip_seconds.filter(|_| trips_differ);
        json!({
            "broker": BrokerInfo { round_trip_seconds, ..results.broker.clone() },
            "machine": results.machine,
            "versions": results.versions,
        })
    };
    let mut warnings = differing("", &facts(a), &facts(b));
    for (run, results) in [("A", a), ("B", b)] {
        warnings.extend(
            context::caveats(results)
                .iter()
                .map(|caveat| format!("{run}: {caveat}")),
        );
    }
    let is_own_broker = [a, b]
        .iter()
        .any(|run| run.broker.kind != BrokerKind::External);
    for Pair { old, new } in pairs {
        for warning in cell_differences(old.cell(), new.cell(), is_own_broker) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings
}

fn cell_differences(a: &Cell, b: &Cell, is_own_broker: bool) -> Vec<String> {
    let facts = |cell: &Cell| {
        let mut settings = cell.client_settings.clone();
        // A broker that the run starts has a new port each time.
        settings.retain(|key, _| key != "bootstrap.servers" || !is_own_broker);
        json!({ "workload": cell.workload, "client setting": settings })
    };
    differing("", &facts(a), &facts(b))
}

fn differing(path: &str, a: &Value, b: &Value) -> Vec<String> {
    if let (Value::Object(x), Value::Object(y)) = (a, b) {
        let keys: BTreeSet<_> = x.keys().chain(y.keys()).collect();
        return keys
            .into_iter()
            .flat_map(|key| differing(&format!("{path} {key}"), &a[key], &b[key]))
            .collect();
    }
    let show = |value: &Value| match value {
        Value::Null => "unset".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    Vec::from_iter((a != b).then(|| {
        printable(&format!(
            "The set-ups differ in{path}: {} in A, {} in B.",
            show(a),
            show(b)
        ))
    }))
}
