//! A run on a cluster that others use.

use std::process::{Child, Stdio};

use crate::kafka::{self, groups_tool, topics_tool};
use crate::support::{Sandbox, wait_for};

/// A run that has saved its first trial and will go on for a long time.
fn long_run(sandbox: &Sandbox, flags: &str) -> Child {
    let line = format!(
        "run --out out {} --scenario steady --runs 1000 {flags}",
        kafka::shared()
    );
    let child = sandbox
        .command(&line)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_for("a trial", || sandbox.saved_trials() > 0);
    child
}

/// Topics and groups that start with `prefix`, as Kafka's tools list them.
fn names(prefix: &str) -> Vec<String> {
    let all = topics_tool("--list") + &groups_tool("--list");
    let mut names: Vec<String> = all
        .lines()
        .filter(|name| name.starts_with(prefix))
        .map(Into::into)
        .collect();
    names.sort();
    names
}

#[test]
#[ignore = "needs real Kafka"]
fn kafkas_tool_shows_the_committed_offsets_that_we_report() {
    let sandbox = Sandbox::new();
    let mut child = long_run(
        &sandbox,
        "--prefix agree- --strategy sync-per-batch --duration 2s",
    );
    let results = sandbox.results();
    let trial = results.trial("sync-per-batch");
    let described = groups_tool(&format!(
        "--describe --group {}",
        trial["group"].as_str().unwrap()
    ));
    child.kill().unwrap();
    child.wait().unwrap();

    let mut theirs = vec![serde_json::Value::Null; 3];
    for row in described.lines().filter(|line| line.starts_with("agree-")) {
        let cells: Vec<&str> = row.split_whitespace().collect();
        theirs[cells[2].parse::<usize>().unwrap()] = cells[3].parse::<u64>().unwrap().into();
    }
    assert_eq!(
        trial["committed_offsets"].as_array().unwrap(),
        &theirs,
        "{described}"
    );
    assert_eq!(
        trial["handled"],
        theirs
            .iter()
            .filter_map(|offset| offset.as_u64())
            .sum::<u64>()
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn bystanders_are_untouched_by_run_and_cleanup() {
    let bystander = "team-0123456789ab-1-0badc0de";
    topics_tool(&format!("--create --topic {bystander}"));
    groups_tool(&format!(
        "--reset-offsets --group {bystander} --topic {bystander} --to-earliest --execute"
    ));
    let state = || {
        let log_end = kafka::tool(
            "org.apache.kafka.tools.GetOffsetShell",
            &kafka::address(),
            &format!("--topic {bystander}"),
        );
        (
            names("team-"),
            groups_tool(&format!("--describe --group {bystander}")),
            log_end,
        )
    };
    let before = state();
    assert_eq!(before.0, [bystander; 2]);

    let sandbox = Sandbox::new();
    std::fs::write(
        sandbox.path("app.properties"),
        format!("group.id={bystander}\nenable.auto.commit=true\n"),
    )
    .unwrap();
    let mut child = long_run(
        &sandbox,
        "--prefix team- --strategy auto --command-config app.properties",
    );
    let cleanup = |flags| {
        sandbox
            .call(&format!(
                "cleanup --prefix team- --bootstrap-server {} {flags}",
                kafka::address()
            ))
            .expect(0, "")
            .stdout
    };
    assert!(cleanup("").contains("still going"));
    child.kill().unwrap();
    child.wait().unwrap();

    let listed = cleanup("--dry-run");
    assert!(
        listed.contains("topic team-")
            && listed.contains("group team-")
            && !listed.contains(bystander),
        "{listed}"
    );
    assert!(cleanup("").contains("Removed"));
    let whole = format!(
        "run --out whole {} --prefix team- --strategy async --scenario crash,paced --num-records 200 --fault-at 50",
        kafka::shared()
    );
    sandbox.call(&whole).expect(0, "will take about");
    assert_eq!(state(), before);
}

#[test]
#[ignore = "needs real Kafka"]
fn a_session_outside_the_clusters_limits_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .call(&format!(
            "run --out out --bootstrap-server {} -X session.timeout.ms=3000000 -X max.poll.interval.ms=3600000",
            kafka::address()
        ))
        .expect(2, "--session-timeout 1800s");
}
