//! Stalls and fails a worker's writes, topic by topic.

use std::pin::Pin;

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ProduceResponse;

use super::{InFlightRequest, Tap};
use crate::broker::proxy::rejection::not_written;
use commitbench_core::os::locked;

/// Ends once a write may go on to the broker, or with `false` if it is to be discarded.
pub type Permit = Pin<Box<dyn Future<Output = bool> + Send>>;

pub enum Admission {
    Passes,
    Waits(Permit),
    /// With an error that no client retries by itself, so that the program gets to hear of it.
    Fails,
}

/// Is shown each topic of a write, with its batches.
pub type Admit = Box<dyn Fn(&str, &[&[u8]]) -> Admission + Send + Sync>;

impl Tap {
    /// Takes the topics that fail out of a write, and gives what the rest must wait for.
    pub fn admit_write(&self, asked: &mut InFlightRequest) -> Result<Vec<Permit>> {
        let (Some(mut write), mut permits) = (asked.request.produce(), Vec::new()) else {
            return Ok(Vec::new());
        };
        let topics = write
            .topic_data
            .iter()
            .map(|topic| self.wire.own_name(&topic.name).to_owned());
        locked(&self.wire.seen).outputs.extend(topics);
        let Some(admit) = self.admit.get() else {
            return Ok(permits);
        };
        write.topic_data.retain(|topic| {
            let batches =
                (topic.partition_data.iter()).filter_map(|partition| partition.records.as_deref());
            match admit(self.wire.own_name(&topic.name), &Vec::from_iter(batches)) {
                Admission::Passes => {}
                Admission::Waits(permit) => permits.push(permit),
                Admission::Fails => {
                    asked
                        .refused
                        .push(not_written(topic, ResponseError::UnknownServerError.code()));
                    return false;
                }
            }
            true
        });
        let is_disturbed = !permits.is_empty() || !asked.refused.is_empty();
        locked(&self.wire.seen).writes_without_acks |= is_disturbed && write.acks == 0;
        match write.topic_data.is_empty() {
            _ if asked.refused.is_empty() => {}
            true => asked.own_answer = Some(asked.request.encode(&ProduceResponse::default())?),
            false => asked.outgoing = asked.request.with_body(&write)?,
        }
        Ok(permits)
    }
}

impl InFlightRequest {
    /// The answer, with those for the topics that were taken out.
    pub fn completed(&self, answer: Bytes) -> Result<Bytes> {
        if self.refused.is_empty() {
            return Ok(answer);
        }
        let mut body: ProduceResponse = self.request.decode(&answer)?;
        body.responses.extend(self.refused.clone());
        self.request.encode(&body)
    }
}
