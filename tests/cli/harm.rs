//! Harm outside the planned trials, and in scenarios that only an earlier release ran.

use serde_json::{Value, json};

use crate::kafka::address;
use crate::support::{Sandbox, python};
use crate::verify::expect;

#[test]
fn a_loss_under_a_scenario_of_an_earlier_release_is_still_reported() {
    let mut results: Value =
        serde_json::from_str(include_str!("../stored/v1/results.json")).unwrap();
    let trials = results["trials"].as_array_mut().unwrap();
    let is_wanted = |trial: &&Value| trial["strategy"] == "async" && trial["scenario"] == "crash";
    let mut trial = trials.iter().find(is_wanted).unwrap().clone();
    let earlier = json!({
        "scenario": "downstream-fails", "step": 1, "lost": 3, "verdict": "refuted",
        "program": {"steps": 2, "reach": "fail", "bad_record": "skipped"},
        "witness": {"is_loss": true, "happened": true, "records": [], "events": [], "cause": "gave-up"},
    });
    trial
        .as_object_mut()
        .unwrap()
        .extend(earlier.as_object().unwrap().clone());
    trials.push(trial);
    let scenario = json!({"name": "downstream-fails", "summary": "", "fault": "outage", "seeks_loss_only": true});
    results["scenarios"].as_array_mut().unwrap().push(scenario);
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("results.json"), results.to_string()).unwrap();
    sandbox.call("report .").expect(0, "");
    assert!(
        sandbox
            .read("report.md")
            .contains("can lose 3 records, as the scenario downstream-fails showed")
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
    expect(&line, 3, &["REFUTED", "the \"warm-up\" test", "LOST 1"]);
}

#[test]
#[ignore = "needs real Kafka"]
fn a_run_keeps_a_warm_up_that_alone_lost_a_record() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("drops.py"), DROPS_ONE).unwrap();
    let line = format!(
        "run --out out --bootstrap-server {} --scenario steady --runs 1 --worker 'a={} drops.py'",
        address(),
        python()
    );
    sandbox.call(&line).expect(0, "");
    let results = sandbox.results();
    assert_eq!(results.0["planned_trials"], results.trials().len());
    let warm_up = results.trials().last().unwrap();
    assert_eq!(
        (&warm_up["lost"], &warm_up["verdict"]),
        (&json!(1), &json!("refuted"))
    );
    assert!(
        warm_up["history"].is_string() && warm_up["records_per_second"].is_null(),
        "{warm_up}"
    );
}
