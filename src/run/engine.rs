//! A broker and its filled topics, ready to run trials.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::resources;
use crate::driver::{Driver, Options};
use crate::model::habits::ServiceProfile;
use crate::model::kinds::Input;
use crate::model::pace::Pace;
use crate::plan::input::{self, Shape, TopicPlan};
use crate::plan::{Case, Plan, WarmUpFigures, check};
use commitbench_core::error::refuse;
use commitbench_core::ids::Ids;
use commitbench_core::os::scratch::Scratch;
use commitbench_core::os::{clock, interrupt, locked, machine};
use commitbench_core::produced::ProducedRecords;
use commitbench_kafka::broker::info::BrokerKind;
use commitbench_kafka::broker::{Broker, Topic};
use commitbench_kafka::client::login::TokenEndpoint;
use commitbench_kafka::client::settings::ClientSettings;
use commitbench_kafka::payload::Records;
use commitbench_kafka::producer::Producer;
use commitbench_service::view::Subscription;
use commitbench_service::{database, shared_cluster};

pub struct Filled {
    pub topic: Topic,
    pub produced: ProducedRecords,
    pub ids: Ids,
}

pub struct Engine {
    pub plan: Plan,
    /// By client.
    pub drivers: BTreeMap<&'static str, Box<dyn Driver>>,
    /// Trials only read a backlog, each in its own group, so they share it.
    backlogs: Mutex<BTreeMap<Shape, Arc<Filled>>>,
    /// The latest input in the user's topic, with its shape if trials may share it.
    last_appended: Mutex<Option<(Option<Shape>, Arc<Filled>)>>,
    /// By strategy: what a program has been found to read.
    pub subscriptions: Mutex<BTreeMap<&'static str, Subscription>>,
    /// By strategy.
    pub habits: Mutex<BTreeMap<&'static str, ServiceProfile>>,
    pub broker: Arc<Broker>,
    pub scratch: Scratch,
    /// The most workers that may run at once, in all trials together.
    pub most_workers: u32,
}

impl Engine {
    pub fn start(mut plan: Plan, binary: &Path) -> Result<Self> {
        clock::reduce_timer_slack();
        let open_files = machine::allow_many_files();
        let scratch = Scratch::new()?;
        resources::fit_to_disk(&mut plan, &scratch)?;
        let options = Options {
            binary,
            kafka_version: plan.kafka_version.as_deref(),
            programs: &plan.programs,
        };
        let drivers: BTreeMap<_, Box<dyn Driver>> = (plan.clients.iter())
            .filter(|client| {
                plan.target.kind() != BrokerKind::Embedded || client.refusal_on_embedded.is_none()
            })
            .map(|client| Ok((client.name, (client.prepare)(&options)?)))
            .collect::<Result<_>>()?;
        check::with_drivers(&plan, &drivers)?;
        if let Some(url) = &plan.postgres {
            database::connect(url.expose())?;
        }
        plan.programs.check_network()?;
        let given = plan.cells[0].settings.common.clone();
        if let Some(token_endpoint) = TokenEndpoint::open(&given)? {
            plan.cells
                .iter_mut()
                .for_each(|cell| token_endpoint.redirect(&mut cell.settings.common));
            plan.program_login = TokenEndpoint::bypass(&given);
        }
        let broker = Broker::connect(&plan.target, plan.cells[0].settings.clone())?;
        shared_cluster::check(&plan.programs, &broker)?;
        for cell in &mut plan.cells {
            if let Some((_, partitions)) = broker.lent
                && partitions != cell.workload.partitions
            {
                refuse!(
                    "--topic has {partitions} partition(s), and the run is planned for {}. Give --partitions {partitions}.",
                    cell.workload.partitions
                );
            }
            cell.settings
                .common
                .insert("bootstrap.servers".into(), broker.address().into());
        }
        Ok(Self {
            most_workers: resources::most_workers(&plan, broker.info.brokers, open_files)?,
            plan,
            drivers,
            backlogs: Mutex::default(),
            last_appended: Mutex::default(),
            subscriptions: Mutex::default(),
            habits: Mutex::default(),
            broker,
            scratch,
        })
    }

