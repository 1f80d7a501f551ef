//! A broker and its filled topics, ready to run trials.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::estimate::Delays;
use super::plan::{Cell, Plan, Slot};
use super::{disk, input};
use crate::broker::{Broker, Topic};
use crate::client::settings::{ClientSettings, Properties};
use crate::model::job::StoreAddress;
use crate::model::produced::ProducedRecords;
use crate::model::results::{BrokerKind, Client};
use crate::model::workload::Workload;
use crate::os::scratch::Scratch;
use crate::os::{clock, locked, machine};
use crate::producer::Producer;
use crate::scenario::{Input, Need};
use crate::store::Store;
use crate::supervisor::launch::java;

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
    /// The `commitbench` binary, which workers run.
    pub program: PathBuf,
    pub java: Option<java::Build>,
    /// Trials only read a backlog, each in its own group, so they share it.
    backlogs: Mutex<BTreeMap<Shape, Arc<Filled>>>,
    pub broker: Arc<Broker>,
    pub scratch: Scratch,
}

impl Engine {
    pub fn start(mut plan: Plan, program: PathBuf) -> Result<Self> {
        clock::sharpen_sleeps();
        machine::allow_many_files();
        let scratch = Scratch::new()?;
        disk::check(&plan, &scratch)?;
        let java = (plan.clients.contains(&Client::Java)
            && plan.target.kind() != BrokerKind::Embedded)
            .then(|| java::Build::prepare(plan.kafka_version.as_deref()))
            .transpose()?;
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
            program,
            java,
            backlogs: Mutex::default(),
            broker,
            scratch,
        })
    }

    pub fn chunk_records(&self, workload: &Workload, rate: f64) -> u64 {
        let round_trip =
            Duration::from_secs_f64(self.broker.info.round_trip_seconds.unwrap_or(0.0));
        input::chunk_records(&self.plan, workload, rate, round_trip)
    }

    pub fn backlog(&self, slot: Slot, batch_records: u64) -> Result<Arc<Filled>> {
        let Cell {
            workload, settings, ..
        } = &self.plan.cells[slot.cell];
        let shape = Shape {
            records: self.plan.backlog(slot.cell).records,
            record_size: workload.record_size,
            partitions: workload.partitions,
            batch_records,
            input: slot.scenario.input,
            producer: settings.producer.clone(),
        };
        if slot.scenario.has(Need::OwnTopic) {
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

    /// What this cluster adds to every trial.
    pub fn delays(&self) -> Delays {
        let info = &self.broker.info;
        let assumed = Delays::assumed(&self.plan);
        let delay = info
            .settings
            .get("group.initial.rebalance.delay.ms")
            .and_then(|millis| millis.parse::<f64>().ok());
        let sessions = self
            .plan
            .cells
            .iter()
            .map(|cell| self.broker.session(cell.workload.group_protocol));
        Delays {
            session: sessions.max().unwrap_or_default().as_secs_f64(),
            join: delay.map_or(assumed.join, |millis| 0.3 + millis / 1000.0),
            commit: assumed.commit + info.round_trip_seconds.unwrap_or(0.0),
        }
    }
}
