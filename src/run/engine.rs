//! A broker and its filled topics, ready to run trials.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::estimate::Delays;
use super::input;
use super::plan::{Plan, Slot};
use crate::broker::{Broker, Topic, locked};
use crate::model::job::StoreAddress;
use crate::model::manifest::Manifest;
use crate::model::workload::Workload;
use crate::os::clock;
use crate::os::scratch::Scratch;
use crate::producer::Producer;
use crate::scenario::{Input, Need};
use crate::store::Store;

pub struct Filled {
    pub topic: Topic,
    pub manifest: Manifest,
}

/// Records, their size, partitions, records in a batch, and how they are written.
type Shape = (u64, u32, u32, u64, Input);

pub struct Engine {
    pub plan: Plan,
    /// The `commitbench` binary, which workers run.
    pub program: PathBuf,
    /// Trials only read a backlog, each in its own group, so they share it.
    backlogs: Mutex<BTreeMap<Shape, Arc<Filled>>>,
    pub broker: Arc<Broker>,
    pub scratch: Scratch,
}

impl Engine {
    pub fn start(mut plan: Plan, program: PathBuf) -> Result<Self> {
        clock::sharpen_sleeps();
        let scratch = Scratch::new()?;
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
            backlogs: Mutex::default(),
            broker,
            scratch,
        })
    }

    pub fn chunk_records(&self, workload: &Workload, rate: f64) -> u64 {
        let round_trip =
            Duration::from_secs_f64(self.broker.info.round_trip_seconds.unwrap_or(0.0));
        input::chunk_records(workload, rate, round_trip)
    }

    pub fn backlog(&self, slot: Slot, chunk: u64) -> Result<Arc<Filled>> {
        let workload = &self.plan.cells[slot.cell].workload;
        let shape = (
            self.plan.backlog(slot.cell).records,
            workload.record_size,
            workload.partitions,
            chunk,
            slot.scenario.input,
        );
        if slot.scenario.has(Need::OwnTopic) {
            return self.fill(shape);
        }
        let mut backlogs = locked(&self.backlogs);
        if let Some(filled) = backlogs.get(&shape) {
            return Ok(Arc::clone(filled));
        }
        let filled = self.fill(shape)?;
        Ok(Arc::clone(backlogs.entry(shape).or_insert(filled)))
    }

    fn fill(&self, (records, size, partitions, chunk, input): Shape) -> Result<Arc<Filled>> {
        let (topic, seed) = (self.broker.create_topic(partitions)?, self.plan.seed);
        let manifest = match input {
            Input::Transactions => {
                Producer::for_transactions(&self.broker, &topic, size, chunk, seed)?
                    .fill_in_transactions(records)?
            }
            _ => Producer::for_backlog(&self.broker, &topic, size, chunk, seed)?.fill(records)?,
        };
        Ok(Arc::new(Filled { topic, manifest }))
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
