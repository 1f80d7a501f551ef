//! One cell's workload and client settings: defaults filled in, contradictions refused.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::ValueEnum;

use super::flags::RunFlags;
use crate::broker::target::Target;
use crate::broker::timing::GroupTiming;
use crate::client::properties::UserSettings;
use crate::client::settings::Properties;
use crate::model::error::refuse;
use crate::model::results::{BrokerKind, Swept};
use crate::model::time::HumanDuration;
use crate::model::workload::{
    CrashPoint, GroupProtocol, Membership, OffsetReset, StoreKind, Workload,
};
use crate::run::consumer_settings::BROKER_SIDE;
use crate::run::plan::Cell;
use crate::store;

pub const PARTITIONS_PER_CONSUMER: u32 = 3;

pub fn build(
    mut flags: RunFlags,
    swept: Vec<Swept>,
    notices: &mut BTreeSet<String>,
) -> Result<(Cell, Target)> {
    let mut user = flags.cluster.settings()?;
    let has_java = flags.client.iter().any(|client| client == "java");
    if has_java {
        let polled = user
            .as_written
            .get("max.poll.records")
            .and_then(|count| count.parse().ok());
        flags.batch_size = flags.batch_size.or(polled.filter(|&count| count > 0));
        user.notices
            .retain(|notice| !notice.contains("max.poll.records"));
        for notice in user
            .notices
            .iter_mut()
            .filter(|notice| notice.contains("translated") || notice.contains("ignored"))
        {
            notice.insert_str(0, "for librdkafka, ");
        }
    }
    adopt_properties(&mut flags, &mut user.settings.consumer);
    let target = Target {
        place: flags.local.place(flags.broker, has_java, &mut user)?,
        prefix: flags.cluster.prefix.clone(),
        session: flags.local.session_timeout,
    };
    let workload = workload(&flags, &target)?;
    check_properties(&workload, &target, &mut user)?;
    notices.extend(user.notices);
    Ok((
        Cell {
            swept,
            settings: user.settings,
            written: user.as_written,
            workload,
        },
        target,
    ))
}

