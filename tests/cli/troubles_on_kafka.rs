//! What people run into, where only real Kafka can answer.

use crate::kafka::shared;
use crate::support::{Results, run};
use crate::troubles::assert_finds;

fn on_kafka(flags: &str) -> Results {
    run(&format!("{} {flags}", shared()))
}

fn effects(results: &Results, strategy: &str) -> [f64; 2] {
    ["/effects/duplicates", "/effects/lost"].map(|count| results.figure(strategy, count))
}

#[test]
#[ignore = "needs real Kafka"]
fn async_per_message_piles_up_and_a_kill_replays_the_pile() {
    let results = on_kafka(
        "--strategy async-per-message,async --scenario steady,crash --partitions 1 --num-records 6000 --handler-time 0 --fault-at 5000 --grace-period 120s",
    );
    let figure = |strategy: &str, scenario: &str, pointer| {
        let trial = results
            .trials()
            .iter()
            .find(|trial| trial["strategy"] == strategy && trial["scenario"] == scenario)
            .unwrap();
        trial.pointer(pointer).unwrap().as_f64().unwrap()
    };
    assert!(figure("async-per-message", "steady", "/commits/max_in_flight") > 1000.0);
    assert!(figure("async-per-message", "crash", "/duplicates") > 100.0);
    assert!(figure("async-per-message", "steady", "/close_seconds") > 0.0);
    assert!(
        figure("async-per-message", "steady", "/peak_memory_bytes")
            > figure("async", "steady", "/peak_memory_bytes")
    );
}

