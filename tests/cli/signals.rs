use std::process::{Child, Stdio};

use rustix::process::Signal;

use crate::support::{Said, Sandbox, signal, wait_for};

/// A run that has saved a trial and has a worker going.
fn under_way(sandbox: &Sandbox) -> Child {
    let mut command =
        sandbox.command("run --out out --scenario steady --strategy auto --runs 100 --duration 2s");
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_for("a trial and a worker", || {
        sandbox.saved_trials() > 0 && !sandbox.workers().is_empty()
    });
    child
}

#[test]
fn ctrl_c_keeps_finished_trials_and_leaves_nothing_running() {
    let sandbox = Sandbox::new();
    let child = under_way(&sandbox);
    signal(child.id() as i32, Signal::INT);
    let said = Said::from(child.wait_with_output().unwrap()).expect(130, "Interrupted");
    assert!(said.stdout.contains("auto"));
    assert!(
        sandbox
            .results()
            .trials()
            .iter()
            .all(|trial| trial["status"] == "ok")
    );
    assert!(sandbox.path("out/charts/throughput.png").exists());
    sandbox.await_nothing_left();
}

#[test]
fn a_killed_supervisor_leaves_nothing_running() {
    let sandbox = Sandbox::new();
    let mut child = under_way(&sandbox);
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.await_nothing_left();
    sandbox.call("report out").expect(0, "");
}
