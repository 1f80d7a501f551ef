//! Where a record's effect shows, and how it is made to wait. Each kind is one file, behind
//! [`Effects`].

mod definition;
mod handler;
mod lines;
mod listener;
pub mod log;
mod meter;
mod postgres;
pub mod protocol;
mod recorder;
mod rows;
mod sqlite;
mod store;
pub mod topic;

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::broker::Broker;
use crate::model::job::{Job, StoreAddress};
use crate::model::program::EffectSource;
pub use definition::{Effects, Found};
use lines::Listeners;
pub use listener::Listener;
pub use recorder::Recorder;
use rows::Rows;

/// For workers that write to their own ledgers.
pub fn of_built_in(job: &Job) -> Box<dyn Effects> {
    Box::new(handler::Handler(job.control.clone()))
}

pub fn open(
    job: &Job,
    broker: &Arc<Broker>,
    database: Option<&StoreAddress>,
) -> Result<Box<dyn Effects>> {
    let spec = &job.spec;
    let fill = |text: &str| {
        text.replace("{topic}", &spec.topic)
            .replace("{group}", &job.settings["group.id"])
    };
    Ok(match &spec.program.effects {
        None if !spec.can.own_loop => of_built_in(job),
        None => Box::new(Listeners::new(protocol::open)),
        Some(EffectSource::Stdout(_)) => Box::new(Listeners::new(log::open)),
        Some(EffectSource::Topic(name)) => Box::new(topic::Output::of_service(
            broker,
            &fill(name),
            spec.workload.partitions,
            spec.program.ids,
        )?),
        Some(EffectSource::Sql(query)) => match database.context("no --store was given")? {
            StoreAddress::Sqlite(path) => {
                Box::new(Rows::new(sqlite::Sqlite::new(path), fill(query), spec))
            }
            StoreAddress::Postgres { url, .. } => {
                let database =
                    postgres::Postgres::connect(url.expose(), spec.workload.consumers == 1)?;
                Box::new(Rows::new(database, fill(query), spec))
            }
        },
    })
}
