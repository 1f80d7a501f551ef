//! What a crash would do at every instant, from written-out histories and from aimed kills.

use serde_json::{Value, json};

use crate::histories::{check, fault};
use crate::support::{Sandbox, run};

/// An accepted commit of `offset`, sent at `millisecond` and answered 1 ms later.
fn commit(millisecond: u64, number: u64, offset: u64) -> String {
    format!(
        "{millisecond} 0 wire-commit {number}; {millisecond} 0 wire-offset {offset}; {} 0 wire-answer {number}",
        millisecond + 1
    )
}

fn kill(worker: u64, millisecond: u64) -> Value {
    json!({"trigger": {"call": 1}, "worker": worker, "at": millisecond * 1_000_000, "outcome": {"fired": "SIGKILL"}})
}

fn worst(duplicates: u64, lost: u64) -> Value {
    json!({"/every_crash/worst_duplicates": duplicates, "/every_crash/worst_lost": lost})
}

#[test]
fn a_window_refutes_the_claim_though_no_kill_met_it() {
    let (first, early, last) = (commit(10, 1, 1), commit(30, 2, 3), commit(110, 3, 3));
    check(
        Some(3),
        json!({}),
        &format!(
            "5 0 handled 0; {first}; 20 0 handled 1; {early}; 40 0 handled 2; {last}; 120 0 handled 3"
        ),
        json!({
            "/lost": 0,
            "/verdict": "refuted",
            "/every_crash": {"worst_duplicates": 1, "worst_lost": 1, "share_losing": 0.1, "commits": 3, "cycles": 2},
            "/witness/happened": false,
            "/witness/records": [{"partition": 0, "first_offset": 2, "last_offset": 2}],
        }),
    );
}

#[test]
fn a_commit_stands_from_when_it_is_sent_and_only_if_it_is_accepted() {
    let events = |error| {
        format!(
            "1 0 handled 0; 2 0 handled 1; 3 0 wire-commit 1; 3 0 wire-offset 2; 4 0 handled 2; 5 0 wire-answer 1 {error}"
        )
    };
    check(Some(2), json!({}), &events(0), worst(2, 0));
    check(None, json!({}), &events(27), worst(3, 0));
    check(
        Some(2),
        json!({"spec": {"proxy": null}}),
        &events(0),
        json!({"/every_crash": null}),
    );
}

#[test]
fn a_pool_can_lose_whatever_it_has_passed_over() {
    let events = |offset| {
        format!(
            "1 0 handled 0; 2 0 handled 3; {}; 8 0 handled 1; 9 0 handled 2",
            commit(5, 1, offset)
        )
    };
    check(Some(4), json!({}), &events(4), worst(2, 2));
    check(Some(1), json!({}), &events(1), worst(3, 0));
}

#[test]
fn a_transactions_offsets_stand_at_its_end() {
    let events = |committed| {
        format!(
            "1 0 wire-commit 1; 1 0 wire-in-transaction; 1 0 wire-offset 2; 2 0 wire-answer 1; 3 0 handled 0; 4 0 handled 1
             5 0 wire-transaction-end {committed}; 6 0 handled 2"
        )
    };
    check(Some(2), json!({}), &events(1), worst(2, 0));
    check(None, json!({}), &events(0), worst(3, 0));
}

#[test]
fn one_producers_commit_does_not_settle_anothers_offsets() {
    let events = "1 0 handled 0
        2 0 wire-commit 1; 2 0 wire-in-transaction 0 0; 2 0 wire-offset 1; 3 0 wire-answer 1
        4 0 wire-commit 2; 4 0 wire-in-transaction 0 1; 4 0 wire-offset 2; 5 0 wire-answer 2
        6 0 wire-transaction-end 1 0; 7 0 handled 1; 8 0 wire-transaction-end 1 1";
    check(Some(2), json!({}), events, worst(1, 0));
}

#[test]
fn the_survivors_repeats_stand_apart() {
    check(
        Some(3),
        json!({"spec": {"workload": {"consumers": 2}}, "faults": fault(4, json!({"fired": "SIGKILL"}))}),
        "1 0 handled 0; 2 0 handled 1; 3 1 handled 5; 6 1 handled 0; 7 1 handled 1; 8 1 handled 5",
        json!({"/faults/0/duplicates": 3, "/faults/0/survivors_duplicates": 1}),
    );
}

#[test]
fn a_kill_is_not_blamed_for_what_the_next_worker_lost() {
    check(
        Some(3),
        json!({"spec": {"can": {"may_ignore_settings": true}, "kills": true}, "faults": fault(4, json!({"fired": "SIGKILL"}))}),
        &format!(
            "1 0 handled 0; {}; 6 1 wire-start 2; 7 1 wire-commit 2; 7 1 wire-offset 3",
            commit(2, 1, 2)
        ),
        json!({"/lost": 2, "/faults/0/lost": 1, "/faults/0/computed/lost": 1}),
    );
}

