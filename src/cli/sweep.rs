//! `--sweep`: one set of flags for each combination of values.

use anyhow::Result;

use super::flags::Given;
use super::flags::PARTITIONS_PER_CONSUMER;
use crate::saved::results::Swept;
use commitbench_core::error::refuse;
use commitbench_core::flags::Flag;
use commitbench_core::suggest::did_you_mean;
use commitbench_kafka::client::secrets::is_secret;

const MOST_SWEEPS: usize = 3;
const MOST_CELLS: usize = 200;

const FLAGS: [&str; 24] = [
    "batch-size",
    "commit-interval",
    "auto-commit-interval",
    "rtt",
    "handler-time",
    "handler-tail",
    "handler-mode",
    "handler-threads",
    "flush-time",
    "read-ahead",
    "partitions",
    "consumers",
    "num-records",
    "record-size",
    "throughput",
    "arrivals",
    "burst",
    "group-protocol",
    "membership",
    "commit-error",
    "commit-error-rate",
    "outage",
    "reset-to",
    "auto-offset-reset",
];

/// Without a sweep, one cell.
pub fn cells(given: &Given) -> Result<Vec<(Vec<Swept>, Given)>> {
    let sweeps = given.values("sweep");
    if sweeps.len() > MOST_SWEEPS {
        refuse!("a run takes at most {MOST_SWEEPS} --sweep flags. Split it into several runs.");
    }
    let mut cells = vec![(Vec::<Swept>::new(), given.clone())];
    for sweep in sweeps {
        let (name, values) = axis(sweep)?;
        if cells[0].0.iter().any(|swept| swept.name == name) {
            refuse!("`{name}` is swept twice. Put all its values in one --sweep.");
        }
        if cells.len() * values.len() > MOST_CELLS {
            refuse!("the sweeps make over {MOST_CELLS} combinations. Use fewer values.");
        }
        // Partitions follow the consumers by default, which would vary two things at once.
        let most = values
            .iter()
            .filter_map(|value| value.parse::<u32>().ok())
            .max();
        if let Some(most) = most.filter(|_| name == "consumers") {
            let fixed = Given::new(vec![Flag::new(
                "partitions",
                most.saturating_mul(PARTITIONS_PER_CONSUMER).to_string(),
            )]);
            for (_, given) in cells
                .iter_mut()
                .filter(|(_, given)| given.values("partitions").is_empty())
            {
                *given = given.clone().overridden_by(&fixed);
            }
        }
        let setting = |value: &str| match FLAGS.contains(&name.as_str()) {
            true => Flag::new(&name, value.into()),
            false => Flag::new("command-property", format!("{name}={value}")),
        };
        let combined = cells.iter().flat_map(|(swept, given)| {
            values.iter().map(|&value| {
                let swept = swept.iter().cloned().chain([Swept {
                    name: name.clone(),
                    value: value.into(),
                }]);
                (
                    swept.collect(),
                    given
                        .clone()
                        .overridden_by(&Given::new(vec![setting(value)])),
                )
            })
        });
        cells = combined.collect();
    }
    Ok(cells)
}

fn axis(sweep: &str) -> Result<(String, Vec<&str>)> {
    let Some((name, values)) = sweep.split_once('=') else {
        refuse!("write --sweep as NAME=V1,V2, such as batch-size=10,100,1000")
    };
    let name = name.trim().trim_start_matches('-').replace('_', "-");
    let is_property = name.contains('.') || name == "acks";
    if is_secret(&name)
        || [
            "bootstrap.",
            "security.",
            "sasl.",
            "ssl.",
            "session.timeout",
        ]
        .iter()
        .any(|start| name.starts_with(start))
    {
        refuse!(
            "`{name}` is fixed for a whole run. Make a run for each value and use `commitbench compare`."
        );
    }
    if !is_property && !FLAGS.contains(&name.as_str()) {
        refuse!(
            "cannot sweep `{name}`.{} Sweep a client property, or one of: {}.",
            did_you_mean(&name, FLAGS),
            FLAGS.join(", ")
        );
    }
    Ok((name, values.split(',').map(str::trim).collect()))
}
