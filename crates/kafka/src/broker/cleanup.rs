//! Finds and removes what killed runs left on a cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};

use super::admin::Admin;
use super::names;
use super::probe::{Probe, REQUEST_TIMEOUT};
use super::timing::Sessions;
use crate::broker::info::BrokerKind;
use crate::client::settings::ClientSettings;
use commitbench_core::os::{interrupt, say};

/// What one run has on the cluster.
#[derive(Default)]
pub struct Leftovers {
    pub topics: Vec<String>,
    pub groups: Vec<String>,
    /// Its run marker still has a member.
    pub running: bool,
}

pub struct Cleaner {
    probe: Probe,
    admin: Admin,
    prefix: String,
}

impl Cleaner {
    pub fn connect(settings: &ClientSettings, prefix: &str) -> Result<Self> {
        let probe = Probe::new(settings)?;
        probe.await_answer()?;
        Ok(Self {
            probe,
            admin: Admin::new(&settings.common, prefix)?,
            prefix: prefix.into(),
        })
    }

    /// By run id. A run that was killed a moment ago looks alive until its run marker's session
    /// ends, so this waits that long before calling any run alive.
    pub fn find(&self) -> Result<BTreeMap<String, Leftovers>> {
        let mut runs = self.list()?;
        let any_running = |runs: &BTreeMap<String, Leftovers>| runs.values().any(|run| run.running);
        if any_running(&runs) {
            let settings = self
                .admin
                .broker_settings(self.probe.any_broker()?)
                .unwrap_or_default();
            let sessions = Sessions::new(BrokerKind::External, None).within(&settings)?;
            let wait = sessions.for_run_marker() + Duration::from_secs(3);
            say(format_args!(
                "Waiting up to {} s to see whether a run is still alive",
                wait.as_secs()
            ));
            interrupt::retry(wait, || {
                std::thread::sleep(Duration::from_millis(500));
                runs = self.list()?;
                Ok((!any_running(&runs)).then_some(()))
            })?;
        }
        Ok(runs)
    }

    fn list(&self) -> Result<BTreeMap<String, Leftovers>> {
        let mut runs: BTreeMap<String, Leftovers> = BTreeMap::new();
        for topic in self.probe.metadata(None, REQUEST_TIMEOUT)?.topics() {
            if let Some((run, _)) = names::parse(&self.prefix, topic.name()) {
                runs.entry(run.into())
                    .or_default()
                    .topics
                    .push(topic.name().into());
            }
        }
        for group in self.probe.groups()?.groups() {
            if let Some((run, serial)) = names::parse(&self.prefix, group.name()) {
                let run = runs.entry(run.into()).or_default();
                run.groups.push(group.name().into());
                run.running |=
                    serial == names::BEACON && !matches!(group.state(), "Empty" | "Dead");
            }
        }
        Ok(runs)
    }

    pub fn remove(&self, run: &Leftovers) -> Result<()> {
        run.topics
            .iter()
            .try_for_each(|topic| self.admin.delete_topic(topic))?;
        for group in &run.groups {
            // A killed worker stays a member until its session runs out.
            let deleted = interrupt::retry(Duration::from_secs(60), || {
                let deleted = self.admin.delete_group(group)?;
                std::thread::sleep(Duration::from_millis(if deleted { 0 } else { 500 }));
                Ok(deleted.then_some(()))
            })?;
            deleted.with_context(|| format!("group {group} still has members; try again later"))?;
        }
        Ok(())
    }
}
