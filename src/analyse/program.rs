//! What a history shows of a user's program, apart from its counts.

use super::service;
use crate::history::History;
use crate::model::event::Event;
use crate::model::workload::OffsetReset;
use crate::saved::program::{Library, Program};

/// A part of a name that the client sends. A library's own name comes before a client id that hints at one.
const LIBRARIES: [(&str, Library); 11] = [
    ("rdkafka", Library::Librdkafka),
    ("confluent-kafka", Library::Librdkafka),
    ("apache-kafka-java", Library::Java),
    ("kgo", Library::FranzGo),
    ("sarama", Library::Sarama),
    ("kafka-python", Library::KafkaPython),
    ("segmentio", Library::KafkaGo),
    ("RoundRobinAssigner", Library::Kafkajs),
    ("NestReplyPartitionAssigner", Library::Kafkajs),
    ("aiokafka", Library::Aiokafka),
    ("faststream", Library::Faststream),
];

pub fn describe(history: &History) -> Program {
    let (notes, seen) = (&history.notes, &history.notes.seen);
    let is_named = |(part, _): &(&str, Library)| seen.names.iter().any(|name| name.contains(part));
    let exits = history.workers.iter().filter(|worker| worker.ended_unasked);
    Program {
        library: LIBRARIES
            .into_iter()
            .find(is_named)
            .map(|(_, library)| library),
        transacts: history
            .entries()
            .any(|entry| matches!(entry.event, Event::WireTransactionEnd { .. })),
        other_topics: seen.other_topics.iter().cloned().collect(),
        reset: reset(history),
        restarts: exits.filter(|_| notes.failure.is_none()).count() as u64,
        commits_passed: notes.commits_passed,
        buffering: service::buffering(history),
        hidden_changes: notes.hidden_changes,
    }
}

/// With no offsets to go by, a second group's fetches cannot be told from the trial's.
fn reset(history: &History) -> Option<OffsetReset> {
    let is_clear = !history.spec.seeds_offsets && history.notes.seen.groups.len() == 1;
    let mut entries = history.workers.first().filter(|_| is_clear)?.entries.iter();
    entries.find_map(|entry| match entry.event {
        Event::WireStart(at) if history.produced.records_before(at) > 0 => {
            Some(OffsetReset::Latest)
        }
        Event::WireStart(_) => Some(OffsetReset::Earliest),
        _ => None,
    })
}
