//! The `server.properties` of each local node.

use std::path::Path;
use std::time::Duration;

use crate::broker::timing::heartbeat;
use crate::client::settings::{Properties, properties};

/// Settings that hold the cluster together, which `--broker-property` may not replace.
pub const RESERVED: [&str; 7] = [
    "process.roles",
    "node.id",
    "controller.quorum.voters",
    "controller.listener.names",
    "inter.broker.listener.name",
    "log.dirs",
    "log.dir",
];
/// An override of these adds to ours, so that a user can open a TLS or SASL listener.
const LISTS: [&str; 3] = [
    "listeners",
    "advertised.listeners",
    "listener.security.protocol.map",
];

#[derive(Clone, Copy)]
pub struct Ports {
    pub client: u16,
    pub controller: u16,
}

/// What shapes a commit's latency stays at Kafka's defaults. Only waits are shortened.
pub fn node(
    index: usize,
    cluster: &[Ports],
    data: &Path,
    session: Duration,
    overrides: &Properties,
) -> Properties {
    let Ports { client, controller } = cluster[index];
    let voters: Vec<String> = (1..)
        .zip(cluster)
        .map(|(id, ports)| format!("{id}@127.0.0.1:{}", ports.controller))
        .collect();
    let replicas = cluster.len().min(3).to_string();
    let in_sync = if cluster.len() >= 3 { "2" } else { "1" };
    let heartbeat = heartbeat(session).as_millis().to_string();
    let session = session.as_millis();
    let mut all = properties([
        ("process.roles", "broker,controller"),
        ("node.id", &(index + 1).to_string()),
        ("controller.quorum.voters", &voters.join(",")),
        ("controller.listener.names", "CONTROLLER"),
        ("inter.broker.listener.name", "PLAINTEXT"),
        (
            "listeners",
            &format!("PLAINTEXT://127.0.0.1:{client},CONTROLLER://127.0.0.1:{controller}"),
        ),
        (
            "advertised.listeners",
            &format!("PLAINTEXT://127.0.0.1:{client}"),
        ),
        (
            "listener.security.protocol.map",
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        ),
        ("log.dirs", &data.to_string_lossy()),
        ("auto.create.topics.enable", "false"),
        ("default.replication.factor", &replicas),
        ("min.insync.replicas", in_sync),
        ("offsets.topic.replication.factor", &replicas),
        ("offsets.topic.num.partitions", "3"),
        ("transaction.state.log.replication.factor", &replicas),
        ("transaction.state.log.min.isr", in_sync),
        ("transaction.state.log.num.partitions", "3"),
        (
            "transaction.abort.timed.out.transaction.cleanup.interval.ms",
            "1000",
        ),
        ("log.segment.delete.delay.ms", "1000"),
        ("broker.session.timeout.ms", "6000"),
        ("broker.heartbeat.interval.ms", "1000"),
        ("group.initial.rebalance.delay.ms", "0"),
        ("group.min.session.timeout.ms", "500"),
        ("group.consumer.min.session.timeout.ms", "500"),
        (
            "group.consumer.max.session.timeout.ms",
            &session.max(60_000).to_string(),
        ),
        ("group.consumer.session.timeout.ms", &session.to_string()),
        ("group.consumer.min.heartbeat.interval.ms", "50"),
        ("group.consumer.heartbeat.interval.ms", &heartbeat),
        ("group.share.min.session.timeout.ms", "500"),
        (
            "group.share.max.session.timeout.ms",
            &session.max(60_000).to_string(),
        ),
        ("group.share.session.timeout.ms", &session.to_string()),
        ("group.share.min.heartbeat.interval.ms", "50"),
        ("group.share.heartbeat.interval.ms", &heartbeat),
        ("group.share.min.record.lock.duration.ms", "1000"),
        (
            "share.coordinator.state.topic.replication.factor",
            &replicas,
        ),
        ("share.coordinator.state.topic.min.isr", in_sync),
        ("share.coordinator.state.topic.num.partitions", "3"),
    ]);
    for (key, value) in overrides {
        let ours = all.get(key).filter(|_| LISTS.contains(&key.as_str()));
        all.insert(
            key.clone(),
            ours.map_or_else(|| value.clone(), |ours| format!("{ours},{value}")),
        );
    }
    all
}
