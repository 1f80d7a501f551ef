//! Analysis, pinned by written-out histories, and the histories that a run keeps.

use serde_json::{Value, json};

use crate::support::{Sandbox, files_in};

/// Lays `patch` over `base`, key by key.
fn merge(base: &mut Value, patch: &Value) {
    match (base.as_object_mut(), patch.as_object()) {
        (Some(base), Some(patch)) => patch
            .iter()
            .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value)),
        _ => *base = patch.clone(),
    }
}

/// One event from `MILLISECOND WORKER EVENT NUMBER...`, on partition 0.
fn event(line: &str) -> Value {
    let words: Vec<&str> = line.split_whitespace().collect();
    let number = |index: usize| {
        json!(
            words
                .get(index)
                .map_or(0, |word| word.parse::<i64>().unwrap())
        )
    };
    let at = words[0].parse::<u64>().unwrap() * 1_000_000;
    json!({
        "at": at, "worker": words[1].parse::<u32>().ok(), "event": words[2], "partition": 0, "sequence": number(3), "offset": number(3),
        "commit": number(3), "session_ms": number(3), "error": number(4), "lost": number(3) == 1, "committed": number(3) == 1,
        "producer": number(4),
    })
}

/// Analyses a history of 10 records in one partition, in which the group ended at `committed`.
#[track_caller]
pub fn check(committed: Option<i64>, patch: Value, events: &str, expected: Value) {
    let events: Vec<Value> = events
        .split([';', '\n'])
        .filter(|line| !line.trim().is_empty())
        .map(event)
        .collect();
    let workers = events
        .iter()
        .filter_map(|event| event["worker"].as_u64())
        .max()
        .unwrap()
        + 1;
    let mut header = json!({
        "spec": serde_json::from_str::<Value>(include_str!("../histories/spec.json")).unwrap(),
        "produced": {"partitions": [{"stretches": [[0, 0]], "records": 10}]},
        "workers": vec![json!({}); workers as usize],
        "faults": [],
        "offsets": [{"asked_at": 1_000_000_000, "committed": [committed], "log_end": [10]}],
        "notes": {"load": {"harness": 0.1, "machine": 0.3}},
    });
    merge(&mut header, &patch);
    let sandbox = Sandbox::new();
    let lines: Vec<String> = [header]
        .iter()
        .chain(&events)
        .map(Value::to_string)
        .collect();
    std::fs::write(sandbox.path("history.jsonl"), lines.join("\n")).unwrap();
    let trial: Value =
        serde_json::from_str(&sandbox.call("analyse history.jsonl").expect(0, "").stdout).unwrap();
    for (pointer, value) in expected.as_object().unwrap() {
        let found = trial.pointer(pointer).unwrap_or(&Value::Null);
        let starts_so = found
            .as_str()
            .zip(value.as_str())
            .is_some_and(|(found, value)| found.starts_with(value));
        assert!(
            found == value || starts_so,
            "{pointer} is {found}, not {value}"
        );
    }
}

/// A fault on worker 0.
pub fn fault(millisecond: u64, outcome: Value) -> Value {
    json!([{"trigger": {"call": 1}, "at": millisecond * 1_000_000, "outcome": outcome}])
}

#[test]
fn a_hole_is_lost_only_if_it_will_never_come_again() {
    let events = "1 0 handled 0; 2 0 handled 1; 3 0 handled 3; 4 0 handled 5";
    let counts =
        |lost, unseen, verdict| json!({"/lost": lost, "/unseen": unseen, "/verdict": verdict});
    check(Some(2), json!({}), events, counts(0, 6, "confirmed"));
    check(Some(4), json!({}), events, counts(1, 5, "refuted"));
    check(None, json!({}), events, counts(0, 6, "confirmed"));
    check(
        None,
        json!({"spec": {"resets_to_latest": true}}),
        events,
        counts(2, 4, "refuted"),
    );
    let stored = json!({"spec": {"sink": "store"}, "notes": {"stored_offsets": [2]}});
    let with_rows = format!("{events}; 9 - handled 0; 9 - handled 1; 9 - handled 1");
    check(
        Some(6),
        stored,
        &with_rows,
        json!({"/lost": 0, "/effects": {"written": 3, "duplicates": 1, "lost": 0}}),
    );
}