#[test]
fn a_hole_that_two_kills_made_is_split_where_the_first_workers_commit_stood() {
    // The second worker may be new, or have had the partition before.
    for start in ["6 1 wire-start 3", "0 1 wire-start 0"] {
        check(
            Some(9),
            json!({"spec": {"kills": true}, "faults": [kill(0, 5), kill(1, 9)]}),
            &format!(
                "1 0 wire-start 0; {}; 4 0 handled 0; {start}; 7 1 wire-commit 2; 7 1 wire-offset 8
                 10 2 wire-start 8; 11 2 handled 8",
                commit(2, 1, 3)
            ),
            json!({
                "/faults/0/lost": 2, "/faults/0/computed/lost": 2,
                "/faults/1/lost": 5, "/faults/1/computed/lost": 5,
            }),
        );
    }
}

#[test]
fn what_a_reset_skips_after_an_expiry_belongs_to_the_expiry() {
    check(
        Some(10),
        json!({"spec": {"may_expire": true}, "notes": {"log_start": [4]}, "faults": fault(4, json!({"fired": "SIGTERM"}))}),
        &format!(
            "1 0 handled 0; {}; 6 1 wire-start 1; 7 1 wire-commit 2; 7 1 wire-offset 10",
            commit(2, 1, 1)
        ),
        json!({"/expired": 3, "/lost": 6, "/faults/0/lost": 6}),
    );
}

#[test]
fn a_record_finished_as_the_kill_came_belongs_to_that_kill() {
    check(
        None,
        json!({"spec": {"kills": true}, "faults": [kill(0, 2), kill(1, 6)]}),
        "1 0 handled 0; 3 0 handled 1; 5 1 handled 0; 7 2 handled 0; 8 2 handled 1",
        json!({"/faults/0/duplicates": 2, "/faults/1/duplicates": 1}),
    );
}

#[test]
fn a_kill_is_not_blamed_for_what_an_earlier_close_lost() {
    let faults = json!([
        {"trigger": {"call": 1}, "worker": 0, "at": 2_000_000, "outcome": {"fired": "SIGTERM"}},
        {"trigger": {"loss-window": {}}, "worker": 1, "at": 6_000_000, "outcome": {"fired": "SIGKILL"}},
    ]);
    let workers =
        json!([{"dismissed_at": 2_000_000}, {"dismissed_at": 6_000_000}, {"stayed": true}]);
    check(
        Some(4),
        json!({"spec": {"kills": false}, "workers": workers, "faults": faults}),
        "1 0 handled 0; 3 0 handled 1; 7 2 handled 3",
        json!({"/faults/0/lost": 1, "/faults/1/lost": 0}),
    );
}

#[test]
fn an_aimed_kill_shows_the_loss_in_auto_and_the_peak_of_a_batch() {
    let results = run(
        "--scenario crash-aimed --strategy auto,sync-per-batch,async --handler-time 5ms --auto-commit-interval 300ms \
         --batch-size 40 --runs 1",
    );
    assert_eq!(results.figure("auto", "/faults/0/lost"), 1.0);
    assert_eq!(results.harm("sync-per-batch"), (40, 0));
    // Its loop goes on while the commit leaves, so it may get further. The history says how far.
    assert!(
        matches!(results.harm("async"), (40.., 0)),
        "{}",
        results.trial("async")
    );
    for trial in results.trials() {
        for kill in trial["faults"].as_array().unwrap() {
            let real = json!({"duplicates": kill["duplicates"], "lost": kill["lost"]});
            assert_eq!(kill["computed"], real, "{trial}");
        }
    }
}

#[test]
fn an_aimed_kill_finds_a_window_that_closes_within_microseconds() {
    let results = run(
        "--scenario crash-aimed --strategy auto,auto-store-after-handle --handler-time 20us --auto-commit-interval 100ms \
         --record-size 1 --runs 1",
    );
    assert_eq!(results.figure("auto", "/faults/0/lost"), 1.0);
    assert_eq!(
        results.figure("auto-store-after-handle", "/every_crash/worst_lost"),
        0.0
    );
}

#[track_caller]
fn answer(flags: &str, status: i32) -> String {
    crate::rates::answer(&Sandbox::new(), &format!("--runs 1 {flags}"), status)
}

#[test]
fn a_limit_is_held_against_the_worst_instant() {
    let text = answer(
        "--scenario crash --strategy sync-per-batch --batch-size 1000 --handler-time 200us --max-duplicates 600 --seed 1",
        3,
    );
    assert!(
        text.contains("The closest is sync-per-batch: 1,000 duplicates"),
        "{text}"
    );
    let text = answer(
        "--scenario crash --strategy auto --auto-commit-interval 300ms --handler-time 5ms --max-lost 0",
        3,
    );
    assert!(text.contains("can lose 1 record"), "{text}");
}

#[test]
fn part_of_a_cycle_meets_no_limit_on_duplicates() {
    let text = answer(
        "--scenario crash --strategy auto-store-after-handle --num-records 500 --auto-commit-interval 60s --max-duplicates 100000",
        3,
    );
    assert!(
        text.contains("no trial lasted from one commit to the next"),
        "{text}"
    );
}

#[test]
fn at_most_once_is_offered_where_repeats_are_forbidden_and_loss_is_not() {
    let flags =
        "--strategy commit-before-handle,sync-per-message --scenario crash --max-duplicates 0";
    let text = answer(flags, 0);
    assert!(
        text.contains("Recommended: at-most-once") && text.contains("can lose 100 records"),
        "{text}"
    );
    answer(&format!("{flags} --max-lost 0"), 3);
}
