//! An output topic, as a `read_committed` consumer downstream sees it.

use std::time::Duration;

use anyhow::Result;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Offset};

use super::definition::{Effects, Found, excerpt};
use super::outputs::Setting;
use crate::sink::Kind;
use commitbench_core::ids::Ids;
use commitbench_kafka::broker::Tail;

pub struct Output {
    name: String,
    tail: Tail,
    ids: Ids,
    sample: Option<String>,
}

impl Output {
    /// Makes the topic with the trial's partitions if it is missing.
    pub fn new(name: &str, trial: &Setting) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            tail: trial.tail(name, Offset::End)?,
            ids: trial.ids,
            sample: None,
        })
    }
}

/// Its key, its value and the values of its headers.
pub fn parts_of<'a>(record: &'a BorrowedMessage) -> Vec<&'a [u8]> {
    let headers = record
        .headers()
        .into_iter()
        .flat_map(|headers| headers.iter());
    let parts = [record.key(), record.payload()].into_iter();
    parts
        .chain(headers.map(|header| header.value))
        .flatten()
        .collect()
}

impl Effects for Output {
    fn read(&mut self, patience: Duration, found: &mut dyn FnMut(Found)) -> Result<bool> {
        self.tail.read(patience, |record| {
            for id in self.ids.find(parts_of(record)) {
                found(Found::Effect(id, Kind::of("", record.payload())));
            }
            self.sample
                .get_or_insert_with(|| excerpt(record.payload().unwrap_or_default()));
        })
    }

    fn describe(&self) -> String {
        match &self.sample {
            Some(value) => format!(
                "No output record holds the id of an input as text, in its key, its value or a header. The first is: {value}"
            ),
            None => format!("No committed record has come to the topic {}", self.name),
        }
    }
}
