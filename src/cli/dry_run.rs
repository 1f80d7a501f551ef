//! What `--dry-run` prints. It connects to nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;

use crate::plan::estimate::{self, Delays};
use crate::plan::{Plan, WarmUpFigures, compatibility, input, settings, warnings};
use commitbench_kafka::broker::info::BrokerInfo;
use commitbench_kafka::broker::target::Place;
use commitbench_kafka::client::secrets::hidden;
use commitbench_kafka::client::settings::Properties;

pub fn text(plan: &Plan) -> Result<String> {
    let mut text = String::new();
    let broker = match &plan.target.place {
        Place::Embedded => "embedded (librdkafka's mock, not Apache Kafka)".into(),
        Place::Local(options) => format!("local Apache Kafka, {} node(s)", options.brokers),
        Place::External => plan.cells[0]
            .settings
            .common
            .get("bootstrap.servers")
            .cloned()
            .unwrap_or_default(),
    };
    let (records, bytes) = estimate::writes(plan);
    let time = estimate::words(estimate::duration(plan, &Delays::assumed(plan)));
    writeln!(text, "Broker:     {broker}")?;
    writeln!(
        text,
        "Strategies: {}",
        plan.strategies
            .iter()
            .map(|s| s.name)
            .collect::<Vec<_>>()
            .join(", ")
    )?;
    writeln!(
        text,
        "Scenarios:  {}",
        plan.scenarios
            .iter()
            .map(|s| s.name)
            .collect::<Vec<_>>()
            .join(", ")
    )?;
    writeln!(text, "Trials:     {}, taking {time}", plan.cases().count())?;
    writeln!(
        text,
        "Writes:     up to {records} records, {} before replication, to {}",
        ByteSize(bytes),
        plan.target
            .topic
            .clone()
            .unwrap_or(format!("topics named {}*", plan.target.prefix))
    )?;
    match plan.lacks_private_values {
        true => writeln!(
            text,
            "Command:    {} (without what may be secret)",
            plan.command
        )?,
        false => writeln!(text, "Repeat:     {}", plan.command)?,
    }
    let mut assumed = BrokerInfo::default();
    if let Place::Local(options) = &plan.target.place {
        assumed.settings = options.overrides.clone();
    }
    for warning in warnings::by_arithmetic(plan)
        .into_iter()
        .chain(warnings::evictions(plan, assumed.share_rules().lock))
    {
        writeln!(text, "Warning:    {warning}")?;
    }
    for case in plan.cases().filter(|case| case.run == 0) {
        if let Some(reason) = compatibility::refusal(plan, case) {
            writeln!(
                text,
                "Unsupported: {} under {}: {reason}",
                case.strategy.name, case.scenario.name
            )?;
        }
    }
    for (index, cell) in plan.cells.iter().enumerate() {
        let workload = &cell.workload;
        let serde_json::Value::Object(fields) = serde_json::to_value(workload)? else {
            continue;
        };
        let set = fields
            .into_iter()
            .filter(|(_, value)| !value.is_null() && *value != serde_json::json!([]));
        let swept: String = cell
            .swept
            .iter()
            .map(|swept| format!(", {}={}", swept.name, swept.value))
            .collect();
        section(
            &mut text,
            &format!("Workload{swept} (with the defaults, some of which only other scenarios use)"),
            &set.map(|(key, value)| (key.replace('_', "-"), value.to_string().replace('"', "")))
                .collect(),
        )?;
        let mut values: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for case in plan
            .cases_with_copies_of(index)
            .filter(|case| case.run == 0)
        {
            let chunk = input::chunk_records(plan, case, WarmUpFigures::default(), Duration::ZERO);
            for (key, value) in settings::for_trial(plan, case, plan.target.sessions(), chunk) {
                values.entry(key).or_default().insert(value);
            }
        }
        let consumer = values
            .into_iter()
            .map(|(key, values)| (key, Vec::from_iter(values).join(" or ")));
        section(
            &mut text,
            "Consumer settings (some apply only to certain strategies, clients or scenarios)",
            &consumer.collect(),
        )?;
    }
    section(
        &mut text,
        "Producer settings",
        &plan.cells[0].settings.for_producer(Properties::new()),
    )?;
    Ok(text)
}

fn section(text: &mut String, title: &str, settings: &Properties) -> std::fmt::Result {
    if !settings.is_empty() {
        writeln!(text, "\n{title}")?;
    }
    hidden(settings)
        .iter()
        .try_for_each(|(key, value)| writeln!(text, "  {key}={value}"))
}
