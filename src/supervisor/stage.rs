//! What scenarios may do to a group.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Group;
use crate::broker::proxy::Link;
use crate::model::record::{Position, Positions};
use crate::model::time::{Nanos, nanos};
use crate::model::workload::{GroupProtocol, Membership, Workload};
use crate::os::clock;
use crate::os::process::Signal;
use crate::producer::Producer;
use crate::scenario::{Stage, Worker};

/// Records written to each added partition, and deleted unread from each expiring one.
const FEW_RECORDS: u64 = 50;
/// A poisoned record that has come this often would come for ever.
const POISON_ROUNDS: u32 = 3;

impl Group<'_> {
    fn link(&self, worker: Worker) -> Result<&Link> {
        self.members[worker]
            .link
            .as_deref()
            .context("the trial has no proxy")
    }

    fn note(&mut self, action: &'static str) {
        if let Some(fault) = self
            .faults
            .last_mut()
            .filter(|fault| !fault.action.contains(&action))
        {
            fault.action.push(action);
        }
    }

    fn recovered(&mut self, at: Option<Nanos>) {
        if let Some(fault) = self.faults.last_mut() {
            fault.recovered_at = at.filter(|&at| at > fault.at);
        }
    }

    fn poison_rounds(&self) -> u32 {
        self.members.iter().map(|member| member.poisoned.0).sum()
    }

    /// The group has committed past the poisoned record, or read on without meeting it.
    fn is_past_poison(&self) -> bool {
        let (Some(id), Some(fault)) = (self.control.poisoned(), self.faults.last()) else {
            return false;
        };
        let offsets = &self.setup.produced.partitions[id.partition as usize];
        let committed = self
            .committed_since(fault.at)
            .and_then(|offsets| offsets.get(id.partition));
        let read_on = self.active().any(|(_, member)| {
            let beyond = member
                .holding(id.partition as usize)
                .is_some_and(|held| held.next > id.sequence + 1 || held.at_end);
            beyond && member.poisoned.1 < member.assigned_at && member.assigned_at > fault.at
        });
        self.poison_rounds() > 0 && (committed > Some(offsets.offset_of(id.sequence)) || read_on)
    }
}

