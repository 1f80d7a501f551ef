//! Starts or reaches a broker, and learns what the results must say about it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};

use super::admin::Admin;
use super::cluster::{Backend, Broker};
use super::embedded::Embedded;
use super::local::{self, Local};
use super::names::Names;
use super::probe::{Probe, REQUEST_TIMEOUT};
use super::run_marker::RunMarker;
use super::target::{Place, Target};
use super::timing::Sessions;
use super::warm;
use crate::broker::info::BrokerInfo;
use crate::client::secrets::hidden;
use crate::client::settings::{ClientSettings, Properties};
use crate::client::tls::Tls;
use commitbench_core::error::BadInput;
use commitbench_core::os::{interrupt, locked};

/// The broker settings that shape commit latency and recovery.
const RECORDED: [&str; 18] = [
    "group.share.delivery.count.limit",
    "group.share.partition.max.record.locks",
    "group.share.record.lock.duration.ms",
    "group.share.session.timeout.ms",
    "group.coordinator.append.linger.ms",
    "group.coordinator.threads",
    "offsets.topic.replication.factor",
    "offsets.topic.num.partitions",
    "offsets.commit.timeout.ms",
    "min.insync.replicas",
    "log.flush.interval.messages",
    "log.flush.interval.ms",
    "replica.fetch.wait.max.ms",
    "group.initial.rebalance.delay.ms",
    "group.min.session.timeout.ms",
    "group.max.session.timeout.ms",
    "group.consumer.session.timeout.ms",
    "group.consumer.heartbeat.interval.ms",
];

impl Broker {
    pub fn connect(target: &Target, mut settings: ClientSettings) -> Result<Arc<Self>> {
        let sessions = target.sessions();
        let backend = start(target, sessions, &mut settings.common)?;
        let mut broker = Self {
            info: BrokerInfo {
                kind: target.kind(),
                ..BrokerInfo::default()
            },
            warnings: Vec::new(),
            tls: settings
                .is_encrypted()
                .then(|| Tls::new(&settings.common).map(Arc::new))
                .transpose()?,
            lent: None,
            replication: target.replication,
            probe: Probe::new(&settings)?,
            settings,
            sessions,
            names: Names::new(&target.prefix),
            topics: Mutex::default(),
            groups: Mutex::default(),
            has_namespaces: false.into(),
            run_marker: Mutex::default(),
            backend,
        };
        broker.info.brokers = match &target.place {
            Place::Local(options) => broker.await_brokers(options.brokers)?,
            _ => broker.probe.await_answer()?,
        };
        broker.read_settings(target)?;
        broker.survey(target)?;
        Ok(Arc::new(broker))
    }

    pub(super) fn await_brokers(&self, brokers: usize) -> Result<usize> {
        let all = interrupt::retry(Duration::from_secs(120), || {
            let metadata = self.probe.metadata(None, Duration::from_secs(1));
            Ok(metadata
                .is_ok_and(|metadata| metadata.brokers().len() == brokers)
                .then_some(brokers))
        })?;
        all.context("Kafka's brokers did not all come up")
    }

    fn read_settings(&mut self, target: &Target) -> Result<()> {
        let Backend::Kafka { admin, local } = &self.backend else {
            return Ok(());
        };
        let all = admin
            .broker_settings(self.probe.any_broker()?)
            .unwrap_or_default();
        if all.is_empty() {
            self.warnings.push(
                "The cluster's settings and session limits could not be read, so they are not recorded. That takes the \
                 DescribeConfigs ACL on the cluster."
                    .into(),
            );
        }
        self.sessions = self.sessions.within(&all)?;
        self.info.settings = all
            .iter()
            .filter(|(key, _)| RECORDED.contains(&key.as_str()))
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect();
        // Before 4.0 a broker tells the protocol that its peers speak. Later ones tell nothing.
        self.info.version = all
            .get("inter.broker.protocol.version")
            .map(|protocol| format!("(protocol {protocol})"));
        if let (Some(local), Place::Local(options)) = (local, &target.place) {
            if let Some(unknown) = options
                .overrides
                .keys()
                .find(|key| !all.contains_key(*key) && !key.contains("listener.name."))
            {
                let suggestion = commitbench_core::suggest::did_you_mean(
                    unknown,
                    all.keys().map(String::as_str),
                );
                self.warnings.push(format!("Kafka does not list the broker property `{unknown}`, and may have ignored it.{suggestion}"));
            }
            self.info.version = Some(local.distribution.version.clone());
            self.info.settings.extend(hidden(&options.overrides));
            self.info.settings.insert(
                "jvm.options".into(),
                local::jvm_options()
                    .into_iter()
                    .filter(|option| option.starts_with("-X"))
                    .collect::<Vec<_>>()
                    .join(" "),
            );
        }
        Ok(())
    }

    /// Kafka checks the permission before it looks for the group, which here does not exist.
    fn check_may_delete_groups(&self) -> Result<()> {
        match &self.backend {
            Backend::Kafka { admin, .. } => admin.delete_group(&self.names.next()).map(drop),
            Backend::Embedded(_) => Ok(()),
        }
    }

    /// Learns what only a topic of our own can show. The topic stays, for the run marker.
    fn survey(&mut self, target: &Target) -> Result<()> {
        if let Some(name) = &target.topic {
            self.lent = match self.inspect_lent(name) {
                Err(error) if error.is::<BadInput>() && target.may_spare_topic => None,
                partitions => Some((name.clone(), partitions?)),
            };
        }
        let topic = match &self.lent {
            Some((name, _)) => name.clone(),
            None => self.make_topic(1)?,
        };
        match &target.place {
            Place::Embedded => {}
            Place::Local(options) => warm::warm(
                &self.settings.common,
                &topic,
                &self.new_group(),
                options.is_timed,
            )?,
            Place::External => {
                // Better to learn now that the run could not clear up after itself.
                if self.lent.is_none() {
                    self.delete_topic(&self.make_topic(1)?)?;
                }
                self.check_may_delete_groups()?;
                let session = self.sessions.for_run_marker();
                let run_marker =
                    RunMarker::join(&self.settings.common, &self.names, &topic, session)?;
                *locked(&self.run_marker) = Some(run_marker);
                locked(&self.groups).insert(self.names.run_marker());
            }
        }
        let metadata = self.probe.metadata(Some(&topic), REQUEST_TIMEOUT)?;
        let partition = metadata
            .topics()
            .first()
            .and_then(|topic| topic.partitions().first());
        self.info.replication_factor = partition.map(|partition| partition.replicas().len());
        self.info.round_trip_seconds = Some(self.probe.round_trip(&topic)?.as_secs_f64());
        Ok(())
    }
}

fn start(target: &Target, sessions: Sessions, common: &mut Properties) -> Result<Backend> {
    let local = match &target.place {
        Place::Embedded => {
            let embedded = Embedded::start(sessions.short)?;
            common.insert("bootstrap.servers".into(), embedded.address());
            return Ok(Backend::Embedded(embedded));
        }
        Place::Local(options) => Some(Box::new(Local::start(options, sessions.short)?)),
        Place::External => None,
    };
    if let Some(local) = &local {
        common.insert("bootstrap.servers".into(), local.address());
    }
    Ok(Backend::Kafka {
        admin: Admin::new(common, &target.prefix)?,
        local,
    })
}
