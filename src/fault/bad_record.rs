//! One record that cannot be parsed. A service may skip it, set it aside or stop, but it must not
//! lose the records around it.

use std::time::Duration;

use anyhow::Context;

use super::definition::*;
use crate::model::time::nanos;
use crate::os::clock;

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

fn act(runner: &mut Runner, _: &Topic, _: WorkerId) -> Result<Outcome> {
    runner.arm_if_loss_is_forbidden();
    let limit = runner.spec.workload.stall.0.max(runner.longest_silence());
    let (unfed, fed) = (limit / 3, limit - limit / 3);
    let backlog =
        |runner: &Runner| (runner.group.produced.records()).saturating_sub(runner.group.progress());
    // Only with no backlog is it known where in a batch the record will be.
    pause_feed(runner, true)?;
    runner.wait_while_falling(unfed, "its backlog to be done", backlog)?;
    let feed = runner.feed.as_mut().context("it has no feed")?;
    let at = feed.send_malformed(&mut runner.group)?;
    runner.history.notes.malformed = Some((clock::now(), at));

    let (partition, before) = (
        at.partition as usize,
        runner.group.produced.records_before(at),
    );
    let exits = |runner: &Runner| runner.history.exits();
    let is_passed = |runner: &Runner| runner.group.passed()[partition] > before;
    let commits = |runner: &Runner| -> u64 {
        let members = runner.group.members.iter();
        members.map(|member| member.answers.count).sum()
    };
    let (most_exits, enough_commits) = (
        // A share group gives the record up in the end.
        exits(runner) + MOST_EXITS + usize::from(runner.spec.delivery_limit().unwrap_or(0)),
        commits(runner) + MOST_COMMITS,
    );
    let is_decided = |runner: &Runner| is_passed(runner) || exits(runner) >= most_exits;
    let unless_decided = |runner: &Runner, left| if is_decided(runner) { 0 } else { left };
    // New records would come between its tries, and so put off what it does after the last.
    runner.wait_while_falling(unfed, "the records around the bad one", |runner| {
        unless_decided(runner, backlog(runner))
    })?;
    pause_feed(runner, false)?;
    // It is not stuck while it still draws nearer to the record.
    runner.wait_while_falling(fed, "a commit beyond the bad record", |runner| {
        unless_decided(
            runner,
            1 + before.saturating_sub(runner.group.highest[partition]),
        )
    })?;
    // A service that has gone on to later records may just be slow to commit.
    if runner.group.highest[partition] > before {
        let longer = commit_timeout(runner).saturating_sub(fed);
        runner.wait_at_most(longer, "its next commits", |runner| {
            is_decided(runner) || commits(runner) >= enough_commits || is_idle(runner, limit / 2)
        })?;
    }
    runner.history.notes.is_stuck = !is_passed(runner);
    fired("a record that cannot be parsed")
}

fn pause_feed(runner: &mut Runner, is_paused: bool) -> Result<()> {
    runner.feed.as_mut().context("it has no feed")?.is_paused = is_paused;
    Ok(())
}

fn is_idle(runner: &Runner, time: Duration) -> bool {
    clock::now() > runner.group.last_handled() + nanos(time)
}
