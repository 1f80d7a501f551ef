//! An output topic, as a `read_committed` consumer downstream sees it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::message::Headers;
use rdkafka::{Message, Offset};

use super::definition::{Effects, Found, Wiring, excerpt};
use super::listener::Listener;
use crate::model::spec::TrialSpec;
use commitbench_core::ids::Ids;
use commitbench_core::record::RecordId;
use commitbench_kafka::broker::{Broker, Tail, Topic, proxy};

pub struct Output {
    tail: Tail,
    /// Without them, each record has its input's key.
    ids: Option<Ids>,
    sample: Option<String>,
}

impl Output {
    /// Makes the topic with the trial's partitions if it is missing. `start` is its beginning or its end.
    pub fn of_service(
        broker: &Arc<Broker>,
        name: &str,
        spec: &TrialSpec,
        start: Offset,
    ) -> Result<Self> {
        let partitions = broker.ensure_topic(name, spec.workload.partitions)?;
        let tail = Tail::new(broker, name, partitions, start)?;
        Ok(Self::new(tail, Some(spec.program.ids)))
    }

    /// All that a built-in strategy has written.
    pub fn of_strategy(topic: &Topic) -> Result<Self> {
        let tail = Tail::new(
            &topic.broker,
            &topic.name,
            topic.partitions,
            Offset::Beginning,
        )?;
        Ok(Self::new(tail, None))
    }

    fn new(tail: Tail, ids: Option<Ids>) -> Self {
        Self {
            tail,
            ids,
            sample: None,
        }
    }
}

impl Effects for Output {
    fn attach(&mut self, worker: &mut Wiring) -> Result<Option<Arc<Listener>>> {
        if let Some(link) = worker.link {
            let valve = Arc::clone(worker.valve);
            link.set_output(proxy::Output {
                topic: self.tail.topic.clone(),
                admit: Box::new(move |frame| {
                    let mut ticket = valve.admit(crate::downstream::Request {
                        place: "its output topic",
                        heading: None,
                        parts: &[frame],
                        can_fail_alone: false,
                    })?;
                    Some(Box::pin(async move { ticket.pass().await }))
                }),
            });
        }
        Ok(None)
    }

    fn read(&mut self, patience: Duration, found: &mut dyn FnMut(Found)) -> Result<bool> {
        let mut is_foreign = false;
        let is_whole = self.tail.read(patience, |record| {
            let headers = record
                .headers()
                .into_iter()
                .flat_map(|headers| headers.iter());
            let parts = [record.key(), record.payload()]
                .into_iter()
                .chain(headers.map(|header| header.value));
            let records = match self.ids {
                Some(ids) => ids.find(parts.flatten()),
                None => Vec::from_iter(record.key().and_then(RecordId::from_key)),
            };
            is_foreign |= self.ids.is_none() && records.is_empty();
            records.into_iter().map(Found::Effect).for_each(&mut *found);
            self.sample
                .get_or_insert_with(|| excerpt(record.payload().unwrap_or_default()));
        })?;
        ensure!(!is_foreign, "the output holds a foreign record");
        Ok(is_whole)
    }

    fn describe(&self) -> String {
        match &self.sample {
            Some(value) => format!(
                "No output record holds the id of an input as text, in its key, its value or a header. The first is: {value}"
            ),
            None => format!(
                "No committed record has come to the topic {}",
                self.tail.topic
            ),
        }
    }
}
