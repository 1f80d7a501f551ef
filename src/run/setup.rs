//! Everything that a trial's group needs, from the plan.

use std::time::Duration;

use anyhow::{Context, Result};

use super::trial::Attempt;
use super::{consumer_settings, support};
use crate::broker::Topic;
use crate::broker::proxy::{Proxy, Rules};
use crate::client::codes;
use crate::client::settings::{Properties, properties};
use crate::model::job::Job;
use crate::model::produced::ProducedRecords;
use crate::model::record::Position;
use crate::model::results::{Cadence, Client};
use crate::model::time::HumanDuration;
use crate::model::workload::{Membership, OffsetReset, ResetTo, Workload};
use crate::os::scratch::Scratch;
use crate::scenario::{Input, Need};
use crate::strategy::Sink;
use crate::supervisor::Setup;
use crate::supervisor::launch::Program;

/// The client checks `max.poll.interval.ms` only twice a second.
const POISON_MARGIN: Duration = Duration::from_millis(1500);

impl Attempt<'_> {
    pub(super) fn setup<'a>(
        &'a self,
        scratch: &Scratch,
        topic: &'a Topic,
        produced: ProducedRecords,
        chunk: u64,
    ) -> Result<Setup<'a>> {
        let (broker, workload, scenario) =
            (&*self.engine.broker, self.workload, self.slot.scenario);
        let session = broker.session(workload.group_protocol);
        let settings = self.consumer_settings(chunk);
        if scenario.has(Need::NewPartitions) {
            // So that only the new partitions are left to the reset policy.
            let start = (0..topic.partitions)
                .map(|partition| Position {
                    partition,
                    offset: 0,
                })
                .collect();
            broker.set_offsets(
                &settings["group.id"],
                topic,
                &start,
                Duration::from_secs(30),
            )?;
        }
        let targets = targets(workload, &produced);
        Ok(Setup {
            broker,
            topic,
            program: self.program()?,
            job: Job {
                strategy: self.slot.strategy.name.into(),
                topic: topic.name.clone(),
                settings,
                workload: workload.clone(),
                ledger: scratch.path().join("ledger"),
                control: scratch.path().join("control"),
                fault_at: Vec::new(),
                fault_kills: false,
                seed: self.engine.plan.seed,
                poison_time: scenario.has(Need::Poison).then_some(HumanDuration(
                    self.poll_limit().unwrap_or(session) + POISON_MARGIN,
                )),
                seek_to: targets
                    .iter()
                    .filter(|_| scenario.has(Need::Seek))
                    .map(|to| (to.partition, to.offset))
                    .collect(),
                sink: None,
            },
            after_fault: if scenario.has(Need::ResetPolicy) {
                reset_policy(workload)
            } else {
                Properties::new()
            },
            produced,
            live_input: scenario.input == Input::Paced,
            targets,
            proxy: self.proxy()?,
            session,
            commits: self.slot.strategy.cadence != Cadence::Never,
            keeps_own_offsets: self.slot.strategy.sink == Sink::Store,
            whole_cycle_first: scenario.has(Need::Exposure) && workload.runs > 1,
        })
    }

    fn program(&self) -> Result<Program<'_>> {
        let (plan, broker) = (&self.engine.plan, &self.engine.broker);
        Ok(match self.slot.client {
            Client::Rust => Program::Rust(&self.engine.program),
            Client::Command => Program::Command(
                plan.worker_command
                    .as_deref()
                    .context("no --worker-cmd was given")?,
            ),
            Client::Java => Program::Java {
                build: self
                    .engine
                    .java
                    .as_ref()
                    .context("the Java worker was not built")?,
                written: &plan.cells[self.slot.cell].written,
                // Past the proxy, so that its commits are not counted as the trial's.
                warm_up: properties([
                    ("group.id", &broker.new_group()),
                    ("bootstrap.servers", broker.address()),
                    ("enable.auto.commit", "false"),
                    ("auto.offset.reset", "earliest"),
                ]),
            },
        })
    }

    /// The user's own `max.poll.interval.ms`.
    fn poll_limit(&self) -> Option<Duration> {
        let millis = self.engine.plan.cells[self.slot.cell]
            .settings
            .consumer
            .get("max.poll.interval.ms")?;
        millis.parse().ok().map(Duration::from_millis)
    }

    fn consumer_settings(&self, chunk: u64) -> Properties {
        let (broker, workload, scenario) = (&self.engine.broker, self.workload, self.slot.scenario);
        let alone = scenario.peak_consumers(workload) == 1
            && workload.membership != Some(Membership::Static);
        let calm = alone && scenario.fault.is_none() && self.engine.plan.target.session.is_none();
        let mut timing = if calm {
            broker.limits.calm()
        } else {
            broker.timing
        };
        // The client refuses a session longer than this.
        timing.session = timing
            .session
            .min(self.poll_limit().unwrap_or(Duration::MAX))
            .max(broker.timing.session.min(timing.session));
        let mut settings = consumer_settings::shared(
            &self.engine.plan.cells[self.slot.cell].settings,
            workload,
            timing,
            chunk,
        );
        settings.extend(self.slot.strategy.client_settings());
        settings.insert("group.id".into(), broker.new_group());
        let moves = scenario.peak_consumers(workload) > 1 || scenario.has(Need::NewPartitions);
        if scenario.fault.is_some()
            && (moves || workload.num_records.is_none() && !scenario.has(Need::Stalls))
        {
            // A partition that starts late would otherwise wait behind 100,000 prefetched records.
            settings
                .entry("queued.min.messages".into())
                .or_insert_with(|| (8 * chunk + u64::from(workload.read_ahead)).to_string());
        }
        if scenario.has(Need::Poison) && self.poll_limit().is_none() {
            settings.insert(
                "max.poll.interval.ms".into(),
                broker
                    .session(workload.group_protocol)
                    .as_millis()
                    .to_string(),
            );
        }
        if scenario.input == Input::Transactions {
            // librdkafka's default, but not Java's.
            settings
                .entry("isolation.level".into())
                .or_insert("read_committed".into());
        }
        if scenario.has(Need::NewPartitions) {
            settings.extend(reset_policy(workload));
            settings
                .entry("topic.metadata.refresh.interval.ms".into())
                .or_insert("2000".into());
        }
        settings
    }

    fn proxy(&self) -> Result<Option<Proxy>> {
        let workload = self.workload;
        let rules = Rules {
            rtt: workload.rtt.0,
            reject: workload.fail_commit.clone(),
            reject_share: if self.slot.scenario.has(Need::CommitErrors) {
                workload.commit_error_rate
            } else {
                0.0
            },
            seed: self.engine.plan.seed.wrapping_add(self.slot.run.into()),
            error: codes::by_name(&workload.commit_error).context("unknown --commit-error")?,
        };
        Ok(support::injection(self.slot, workload).map(|_| Proxy::new(rules)))
    }
}

fn reset_policy(workload: &Workload) -> Properties {
    let place = if workload.auto_offset_reset == OffsetReset::Latest {
        "latest"
    } else {
        "earliest"
    };
    properties([("auto.offset.reset", place)])
}

fn targets(workload: &Workload, produced: &ProducedRecords) -> Vec<Position> {
    let chosen = |partition: &u32| {
        workload.reset_partitions.is_empty() || workload.reset_partitions.contains(partition)
    };
    let target = |partition: u32| {
        let end = produced.partitions[partition as usize].end_offset();
        let offset = match workload.reset_to {
            ResetTo::Earliest => 0,
            ResetTo::Latest => end,
            ResetTo::Offset(offset) => offset.min(end),
        };
        Position { partition, offset }
    };
    (0..workload.partitions)
        .filter(chosen)
        .map(target)
        .collect()
}
