//! The reviewers' questions: load, bursts and duplicates a month.

use super::*;
use crate::saved::results::Month;

#[test]
fn a_month_multiplies_the_average_deploy_and_the_average_crash() {
    // The average crash of async duplicates half of its 108 records.
    check(
        &fixture::review(),
        &[
            "a month of 20 deploys and 2 crashes",
            "async 30 54 708",
            "from only 2 deploys",
        ],
    );
}

#[test]
fn the_month_decides_between_a_design_for_deploys_and_one_for_crashes() {
    let mut results = fixture::review();
    results
        .trials
        .retain(|trial| ["auto", "async"].contains(&trial.strategy.as_str()));
    // `auto` duplicates nothing in a deploy, and 2,000 records in the average crash.
    for (deploys, crashes, best) in [(500.0, 1.0, "auto"), (20.0, 2.0, "async")] {
        results.month = Some(Month { deploys, crashes });
        check(&results, &[&format!("Recommended: {best},")]);
    }
}

#[test]
fn a_load_curve_gives_each_combinations_answer_and_the_highest_load() {
    check(
        &fixture::load_curve(),
        &[
            "The highest load at which a strategy met the limits is 400 records/s.",
            "100 best: ",
            "450 none fits; closest: ",
            "sync-per-message 150 400; 450",
            "async 400 450",
        ],
    );
}

#[test]
fn a_lag_that_has_not_drained_is_a_lower_bound_and_over_capacity_never_drains() {
    let mut results = fixture::review();
    check(&results, &["A burst of 4x for 5s", "async 2,100 21 s"]);
    for lag in results
        .trials
        .iter_mut()
        .filter_map(|trial| trial.burst.as_mut())
    {
        lag.drain_seconds = None;
    }
    results.cells[0].workload.throughput = 400;
    check(
        &results,
        &[
            "async 2,100 over 30 s",
            "sync-per-message over 1,100 never",
            "raise --budget",
        ],
    );
}
