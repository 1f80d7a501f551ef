//! Things that go wrong for the harness itself.

use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;

use crate::kafka::Private;
use crate::support::{Said, Sandbox, files_in, signal, wait_for};

const LONG: &str = "--scenario steady --strategy auto --runs 100 --duration 2s";
const SHORT: &str = "--scenario steady --strategy auto --runs 1 --num-records 50";

fn spawn(sandbox: &Sandbox, flags: &str) -> Child {
    sandbox
        .command(&format!("run --out out {flags}"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// A run that has saved a trial and has a worker going.
fn under_way(sandbox: &Sandbox, flags: &str) -> Child {
    let child = spawn(sandbox, flags);
    wait_for("a trial and a worker", || {
        sandbox.saved_trials() > 0 && !sandbox.workers().is_empty()
    });
    child
}

fn interrupt(child: Child) -> Said {
    signal(child.id() as i32, Signal::INT);
    Said::from(child.wait_with_output().unwrap()).expect(130, "Interrupted")
}

#[test]
fn ctrl_c_in_a_trial_keeps_the_finished_ones() {
    let sandbox = Sandbox::new();
    assert!(interrupt(under_way(&sandbox, LONG)).stdout.contains("auto"));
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
fn ctrl_c_before_the_first_trial_leaves_nothing() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connecting = format!("--bootstrap-server {}", silent.local_addr().unwrap());
    let filling = "--scenario steady --num-records 4000000 --partitions 200";
    for flags in [&connecting, filling] {
        let sandbox = Sandbox::new();
        let child = spawn(&sandbox, flags);
        wait_for("the run to start", || {
            !files_in(&sandbox.path("tmp")).is_empty()
        });
        interrupt(child);
        assert!(!sandbox.path("out").exists());
        sandbox.await_nothing_left();
    }
}

#[test]
fn ctrl_c_among_overlapping_faults_ends_even_a_frozen_worker() {
    let sandbox = Sandbox::new();
    let child = spawn(
        &sandbox,
        "--scenario freeze --strategy async --runs 3 --session-timeout 20s --group-protocol consumer",
    );
    let is_stopped = |pid: &i32| {
        let stat = procfs::process::Process::new(*pid).and_then(|process| process.stat());
        stat.is_ok_and(|stat| stat.state == 'T')
    };
    wait_for("a frozen worker", || {
        sandbox.workers().iter().any(is_stopped)
    });
    interrupt(child);
    sandbox.await_nothing_left();
}

#[test]
#[ignore = "needs real Kafka"]
fn ctrl_c_while_kafka_starts_ends_its_jvm() {
    let sandbox = Sandbox::new();
    let child = spawn(&sandbox, "--broker local");
    wait_for("Kafka's JVM", || {
        sandbox
            .processes()
            .iter()
            .any(|(_, args)| args.contains("kafka.Kafka"))
    });
    interrupt(child);
    sandbox.await_nothing_left();
}

#[test]
fn a_killed_supervisor_leaves_nothing_running() {
    let sandbox = Sandbox::new();
    let mut child = under_way(&sandbox, LONG);
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.await_nothing_left();
    sandbox.call("report out").expect(0, "");
}

#[test]
fn a_kill_before_the_first_trial_leaves_the_folder_free() {
    let (sandbox, silent) = (
        Sandbox::new(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let mut child = spawn(
        &sandbox,
        &format!("--bootstrap-server {}", silent.local_addr().unwrap()),
    );
    wait_for("the run to start", || {
        !files_in(&sandbox.path("tmp")).is_empty()
    });
    sandbox
        .call(&format!("run --out out {SHORT}"))
        .expect(2, "a run in progress");
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.await_nothing_left();
    sandbox
        .call(&format!("run --out out {SHORT}"))
        .expect(0, "");
}

/// Runs the command `line` in a shell that has first run `setup`.
fn call_after(sandbox: &Sandbox, setup: &str, line: &str) -> Said {
    let mut shell = Command::new("bash");
    shell.args([
        "-c",
        &format!("{setup}; exec $0 {line}"),
        env!("CARGO_BIN_EXE_commitbench"),
    ]);
    Said::from(shell.current_dir(sandbox.path("")).output().unwrap())
}

fn after(sandbox: &Sandbox, setup: &str, flags: &str) -> Said {
    call_after(sandbox, setup, &format!("run --out out {flags}"))
}

#[test]
fn five_thousand_trials_are_reported_and_compared_in_256_mb() {
    let mut results: Value =
        serde_json::from_str(include_str!("../stored/v1/results.json")).unwrap();
    let stored = results["trials"].as_array().unwrap();
    let mut trials = Vec::from_iter(stored.iter().cycle().take(4950).cloned());
    for (index, trial) in trials.iter_mut().enumerate().skip(stored.len()) {
        (trial["run"], trial["timeline"]) = (index.into(), Value::Null);
    }
    (results["trials"], results["planned_trials"]) = (trials.into(), 4950.into());
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("results.json"), results.to_string()).unwrap();
    for line in ["report .", "compare . . --out change"] {
        call_after(&sandbox, "ulimit -d 250000", line).expect(0, "");
    }
}

#[test]
fn a_parent_that_ignores_sigchld_hides_no_exit() {
    let sandbox = Sandbox::new();
    after(
        &sandbox,
        "trap '' CHLD",
        "--scenario crash --strategy async --num-records 300 --fault-at 150",
    )
    .expect(0, "");
    assert_eq!(sandbox.results().harm("async"), (50, 0));
}

#[test]
fn many_consumers_run_or_are_told_of_the_limit_on_open_files() {
    let flags = "--consumers 32 --handler-time 50ms --strategy async --scenario steady --runs 1 --num-records 640";
    let sandbox = Sandbox::new();
    after(&sandbox, "ulimit -n 400", flags).expect(2, "need about 420 open files");
    after(&sandbox, "ulimit -n 420 && ulimit -Sn 64", flags).expect(0, "");
    assert_eq!(sandbox.results().figure("async", "/handled"), 640.0);
}

#[test]
fn a_frame_that_claims_two_billion_topics_ends_only_its_trial() {
    // OffsetCommit v5, with no client id, group or member.
    let frame = r"\0\0\0\x16\0\x08\0\x05\0\0\0\x01\0\0\0\0\0\0\0\x01\0\0\x7f\xff\xff\xff";
    let sandbox = Sandbox::new();
    let script =
        format!("printf '{frame}' >/dev/tcp/${{COMMITBENCH_BOOTSTRAP_SERVERS/://}}; sleep 60");
    std::fs::write(sandbox.path("client"), script).unwrap();
    sandbox
        .call("run --out out --worker 'bad=bash client' --scenario steady --runs 1")
        .expect(1, "the proxy cannot read");
    sandbox.await_nothing_left();
}

#[test]
fn a_worker_killed_from_outside_makes_its_trial_inconclusive() {
    let sandbox = Sandbox::new();
    let child = spawn(
        &sandbox,
        "--scenario restart --strategy async --num-records 60000 --fault-at 59000",
    );
    wait_for("a worker", || !sandbox.workers().is_empty());
    signal(sandbox.workers()[0], Signal::KILL);
    Said::from(child.wait_with_output().unwrap()).expect(1, "a consumer exited unexpectedly");
    assert_eq!(sandbox.results().trial("async")["status"], "inconclusive");
    sandbox.await_nothing_left();
}

#[test]
#[ignore = "needs real Kafka"]
fn a_broker_that_dies_ends_the_run_and_keeps_its_trials() {
    let (home, sandbox) = (Sandbox::new(), Sandbox::new());
    let broker = Private::start(&home, &[]);
    let child = under_way(
        &sandbox,
        &format!(
            "{LONG} --grace-period 2s --bootstrap-server {}",
            broker.address
        ),
    );
    drop(broker);
    Said::from(child.wait_with_output().unwrap()).expect(1, "commitbench cleanup");
    assert!(
        sandbox
            .results()
            .trials()
            .iter()
            .all(|trial| trial["status"] == "ok")
    );
    sandbox.call("report out").expect(0, "");
    sandbox.await_nothing_left();
    home.await_nothing_left();
}

#[test]
fn two_runs_at_once_keep_apart() {
    let sandbox = Sandbox::new();
    let first = under_way(&sandbox, LONG);
    sandbox
        .call(&format!("run --out out {SHORT}"))
        .expect(2, "never overwrites");
    sandbox.call(&format!("run {SHORT}")).expect(0, "");
    interrupt(first);
    assert!(
        sandbox
            .results()
            .trials()
            .iter()
            .all(|trial| trial["status"] == "ok" && trial["records"] != 50)
    );
    sandbox.await_nothing_left();
}

#[test]
fn closed_output_loses_no_report() {
    let sandbox = Sandbox::new();
    let mut child = spawn(&sandbox, SHORT);
    drop((child.stdout.take(), child.stderr.take()));
    assert!(child.wait().unwrap().success() && sandbox.path("out/report.html").exists());
}

#[test]
fn a_folder_that_cannot_be_written_is_refused() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("file"), "kept").unwrap();
    sandbox
        .call("run --out file/results")
        .expect(2, "Choose another folder");
    assert_eq!(sandbox.read("file"), "kept");
}

#[test]
fn too_little_disk_is_refused_before_a_broker_starts() {
    let sandbox = Sandbox::new();
    sandbox
        .call("run --out out --broker local --num-records 1000000000 --record-size 10MiB")
        .expect(2, "set TMPDIR to a larger disk");
    sandbox.await_nothing_left();
}

/// Runs `script` with a small disk of its own at `disk`, and the binary as `$0`.
fn with_small_disk(sandbox: &Sandbox, script: &str) -> Said {
    let script = format!("mkdir disk && mount -t tmpfs -o size=16m none disk && {script}");
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        &script,
        env!("CARGO_BIN_EXE_commitbench"),
    ]);
    Said::from(
        command
            .current_dir(sandbox.path(""))
            .env("TMPDIR", sandbox.path("tmp"))
            .output()
            .unwrap(),
    )
}

#[test]
#[ignore = "needs Linux mount namespaces"]
fn a_disk_that_fills_ends_the_run_and_keeps_its_trials() {
    let fill = |results: &str| {
        format!(
            "(until [ -s {results} ]; do sleep 0.1; done; while [ ! -e over ]; do cat /dev/zero >> disk/filler; sleep 0.01; done 2>/dev/null) &"
        )
    };
    let flags = "--scenario steady --strategy auto --runs 100 --duration 2s";
    for run in [
        format!(
            "{} TMPDIR=$PWD/disk $0 run --out out {flags}; status=$?",
            fill("out/results.json")
        ),
        format!(
            "{} $0 run --out disk/out {flags}; status=$?; cp -r disk/out out",
            fill("disk/out/results.json")
        ),
    ] {
        let sandbox = Sandbox::new();
        with_small_disk(
            &sandbox,
            &format!("{{ {run}; touch over; wait; exit $status; }}"),
        )
        .expect(1, "space");
        assert!(sandbox.saved_trials() > 0);
        sandbox.call("report out").expect(0, "");
        sandbox.await_nothing_left();
    }
}
