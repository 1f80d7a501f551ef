//! What a history shows of a user's program, apart from its counts.

use crate::history::History;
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
    let program = &history.spec.program;
    let samples = program.habits.yields.by_sample();
    Program {
        library: LIBRARIES
            .into_iter()
            .find(is_named)
            .map(|(_, library)| library),
        reach: program.reach,
        shares_partitions: history.spec.workload.shares_partitions,
        filtered_samples: samples.iter().filter(|&&effects| effects == 0).count(),
        most_effects: samples.iter().copied().max().unwrap_or(1),
        hidden_changes: notes.hidden_changes,
    }
}