fn ascending(numbers: &[u64]) -> Vec<u64> {
    numbers
        .iter()
        .copied()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

fn workload(flags: &RunFlags, target: &Target) -> Result<Workload> {
    let fault_at = ascending(&flags.fault_at);
    let exact = !fault_at.is_empty();
    let default_duration = flags
        .num_records
        .is_none()
        .then_some(HumanDuration::millis(if flags.quick { 400 } else { 1000 }));
    let default_rtt = HumanDuration::millis(if target.kind() == BrokerKind::External {
        0
    } else {
        2
    });
    let workload = Workload {
        num_records: flags.num_records,
        record_size: flags.record_size,
        partitions: flags
            .partitions
            .unwrap_or(PARTITIONS_PER_CONSUMER * flags.consumers),
        consumers: flags.consumers,
        duration: flags.duration.or(default_duration),
        throughput: flags.throughput,
        batch_size: flags.batch_size.unwrap_or(100),
        commit_interval: flags.commit_interval,
        auto_commit_interval: flags.auto_commit_interval.unwrap_or(HumanDuration::millis(
            if flags.quick && !exact { 2000 } else { 5000 },
        )),
        handler_time: flags.handler_time,
        rtt: flags.rtt.unwrap_or(default_rtt),
        runs: flags
            .runs
            .unwrap_or(if flags.quick || exact { 1 } else { 6 }),
        faults: if exact {
            fault_at.len() as u32
        } else {
            flags.faults.unwrap_or(if flags.quick { 1 } else { 2 })
        },
        fault_at,
        crash_point: flags.crash_point.unwrap_or(CrashPoint::AfterHandle),
        fail_commit: ascending(&flags.fail_commit),
        commit_error: flags.commit_error.clone(),
        group_protocol: flags.group_protocol.unwrap_or(GroupProtocol::Classic),
        handler_tail: flags.handler_tail,
        handler_mode: flags.handler_mode,
        handler_threads: flags.handler_threads,
        read_ahead: flags.read_ahead,
        commit_error_rate: flags.commit_error_rate,
        outage: flags.outage,
        grace_period: flags.grace_period,
        reset_to: flags.reset_to,
        reset_partitions: flags.reset_partitions.clone(),
        auto_offset_reset: flags.auto_offset_reset.unwrap_or(OffsetReset::Earliest),
        membership: flags.membership,
        store: if flags.store.is_some() {
            StoreKind::Postgresql
        } else {
            StoreKind::Sqlite
        },
    };
    if workload.group_protocol == GroupProtocol::Consumer
        && workload
            .membership
            .is_some_and(|kind| kind != Membership::Static)
    {
        refuse!(
            "under --group-protocol consumer the broker assigns partitions. Drop --membership, or use the classic protocol."
        );
    }
    if let Some(partition) = workload
        .reset_partitions
        .iter()
        .find(|&&partition| partition >= workload.partitions)
    {
        refuse!(
            "--reset-partitions names {partition}, but the partitions are 0 to {}.",
            workload.partitions - 1
        );
    }
    if flags.crash_point.is_some() && !exact {
        refuse!(
            "--crash-point places the faults of --fault-at. Add that, or drop --crash-point for random instants."
        );
    }
    flags.store.as_deref().map(store::check_url).transpose()?;
    // Later faults may lie past the count, since replays are calls too. The first cannot.
    if let (Some(&first), Some(records)) = (workload.fault_at.first(), workload.num_records)
        && first > records
    {
        refuse!(
            "--fault-at {first} would never come, with only {records} records. Lower it or raise --num-records."
        );
    }
    Ok(workload)
}

/// Moves the user's properties that have a flag into that flag, unless it was given.
fn adopt_properties(flags: &mut RunFlags, consumer: &mut Properties) {
    let mut millis = |key: &str| Some(HumanDuration::millis(consumer.remove(key)?.parse().ok()?));
    flags.local.session_timeout = flags.local.session_timeout.or(millis("session.timeout.ms"));
    flags.auto_commit_interval = flags
        .auto_commit_interval
        .or(millis("auto.commit.interval.ms"));
    let protocol = consumer
        .remove("group.protocol")
        .and_then(|name| GroupProtocol::from_str(&name, true).ok());
    let latest = consumer
        .remove("auto.offset.reset")
        .filter(|reset| ["latest", "largest", "end"].contains(&reset.as_str()));
    flags.auto_offset_reset = flags
        .auto_offset_reset
        .or(latest.map(|_| OffsetReset::Latest));
    flags.group_protocol = flags.group_protocol.or(protocol);
}

/// Settings that would make every trial meaningless.
fn check_properties(workload: &Workload, target: &Target, user: &mut UserSettings) -> Result<()> {
    let consumer = &mut user.settings.consumer;
    if workload.auto_offset_reset == OffsetReset::Latest {
        user.notices.push("auto.offset.reset=latest applies only in the scenarios about where consumption starts. Elsewhere a fresh group would skip its backlog.".into());
    }
    let session = GroupTiming::new(target.kind(), target.session)
        .session
        .as_millis();
    let heartbeat = consumer
        .get("heartbeat.interval.ms")
        .and_then(|millis| millis.parse::<u128>().ok());
    match workload.group_protocol {
        GroupProtocol::Classic if heartbeat.is_some_and(|heartbeat| heartbeat >= session) => {
            refuse!(
                "heartbeat.interval.ms is no shorter than the session of {session} ms. Lower it or raise --session-timeout."
            );
        }
        GroupProtocol::Consumer if BROKER_SIDE.iter().any(|key| consumer.contains_key(*key)) => {
            user.notices.push("Under the consumer protocol the broker sets the heartbeat and the assignor, so yours are ignored.".into());
        }
        _ => {}
    }
    if workload.auto_commit_interval == HumanDuration::default() {
        refuse!(
            "auto.commit.interval.ms=0 turns the client's timer off. Give --auto-commit-interval instead."
        );
    }
    Ok(())
}
