use super::tests::check;
use super::*;
use crate::model::kinds::{Cadence, Guarantee};
use crate::model::time::HumanDuration;
use crate::saved::results::Limits;
use crate::saved::trial::{Computed, EveryCrash, Status};

fn limited(results: Results, limits: Limits) -> Results {
    Results { limits, ..results }
}

fn at_most(duplicates: u64) -> Limits {
    Limits {
        max_duplicates: Some(duplicates),
        ..Limits::default()
    }
}

#[test]
fn ties_are_ties() {
    let results = fixture::core(6);
    assert!(limits_are_met(&results));
    check(
        &results,
        &[
            "Recommended: async, ranked by",
            "It is a tie with async-with-sync-on-close:",
            "938 records/s (95% interval 928–948), 9.3 commit requests/s",
            "On a deploy: not measured.",
        ],
    );
}

#[test]
fn limits_narrow_the_choice() {
    // No kill of sync-per-batch repeated more than 89, but its worst instant would repeat 96.
    check(
        &limited(fixture::core(6), at_most(90)),
        &["sync-per-batch no: 96 duplicates"],
    );
    let results = limited(fixture::core(6), at_most(96));
    assert!(limits_are_met(&results));
    check(
        &results,
        &[
            "Recommended: sync-per-batch, of the 2 that meet the limits.",
            "async no: 108 duplicates",
            "commit every 100 records. enable.auto.commit=false",
            "can repeat 96 records; the worst kill repeated 89",
        ],
    );
    let results = limited(
        results,
        Limits {
            min_throughput: Some(900.0),
            ..at_most(96)
        },
    );
    assert!(!limits_are_met(&results));
    check(
        &results,
        &[
            "No strategy meets the limits.",
            "sync-per-batch no: 890 records/s",
        ],
    );
}

#[test]
fn what_was_not_measured_is_not_met() {
    let mut results = limited(fixture::core(6), at_most(1000));
    for trial in results
        .trials
        .iter_mut()
        .filter(|trial| trial.scenario != "steady")
    {
        trial.status = Status::Inconclusive;
    }
    let p99 = Limits {
        max_p99: Some(HumanDuration::millis(1000)),
        ..Limits::default()
    };
    for limits in [
        at_most(1000),
        p99,
        Limits {
            max_lost: Some(0),
            ..Limits::default()
        },
    ] {
        assert!(!limits_are_met(&limited(results.clone(), limits)));
    }
}

#[test]
fn effects_are_judged_and_the_unfit_are_ruled_out() {
    let mut results = limited(fixture::mixed(), at_most(0));
    check(
        &results,
        &[
            "Recommended: external-store, the only one",
            "yes (judged by effects)",
            "no: a control; its claim was refuted",
        ],
    );
    results.strategies[1].cadence = Cadence::Never;
    assert!(!limits_are_met(&results));
}

#[test]
fn a_cadence_is_chosen_for_each_environment() {
    let sweeps: [(&str, &[&str]); 2] = [("batch-size", &["500", "10"]), ("rtt", &["0", "5ms"])];
    let results = fixture::swept(fixture::core(6), &sweeps);
    check(
        &results,
        &[
            "At rtt=5ms: Recommended: async [batch-size=500]",
            "commit every 500 records",
            "10 5ms async 6 684",
        ],
    );
    let results = limited(
        results,
        Limits {
            min_throughput: Some(900.0),
            ..Limits::default()
        },
    );
    assert!(!limits_are_met(&results));
    check(
        &results,
        &[
            "At rtt=0: Recommended",
            "At rtt=5ms: No strategy meets the limits.",
        ],
    );
}

#[test]
fn a_program_that_skips_what_it_is_sent_again_is_judged_by_its_kills() {
    let mut results = limited(fixture::core(6), at_most(0));
    for strategy in &mut results.strategies {
        strategy.claims = Guarantee::ExactlyOnce;
    }
    for trial in &mut results.trials {
        trial.duplicates = Some(0);
        trial.every_crash = Some(EveryCrash {
            worst_duplicates: 50,
            cycles: 5,
            ..EveryCrash::default()
        });
        trial.faults.iter_mut().for_each(|kill| kill.duplicates = 0);
    }
    assert!(!limits_are_met(&results));
    check(&results, &["its claim was refuted"]);
    for kill in results
        .trials
        .iter_mut()
        .flat_map(|trial| &mut trial.faults)
    {
        kill.computed = Some(Computed {
            duplicates: 20,
            lost: 0,
        });
    }
    assert!(limits_are_met(&results));
    check(&results, &["can be sent 50 records again"]);
}
