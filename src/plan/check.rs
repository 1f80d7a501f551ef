//! Refuses a plan that cannot run, before anything connects. Each client checks its own settings.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::BaseConsumer;
use rdkafka::error::KafkaError;
use rdkafka::producer::BaseProducer;

use super::cases::{Case, Plan, WarmUpFigures};
use super::{compatibility, input, settings};
use crate::driver::Driver;
use crate::model::kinds::{Input, Sink};
use commitbench_core::error::refuse;
use commitbench_kafka::client::login::without_source;
use commitbench_kafka::client::settings::{Properties, config, drop_tls, properties};
use commitbench_kafka::producer;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Consumer,
    Producer,
}

pub fn has_something_to_measure(plan: &Plan) -> Result<()> {
    let reasons = plan.cases().map(|case| compatibility::refusal(plan, case));
    if let Some(reasons) = reasons.collect::<Option<BTreeSet<_>>>() {
        refuse!(
            "there is nothing to measure, as no trial can run:\n  - {}",
            Vec::from_iter(reasons).join("\n  - ")
        );
    }
    Ok(())
}

fn consumer_settings(plan: &Plan, case: Case) -> Properties {
    let chunk = input::chunk_records(plan, case, WarmUpFigures::default(), Duration::ZERO);
    settings::for_trial(plan, case, plan.target.sessions(), chunk)
}

/// Checks the settings of the Rust worker's consumer, and of every producer.
pub fn with_librdkafka(plan: &Plan) -> Result<()> {
    let mut checked = BTreeSet::new();
    for case in compatibility::runnable_cases(plan) {
        let cell = &plan.cells[case.cell];
        let filling = producer::defaults(cell.workload.record_size);
        let transactional = filling
            .clone()
            .into_iter()
            .chain(properties([("transactional.id", "check")]));
        let has_transactions =
            case.strategy.sink == Sink::Topic || case.scenario.input == Input::Transactions;
        let clients = [
            (!case.client.is_apache && !case.is_program())
                .then(|| (Role::Consumer, consumer_settings(plan, case))),
            Some((Role::Producer, cell.settings.for_producer(filling))),
            has_transactions.then(|| {
                (
                    Role::Producer,
                    cell.settings.for_producer(transactional.collect()),
                )
            }),
        ];
        for (role, settings) in clients
            .into_iter()
            .flatten()
            .filter(|client| checked.insert(client.clone()))
        {
            let Some(cause) = creation_error(role, settings.clone()) else {
                continue;
            };
            let is_to_blame = |name: &String| {
                let mut others = settings.clone();
                cause.contains(&format!("`{name}`"))
                    || others.remove(name).is_some() && creation_error(role, others).is_none()
            };
            let blamed = cell
                .origins
                .iter()
                .filter(|(name, _)| is_to_blame(name))
                .map(|(_, origin)| origin.as_str());
            let blamed =
                Some(Vec::from_iter(blamed).join(" or ")).filter(|names| !names.is_empty());
            let (client, alternative) = match role {
                Role::Consumer => (
                    "consumer",
                    " Or, for settings that Java allows, use --client java.",
                ),
                Role::Producer => ("producer", ""),
            };
            refuse!(
                "librdkafka's {client} cannot run with these settings together: {cause}. Change {}.{alternative}",
                blamed.as_deref().unwrap_or("the setting that it names"),
            );
        }
    }
    Ok(())
}

/// librdkafka checks settings as it creates a client. Without an address it connects to nothing.
fn creation_error(role: Role, mut settings: Properties) -> Option<String> {
    settings.remove("bootstrap.servers");
    drop_tls(&mut settings);
    let config = without_source(&config(&settings));
    let error = match role {
        Role::Consumer => config.create::<BaseConsumer>().err()?,
        Role::Producer => config.create::<BaseProducer>().err()?,
    };
    Some(match error {
        KafkaError::ClientCreation(cause) | KafkaError::ClientConfig(_, cause, ..) => {
            cause.replace("`must", "` must")
        }
        other => other.to_string(),
    })
}

/// Checks the clients that are not part of the binary. A check may start a process, so only cells
/// with settings from the user are checked.
pub fn with_drivers(plan: &Plan, drivers: &BTreeMap<&str, Box<dyn Driver>>) -> Result<()> {
    let mut checked = BTreeSet::new();
    for case in compatibility::runnable_cases(plan) {
        let written = &plan.cells[case.cell].written;
        if !written.is_empty() && checked.insert((case.client.name, written)) {
            drivers[case.client.name].check(&consumer_settings(plan, case))?;
        }
    }
    Ok(())
}
