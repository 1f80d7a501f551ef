//! The client settings that a trial's workers run with.

use std::time::Duration;

use crate::broker::timing::GroupTiming;
use crate::client::settings::{ClientSettings, Properties, properties};
use crate::model::workload::{GroupProtocol, Membership, Workload};
use crate::producer::{BATCH_HEADER_BYTES, stored_bytes};

/// Under the consumer protocol these are the broker's, and the client refuses them.
pub const BROKER_SIDE: [&str; 3] = [
    "session.timeout.ms",
    "heartbeat.interval.ms",
    "partition.assignment.strategy",
];

fn millis(duration: Duration) -> String {
    duration.as_millis().to_string()
}

/// What every strategy shares. The user's properties replace the defaults.
pub fn shared(
    settings: &ClientSettings,
    workload: &Workload,
    timing: GroupTiming,
    chunk_records: u64,
) -> Properties {
    let chunk_bytes = chunk_records * stored_bytes(workload.record_size) + BATCH_HEADER_BYTES;
    let mut defaults = properties([
        ("auto.offset.reset", "earliest"),
        // At their defaults of 1 s and 500 ms, these two would be what a trial measures.
        ("fetch.queue.backoff.ms", "5"),
        ("fetch.wait.max.ms", "10"),
        ("max.partition.fetch.bytes", &chunk_bytes.to_string()),
    ]);
    if workload.group_protocol == GroupProtocol::Classic {
        defaults.insert("heartbeat.interval.ms".into(), millis(timing.heartbeat()));
    }
    let mut all = settings.for_consumer(defaults);
    let assignor = match workload.membership {
        Some(Membership::Eager) => Some("range"),
        Some(Membership::CooperativeSticky) => Some("cooperative-sticky"),
        Some(Membership::Static) | None => None,
    };
    all.extend(assignor.map(|name| ("partition.assignment.strategy".into(), name.into())));
    match workload.group_protocol {
        GroupProtocol::Classic => all.extend(properties([(
            "session.timeout.ms",
            &millis(timing.session),
        )])),
        GroupProtocol::Consumer => all.retain(|key, _| !BROKER_SIDE.contains(&key.as_str())),
    }
    all.extend(properties([
        (
            "auto.commit.interval.ms",
            &millis(workload.auto_commit_interval.0),
        ),
        ("enable.partition.eof", "true"),
        (
            "group.protocol",
            match workload.group_protocol {
                GroupProtocol::Classic => "classic",
                GroupProtocol::Consumer => "consumer",
            },
        ),
    ]));
    all
}