    pub fn topic_plan(&self, case: Case, warm_up_figures: WarmUpFigures) -> TopicPlan {
        let round_trip =
            Duration::from_secs_f64(self.broker.info.round_trip_seconds.unwrap_or(0.0));
        input::topic_plan(
            &self.plan,
            case,
            warm_up_figures,
            self.habits_of(case),
            round_trip,
        )
    }

    /// The case, marked as a share group's if an earlier trial found its program to join one.
    pub fn with_group_kind(&self, case: Case) -> Case {
        Case {
            shares_partitions: case.shares_partitions || self.subscription_of(case).is_share,
            ..case
        }
    }

    pub fn subscription_of(&self, case: Case) -> Subscription {
        let found = locked(&self.subscriptions).get(case.strategy.name).cloned();
        found.unwrap_or_default()
    }

    pub fn habits_of(&self, case: Case) -> ServiceProfile {
        locked(&self.habits)
            .get(case.strategy.name)
            .cloned()
            .unwrap_or_default()
    }

    /// The topic that a trial reads. A paced one is still empty, and `produced` is what it will hold.
    pub fn input(&self, case: Case, topic_plan: &TopicPlan) -> Result<Arc<Filled>> {
        let fill = || self.fill(topic_plan, &self.plan.cells[case.cell].settings);
        if self.plan.target.topic.is_some() {
            return self.append(topic_plan.is_shared.then(|| topic_plan.shape.clone()), fill);
        }
        if !topic_plan.is_shared {
            return fill();
        }
        let mut backlogs = locked(&self.backlogs);
        if let Some(filled) = backlogs.get(&topic_plan.shape) {
            return Ok(Arc::clone(filled));
        }
        Ok(Arc::clone(
            backlogs.entry(topic_plan.shape.clone()).or_insert(fill()?),
        ))
    }

    /// Trials can read only the latest input in the user's topic, so a new input waits until no trial holds the last.
    fn append(
        &self,
        shared_as: Option<Shape>,
        fill: impl FnOnce() -> Result<Arc<Filled>>,
    ) -> Result<Arc<Filled>> {
        let mut last = locked(&self.last_appended);
        if let Some((shape, filled)) = &*last {
            if shape.is_some() && *shape == shared_as {
                return Ok(Arc::clone(filled));
            }
            interrupt::retry(Duration::MAX, || {
                Ok((Arc::strong_count(filled) == 1).then_some(()))
            })?;
        }
        *last = None;
        Ok(Arc::clone(&last.insert((shared_as, fill()?)).1))
    }

    fn fill(&self, topic_plan: &TopicPlan, settings: &ClientSettings) -> Result<Arc<Filled>> {
        let (shape, ids) = (&topic_plan.shape, topic_plan.ids);
        let topic = match &self.plan.target.topic {
            Some(lent) => self.broker.borrow_topic(lent, shape.partitions)?,
            None => self.broker.create_topic(shape.partitions)?,
        };
        let records = Records::new(&self.plan.payload, ids, shape.record_size, self.plan.seed)
            .with_plain_keys(shape.has_plain_keys)
            .with_yields(topic_plan.habits.yields.clone());
        let produced = match shape.input {
            Input::Paced => {
                let records = topic_plan.pace.into_iter().flat_map(Pace::records);
                ProducedRecords::after(&topic.start)
                    .with(records.map(|(_, id)| id), &topic_plan.habits.yields)
            }
            Input::Transactions => {
                Producer::for_transactions(settings, &topic, records, shape.chunk)?
                    .fill_in_transactions(shape.records)?
            }
            Input::Backlog => Producer::for_backlog(settings, &topic, records, shape.chunk)?
                .fill(shape.records)?,
        };
        Ok(Arc::new(Filled {
            topic,
            produced,
            ids,
        }))
    }
}