#[test]
fn a_hole_in_a_log_refutes_nothing() {
    let events = "1 0 handled 0; 2 0 handled 1";
    let of = |effects| json!({"spec": {"cadence": "unknown", "program": {"effects": effects}}});
    check(
        Some(4),
        of(json!({"stdout": "done"})),
        events,
        json!({"/lost": 2, "/lines_missing": true, "/verdict": null}),
    );
    check(
        Some(4),
        of(json!({"http": null})),
        events,
        json!({"/lost": 2, "/lines_missing": false, "/verdict": "refuted"}),
    );
}

#[test]
fn only_a_fault_that_fired_counts() {
    let events = "1 0 handled 0; 2 0 handled 1; 3 0 handled 2; 6 1 handled 1; 7 1 handled 2";
    let fired = json!({"/duplicates": 2, "/faults/0/duplicates": 2, "/faults/0/action": "SIGTERM", "/missed_faults": 0});
    check(
        Some(3),
        json!({"faults": fault(4, json!({"fired": "SIGTERM"}))}),
        events,
        fired,
    );
    let missed = json!({"/duplicates": 2, "/faults": [], "/missed_faults": 1, "/findings/0": "A fault could not be injected"});
    check(
        Some(3),
        json!({"faults": fault(4, json!({"missed": "no commit"}))}),
        events,
        missed,
    );
}

#[test]
fn the_wire_counts_and_times_commits_and_shows_a_rejoin() {
    let events = "0 0 wire-join 45000; 1 0 handled 0; 2 0 wire-commit 1; 2 0 wire-offset 1; 2 0 wire-rejection 1; 4 0 wire-answer 1 27";
    let timer = || json!({"spec": {"cadence": "client-timer"}});
    let commits = json!({"/wire_commits/errors/REBALANCE_IN_PROGRESS": 1, "/latency_ns/wire_commit/count": 1, "/findings": []});
    check(None, timer(), events, commits);
    let finding = json!({"/findings/0": "A commit that was rejected with REBALANCE_IN_PROGRESS made the client rejoin"});
    check(
        None,
        json!({}),
        &format!("{events}; 5 0 wire-join 45000"),
        finding,
    );
    check(
        None,
        json!({"spec": {"proxy": null}}),
        events,
        json!({"/wire_commits": null}),
    );
}

#[test]
fn capabilities_decide_what_is_null() {
    let events = "0 0 first-record; 1 0 handled 0; 1 0 commit-requested 1; 3 0 commit-answered 1; 4 0 handled 1";
    check(
        Some(1),
        json!({}),
        events,
        json!({"/latency_ns/commit/count": 1, "/records_per_second": 500.0}),
    );
    let blind = json!({"spec": {"commits_async": true, "can": {"times_async_commits": false, "reports_arrival": false}}});
    check(
        Some(1),
        blind,
        events,
        json!({"/latency_ns/commit": null, "/commits/acknowledged": 1, "/records_per_second": 250.0}),
    );
}

#[test]
fn a_failed_trial_or_a_foreign_record_gives_no_figures() {
    let inconclusive = |reason| json!({"/status": "inconclusive", "/reason": reason, "/lost": null, "/verdict": null});
    check(
        Some(5),
        json!({"notes": {"failure": "stalled"}}),
        "1 0 handled 0",
        inconclusive("stalled"),
    );
    check(
        Some(1),
        json!({}),
        "1 0 handled 77",
        inconclusive("1 handled records were never produced"),
    );
}

