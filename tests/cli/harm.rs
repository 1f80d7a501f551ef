//! What keeps a verdict from HELD: harm outside the planned trials, and steps that were not struck.

use serde_json::{Value, json};

use crate::histories::{check, fault};
use crate::kafka::address;
use crate::support::{Sandbox, python};
use crate::verify::expect;

/// What `report` prints for a gate whose `stall` has three steps, the last with these fields changed.
fn verdict_with(last_step: Value) -> String {
    let mut results: Value =
        serde_json::from_str(include_str!("../stored/v1/results.json")).unwrap();
    let mut trials = results["trials"].as_array().unwrap().iter();
    let is_wanted = |trial: &&Value| trial["strategy"] == "async" && trial["scenario"] == "crash";
    let mut trial = trials.find(is_wanted).unwrap().clone();
    trial["scenario"] = json!("stall");
    trial["program"] = json!({"steps": 3, "commits_passed": true});
    let mut trials = vec![trial; 3];
    for (step, trial) in trials.iter_mut().enumerate() {
        trial["step"] = json!(step);
    }
    for (key, value) in last_step.as_object().unwrap() {
        trials[2][key] = value.clone();
    }
    let strategies = results["strategies"].as_array_mut().unwrap();
    strategies.retain(|strategy| strategy["name"] == "async");
    results["scenarios"] = json!([{"name": "stall", "summary": "", "fault": "stall"}]);
    results["gate"] = json!({"left_out": []});
    results["trials"] = json!(trials);
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("results.json"), results.to_string()).unwrap();
    let said = sandbox.call("report .");
    Vec::from_iter(said.stdout.split_whitespace()).join(" ") + &said.stderr
}

#[test]
fn a_verdict_counts_only_the_steps_that_were_struck() {
    for (last_step, headline, steps) in [
        (json!({}), "HELD", "3 steps"),
        (json!({"nothing_to_strike": "too rare"}), "HELD", "2 steps"),
        (
            json!({"faults": [], "missed_faults": 1}),
            "COULD NOT TELL",
            "2 steps",
        ),
    ] {
        let text = verdict_with(last_step);
        assert!(text.starts_with(headline) && text.contains(steps), "{text}");
    }
}

#[test]
fn a_fault_at_another_request_does_not_count_for_its_step() {
    check(
        Some(1),
        json!({"faults": fault(4, json!({"fired": "a record stalled"})), "notes": {"step_never_came": true}}),
        "1 0 handled 0",
        json!({"/missed_faults": 0, "/nothing_to_strike": "the request of its step did not come"}),
    );
}

/// It commits each record after handling it, but drops the very first that it is ever given.
const DROPS_ONE: &str = r#"
import os, signal, threading, time
from confluent_kafka import Consumer
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())
report = os.open(os.environ["COMMITBENCH_REPORT"], os.O_WRONLY)
consumer = Consumer({
    "bootstrap.servers": os.environ["COMMITBENCH_BOOTSTRAP_SERVERS"],
    "group.id": os.environ["COMMITBENCH_GROUP"],
    "enable.auto.commit": False,
})
consumer.subscribe([os.environ["COMMITBENCH_TOPIC"]])
while not stop.is_set():
    message = consumer.poll(0.1)
    if message is None or message.error():
        continue
    time.sleep(0.002)
    if os.path.exists("dropped"):
        os.write(report, b"handled %s\n" % message.key())
    else:
        os.mkdir("dropped")
    consumer.commit(message=message, asynchronous=False)
consumer.close()
"#;

#[test]
#[ignore = "needs real Kafka"]
fn a_record_that_is_lost_only_in_the_warm_up_refutes() {
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, DROPS_ONE).unwrap();
    let line = format!(
        "verify --out out --bootstrap-server {} --stall 2s --scenario unhindered -- {} {}",
        address(),
        python(),
        script.path().display()
    );
    let results = expect(&line, 3, &["REFUTED", "under steady", "LOST 1"]).results();
    assert_eq!(results.0["planned_trials"], results.trials().len());
    let warm_up = results.trials().last().unwrap();
    assert!(
        warm_up["history"].is_string() && warm_up["records_per_second"].is_null(),
        "{warm_up}"
    );
}
