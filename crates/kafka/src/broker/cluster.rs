//! A running cluster, and the topics and groups that a run makes on it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::Offset;

use super::admin::Admin;
use super::embedded::Embedded;
use super::local::Local;
use super::names::Names;
use super::observer::Observer;
use super::probe::{Probe, REQUEST_TIMEOUT};
use super::run_marker::RunMarker;
use super::timing::Sessions;
use crate::broker::info::BrokerInfo;
use crate::broker::info::BrokerKind;
use crate::client::settings::ClientSettings;
use crate::client::tls::Tls;
use commitbench_core::os::{interrupt, locked, say};
use commitbench_core::record::{Position, Positions};

pub enum Backend {
    Embedded(Embedded),
    Kafka {
        admin: Admin,
        local: Option<Box<Local>>,
    },
}

pub struct Broker {
    pub info: BrokerInfo,
    pub warnings: Vec<String>,
    pub settings: ClientSettings,
    pub sessions: Sessions,
    pub names: Names,
    /// For the proxy, where the cluster uses TLS.
    pub tls: Option<Arc<Tls>>,
    /// The user's own topic, with its number of partitions.
    pub lent: Option<(String, u32)>,
    pub(super) replication: Option<u16>,
    pub(super) probe: Probe,
    pub(super) topics: Mutex<BTreeSet<String>>,
    pub(super) groups: Mutex<BTreeSet<String>>,
    /// Whether a program may have made topics and groups that are not listed here.
    pub(super) has_namespaces: AtomicBool,
    pub(super) run_marker: Mutex<Option<RunMarker>>,
    /// Last, so that a broker of our own outlives its clients.
    pub(super) backend: Backend,
}

/// A topic that is deleted when dropped, unless it is the user's.
pub struct Topic {
    pub name: String,
    /// As created. A scenario may add more.
    pub partitions: u32,
    /// Where each partition ended before the records that are to be read.
    pub start: Positions,
    pub is_lent: bool,
    pub broker: Arc<Broker>,
}

impl Broker {
    pub fn local(&self) -> Option<&Local> {
        match &self.backend {
            Backend::Kafka { local, .. } => local.as_deref(),
            Backend::Embedded(_) => None,
        }
    }

    pub fn address(&self) -> &str {
        self.settings
            .common
            .get("bootstrap.servers")
            .map_or("", String::as_str)
    }

    pub fn check_alive(&self) -> Result<()> {
        self.probe.await_answer().map(drop)
    }

    pub fn create_topic(self: &Arc<Self>, partitions: u32) -> Result<Topic> {
        Ok(Topic {
            name: self.make_topic(partitions)?,
            partitions,
            start: (0..partitions)
                .map(|partition| Position {
                    partition,
                    offset: 0,
                })
                .collect(),
            is_lent: false,
            broker: Arc::clone(self),
        })
    }

    /// Makes the topic for the rest of the run, unless it exists. Gives its number of partitions.
    pub(super) fn ensure_topic(&self, name: &str, partitions: u32) -> Result<u32> {
        // Asking for one topic by name could make it.
        let all = self.probe.metadata(None, REQUEST_TIMEOUT)?;
        match all.topics().iter().find(|topic| topic.name() == name) {
            Some(topic) => Ok(topic.partitions().len() as u32),
            None => self
                .make_named_topic(name.into(), partitions)
                .and(Ok(partitions)),
        }
    }

    pub(super) fn make_topic(&self, partitions: u32) -> Result<String> {
        self.make_named_topic(self.names.next(), partitions)
    }

    fn make_named_topic(&self, name: String, partitions: u32) -> Result<String> {
        match &self.backend {
            Backend::Embedded(embedded) => embedded.create_topic(&name, partitions)?,
            Backend::Kafka { admin, .. } => {
                admin.create_topic(&name, partitions, self.replication)?
            }
        }
        locked(&self.topics).insert(name.clone());
        self.await_leaders(&name, partitions)?;
        Ok(name)
    }

