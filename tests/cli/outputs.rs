//! No command replaces a file of the user's, and the files of one folder agree.

use std::fs;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::services::service;
use crate::support::{Said, Sandbox, files_in, signal, wait_for};

const SHORT: &str = "--scenario steady --strategy auto --runs 1 --duration 100ms";
const REFUSAL: &str = "Choose another folder with --out";

fn after_a_run() -> Sandbox {
    let sandbox = Sandbox::new();
    let said = sandbox
        .call(&format!("run --out out {SHORT}"))
        .expect(0, "");
    assert!(
        said.stderr.ends_with("out/charts/summary.png\n"),
        "{said:?}"
    );
    sandbox
}

fn write(sandbox: &Sandbox, name: &str) {
    fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    fs::write(sandbox.path(name), "mine").unwrap();
}

#[test]
fn report_and_compare_write_nothing_beside_a_file_that_they_would_replace() {
    let sandbox = after_a_run();
    for (index, (command, name)) in [
        ("report DIR/bench.json", "report.md"),
        ("report DIR/bench.json", "summary.csv"),
        ("report DIR/bench.json", "charts/latency.png"),
        ("report out --out DIR", "histograms/per_record.hlog"),
        ("compare out out --out DIR", "compare.md"),
        ("compare out out --out DIR", "charts/compare.svg"),
    ]
    .into_iter()
    .enumerate()
    {
        let (dir, path) = (format!("docs{index}"), format!("docs{index}/{name}"));
        write(&sandbox, &path);
        fs::copy(
            sandbox.path("out/results.json"),
            sandbox.path(&dir).join("bench.json"),
        )
        .unwrap();
        let said = sandbox
            .call(&command.replace("DIR", &dir))
            .expect(2, REFUSAL);
        assert!(said.stderr.contains(name), "{said:?}");
        assert_eq!(sandbox.read(&path), "mine");
        assert_eq!(files_in(&sandbox.path(&dir)).len(), 2);
    }
}

#[test]
fn our_own_files_are_replaced_until_they_are_edited() {
    let sandbox = after_a_run();
    for _ in 0..2 {
        sandbox.call("compare out out --out out").expect(0, "");
    }
    sandbox.call("report out --title Second").expect(0, "");
    assert!(sandbox.read("out/report.md").contains("Second"));
    // As in a CI artifact, or a folder that an earlier release wrote.
    fs::remove_file(sandbox.path("out/.commitbench-files")).unwrap();
    write(&sandbox, "out/summary.csv");
    sandbox.call("report out").expect(2, "holds summary.csv,");
    fs::remove_file(sandbox.path("out/summary.csv")).unwrap();
    sandbox.call("report out --title Third").expect(0, "");
    assert!(sandbox.read("out/report.md.before").contains("Second"));
    sandbox
        .call(&format!("run --out other {SHORT}"))
        .expect(0, "");
    sandbox.call("report out --out other").expect(2, REFUSAL);
    let edited = sandbox.read("out/report.md") + "\nOur notes.";
    assert!(edited.contains("Third"));
    fs::write(sandbox.path("out/report.md"), &edited).unwrap();
    sandbox.call("report out").expect(2, REFUSAL);
    assert_eq!(sandbox.read("out/report.md"), edited);
    sandbox
        .call("report out --out fresh")
        .expect(0, "fresh/report.html");
}

#[test]
fn a_run_refuses_such_a_folder_before_it_starts() {
    for (command, name) in [
        ("verify --out out --broker embedded -- true", "junit.xml"),
        ("run --out out", "histograms/commit.hlog"),
        ("run --out out", "histories/1-auto-crash/history.jsonl"),
    ] {
        let (sandbox, path) = (Sandbox::new(), format!("out/{name}"));
        write(&sandbox, &path);
        sandbox.call(command).expect(2, "Choose a new --out");
        assert_eq!(sandbox.read(&path), "mine");
    }
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let sandbox = Sandbox::new();
    let child = Command::new("nohup")
        .arg(env!("CARGO_BIN_EXE_commitbench"))
        .args("run --out out --scenario steady --strategy auto --runs 4 --jobs 1".split(' '))
        .current_dir(sandbox.path(""))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_for("a trial", || sandbox.saved_trials() > 0);
    signal(child.id() as i32, Signal::HUP);
    Said::from(child.wait_with_output().unwrap()).expect(0, "");
    assert_eq!(sandbox.saved_trials(), 4);
}

#[test]
#[ignore = "needs confluent-kafka"]
fn a_verdict_with_a_new_limit_gets_a_new_junit_file() {
    let sandbox = Sandbox::new();
    let safe = service(
        "mistakes",
        "commit-before-work mended session.timeout.ms=1500 heartbeat.interval.ms=200",
    );
    sandbox
        .call(&format!("verify --out out --broker embedded --stall 2s --scenario crash-aimed --effects stdout:shipped -- {safe}"))
        .expect(0, "");
    assert!(!sandbox.read("out/junit.xml").contains("<failure"));
    let said = sandbox.call("report out --max-duplicates 0").expect(3, "");
    assert!(said.stdout.starts_with("FAILED"), "{said:?}");
    assert!(sandbox.read("out/junit.xml").contains("<failure"));
}

#[test]
fn a_verdict_that_could_not_write_enough_large_records_is_refused() {
    let sandbox = Sandbox::new();
    let payload = format!(r#"{{"id":{{{{id}}}},"a":"{}"}}"#, "x".repeat(900_000));
    fs::write(sandbox.path("big.json"), payload).unwrap();
    let line = "verify --payload big.json --effects http";
    let plan = sandbox
        .call(&format!("{line} --dry-run -- true"))
        .expect(0, "");
    assert!(plan.stdout.contains("at most 8.0 GiB"), "{plan:?}");
    sandbox
        .call(&format!("{line} --broker embedded -- true"))
        .expect(2, "Use a smaller --payload");
}