impl Stage for Group<'_> {
    fn workload(&self) -> &Workload {
        &self.setup.job.workload
    }

    fn workers(&self) -> Vec<Worker> {
        self.active().map(|(worker, _)| worker).collect()
    }

    fn kill(&mut self, worker: Worker) -> Result<()> {
        self.note("SIGKILL");
        self.kill_worker(worker)
    }

    fn stop(&mut self, workers: &[Worker]) -> Result<()> {
        self.note("SIGTERM");
        self.stop_workers(workers)?;
        if workers.iter().any(|&worker| self.members[worker].overdue) {
            self.note("SIGKILL after the grace period");
        }
        Ok(())
    }

    fn replace(&mut self, worker: Worker) -> Result<()> {
        let workload = self.workload();
        // Under KIP-848 a newcomer is refused while a dead member still holds its instance id.
        if (workload.group_protocol, workload.membership)
            == (GroupProtocol::Consumer, Some(Membership::Static))
            && (self.members[worker]
                .process
                .status()
                .is_some_and(|status| !status.success())
                || self.links_down_until > 0)
        {
            self.wait_until(
                clock::now() + nanos(self.setup.session + Duration::from_secs(1)),
                |_| false,
            )?;
        }
        self.start(self.members[worker].slot)
    }

    fn add_workers(&mut self, count: u32) -> Result<()> {
        self.note(if count == 1 {
            "a member joins"
        } else {
            "members join"
        });
        (0..count).try_for_each(|_| self.start(self.members.len() as u32))
    }

    fn settle(&mut self) -> Result<()> {
        self.release();
        self.wait("the group to settle", |group| {
            group.is_settled() || group.pending_fault().is_some()
        })
    }

    fn freeze_until_replaced(&mut self, worker: Worker) -> Result<()> {
        self.note("SIGSTOP, then SIGCONT");
        self.members[worker].freeze();
        self.release();
        // Bounded, since the others may be waiting for a database lock that it holds.
        let limit = clock::now() + nanos(2 * self.setup.session + Duration::from_secs(5));
        self.wait_until(limit, |group| {
            group.resumed_at().is_some() || group.pending_fault().is_some()
        })?;
        self.recovered(self.resumed_at());
        // Long enough for the new owners to overtake it.
        self.wait_until(clock::now() + nanos(super::LEAD), |_| false)?;
        self.members[worker].frozen = false;
        self.members[worker].process.signal(Signal::CONT);
        let thawed = clock::now();
        self.wait("the frozen worker to rejoin", |group| {
            let member = &group.members[worker];
            member.assigned_at > thawed
                || member.partitions() == 0
                || group.pending_fault().is_some()
        })
    }

    fn poison_next_record(&mut self) -> Result<()> {
        self.note("a record outlasts max.poll.interval.ms");
        self.control.set_poison(true);
        self.release();
        self.wait("the slow record", |group| {
            group.poison_rounds() >= POISON_ROUNDS
                || group.is_past_poison()
                || group.control.poisoned().is_none() && group.is_drained()
        })?;
        anyhow::ensure!(
            self.poison_rounds() > 0,
            "fault missed: no record was left to be slow; raise --num-records"
        );
        if !self.is_past_poison() {
            self.findings.push(format!(
                "Redelivery without end: the slow record got its consumer evicted and came back {POISON_ROUNDS} times, until the harness made it quick."
            ));
        }
        self.control.set_poison(false);
        Ok(())
    }

    fn reject_next_commit(&mut self, worker: Worker) -> Result<()> {
        self.note("next commit rejected");
        self.link(worker)?.reject_next_commit();
        Ok(())
    }

    fn cut(&mut self, workers: &[Worker], outage: Duration) -> Result<()> {
        self.note("connections cut");
        self.links_down_until = clock::now() + nanos(outage);
        workers
            .iter()
            .try_for_each(|&worker| self.link(worker).map(|link| link.cut(outage)))
    }

    fn await_commit(&mut self) -> Result<()> {
        self.release();
        // An answer that was already on its way proves nothing.
        let since = self.links_down_until.max(clock::now()) + nanos(self.workload().rtt.0);
        self.wait_until(since, |_| false)?;
        if self.setup.commits {
            let commit = |group: &Self| {
                group
                    .active()
                    .map(|(_, member)| member.acknowledged_at)
                    .filter(|&at| at > since)
                    .min()
            };
            self.wait("a commit to succeed", |group| {
                commit(group).is_some() || group.is_drained() || group.pending_fault().is_some()
            })?;
            self.recovered(commit(self));
        }
        Ok(())
    }

    fn kill_coordinator(&mut self) -> Result<bool> {
        let can = self.setup.broker.can_fail_over();
        if can {
            self.note("coordinator killed");
            self.setup.broker.kill_coordinator(self.id())?;
        }
        Ok(can)
    }

    fn restart_brokers(&mut self) -> Result<()> {
        self.setup.broker.restart_nodes()
    }

    fn reset_offsets(&mut self) -> Result<()> {
        self.note("offsets reset");
        let targets: Positions = self.setup.targets.iter().copied().collect();
        self.setup.broker.set_offsets(
            self.id(),
            self.setup.topic,
            &targets,
            self.stall_timeout(),
        )?;
        self.jumps = targets
            .iter()
            .filter(|_| !self.setup.keeps_own_offsets)
            .map(|to| (to, self.highest[to.partition as usize]))
            .collect();
        Ok(())
    }

    fn seek(&mut self) -> Result<()> {
        self.note("seek");
        self.control.ask_to_seek();
        self.release();
        let jumps = |group: &Self| {
            group
                .members
                .iter()
                .flat_map(|member| member.jumps.clone())
                .collect::<Vec<_>>()
        };
        self.wait("the seek", |group| {
            jumps(group).len() >= group.setup.targets.len()
        })?;
        self.jumps = jumps(self);
        Ok(())
    }

    fn change_group(&mut self) -> Result<()> {
        self.note("new group id");
        self.setup
            .job
            .settings
            .insert("group.id".into(), self.setup.broker.new_group());
        self.observer = self.setup.observer()?;
        Ok(())
    }

    fn add_partitions(&mut self, count: u32) -> Result<()> {
        self.note("partitions added");
        let (broker, topic) = (self.setup.broker, self.setup.topic);
        broker.grow_topic(topic, topic.partitions + count)?;
        let producer = Producer::for_pace(
            &broker.settings,
            topic,
            self.workload().record_size,
            self.setup.job.seed,
        )?;
        let added = producer.fill_added(topic.partitions + count, FEW_RECORDS)?;
        self.setup
            .produced
            .partitions
            .extend(added.partitions.into_iter().skip(topic.partitions as usize));
        // The trial then goes on until the group has got to the end of them.
        self.highest
            .resize(self.setup.produced.partitions.len(), FEW_RECORDS);
        self.observer = self.setup.observer()?;
        Ok(())
    }

    fn expire_unread(&mut self) -> Result<()> {
        self.note("unread records deleted");
        let maps = (0..)
            .zip(&self.setup.produced.partitions)
            .zip(&self.highest);
        let before = maps.map(|((partition, offsets), read)| Position {
            partition,
            offset: offsets.offset_of(offsets.records().min(read + FEW_RECORDS)),
        });
        self.setup
            .broker
            .delete_records(self.setup.topic, &before.collect())
    }
}
