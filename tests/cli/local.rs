//! `--broker local`.

use std::process::Stdio;

use crate::support::{Sandbox, run, wait_for};

#[test]
fn missing_tools_are_named_with_what_to_install() {
    let sandbox = Sandbox::new();
    let jdk = sandbox.path("jdk");
    std::fs::create_dir_all(jdk.join("bin")).unwrap();
    let attempt = || {
        let mut command = sandbox.command("run --out out --broker local");
        command
            .env("PATH", "/nonexistent")
            .env("JAVA_HOME", &jdk)
            .env("XDG_CACHE_HOME", sandbox.path("cache"))
            .env_remove("KAFKA_HOME");
        crate::support::Said::from(command.output().unwrap())
    };
    attempt().expect(1, "Install a JDK");
    std::os::unix::fs::symlink("/usr/bin/true", jdk.join("bin/java")).unwrap();
    attempt().expect(1, "Install Maven");
}

#[test]
#[ignore = "needs real Kafka"]
fn three_brokers_replicate_and_are_recorded() {
    let results = run(
        "--broker local --brokers 3 --broker-property group.coordinator.append.linger.ms=3 --rtt 4ms \
         --strategy sync-per-batch --scenario restart-commit-rejected,disconnect --num-records 1500 --fault-at 250",
    );
    let broker = &results.0["broker"];
    assert_eq!([&broker["brokers"], &broker["replication_factor"]], [3, 3]);
    assert_eq!(broker["settings"]["offsets.topic.replication.factor"], "3");
    assert_eq!(
        broker["settings"]["group.coordinator.append.linger.ms"],
        "3"
    );
    assert!(
        broker["version"].as_str().unwrap().starts_with("4.")
            && broker["round_trip_seconds"].as_f64() > Some(0.0)
    );
    assert!(results.trials().iter().all(|trial| trial["lost"] == 0
        && trial["latency_ns"]["wire_commit"]["p50"].as_f64() >= Some(4e6)));
}

#[test]
#[ignore = "needs real Kafka"]
fn kafka_from_kafka_home_dies_with_a_killed_supervisor() {
    let sandbox = Sandbox::new();
    let jars = std::env::var("COMMITBENCH_KAFKA_CLASSPATH").unwrap();
    std::fs::create_dir(sandbox.path("kafka")).unwrap();
    std::os::unix::fs::symlink(jars.trim_end_matches("/*"), sandbox.path("kafka/libs")).unwrap();
    let mut command = sandbox.command("run --out out --broker local");
    let mut child = command
        .env("KAFKA_HOME", sandbox.path("kafka"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_for("Kafka's JVM", || {
        sandbox
            .processes()
            .iter()
            .any(|(_, args)| args.contains("kafka/libs/*") && args.contains("kafka.Kafka"))
    });
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.await_nothing_left();
}