fn commit_on_revoke_repeats_fewer(membership: &str) {
    // No batch fills, so whatever a member handled is in hand when the rebalance comes.
    let results = on_kafka(&format!(
        "--strategy sync-per-batch,commit-on-revoke --scenario rebalance --partitions 6 --num-records 9000 --batch-size 100000 \
         --handler-time 2ms --fault-at 1000,6000 {membership}"
    ));
    let (without, with) = (
        results.harm("sync-per-batch"),
        results.harm("commit-on-revoke"),
    );
    assert!(
        with.0 < without.0 && (with.1, without.1) == (0, 0),
        "{with:?} {without:?}"
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn commit_on_revoke_repeats_fewer_when_eager() {
    commit_on_revoke_repeats_fewer("--membership eager");
}

#[test]
#[ignore = "needs real Kafka"]
fn commit_on_revoke_repeats_fewer_when_cooperative() {
    commit_on_revoke_repeats_fewer("--membership cooperative-sticky");
}

#[test]
#[ignore = "needs real Kafka"]
fn commit_on_revoke_repeats_fewer_under_kip_848() {
    commit_on_revoke_repeats_fewer("--group-protocol consumer");
}

#[test]
#[ignore = "needs real Kafka"]
fn static_members_roll_without_repeating_anything() {
    for protocol in ["classic", "consumer"] {
        let results = on_kafka(&format!(
            "--strategy sync-per-batch --scenario rolling-restart --membership static --group-protocol {protocol} --runs 1 --faults 1"
        ));
        assert_eq!(results.harm("sync-per-batch"), (0, 0), "{protocol}");
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn exactly_once_designs_survive_a_zombie_and_a_takeover() {
    let results = on_kafka(
        "--strategy external-store,transactional --scenario freeze,takeover --num-records 12000 --fault-at 1050",
    );
    for trial in results.trials() {
        assert_eq!(
            [
                &trial["effects"]["written"],
                &trial["effects"]["duplicates"],
                &trial["lost"]
            ],
            [12000, 0, 0],
            "{trial}"
        );
        assert!(
            trial["verdict"] == "confirmed"
                && trial["faults"][0]["idle_seconds"].as_f64() > Some(1.0),
            "{trial}"
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_kill_inside_a_transaction_repeats_the_handler_but_no_effect() {
    let results = on_kafka(
        "--strategy transactional --scenario crash --partitions 1 --num-records 400 --fault-at 200 --crash-point mid-commit",
    );
    assert_eq!(
        (
            results.harm("transactional"),
            effects(&results, "transactional")
        ),
        ((100, 0), [0.0, 0.0])
    );
    assert_eq!(results.figure("transactional", "/effects/written"), 400.0);
}

#[test]
#[ignore = "needs real Kafka"]
fn an_aborted_transaction_is_read_again() {
    let results = on_kafka(
        "--strategy transactional --scenario steady --runs 1 --partitions 1 --num-records 400 --request-fault TxnOffsetCommit:reject=REBALANCE_IN_PROGRESS@2",
    );
    assert_eq!(
        (
            results.harm("transactional"),
            effects(&results, "transactional")
        ),
        ((100, 0), [0.0, 0.0])
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn gaps_in_transactional_input_are_no_loss() {
    let results = on_kafka(
        "--strategy sync-per-batch --scenario transactional-input --runs 1 --partitions 1 --num-records 600",
    );
    assert_eq!(
        (
            results.harm("sync-per-batch"),
            results.figure("sync-per-batch", "/handled")
        ),
        ((0, 0), 600.0)
    );
    assert!(results.figure("sync-per-batch", "/committed_offsets/0") > 600.0);
    assert_finds(&results, "sync-per-batch", "lag stays at 1");
}

#[test]
#[ignore = "needs real Kafka"]
fn a_reset_replays_only_the_chosen_partitions_and_not_a_database() {
    let results = on_kafka(
        "--strategy sync-per-batch,external-store --scenario reset --partitions 2 --num-records 200 --fault-at 200 --reset-to 30 --reset-partitions 1",
    );
    assert_eq!(
        ["sync-per-batch", "external-store"].map(|strategy| (
            results.figure(strategy, "/replayed"),
            results.harm(strategy)
        )),
        [(70.0, (0, 0)), (0.0, (0, 0))]
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn a_reset_to_the_end_skips_nothing_for_offsets_kept_in_a_database() {
    let results = on_kafka(
        "--strategy async,external-store --scenario reset --partitions 1 --num-records 900 --fault-at 100 --reset-to latest",
    );
    let counts =
        |strategy| ["/handled", "/skipped", "/lost"].map(|count| results.figure(strategy, count));
    assert_eq!(
        [counts("async"), counts("external-store")],
        [[100.0, 800.0, 0.0], [900.0, 0.0, 0.0]]
    );
}

#[test]
#[ignore = "needs real Kafka"]
fn expired_records_stand_apart_from_what_the_reset_policy_loses() {
    for (policy, lost) in [("earliest", 0), ("latest", 150)] {
        let results = on_kafka(&format!(
            "--strategy async --scenario expired --partitions 1 --num-records 300 --fault-at 100 --auto-offset-reset {policy}"
        ));
        assert_eq!(
            (results.figure("async", "/expired"), results.harm("async")),
            (50.0, (0, lost)),
            "{policy}"
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn added_partitions_lose_their_first_records_under_latest() {
    for (policy, lost) in [("earliest", 0), ("latest", 100)] {
        let results = on_kafka(&format!(
            "--strategy commit-on-revoke --scenario add-partitions --num-records 300 --fault-at 100 --auto-offset-reset {policy} -X topic.metadata.refresh.interval.ms=8000"
        ));
        assert_eq!(
            (
                results.figure("commit-on-revoke", "/records"),
                results.harm("commit-on-revoke").1
            ),
            (400.0, lost),
            "{policy}"
        );
    }
}

#[test]
#[ignore = "needs real Kafka"]
fn a_coordinator_failover_loses_nothing() {
    let results = run(
        "--broker local --brokers 3 --strategy sync-per-batch --scenario broker-outage --num-records 3000 --fault-at 250",
    );
    assert_eq!(
        results.trial("sync-per-batch")["faults"][0]["action"],
        "coordinator killed"
    );
    // Kafka waits out the dead broker's 6 s session before it elects another.
    assert!(
        results.harm("sync-per-batch").1 == 0
            && results.figure("sync-per-batch", "/faults/0/recovery_seconds") > 3.0
    );
}
