//! One record that cannot be parsed. A service may skip it, set it aside or stop, but it must not
//! lose the records around it.

use std::time::Duration;

use anyhow::Context;

use super::definition::*;
use commitbench_core::os::clock;
use commitbench_core::time::nanos;

/// A service that exits at the bad record this often would do so for ever.
const MOST_EXITS: usize = 2;
/// If this many commits do not pass the bad record, none will.
const MOST_COMMITS: u64 = 6;

pub static BAD_RECORD: Scenario = Scenario {
    name: "bad-record",
    summary: "Send one record that cannot be parsed",
    in_default_gate: true,
    fault: Fault::new("bad record", act),
    needs: &[
        Need::Gate(1),
        Need::Proxy,
        Need::UnevenRate,
        Need::Feed,
        Need::ShortBacklog,
    ],
    flags: &["stall"],
    ..Scenario::BASE
};

/// The record that was sent, and how far the service had got by then.
struct Sent {
    partition: usize,
    /// The sound records before it in its partition.
    before: u64,
    exits: usize,
    commits: u64,
}

impl Sent {
    fn is_passed(&self, runner: &Runner) -> bool {
        runner.group.passed()[self.partition] > self.before
    }

    fn is_decided(&self, runner: &Runner) -> bool {
        // A share group gives the record up in the end.
        let most_exits = MOST_EXITS + usize::from(runner.spec.delivery_limit().unwrap_or(0));
        self.is_passed(runner) || runner.history.exits() >= self.exits + most_exits
    }

    /// How many more records the service must handle to have gone beyond it.
    fn distance(&self, runner: &Runner) -> u64 {
        (self.before + 1).saturating_sub(runner.group.highest[self.partition])
    }
}

fn act(runner: &mut Runner, _: &Topic, _: WorkerId) -> Result<Outcome> {
    runner.arm_if_loss_is_forbidden();
    let limit = runner.spec.workload.stall.0.max(runner.longest_silence());
    let sent = send_alone(runner, limit / 3)?;
    await_decision(runner, &sent, limit)?;
    runner.history.notes.is_stuck = !sent.is_passed(runner);
    fired("a record that cannot be parsed")
}

/// The feed waits meanwhile. Only with no backlog is it known where in a batch the record will be,
/// and new records would come between the service's tries and put off what it does after the last.
fn send_alone(runner: &mut Runner, patience: Duration) -> Result<Sent> {
    pause_feed(runner, true)?;
    runner.wait_while_falling(patience, "its backlog to be done", |runner| {
        runner.group.backlog()
    })?;
    let feed = runner.feed.as_mut().context("it has no feed")?;
    let at = feed.send_malformed(&mut runner.group)?;
    runner.history.notes.malformed = Some((clock::now(), at));
    let sent = Sent {
        partition: at.partition as usize,
        before: runner.group.produced.records_before(at),
        exits: runner.history.exits(),
        commits: commits(runner),
    };
    runner.wait_while_falling(patience, "the records around the bad one", |runner| {
        if sent.is_decided(runner) {
            0
        } else {
            runner.group.backlog()
        }
    })?;
    pause_feed(runner, false).and(Ok(sent))
}

fn await_decision(runner: &mut Runner, sent: &Sent, limit: Duration) -> Result<()> {
    let patience = limit - limit / 3;
    // It is not stuck while it still draws nearer to the record.
    runner.wait_while_falling(patience, "a commit beyond the bad record", |runner| {
        if sent.is_decided(runner) {
            0
        } else {
            sent.distance(runner).max(1)
        }
    })?;
    // A service that has gone on to later records may just be slow to commit.
    if sent.distance(runner) == 0 {
        let longer = commit_timeout(runner).saturating_sub(patience);
        runner.wait_at_most(longer, "its next commits", |runner| {
            sent.is_decided(runner)
                || commits(runner) >= sent.commits + MOST_COMMITS
                || clock::now() > runner.group.last_handled() + nanos(limit / 2)
        })?;
    }
    Ok(())
}

fn commits(runner: &Runner) -> u64 {
    let members = runner.group.members.iter();
    members.map(|member| member.answers.count).sum()
}

fn pause_feed(runner: &mut Runner, is_paused: bool) -> Result<()> {
    runner.feed.as_mut().context("it has no feed")?.is_paused = is_paused;
    Ok(())
}
