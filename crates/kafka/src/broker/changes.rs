//! What scenarios do to a real cluster, a topic or a group from outside.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};

use super::admin::Admin;
use super::cluster::{Backend, Broker, Topic};
use super::probe::REQUEST_TIMEOUT;
use crate::broker::timing::GroupProtocol;
use crate::client::login::{LoggedIn, Open};
use crate::client::settings::config;
use crate::client::{self, offset_list};
use commitbench_core::os::interrupt;
use commitbench_core::record::{Position, Positions};

const OFFSETS_TOPIC: &str = "__consumer_offsets";

impl Broker {
    fn admin(&self) -> Result<&Admin> {
        match &self.backend {
            Backend::Kafka { admin, .. } => Ok(admin),
            Backend::Embedded(_) => bail!("the embedded broker cannot do this"),
        }
    }

    /// Gives a new group its session under KIP-848, where the client cannot ask for one. A cluster
    /// that is not ours keeps its own.
    pub fn set_session(&self, group: &str, session: Duration) -> Result<()> {
        match &self.backend {
            Backend::Embedded(embedded) => embedded.set_session(session),
            Backend::Kafka {
                admin,
                local: Some(_),
            } if session != self.sessions.in_force(GroupProtocol::Consumer) => {
                admin.set_session(group, session)?
            }
            Backend::Kafka { .. } => {}
        }
        Ok(())
    }

    pub fn prepare_share_group(&self, group: &str) -> Result<()> {
        match &self.backend {
            Backend::Kafka { admin, .. } => admin.start_share_group_at_oldest(group),
            Backend::Embedded(_) => bail!(commitbench_core::error::NoShareGroups),
        }
    }

    pub fn grow_topic(&self, topic: &Topic, partitions: u32) -> Result<()> {
        self.admin()?.grow_topic(&topic.name, partitions)?;
        self.await_leaders(&topic.name, partitions)
    }

    pub fn delete_records(&self, topic: &Topic, before: &Positions) -> Result<()> {
        self.admin()?.delete_records(&topic.name, before)
    }

    /// Only a cluster of our own, and one that can spare a node.
    pub fn can_fail_over(&self) -> bool {
        self.local().is_some() && self.info.brokers >= 3
    }

    pub fn kill_coordinator(&self, group: &str) -> Result<()> {
        let metadata = self.probe.metadata(Some(OFFSETS_TOPIC), REQUEST_TIMEOUT)?;
        let partitions = metadata
            .topics()
            .first()
            .map_or(&[][..], |topic| topic.partitions());
        // Kafka places a group by Java's hash of its name.
        let hash = group.bytes().fold(0_i32, |hash, byte| {
            hash.wrapping_mul(31).wrapping_add(byte.into())
        });
        let index = hash.checked_abs().unwrap_or(0) % partitions.len().max(1) as i32;
        let leader = partitions
            .iter()
            .find(|partition| partition.id() == index)
            .context("the group has no coordinator")?
            .leader();
        self.local()
            .context("the cluster is not ours")?
            .kill_node(leader);
        Ok(())
    }

    /// Brings back killed nodes, and waits until every replica is in step again.
    pub fn restart_nodes(&self) -> Result<()> {
        self.local()
            .context("the cluster is not ours")?
            .start_nodes()?;
        self.await_brokers(self.info.brokers)?;
        let whole = interrupt::retry(Duration::from_secs(120), || {
            let Ok(metadata) = self.probe.metadata(None, REQUEST_TIMEOUT) else {
                return Ok(None);
            };
            let mut partitions = metadata
                .topics()
                .iter()
                .flat_map(|topic| topic.partitions());
            Ok(partitions
                .all(|partition| partition.isr().len() == partition.replicas().len())
                .then_some(()))
        })?;
        whole.context("the restarted broker did not catch up")
    }
}

impl Topic {
    /// Commits from outside the group, which Kafka allows once it has no members. The embedded
    /// broker allows it only before the first member, so after that this joins for a moment.
    pub fn set_offsets(
        &self,
        group: &str,
        offsets: &[Position],
        stall_timeout: Duration,
    ) -> Result<()> {
        let outsider: LoggedIn<BaseConsumer> = config(&self.broker.settings.common)
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("session.timeout.ms", "1500")
            .set("heartbeat.interval.ms", "150")
            .open()?;

        let list = offset_list(&self.name, offsets.iter().copied());
        let set = interrupt::retry(stall_timeout, || {
            let _ = outsider.poll(Duration::ZERO);
            // A commit in the middle of joining would start the join again.
            if outsider.subscription()?.count() > outsider.assignment()?.count() {
                return Ok(None);
            }
            let is_set = outsider.commit(&list, CommitMode::Sync).is_ok();
            if !is_set && matches!(self.broker.backend, Backend::Embedded(_)) {
                outsider.subscribe(&[&self.name])?;
            }
            Ok(is_set.then_some(()))
        });
        client::close(&outsider);
        set?.context("the broker would not move the group's offsets")
    }
}
