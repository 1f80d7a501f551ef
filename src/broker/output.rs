//! Reads a topic as a `read_committed` consumer downstream would.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset};

use super::cluster::Topic;
use crate::client::settings::config;
use crate::client::{self, partition_list, positions_in};
use crate::model::record::{Positions, RecordId};
use crate::os::interrupt;

impl Topic {
    /// `stall_timeout` must cover a transaction that a killed worker left to time out.
    pub fn each_committed(
        &self,
        stall_timeout: Duration,
        mut found: impl FnMut(RecordId),
    ) -> Result<()> {
        let reader: BaseConsumer = config(&self.broker.settings.common)
            // The client wants a group even to read by itself. It never joins or commits.
            .set("group.id", self.broker.names.next())
            .set("enable.auto.commit", "false")
            .set("isolation.level", "read_committed")
            .set("enable.partition.eof", "true")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "5")
            .create()?;
        let mut partitions = partition_list(&self.name, 0..self.partitions);
        partitions.set_all_offsets(Offset::End)?;
        let settled = interrupt::retry(stall_timeout, || {
            let stable = reader.offsets_for_times(partitions.clone(), Duration::from_secs(5));
            let stable: Positions = stable.iter().flat_map(positions_in).collect();
            Ok(self
                .log_end(self.partitions)
                .is_ok_and(|end| end == stable)
                .then_some(()))
        })?;
        settled.context("a transaction on the output topic never ended")?;

        partitions.set_all_offsets(Offset::Beginning)?;
        reader.assign(&partitions)?;
        let (mut unfinished, mut heard) = (self.partitions, Instant::now());
        while unfinished > 0 {
            interrupt::check()?;
            ensure!(
                heard.elapsed() < stall_timeout,
                "the output topic could not be read to its end"
            );
            match reader.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => found(
                    message
                        .key()
                        .and_then(RecordId::from_key)
                        .context("the output holds a foreign record")?,
                ),
                Some(Err(KafkaError::PartitionEOF(_))) => unfinished -= 1,
                _ => continue,
            }
            heard = Instant::now();
        }
        client::close(&reader);
        Ok(())
    }
}
