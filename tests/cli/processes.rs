//! No process outlives a run, however it was started.

use crate::programs::COUNT;
use crate::support::{Sandbox, wait_for};

const CRASH: &str = "--scenario crash --partitions 1 --num-records 30 --fault-at 10";

/// A helper with no parent, session or environment that would tie it to the run.
fn sandbox_with_helper() -> Sandbox {
    let sandbox = Sandbox::new();
    let helper = r#"setsid --fork env -i /bin/sh -c 'trap "" TERM HUP; echo $$ >>pids; exec sleep 600' >/dev/null 2>&1 9>&-"#;
    std::fs::write(sandbox.path("helper.sh"), helper).unwrap();
    sandbox
}

fn survivors(sandbox: &Sandbox) -> usize {
    let is_alive = |pid: &&str| {
        std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|words| !words.is_empty())
    };
    sandbox.read("pids").lines().filter(is_alive).count()
}

#[test]
fn a_wrapper_with_a_process_group_of_its_own_dies_with_the_rest() {
    for wrapper in [
        "timeout 600",
        "setsid --fork --wait env -i COMMITBENCH_REPORT=$COMMITBENCH_REPORT",
    ] {
        let sandbox = Sandbox::new();
        std::fs::write(sandbox.path("count.sh"), format!("echo $$ >>pids; {COUNT}")).unwrap();

        sandbox
            .call(&format!(
                "run --out out {CRASH} --worker 'program={wrapper} sh count.sh'"
            ))
            .expect(0, "");
        // A survivor would have reported all 30.
        assert!((10..30).contains(&sandbox.results().harm("program").0));
        assert_eq!(survivors(&sandbox), 0, "{wrapper}");
    }
}

#[test]
fn a_detached_helper_ends_with_its_worker() {
    let sandbox = sandbox_with_helper();
    sandbox
        .call(&format!(
            "run --out out {CRASH} --grace-period 1s --worker 'a=sh helper.sh; {COUNT}'"
        ))
        .expect(0, "");
    assert_eq!(
        (sandbox.read("pids").lines().count(), survivors(&sandbox)),
        (2, 0)
    );
}

#[test]
fn nothing_outlives_a_killed_run() {
    let sandbox = sandbox_with_helper();
    let mut command =
        sandbox.command("run --out out --worker 'a=timeout 600 sh -c \"sh helper.sh; sleep 600\"'");
    let mut run = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_for("the helper", || {
        sandbox.path("pids").exists() && survivors(&sandbox) == 1
    });
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_for("the helper to end", || survivors(&sandbox) == 0);
    sandbox.await_nothing_left();
}

#[test]
fn a_service_that_daemonizes_is_told_so_and_ended() {
    let sandbox = sandbox_with_helper();
    let said = sandbox
        .call("verify --out out --broker embedded --effects stdout:done -- sh helper.sh")
        .expect(1, "");
    assert!(said.stdout.contains("as a daemon does"), "{}", said.stdout);
    assert_eq!(survivors(&sandbox), 0);
}

#[test]
fn a_payload_commands_helper_ends_with_it() {
    let sandbox = sandbox_with_helper();
    sandbox
        .call("run --dry-run --payload-cmd 'sh helper.sh; until [ -s pids ]; do sleep 0.01; done; sed s/.*/AA==/'")
        .expect(0, "");
    assert_eq!(survivors(&sandbox), 0);
}
