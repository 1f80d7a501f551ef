//! An out-of-memory kill or a lost machine: nothing gets to run on the way down.

use super::definition::*;

const KILL: Fault = Fault {
    noun: "crash",
    kills: true,
    act: |runner, _, worker| {
        runner
            .kill(worker)
            .and_then(|()| runner.replace(worker))
            .and(fired("SIGKILL"))
    },
    restore: None,
};

pub static CRASH: Scenario = Scenario {
    name: "crash",
    summary: "SIGKILL a consumer, then start it again",
    in_default_run: true,
    fault: Some(KILL),
    needs: &[Need::Cycles],
    ..Scenario::BASE
};

/// Random kills miss a window of a millisecond, and seldom meet the peak.
pub static AIMED: Scenario = Scenario {
    name: "crash-aimed",
    summary: "SIGKILL a consumer at the worst moments for losses and for duplicates",
    in_default_run: true,
    fault: Some(KILL),
    needs: &[Need::Proxy, Need::Aim],
    flags: &["stall"],
    ..Scenario::BASE
};

/// The survivors get the partitions only once the dead member's session has run out.
pub static TAKEOVER: Scenario = Scenario {
    name: "takeover",
    summary: "SIGKILL a consumer (of at least two) and let the others take over",
    fault: Some(Fault {
        act: |runner, _, worker| runner.kill(worker).and(fired("SIGKILL")),
        restore: Some(|runner, _, worker| runner.replace(worker).and(fired("replaced"))),
        ..KILL
    }),
    needs: &[Need::TwoConsumers],
    ..Scenario::BASE
};

/// A failed commit does no harm until a crash finds it not yet covered.
pub static COMMIT_ERRORS: Scenario = Scenario {
    name: "commit-errors",
    summary: "Reject commits at --commit-error-rate, and crash as well",
    fault: Some(KILL),
    needs: &[Need::Proxy, Need::CommitErrors, Need::UnevenRate],
    flags: &["commit-error", "commit-error-rate"],
    ..Scenario::BASE
};

/// With no commit to go back to, `auto.offset.reset` decides, and `latest` loses the backlog.
pub static BEFORE_FIRST_COMMIT: Scenario = Scenario {
    name: "crash-before-first-commit",
    summary: "SIGKILL a new group's consumer before it has committed",
    fault: Some(KILL),
    needs: &[Need::OneFault, Need::ResetPolicy, Need::EarlyFault],
    flags: &["auto-offset-reset"],
    ..Scenario::BASE
};
