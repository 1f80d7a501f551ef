//! A service's output topic, as a `read_committed` consumer downstream sees it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rdkafka::message::Headers;
use rdkafka::{Message, Offset};

use super::reader::{Reader, excerpt};
use crate::broker::{Broker, Tail};
use crate::model::ids::Ids;
use crate::model::record::RecordId;

pub struct Output {
    tail: Tail,
    ids: Ids,
    sample: Option<String>,
}

impl Output {
    /// Makes the topic with `partitions` if it is missing. What it already holds is passed over.
    pub fn open(broker: &Arc<Broker>, name: &str, partitions: u32, ids: Ids) -> Result<Self> {
        let partitions = broker.ensure_topic(name, partitions)?;
        Ok(Self {
            tail: Tail::new(broker, name, partitions, Offset::End)?,
            ids,
            sample: None,
        })
    }
}

impl Reader for Output {
    fn read(&mut self, patience: Duration, found: &mut Vec<RecordId>) -> Result<bool> {
        self.tail.read(patience, |record| {
            let headers = record
                .headers()
                .into_iter()
                .flat_map(|headers| headers.iter())
                .map(|header| header.value);
            found.extend(
                self.ids.find(
                    [record.key(), record.payload()]
                        .into_iter()
                        .chain(headers)
                        .flatten(),
                ),
            );
            self.sample
                .get_or_insert_with(|| excerpt(record.payload().unwrap_or_default()));
        })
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
