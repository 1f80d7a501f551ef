//! Cases whose answers follow from the strategies' definitions. `broker` holds the flags that
//! choose where they run.

use crate::support::{CORE, run};

const SHAPE: &str = "--partitions 1 --num-records 2000 --batch-size 500 --handler-time 1ms --auto-commit-interval 60s --fault-at 1234";

fn duplicates(broker: &str, scenario: &str, expected: [u64; 5]) {
    let results = run(&format!("{broker} {SHAPE} --scenario {scenario}"));
    assert_eq!(
        CORE.map(|strategy| results.harm(strategy)),
        expected.map(|duplicates| (duplicates, 0))
    );
    for (strategy, duplicates) in CORE.into_iter().zip(expected) {
        assert_eq!(
            results.figure(strategy, "/handled") as u64,
            2000 + duplicates
        );
        assert_eq!(
            results.figure(strategy, "/faults/0/duplicates") as u64,
            duplicates
        );
    }
}

pub fn crash_after_handle(broker: &str) {
    duplicates(broker, "crash", [1234, 1, 234, 234, 234]);
}

pub fn crash_before_handle(broker: &str) {
    duplicates(
        broker,
        "crash --crash-point before-handle",
        [1233, 0, 233, 233, 233],
    );
}

pub fn restart(broker: &str) {
    duplicates(broker, "restart", [0; 5]);
}

pub fn restart_commit_rejected(broker: &str) {
    let scenario = "restart-commit-rejected --commit-error REBALANCE_IN_PROGRESS";
    duplicates(broker, scenario, [1234, 0, 0, 234, 0]);
}

pub fn failed_async_commit(broker: &str) {
    for (call, duplicates) in [(16, 16), (26, 6)] {
        let results = run(&format!(
            "{broker} --strategy async --scenario crash --partitions 1 --num-records 40 --batch-size 10 --handler-time 10ms --request-fault OffsetCommit:reject=REBALANCE_IN_PROGRESS@1 --fault-at {call}"
        ));
        assert_eq!(results.harm("async"), (duplicates, 0));
        assert_eq!(
            results.figure("async", "/commits/errors/REBALANCE_IN_PROGRESS"),
            1.0
        );
    }
}

pub fn commit_before_handle(broker: &str) {
    let results = run(&format!(
        "{broker} --strategy commit-before-handle --scenario crash --partitions 1 --num-records 100 --fault-at 42 --crash-point before-handle"
    ));
    assert_eq!(results.harm("commit-before-handle"), (0, 1));
    assert_eq!(
        results.figure("commit-before-handle", "/lost_records/0/first_offset"),
        41.0
    );
}

/// Makes a test of each case, in a module named for the broker.
macro_rules! cases {
    ($(#[$attribute:meta])? $name:ident, $broker:expr) => {
        cases!(@each [$(#[$attribute])?] $name, $broker, crash_after_handle crash_before_handle restart restart_commit_rejected failed_async_commit commit_before_handle);
    };
    (@each $attributes:tt $name:ident, $broker:expr, $($case:ident)*) => {
        mod $name {
            $(cases!(@one $attributes $case, $broker);)*
        }
    };
    (@one [$($attribute:tt)*] $case:ident, $broker:expr) => {
        #[test]
        $($attribute)*
        fn $case() {
            super::$case(&$broker);
        }
    };
}

cases!(embedded, "");
cases!(
    #[ignore = "needs real Kafka"]
    kafka_classic,
    crate::kafka::shared()
);
cases!(
    #[ignore = "needs real Kafka"]
    kafka_consumer_protocol,
    crate::kafka::shared() + " --group-protocol consumer"
);

#[test]
fn a_crash_after_the_commit_repeats_nothing() {
    let results = run(
        "--strategy sync-per-batch,async --scenario crash --partitions 1 --num-records 300 --fault-at 200 --crash-point after-commit",
    );
    assert_eq!(
        [results.harm("sync-per-batch"), results.harm("async")],
        [(0, 0); 2]
    );
}

#[test]
fn calls_are_counted_across_restarts() {
    // The first life handles 0..150. The second starts at 100, and call 180 is record 129.
    let results = run(
        "--strategy sync-per-batch --scenario crash --partitions 1 --num-records 300 --fault-at 150,180 --group-protocol consumer",
    );
    assert_eq!(
        [0, 1]
            .map(|fault| results.figure("sync-per-batch", &format!("/faults/{fault}/duplicates"))),
        [50.0, 30.0]
    );
}

#[test]
fn under_kip_848_the_client_sends_its_own_last_commit_again() {
    let scenario = "restart-commit-rejected";
    duplicates("--group-protocol consumer", scenario, [0, 0, 0, 234, 0]);
}
