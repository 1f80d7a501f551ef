//! Exercises a freshly started Kafka. Its JVM is cold, and it makes `__consumer_offsets` on
//! first use.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord};

use crate::client::settings::{Properties, config};
use crate::client::{self, offset_list, partition_list};
use commitbench_core::os::interrupt;
use commitbench_core::record::Position;

const ROUNDS: i64 = 2000;
const LONGEST: Duration = Duration::from_secs(8);

pub fn warm(common: &Properties, topic: &str, group: &str, is_timed: bool) -> Result<()> {
    let producer: BaseProducer = config(common).set("linger.ms", "0").create()?;
    let consumer: BaseConsumer = config(common)
        .set("group.id", group)
        .set("enable.auto.commit", "false")
        .set("auto.offset.reset", "earliest")
        .create()?;
    let partition = || partition_list(topic, [0]);
    interrupt::retry(Duration::from_secs(120), || {
        Ok(consumer
            .committed_offsets(partition(), Duration::from_secs(1))
            .ok())
    })?
    .context("Kafka elected no group coordinator")?;
    consumer.assign(&partition())?;
    let started = Instant::now();
    for offset in (0..ROUNDS).take_while(|_| is_timed && started.elapsed() < LONGEST) {
        interrupt::check()?;
        // Failures here only make the warm-up shorter.
        let _ = producer.send(BaseRecord::<(), [u8]>::to(topic).payload(&[0; 100]));
        producer.poll(Duration::ZERO);
        let _ = consumer.poll(Duration::ZERO);
        let _ = consumer.commit(
            &offset_list(
                topic,
                [Position {
                    partition: 0,
                    offset,
                }],
            ),
            CommitMode::Sync,
        );
    }
    client::close(&consumer);
    Ok(())
}