    pub(super) fn await_leaders(&self, topic: &str, partitions: u32) -> Result<()> {
        let ready = interrupt::retry(Duration::from_secs(60), || {
            let metadata = self.probe.metadata(Some(topic), REQUEST_TIMEOUT)?;
            let known = metadata
                .topics()
                .first()
                .map_or(0, |topic| topic.partitions().len());
            Ok((known == partitions as usize)
                .then(|| self.probe.log_bounds(topic, partitions, Offset::End).ok())
                .flatten())
        })?;
        ready
            .map(drop)
            .with_context(|| format!("topic {topic} had no leaders after 60 s"))
    }

    pub(super) fn delete_topic(&self, name: &str) -> Result<()> {
        match &self.backend {
            Backend::Embedded(embedded) => embedded.delete_topic(name)?,
            Backend::Kafka { admin, .. } => admin.delete_topic(name)?,
        }
        locked(&self.topics).remove(name);
        Ok(())
    }

    /// Names a fresh group, which `tidy` will delete.
    pub fn new_group(&self) -> String {
        let name = self.names.next();
        locked(&self.groups).insert(name.clone());
        name
    }

    /// For the names of one namespace, which `tidy` will find by it.
    pub(super) fn new_prefix(&self) -> String {
        self.has_namespaces.store(true, Relaxed);
        self.names.next_prefix()
    }

    /// Deletes what the run has made and not yet deleted.
    pub fn tidy(&self) -> Result<()> {
        let mut topics = std::mem::take(&mut *locked(&self.topics));
        let mut groups = std::mem::take(&mut *locked(&self.groups));
        locked(&self.run_marker).take();
        let Backend::Kafka { admin, .. } = &self.backend else {
            return Ok(());
        };
        if self.has_namespaces.load(Relaxed) {
            let is_ours = |name: &&str| name.starts_with(&self.names.mark());
            let (all_topics, all_groups) = (
                self.probe.metadata(None, REQUEST_TIMEOUT)?,
                self.probe.groups()?,
            );
            let names = all_topics.topics().iter().map(|topic| topic.name());
            topics.extend(names.filter(is_ours).map(String::from));
            let names = all_groups.groups().iter().map(|group| group.name());
            groups.extend(names.filter(is_ours).map(String::from));
        }
        topics
            .iter()
            .try_for_each(|topic| admin.delete_topic(topic))?;
        // A killed or static worker stays a member until its session runs out.
        let session = self.sessions.longest();
        let deadline = Instant::now() + session + Duration::from_secs(5);
        loop {
            for group in std::mem::take(&mut groups) {
                if !admin.delete_group(&group)? {
                    groups.insert(group);
                }
            }
            let Some(group) = groups.first() else {
                return Ok(());
            };
            anyhow::ensure!(Instant::now() < deadline, "group {group} still has members");
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if self.info.kind == BrokerKind::External
            && let Err(error) = self.tidy()
        {
            say(format_args!(
                "warning: {error:#}\nRun `commitbench cleanup` to remove what this run left."
            ));
        }
    }
}

impl Topic {
    /// Watches the group's offsets in the first `partitions`.
    pub fn observe(&self, group: &str, partitions: u32) -> Result<Observer> {
        Observer::start(&self.broker.settings.common, &self.name, group, partitions)
    }

    pub fn log_start(&self) -> Result<Positions> {
        self.broker
            .probe
            .log_bounds(&self.name, self.partitions, Offset::Beginning)
    }

    pub fn log_end(&self, partitions: u32) -> Result<Positions> {
        self.broker
            .probe
            .log_bounds(&self.name, partitions, Offset::End)
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        // On failure, or to be quick after Ctrl-C, the topic stays listed for `tidy`.
        if interrupt::check().is_ok() && !self.is_lent {
            let _ = self.broker.delete_topic(&self.name);
        }
    }
}
