//! Finds a service's effects in a database or a topic, while it runs.

mod polling;
mod postgres;
mod reader;
mod sqlite;
mod topic;

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::broker::Broker;
use crate::model::job::StoreAddress;
use crate::model::program::EffectSource;
use crate::model::spec::TrialSpec;
pub use polling::{Polled, Polling};
pub use reader::Hold;
use reader::{Reader, Rows};

/// `None` unless the trial's effects have to be fetched.
pub fn open(
    spec: &TrialSpec,
    broker: &Arc<Broker>,
    database: Option<&StoreAddress>,
) -> Result<Option<Polling>> {
    let fill = |text: &str| {
        text.replace("{topic}", &spec.topic)
            .replace("{group}", &spec.group)
    };
    let ids = spec.program.ids;
    let reader: Box<dyn Reader> = match &spec.program.effects {
        Some(EffectSource::Topic(name)) => Box::new(topic::Output::open(
            broker,
            &fill(name),
            spec.workload.partitions,
            ids,
        )?),
        Some(EffectSource::Sql(query)) => match database.context("no --store was given")? {
            StoreAddress::Sqlite(path) => {
                Box::new(Rows::new(sqlite::Sqlite::new(path), fill(query), ids))
            }
            StoreAddress::Postgres { url, .. } => Box::new(Rows::new(
                postgres::Postgres::connect(url)?,
                fill(query),
                ids,
            )),
        },
        Some(EffectSource::Stdout(_)) | None => return Ok(None),
    };
    Ok(Some(Polling::new(reader)))
}
