//! The client settings that a trial's workers run with.

use std::time::Duration;

use super::cases::{Case, Plan};
use crate::fault::Need;
use crate::model::kinds::Input;
use crate::model::workload::{Membership, OffsetReset, Workload};
use commitbench_kafka::broker::timing::GroupProtocol;
use commitbench_kafka::broker::timing::{Sessions, heartbeat};
use commitbench_kafka::client::settings::{Properties, properties};
use commitbench_kafka::producer::{BATCH_HEADER_BYTES, stored_bytes};

/// Under the consumer protocol these are the broker's, and the client refuses them.
pub const BROKER_SIDE: [&str; 3] = [
    "session.timeout.ms",
    "heartbeat.interval.ms",
    "partition.assignment.strategy",
];

/// librdkafka's upper limit for `queued.min.messages`.
const MOST_QUEUED: u64 = 10_000_000;

fn millis(duration: Duration) -> String {
    duration.as_millis().to_string()
}

/// The user's own `max.poll.interval.ms`.
pub fn poll_limit(plan: &Plan, case: Case) -> Option<Duration> {
    let millis = plan.cells[case.cell]
        .settings
        .consumer
        .get("max.poll.interval.ms")?;
    millis.parse().ok().map(Duration::from_millis)
}

/// Whether the trial has one dynamic member and no fault.
pub fn is_undisturbed(case: Case, workload: &Workload) -> bool {
    case.scenario.fault.is_none()
        && workload.consumers == 1
        && workload.membership != Some(Membership::Static)
}

/// A short session timeout saves time in waiting for a dead member. In a trial that waits for none
/// it could only evict a live member, so such a trial gets Kafka's usual timeout.
pub fn session(plan: &Plan, case: Case, workload: &Workload, sessions: Sessions) -> Duration {
    if !sessions.is_ours(workload.group_protocol) {
        return sessions.in_force(workload.group_protocol);
    }
    let is_full = is_undisturbed(case, workload)
        || case.scenario.has(Need::FullSession)
        || case.scenario.has(Need::Restarts) && workload.membership == Some(Membership::Static);
    // A session must also hold a few round trips, and the start of every member.
    let starts = Duration::from_secs(1) + workload.consumers * Duration::from_millis(60);
    let wanted = if is_full {
        sessions.usual()
    } else {
        sessions
            .fit(starts.max(6 * workload.longest_delay()))
            .min(sessions.usual())
    };
    // The client refuses a session longer than its poll interval.
    wanted
        .min(poll_limit(plan, case).unwrap_or(Duration::MAX))
        .max(sessions.short)
}

/// A trial's settings, in its client's own names.
pub fn for_trial(plan: &Plan, case: Case, sessions: Sessions, chunk: u64) -> Properties {
    let (workload, scenario) = (&plan.workload(case), case.scenario);
    let mut settings = shared(plan, case, sessions, chunk);
    settings.extend(case.strategy.client_settings());
    if let Some(login) = plan.program_login.clone().filter(|_| case.is_program()) {
        settings.extend(login);
    }
    let mut default = |key: &str, value: String| _ = settings.entry(key.into()).or_insert(value);
    let partitions_move =
        scenario.peak_consumers(workload) > 1 || scenario.has(Need::NewPartitions);
    if scenario.fault.is_some()
        && (partitions_move || workload.num_records.is_none() && !scenario.has(Need::UnevenRate))
    {
        // A partition that starts late would otherwise wait behind 100,000 prefetched records.
        let buffer = workload.flush_time.map_or(0, |_| workload.batch_size);
        default(
            "queued.min.messages",
            (8 * chunk + u64::from(workload.read_ahead) + buffer)
                .min(MOST_QUEUED)
                .to_string(),
        );
    }
    if scenario.has(Need::SlowRecord) {
        default(
            "max.poll.interval.ms",
            millis(session(plan, case, workload, sessions)),
        );
    }
    if scenario.input == Input::Transactions {
        // librdkafka's default, but not Java's.
        default("isolation.level", "read_committed".into());
    }
    if scenario.has(Need::NewPartitions) {
        default("topic.metadata.refresh.interval.ms", "2000".into());
        if workload.auto_offset_reset == OffsetReset::Latest {
            settings.insert("auto.offset.reset".into(), "latest".into());
        }
    }
    (case.client.settings)(
        settings,
        &plan.cells[case.cell].written,
        workload,
        case.strategy.cadence,
    )
}

/// What every strategy shares. The user's properties replace the defaults.
pub fn shared(plan: &Plan, case: Case, sessions: Sessions, chunk_records: u64) -> Properties {
    let (settings, workload) = (&plan.cells[case.cell].settings, &plan.workload(case));
    let session = session(plan, case, workload, sessions);
    let chunk_bytes = chunk_records * stored_bytes(workload.record_size) + BATCH_HEADER_BYTES;
    let mut defaults = properties([
        ("auto.offset.reset", "earliest"),
        // At their defaults of 1 s and 500 ms, these two would be what a trial measures.
        ("fetch.queue.backoff.ms", "5"),
        ("fetch.wait.max.ms", "10"),
        ("max.partition.fetch.bytes", &chunk_bytes.to_string()),
    ]);
    if workload.group_protocol == GroupProtocol::Classic {
        // Members learn of a rebalance from their heartbeats.
        let pace = if is_undisturbed(case, workload) {
            session
        } else {
            sessions.short
        };
        defaults.insert("heartbeat.interval.ms".into(), millis(heartbeat(pace)));
    }
    let mut all = settings.for_consumer(defaults);
    let assignor = match workload.membership {
        Some(Membership::Eager) => Some("range"),
        Some(Membership::CooperativeSticky) => Some("cooperative-sticky"),
        Some(Membership::Static) | None => None,
    };
    all.extend(assignor.map(|name| ("partition.assignment.strategy".into(), name.into())));
    match workload.group_protocol {
        GroupProtocol::Classic => _ = all.insert("session.timeout.ms".into(), millis(session)),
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