#[test]
fn each_bottleneck_is_named_and_a_quiet_trial_has_none() {
    let (quick, load) = (
        "1 0 handled 0; 2 0 handled 1",
        |harness, machine| json!({"spec": {"cadence": "client-timer"}, "notes": {"load": {"harness": harness, "machine": machine}}}),
    );
    check(None, load(0.1, 0.3), quick, json!({"/findings": []}));
    check(
        None,
        load(0.9, 0.6),
        quick,
        json!({"/findings/0": "commitbench's own"}),
    );
    check(
        None,
        load(0.1, 0.99),
        quick,
        json!({"/findings/0": "Every core"}),
    );
    check(
        None,
        load(0.1, 0.3),
        "1 0 handled 0; 3 0 handled 1",
        json!({"/findings/0": "Records took"}),
    );
}

fn kept_lines(sandbox: &Sandbox, trial: &Value) -> (String, Vec<Value>) {
    let path = format!("out/{}/history.jsonl", trial["history"].as_str().unwrap());
    let lines = sandbox
        .read(&path)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    (path, lines)
}

#[test]
fn a_trial_that_loses_a_record_keeps_a_history_that_gives_the_same_result() {
    for protocol in ["classic", "consumer"] {
        let sandbox = Sandbox::new();
        sandbox
            .call(&format!(
                "run --out out --verbose --strategy commit-before-handle,sync-per-message --scenario crash --partitions 1 \
                 --num-records 20 --fault-at 12 --crash-point before-handle --group-protocol {protocol}"
            ))
            .expect(0, "waiting for the group to recover");
        let results = sandbox.results();
        let trial = results.trial("commit-before-handle");
        assert_eq!(
            (
                files_in(&sandbox.path("out/histories")).len(),
                &trial["lost"]
            ),
            (1, &json!(1))
        );
        let (path, lines) = kept_lines(&sandbox, trial);
        let again: Value = serde_json::from_str(
            &sandbox
                .call(&format!("analyse {path}"))
                .expect(0, "")
                .stdout,
        )
        .unwrap();
        let mut saved = trial.clone();
        saved["history"] = Value::Null;
        assert_eq!(again, saved);

        assert_eq!(
            lines[0]["faults"][0]["outcome"],
            json!({"fired": "SIGKILL"})
        );
        let last = |event: &str| {
            lines
                .iter()
                .rfind(|line| line["worker"] == 0 && line["event"] == event)
                .unwrap()
        };
        assert_eq!(
            [
                &last("handled")["sequence"],
                &last("wire-offset")["offset"],
                &last("wire-assigned")["partition"]
            ],
            [10, 12, 0]
        );
        assert_eq!(
            last("wire-join")["session_ms"],
            if protocol == "classic" { 1500 } else { 0 }
        );
        assert!(
            sandbox
                .read("out/report.md")
                .contains(trial["history"].as_str().unwrap())
        );
    }
}

#[test]
fn a_kept_history_is_bounded_and_holds_no_secret() {
    let sandbox = Sandbox::new();
    let program = r#"yes chatter | head -n 400000; echo "$COMMITBENCH_SETTINGS"; yes "handled 0:0" | head -n 250000 >"$COMMITBENCH_REPORT"; exit 7"#;
    std::fs::write(sandbox.path("worker.sh"), program).unwrap();
    sandbox
        .call(r#"run --out out --worker 'program=sh worker.sh' --scenario steady --runs 1 --handler-time 10s -X 'client.id=password=hu"sh'"#)
        .expect(1, "exited unexpectedly");
    let results = sandbox.results();
    let trial = results.trial("program");
    let (path, lines) = kept_lines(&sandbox, trial);
    let log = sandbox.read(&path.replace("history.jsonl", "worker-0.log"));
    assert!(lines.len() == 100_001 && lines[0]["omitted_events"].as_u64() > Some(150_000));
    assert!(log.len() <= 1 << 20 && log.contains(r#""client.id":"[hidden]""#));
    assert!(
        [log, sandbox.read(&path), sandbox.read("out/results.json")]
            .iter()
            .all(|text| !text.contains("=hu"))
    );
    sandbox
        .call(&format!("analyse {path}"))
        .expect(2, "too long to keep whole");
}
