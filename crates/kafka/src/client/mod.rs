//! The Kafka client, as the workers and the supervisor use it.

pub mod codes;
pub mod java;
pub mod login;
pub mod properties;
pub mod queue;
pub mod secrets;
pub mod settings;
pub mod tls;

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::{Offset, TopicPartitionList};

use commitbench_core::record::Position;

pub fn offset_list(
    topic: &str,
    positions: impl IntoIterator<Item = Position>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for position in positions {
        let mut element = list.add_partition(topic, position.partition as i32);
        // Fails only for a negative offset, which then stays unset and is left out.
        let _ = element.set_offset(Offset::Offset(position.offset));
    }
    list
}

pub fn partition_list(
    topic: &str,
    partitions: impl IntoIterator<Item = u32>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for partition in partitions {
        list.add_partition(topic, partition as i32);
    }
    list
}

/// The elements of `list` that hold an offset and no error.
pub fn positions_in(list: &TopicPartitionList) -> impl Iterator<Item = Position> {
    list.elements()
        .into_iter()
        .filter_map(|element| match (element.error(), element.offset()) {
            (Ok(()), Offset::Offset(offset)) => Some(Position {
                partition: element.partition() as u32,
                offset,
            }),
            _ => None,
        })
}

/// Closes as dropping would, but without rounding the time up to the drop's 100 ms poll.
pub fn close<C: ConsumerContext>(consumer: &BaseConsumer<C>) {
    if consumer.close_queue().is_ok() {
        while !consumer.closed() {
            let _ = consumer.poll(Duration::from_millis(1));
        }
    }
}

/// Waits a little for a thread that is closing a client. With the broker gone a close can take
/// most of a minute, and nothing depends on it.
pub fn join_briefly(thread: std::thread::JoinHandle<()>) {
    let started = std::time::Instant::now();
    while !thread.is_finished() && started.elapsed() < Duration::from_secs(2) {
        std::thread::sleep(Duration::from_millis(1));
    }
}
