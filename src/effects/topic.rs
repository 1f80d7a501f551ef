//! An output topic, as a `read_committed` consumer downstream sees it. A stall keeps the worker's
//! produce requests waiting in the proxy.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::message::Headers;
use rdkafka::{Message, Offset};

use super::definition::{Effects, Found, excerpt};
use super::listener::Listener;
use crate::broker::proxy::{self, Link};
use crate::broker::{Broker, Tail, Topic};
use crate::history::WorkerId;
use crate::ledger::Ledger;
use crate::model::ids::Ids;
use crate::model::job::Job;
use crate::model::record::RecordId;

pub struct Output {
    tail: Tail,
    /// Without them, each record has its input's key.
    ids: Option<Ids>,
    sample: Option<String>,
    /// By worker.
    links: Vec<Option<Arc<Link>>>,
}

impl Output {
    /// Makes the topic with `partitions` if it is missing. What it already holds is passed over.
    pub fn of_service(broker: &Arc<Broker>, name: &str, partitions: u32, ids: Ids) -> Result<Self> {
        let partitions = broker.ensure_topic(name, partitions)?;
        Ok(Self::new(
            Tail::new(broker, name, partitions, Offset::End)?,
            Some(ids),
        ))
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
            links: Vec::new(),
        }
    }

    /// Says whether the worker has a link.
    fn set(&self, worker: WorkerId, output: proxy::Output) -> bool {
        self.links[worker]
            .as_ref()
            .map(|link| link.set_output(output))
            .is_some()
    }
}

impl Effects for Output {
    fn attach(
        &mut self,
        _: &Job,
        _: &Arc<Ledger>,
        link: Option<&Arc<Link>>,
    ) -> Result<Option<Arc<Listener>>> {
        self.links.push(link.cloned());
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

    fn stall(&mut self, worker: WorkerId) -> Result<bool> {
        Ok(self.set(worker, proxy::Output::Waits))
    }

    fn release(&mut self, worker: WorkerId) -> Result<()> {
        self.set(worker, proxy::Output::Passes);
        Ok(())
    }

    fn discard(&mut self, worker: WorkerId) -> Result<()> {
        self.set(worker, proxy::Output::IsDropped);
        Ok(())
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
