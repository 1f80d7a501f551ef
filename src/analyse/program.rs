//! What a history shows of a user's program, apart from its counts.

use super::{counts, service};
use crate::history::History;
use crate::model::workload::OffsetReset;
use crate::saved::program::{BadRecord, Library, Program};
use commitbench_core::event::Event;
use commitbench_core::ids::MALFORMED;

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
        other_topics: seen.other_topics.iter().cloned().collect(),
        reset: reset(history),
        restarts: if notes.failure.is_none() {
            history.exits() as u64
        } else {
            0
        },
        revivals: notes.revivals,
        reach: program.reach,
        shares_partitions: history.spec.workload.shares_partitions,
        steps: program.step_count,
        steps_left_out: program.habits.steps_left_out,
        downstream: program.step.shape().map(|shape| shape.place.clone()),
        filtered_samples: samples.iter().filter(|&&effects| effects == 0).count(),
        most_effects: samples.iter().copied().max().unwrap_or(1),
        usual_outputs: program.habits.usual_outputs.iter().cloned().collect(),
        set_aside: if program.learns_habits {
            Default::default()
        } else {
            notes.set_aside.clone()
        },
        left_aside: counts::only_set_aside(history).len() as u64,
        bad_record: bad_record(history),
        commits_passed: notes.commits_passed,
        buffering: service::buffering(history),
        hidden_changes: notes.hidden_changes,
    }
}

fn bad_record(history: &History) -> Option<BadRecord> {
    let notes = &history.notes;
    notes.malformed.filter(|_| notes.failure.is_none())?;
    let saw = |event| history.entries().any(|entry| entry.event == event);
    Some(match notes.is_stuck {
        true if history.exits() > 0 => BadRecord::Exits,
        true => BadRecord::Stops,
        false if saw(Event::SetAside(MALFORMED)) => BadRecord::SetAside,
        false if saw(Event::HandledMalformed) => BadRecord::Handled,
        false => BadRecord::Skipped,
    })
}

/// With no offsets to go by, a second group's fetches cannot be told from the trial's.
fn reset(history: &History) -> Option<OffsetReset> {
    let is_clear = !history.spec.seeds_offsets
        && !history.spec.workload.shares_partitions
        && history.notes.seen.groups.len() == 1;
    let mut entries = history.workers.first().filter(|_| is_clear)?.entries.iter();
    entries.find_map(|entry| match entry.event {
        Event::WireStart(at) if history.produced.records_before(at) > 0 => {
            Some(OffsetReset::Latest)
        }
        Event::WireStart(_) => Some(OffsetReset::Earliest),
        _ => None,
    })
}
