//! One cell's workload and client settings: defaults filled in, contradictions refused.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::ValueEnum;

use super::flags::RunFlags;
use crate::driver;
use crate::model::workload::{Membership, OffsetReset, Workload};
use crate::plan::CellPlan;
use crate::plan::settings::BROKER_SIDE;
use crate::saved::results::Swept;
use commitbench_core::error::refuse;
use commitbench_core::time::HumanDuration;
use commitbench_kafka::broker::target::{Place, Target};
use commitbench_kafka::broker::timing::GroupProtocol;
use commitbench_kafka::client::properties::UserSettings;
use commitbench_kafka::client::settings::Properties;

pub fn build(
    mut flags: RunFlags,
    swept: Vec<Swept>,
    notices: &mut BTreeSet<String>,
) -> Result<(CellPlan, Target)> {
    let mut user = flags.cluster.settings()?;
    let has_apache = driver::ALL
        .iter()
        .any(|client| client.is_apache && flags.client.iter().any(|name| name == client.name));
    if has_apache {
        let polled = user
            .as_written
            .get("max.poll.records")
            .and_then(|count| count.parse().ok());
        // A buffer is filled over several polls.
        let is_a_batch = |&count: &u64| count > 0 && flags.flush_time.is_none();
        flags.batch_size = flags.batch_size.or(polled.filter(is_a_batch));
        user.adaptations
            .retain(|adaptation| adaptation.key != "max.poll.records");
    }
    let only = if has_apache { "for librdkafka, " } else { "" };
    notices.extend(
        user.adaptations
            .iter()
            .map(|adaptation| format!("{only}{}", adaptation.text)),
    );
    adopt_properties(&mut flags, &mut user.settings.consumer);
    let place = flags.local.place(flags.broker, has_apache, &mut user)?;
    let target = Target {
        topic: flags
            .program
            .topic
            .clone()
            .filter(|_| matches!(place, Place::External)),
        may_spare_topic: false,
        place,
        prefix: flags.cluster.prefix.clone(),
        session: flags.local.session_timeout,
        replication: flags.replication_factor,
    };
    check_replication(&target)?;
    let workload = workload(&flags, &target)?;
    check_properties(&workload, &target, &mut user)?;
    notices.extend(user.notices);
    Ok((
        CellPlan {
            swept,
            settings: user.settings,
            written: user.as_written,
            origins: user.origins,
            workload,
            backlog: 0,
        },
        target,
    ))
}

fn check_replication(target: &Target) -> Result<()> {
    let most = match &target.place {
        Place::Embedded => 1,
        Place::Local(options) => options.brokers,
        Place::External => usize::MAX,
    };
    match target.replication {
        Some(_) if target.topic.is_some() => {
            refuse!("--topic has its own replication. Drop --replication-factor.")
        }
        Some(copies) if usize::from(copies) > most => {
            refuse!(
                "--replication-factor {copies} needs as many brokers. Add --broker local --brokers {copies}."
            )
        }
        _ => Ok(()),
    }
}

fn workload(flags: &RunFlags, target: &Target) -> Result<Workload> {
    let workload = flags.workload(target.kind());
    let exact = !workload.fault_at.is_empty();
    if workload.group_protocol == GroupProtocol::Consumer
        && flags
            .local
            .kafka_version
            .as_ref()
            .is_some_and(|version| version.starts_with("3."))
    {
        refuse!(
            "--group-protocol consumer needs Kafka 4.0 or later. Raise --kafka-version, or use the classic protocol."
        );
    }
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
    if workload.handler_tail.share() > 1.0 + f64::EPSILON {
        refuse!("the shares of --handler-tail add up to over 100%. Lower them.");
    }
    if flags.crash_point.is_some() && !exact {
        refuse!(
            "--crash-point places the faults of --fault-at. Add that, or drop --crash-point for random instants."
        );
    }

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
    let session = target.sessions().short.as_millis();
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
    if workload.group_protocol == GroupProtocol::Consumer
        && workload.commit_error == "REBALANCE_IN_PROGRESS"
    {
        user.notices.push("Under the consumer protocol Kafka never rejects a commit with REBALANCE_IN_PROGRESS. It sends STALE_MEMBER_EPOCH.".into());
    }
    if workload.auto_commit_interval == HumanDuration::default() {
        refuse!(
            "auto.commit.interval.ms=0 turns the client's timer off. Give --auto-commit-interval instead."
        );
    }
    Ok(())
}
