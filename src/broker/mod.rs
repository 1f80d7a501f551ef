//! The broker under test, and the topics and groups that a run makes on it.

mod admin;
pub mod embedded;
pub mod names;
pub mod observer;
mod probe;
pub mod proxy;
pub mod timing;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rdkafka::Offset;
use tokio::runtime::Runtime;

use crate::client::settings::ClientSettings;
use crate::model::record::Positions;
use crate::model::results::{BrokerInfo, BrokerKind};
use crate::os::interrupt;
use admin::Admin;
use embedded::Embedded;
use names::Names;
use probe::{Probe, REQUEST_TIMEOUT};
use timing::GroupTiming;

fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
    });
    RUNTIME
        .as_ref()
        .map_err(|error| anyhow!("cannot start the async runtime: {error}"))
}

/// No lock here guards an invariant that a panic could break.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Which broker to use.
#[derive(Clone)]
pub enum Target {
    Embedded,
    /// Its address is in the client settings.
    External,
}

impl Target {
    pub fn kind(&self) -> BrokerKind {
        match self {
            Self::Embedded => BrokerKind::Embedded,
            Self::External => BrokerKind::External,
        }
    }
}

enum Backend {
    Embedded(Embedded),
    Kafka(Admin),
}

pub struct Broker {
    pub info: BrokerInfo,
    pub settings: ClientSettings,
    pub timing: GroupTiming,
    probe: Probe,
    names: Names,
    topics: Mutex<BTreeSet<String>>,
    groups: Mutex<Vec<String>>,
    backend: Backend,
}

/// A topic that is deleted when dropped.
pub struct Topic {
    pub name: String,
    pub partitions: u32,
    broker: Arc<Broker>,
}

impl Broker {
    pub fn connect(target: &Target, mut settings: ClientSettings) -> Result<Arc<Self>> {
        let timing = GroupTiming::default_for(target.kind());
        let backend = match target {
            Target::Embedded => {
                let embedded = Embedded::start(timing.session, timing.heartbeat())?;
                settings
                    .common
                    .insert("bootstrap.servers".into(), embedded.address());
                Backend::Embedded(embedded)
            }
            Target::External => Backend::Kafka(Admin::new(&settings.common)?),
        };
        let probe = Probe::new(&settings.common)?;
        let mut broker = Self {
            info: BrokerInfo {
                kind: target.kind(),
                brokers: probe.await_answer()?,
                ..BrokerInfo::default()
            },
            settings,
            timing,
            probe,
            names: Names::new(names::DEFAULT_PREFIX),
            topics: Mutex::default(),
            groups: Mutex::default(),
            backend,
        };
        broker.survey()?;
        Ok(Arc::new(broker))
    }

    /// Learns what only a topic of our own can show.
    fn survey(&mut self) -> Result<()> {
        let topic = self.make_topic(1)?;
        let metadata = self.probe.metadata(Some(&topic), REQUEST_TIMEOUT)?;
        let partition = metadata
            .topics()
            .first()
            .and_then(|topic| topic.partitions().first());
        self.info.replication_factor = partition.map(|partition| partition.replicas().len());
        self.info.round_trip_seconds = Some(self.probe.round_trip(&topic)?.as_secs_f64());
        self.delete_topic(&topic)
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
            broker: Arc::clone(self),
        })
    }

    fn make_topic(&self, partitions: u32) -> Result<String> {
        let name = self.names.next();
        match &self.backend {
            Backend::Embedded(embedded) => embedded.create_topic(&name, partitions)?,
            Backend::Kafka(admin) => admin.create_topic(&name, partitions)?,
        }
        locked(&self.topics).insert(name.clone());
        self.await_leaders(&name, partitions)?;
        Ok(name)
    }

    fn await_leaders(&self, topic: &str, partitions: u32) -> Result<()> {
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

    fn delete_topic(&self, name: &str) -> Result<()> {
        match &self.backend {
            Backend::Embedded(embedded) => embedded.delete_topic(name)?,
            Backend::Kafka(admin) => admin.delete_topic(name)?,
        }
        locked(&self.topics).remove(name);
        Ok(())
    }

    /// Names a fresh group, which `tidy` will delete.
    pub fn new_group(&self) -> String {
        let name = self.names.next();
        locked(&self.groups).push(name.clone());
        name
    }

    /// Deletes what the run has made and not yet deleted.
    pub fn tidy(&self) -> Result<()> {
        let topics = std::mem::take(&mut *locked(&self.topics));
        let groups = std::mem::take(&mut *locked(&self.groups));
        let Backend::Kafka(admin) = &self.backend else {
            return Ok(());
        };
        topics
            .iter()
            .try_for_each(|topic| admin.delete_topic(topic))?;
        // A killed worker stays a member until its session runs out.
        let deadline = Instant::now() + self.timing.session + Duration::from_secs(5);
        for group in groups {
            while !admin.delete_group(&group)? {
                anyhow::ensure!(Instant::now() < deadline, "group {group} still has members");
                std::thread::sleep(Duration::from_millis(200));
            }
        }
        Ok(())
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        let _ = self.tidy();
    }
}

impl Topic {
    pub fn log_start(&self) -> Result<Positions> {
        self.broker
            .probe
            .log_bounds(&self.name, self.partitions, Offset::Beginning)
    }

    pub fn log_end(&self) -> Result<Positions> {
        self.broker
            .probe
            .log_bounds(&self.name, self.partitions, Offset::End)
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        // On failure the topic stays listed, and `tidy` reports it.
        let _ = self.broker.delete_topic(&self.name);
    }
}
