//! Where a service puts the records that it gives up on, or will try again later. They are not lost.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::Offset;

use super::definition::{Effects, Found, Wiring};
use super::topic::Output;
use crate::model::effect_source::EffectSource;
use crate::model::job::Job;
use crate::model::placeholder;
use commitbench_core::record::RecordId;
use commitbench_kafka::broker::Broker;

pub struct DeadLetters {
    broker: Arc<Broker>,
    /// By name, as `--effects` would have it. Each has the slots that were found in it.
    places: BTreeMap<String, (Box<dyn Effects>, HashSet<RecordId>)>,
    known_topics: BTreeSet<String>,
}

impl DeadLetters {
    pub fn new(broker: &Arc<Broker>) -> Self {
        Self {
            broker: Arc::clone(broker),
            places: BTreeMap::new(),
            known_topics: BTreeSet::new(),
        }
    }

    pub fn watch(&mut self, source: &EffectSource, place: Box<dyn Effects>) {
        self.places
            .insert(source.to_string(), (place, HashSet::new()));
    }

    /// Watches a topic that the service writes to. A missing one is made, as Kafka would by default.
    pub fn notice(&mut self, topic: &str, job: &Job) -> Result<()> {
        ensure!(
            topic != job.spec.topic,
            "it writes to the topic that it reads, so its records cannot be told from the trial's. Have it use another topic for retries"
        );
        let is_effects = matches!(&job.spec.program.effects,
            Some(EffectSource::Topic(name)) if placeholder::fill(name, job.names()) == topic);
        if is_effects || !self.known_topics.insert(topic.into()) {
            return Ok(());
        }
        self.broker
            .ensure_topic(topic, job.spec.workload.partitions)?;
        let source = EffectSource::Topic(placeholder::put_back(topic, job.names()));
        if job.spec.may_set_aside_in(&source.to_string()) {
            let output = Output::of_service(&self.broker, topic, &job.spec, Offset::Beginning)?;
            self.watch(&source, Box::new(output));
        }
        Ok(())
    }

    pub fn attach(&mut self, worker: &mut Wiring) -> Result<()> {
        // Writes to them are neither stalled nor failed.
        worker.link = None;
        let mut places = self.places.values_mut();
        places.try_for_each(|(place, _)| place.attach(worker).map(drop))
    }

    /// As [`Effects::read`]. Gives each slot once for each place.
    pub fn read(
        &mut self,
        patience: Duration,
        mut found: impl FnMut(&str, RecordId),
    ) -> Result<bool> {
        let mut is_whole = true;
        for (name, (place, known)) in &mut self.places {
            is_whole &= place.read(patience, &mut |effect| match effect {
                Found::Effect(slot) if known.insert(slot) => found(name, slot),
                _ => {}
            })?;
        }
        Ok(is_whole)
    }
}
