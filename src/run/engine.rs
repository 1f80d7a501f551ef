//! A broker and its filled topics, ready to run trials.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::disk;
use crate::broker::{Broker, Topic};
use crate::client::settings::{ClientSettings, Properties};
use crate::driver::{Driver, Options};
use crate::fault::Need;
use crate::model::job::StoreAddress;
use crate::model::kinds::{BrokerKind, Input};
use crate::model::produced::ProducedRecords;
use crate::os::scratch::Scratch;
use crate::os::{clock, locked, machine};
use crate::plan::{Case, CellPlan, Pilot, Plan, input};
use crate::producer::Producer;
use crate::store::{self, Store};

pub struct Filled {
    pub topic: Topic,
    pub produced: ProducedRecords,
}

/// What makes one backlog differ from another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    records: u64,
    record_size: u32,
    partitions: u32,
    batch_records: u64,
    input: Input,
    producer: Properties,
}

pub struct Engine {
    pub plan: Plan,
    /// By client.
    pub drivers: BTreeMap<&'static str, Box<dyn Driver>>,
    /// Trials only read a backlog, each in its own group, so they share it.
    backlogs: Mutex<BTreeMap<Shape, Arc<Filled>>>,
    pub broker: Arc<Broker>,
    pub scratch: Scratch,
}

impl Engine {
    pub fn start(mut plan: Plan, binary: &Path) -> Result<Self> {
        clock::sharpen_sleeps();
        machine::allow_many_files();
        let scratch = Scratch::new()?;
        disk::check(&plan, &scratch)?;
        let options = Options {
            binary,
            kafka_version: plan.kafka_version.as_deref(),
            command: plan.worker_command.as_deref(),
        };
        let drivers = (plan.clients.iter())
            .filter(|client| {
                plan.target.kind() != BrokerKind::Embedded || client.beyond_embedded.is_none()
            })
            .map(|client| Ok((client.name, (client.prepare)(&options)?)))
            .collect::<Result<_>>()?;
        if let Some(url) = &plan.store {
            Store::open(&StoreAddress::Postgres {
                url: url.clone(),
                prefix: String::new(),
            })?;
        }
        let broker = Broker::connect(&plan.target, plan.cells[0].settings.clone())?;
        for cell in &mut plan.cells {
            cell.settings
                .common
                .insert("bootstrap.servers".into(), broker.address().into());
        }
        Ok(Self {
            plan,
            drivers,
            backlogs: Mutex::default(),
            broker,
            scratch,
        })
    }

    /// Every setting that the user gave, for hiding the secrets among them.
    pub fn secrets(&self) -> Vec<(String, String)> {
        let settings = self
            .plan
            .cells
            .iter()
            .flat_map(|cell| cell.settings.all().chain(&cell.written));
        let password = self.plan.store.as_deref().and_then(store::password);
        let settings = settings.map(|(key, value)| (key.clone(), value.clone()));
        settings
            .chain(password.map(|password| ("password".into(), password)))
            .collect()
    }

    pub fn chunk_records(&self, case: Case, pilot: Pilot) -> u64 {
        let round_trip =
            Duration::from_secs_f64(self.broker.info.round_trip_seconds.unwrap_or(0.0));
        input::chunk_records(&self.plan, case, pilot, round_trip)
    }

    /// The topic that a trial reads. A paced one is still empty, and `produced` is what it will hold.
    pub fn input(&self, case: Case, pilot: Pilot) -> Result<Arc<Filled>> {
        let CellPlan {
            workload, settings, ..
        } = &self.plan.cells[case.cell];
        if case.scenario.input == Input::Paced {
            return Ok(Arc::new(Filled {
                topic: self.broker.create_topic(workload.partitions)?,
                produced: ProducedRecords::in_turn(
                    workload.partitions,
                    input::paced_records(workload),
                ),
            }));
        }
        let shape = Shape {
            records: input::records(&self.plan, case, pilot),
            record_size: workload.record_size,
            partitions: workload.partitions,
            batch_records: self.chunk_records(case, pilot),
            input: case.scenario.input,
            producer: settings.producer.clone(),
        };
        if case.scenario.has(Need::OwnTopic) {
            return self.fill(&shape, settings);
        }
        let mut backlogs = locked(&self.backlogs);
        if let Some(filled) = backlogs.get(&shape) {
            return Ok(Arc::clone(filled));
        }
        let filled = self.fill(&shape, settings)?;
        Ok(Arc::clone(backlogs.entry(shape).or_insert(filled)))
    }

    fn fill(&self, shape: &Shape, settings: &ClientSettings) -> Result<Arc<Filled>> {
        let &Shape {
            records,
            record_size,
            batch_records,
            ..
        } = shape;
        let (topic, seed) = (self.broker.create_topic(shape.partitions)?, self.plan.seed);
        let produced = match shape.input {
            Input::Transactions => {
                Producer::for_transactions(settings, &topic, record_size, batch_records, seed)?
                    .fill_in_transactions(records)?
            }
            _ => Producer::for_backlog(settings, &topic, record_size, batch_records, seed)?
                .fill(records)?,
        };
        Ok(Arc::new(Filled { topic, produced }))
    }
}
