use super::*;
use crate::judge::choice::limits_answer;
use crate::judge::limits::Answer;
use crate::judge::verdict;
use crate::model::kinds::Cadence;
use crate::model::pace::Arrivals;
use crate::saved::results::Limits;
use crate::saved::trial::{Computed, EveryCrash, Status};
use crate::saved::trial::{Trial, Window};
use commitbench_core::guarantee::Guarantee;
use commitbench_core::time::HumanDuration;

fn limits_are_met(results: &Results) -> bool {
    limits_answer(results) == Answer::Held
}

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
            "Recommended: async-with-sync-on-close. It processed 936 records/s at full speed. At 200 records/s its p99 latency was 9.27 ms (",
            "sync-per-message and sync-per-batch ran slower; auto had more duplicates.",
            "It is a tie with async:",
            "n/a 108 108 not seen async 938 9.3 9.27 ms",
            "sync-per-message: 67% slower.",
        ],
    );
}

#[test]
fn limits_narrow_the_choice() {
    // No kill of sync-per-batch repeated more than 89, but its worst instant would repeat 96.
    check(&limited(fixture::core(6), at_most(90)), &["n/a 96 ✗"]);
    let results = limited(fixture::core(6), at_most(96));
    assert!(limits_are_met(&results));
    check(
        &results,
        &[
            "Recommended: sync-per-batch, the best of the 2 strategies that meet your limits.",
            "n/a 108 ✗",
            "commit every 100 records. enable.auto.commit=false",
            "duplicates up to 96 records on the consumer that crashes (observed: 89)",
        ],
    );
    let results = limited(
        results,
        Limits {
            min_throughput: Some(905.0),
            ..at_most(96)
        },
    );
    assert!(!limits_are_met(&results));
    check(
        &results,
        &["No strategy meets the limits.", "sync-per-batch 890 ✗"],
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
            "Recommended: external-store, the only strategy",
            "It is judged by its effects",
            "early (control): wrong on purpose.",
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
            "At rtt=5ms: Recommended: async-with-sync-on-close [batch-size=500]",
            "commit every 500 records",
            "10 5ms best: async-with-sync-on-close 682",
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
        (strategy.claims, strategy.cadence) = (
            Guarantee::ExactlyOnce,
            crate::model::kinds::Cadence::Unknown,
        );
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
    check(&results, &["could not tell"]);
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
    check(&results, &["can cause 50 records to be redelivered"]);
}

/// Changes each of a strategy's trials under a scenario.
fn alter(results: &mut Results, strategy: &str, scenario: &str, change: impl Fn(&mut Trial)) {
    let trials = results.trials.iter_mut();
    trials
        .filter(|trial| trial.strategy == strategy && trial.scenario == scenario)
        .for_each(change);
}

#[test]
fn time_blocked_decides_what_noise_in_the_rates_would() {
    for luck in [-30.0, 0.0, 3.0] {
        let mut results = fixture::core(6);
        for (strategy, blocked) in [
            ("auto", 0.0),
            ("sync-per-batch", 27e3),
            ("async", 1e2),
            ("async-with-sync-on-close", 1e2),
        ] {
            alter(&mut results, strategy, "steady", |trial| {
                trial.window = Some(Window {
                    blocked_ns_per_record: Some(blocked),
                    ..Window::default()
                });
                let luck = if strategy == "sync-per-batch" {
                    luck
                } else {
                    0.0
                };
                trial.records_per_second = Some(930.0 + 4.0 * f64::from(trial.run) + luck);
            });
        }
        check(
            &results,
            &[
                "Recommended: async",
                "sync-per-batch waited longer for commits",
            ],
        );
    }
}

#[test]
fn a_long_p99_loses_to_a_short_one() {
    let mut results = fixture::core(6);
    alter(&mut results, "async", "paced", |trial| {
        trial.latency_ns.end_to_end = fixture::times(900_000_000, 200)
    });
    check(
        &results,
        &[
            "Recommended: async-with-sync-on-close.",
            "async had a longer p99",
        ],
    );
}

#[test]
fn a_design_over_capacity_is_never_recommended_and_gets_a_remedy() {
    let mut results = fixture::core(6);
    let workload = &mut results.cells[0].workload;
    (workload.throughput, workload.demand) = (400, Some(400));
    check(
        &results,
        &[
            "Recommended: async-with-sync-on-close.",
            "sync-per-message could not keep up",
            "310 ✗ 300 falls behind",
        ],
    );

    // Of two consumers, one has two of the three partitions.
    let workload = &mut results.cells[0].workload;
    (workload.throughput, workload.demand, workload.consumers) = (800, Some(800), 2);
    let mut slow = limited(results.clone(), at_most(60));
    slow.trials
        .iter_mut()
        .flat_map(|trial| &mut trial.faults)
        .for_each(|kill| kill.survivors_duplicates = Some(1));
    slow.strategies[1].control = true;
    // Its worst is 96 for each consumer, and three of them would share the limit of 60.
    check(&slow, &["Commit about every 20 records"]);
    check(
        &results,
        &[
            "No strategy can be recommended.",
            "the fastest processes 705",
            "Add consumers (3 in all",
        ],
    );
}

#[test]
fn when_nothing_fits_the_binding_limit_and_the_nearest_design_are_named() {
    let limits = Limits {
        min_throughput: Some(800.0),
        ..at_most(48)
    };
    check(
        &limited(fixture::core(6), limits),
        &[
            "Each limit can be met, but not",
            "The closest is sync-per-batch: 96 duplicates.",
            "Commit about every 50 records. --tune",
        ],
    );
    let limits = Limits {
        max_p99: Some(HumanDuration::millis(1)),
        ..Limits::default()
    };
    check(
        &limited(fixture::core(6), limits),
        &["known to meet --max-p99", "The handler alone takes 1ms"],
    );
}

#[test]
fn a_design_whose_trials_gave_no_rate_is_not_taken_for_slow() {
    let mut results = fixture::core(6);
    for strategy in [
        "auto",
        "sync-per-batch",
        "async",
        "async-with-sync-on-close",
    ] {
        alter(&mut results, strategy, "steady", |trial| {
            (trial.records_per_second, trial.seconds_per_record) = (None, Some(0.001))
        });
    }
    check(
        &results,
        &[
            "Recommended: async-with-sync-on-close.",
            "sync-per-message ran slower",
            "provisional",
        ],
    );
}

#[test]
fn a_limit_inside_an_interval_is_too_close_to_call() {
    let mut results = fixture::core(6);
    for trial in &mut results.trials {
        trial.latency_ns.end_to_end = fixture::times(20_000_000 * (2 + u64::from(trial.run)), 400)
            .filter(|_| trial.scenario == "paced");
    }
    let answer = |millis| {
        let max_p99 = Some(HumanDuration::millis(millis));
        limited(
            results.clone(),
            Limits {
                max_p99,
                ..Limits::default()
            },
        )
    };
    assert_eq!(
        [50, 250, 600].map(|millis| limits_answer(&answer(millis))),
        [Answer::Failed, Answer::Unknown, Answer::Held]
    );
    check(
        &answer(250),
        &[
            "Too close to call:",
            "is too close to call. Measure for longer",
        ],
    );
}

/// The p99 of the strategies named is about 130 ms, give or take much. That of the rest is `others`.
fn with_noisy_p99(noisy: &[&str], others: u64) -> Results {
    let mut results = fixture::core(6);
    let paced = results.trials.iter_mut().filter(|t| t.scenario == "paced");
    for trial in paced {
        let nanos = match noisy.contains(&trial.strategy.as_str()) {
            true => 20_000_000 * (2 + u64::from(trial.run)),
            false if trial.strategy == "auto" => 1_000_000,
            false => others,
        };
        trial.latency_ns.end_to_end = fixture::times(nanos, 400);
    }
    results.strategies[0].claims = Guarantee::AtMostOnce;
    alter(&mut results, "auto", "crash", |trial| trial.lost = Some(1));
    let max_p99 = Some(HumanDuration::millis(250));
    limited(
        results,
        Limits {
            max_p99,
            ..Limits::default()
        },
    )
}

#[test]
fn a_design_that_is_too_close_to_call_is_not_forgotten() {
    let noisy = ["async", "async-with-sync-on-close", "sync-per-batch"];
    // Only a design that loses records is known to meet the limit.
    let results = with_noisy_p99(&noisy, 2_000_000_000);
    assert_eq!(limits_answer(&results), Answer::Unknown);
    check(&results, &["Too close to call:", "may meet the limits"]);
    // Only the slowest of the safe ones is.
    let results = with_noisy_p99(&noisy, 1_000_000);
    assert_eq!(limits_answer(&results), Answer::Held);
    check(
        &results,
        &["Recommended: sync-per-message", "would be better if it met"],
    );
}

#[test]
fn a_paced_trial_without_its_blocking_commits_meets_no_p99_limit() {
    let mut results = with_noisy_p99(&[], 1_000_000);
    let workload = &mut results.cells[0].workload;
    (workload.batch_size, workload.rtt) = (2000, HumanDuration::millis(200));
    check(
        &results,
        &["The p99 of sync-per-batch is only a lower bound"],
    );
}

#[test]
fn none_against_some_is_no_tie_however_few_the_trials() {
    let mut results = fixture::core(1);
    results.scenarios[2].name = "restart-commit-rejected".into();
    for trial in results
        .trials
        .iter_mut()
        .filter(|trial| trial.scenario == "crash")
    {
        trial.scenario = "restart-commit-rejected".into();
        let repeats = if trial.strategy == "async-with-sync-on-close" {
            0
        } else {
            42
        };
        trial
            .faults
            .iter_mut()
            .for_each(|fault| fault.duplicates = repeats);
    }
    check(&results, &["async: reprocesses if a closing commit fails."]);
}

#[test]
fn lines_that_a_log_lacks_are_no_certain_loss() {
    let mut whole = fixture::core(6);
    whole.strategies.retain(|strategy| strategy.name == "async");
    whole.trials.retain(|trial| trial.strategy == "async");
    (whole.strategies[0].cadence, whole.planned_trials) = (Cadence::Unknown, whole.trials.len());
    let mut results = whole.clone();
    let crash = results
        .trials
        .iter_mut()
        .find(|trial| trial.scenario == "crash")
        .unwrap();
    (crash.lost, crash.faults[0].lost, crash.lines_missing) = (Some(50), 50, true);
    crash.verdict = verdict::of_trial(Guarantee::AtLeastOnce, true, crash);
    assert_eq!(crash.verdict, None);
    check(
        &results,
        &[
            "No strategy can be recommended.",
            "It is not known whether async can lose records.",
            "`commitbench verify`",
            "perhaps 50",
            "at least once: could not tell",
        ],
    );

    let within = |most| {
        let limits = Limits {
            max_lost: Some(most),
            ..Limits::default()
        };
        limits_answer(&limited(results.clone(), limits))
    };
    assert_eq!([within(49), within(50)], [Answer::Unknown, Answer::Held]);
    let comparison = compare::compare(&whole, &results, 0.1).unwrap();
    assert!(comparison.could_not_tell() && !comparison.regressed());
}

#[test]
fn near_capacity_a_p99_is_a_lower_bound_which_can_miss_a_limit_but_not_meet_one() {
    let mut results = fixture::core(6);
    let workload = &mut results.cells[0].workload;
    (workload.throughput, workload.arrivals) = (925, Arrivals::Poisson);
    let within = |millis| {
        let max_p99 = Some(HumanDuration::millis(millis));
        limited(
            results.clone(),
            Limits {
                max_p99,
                ..Limits::default()
            },
        )
    };
    assert_eq!(
        [2, 60_000].map(|millis| limits_answer(&within(millis))),
        [Answer::Failed, Answer::Unknown]
    );
    check(
        &within(60_000),
        &["over 5.26 ms ?", "is only a lower bound"],
    );
    check(&within(2), &["over 5.26 ms ✗"]);
}

/// `sync-per-batch` stands for a strategy that commits on revoke.
#[test]
fn a_strategy_that_duplicates_in_every_deploy_loses_to_one_that_does_not() {
    let mut results = fixture::core(6);
    results.cells[0].workload.consumers = 3;
    let mut rolling = results.scenarios[2].clone();
    rolling.name = "rolling-restart".into();
    results.scenarios.push(rolling);
    let crashes = results
        .trials
        .iter()
        .filter(|trial| trial.scenario == "crash");
    for mut trial in Vec::from_iter(crashes.cloned()) {
        let each = if trial.strategy.starts_with("sync") {
            0
        } else {
            348
        };
        (trial.scenario, trial.duplicates) = ("rolling-restart".into(), Some(2 * each));
        trial
            .faults
            .iter_mut()
            .for_each(|fault| (fault.duplicates, fault.is_kill) = (each, false));
        results.trials.push(trial);
    }
    alter(&mut results, "sync-per-batch", "steady", |trial| {
        trial.records_per_second = Some(938.0)
    });
    check(
        &results,
        &[
            "Recommended: sync-per-batch.",
            ": more duplicates in a deploy.",
        ],
    );
}

#[test]
fn a_figure_that_misses_its_limit_does_so_although_a_trial_is_missing() {
    let limits = Limits {
        max_lost: Some(0),
        ..at_most(10)
    };
    let mut results = limited(fixture::core(6), limits);
    let mut aimed = results.scenarios[2].clone();
    aimed.name = "crash-aimed".into();
    results.scenarios.push(aimed);
    alter(&mut results, "auto", "crash", |trial| trial.lost = Some(1));
    check(&results, &["4,001+ ✗ 4,001+ yes, 1 ✗", "1+ ? 1 not seen ?"]);
}

#[test]
fn nothing_is_ticked_or_recommended_for_want_of_a_rival() {
    let mut results = fixture::core(6);
    results.trials.retain(|trial| trial.scenario == "paced");
    results.cells[0].workload.demand = Some(200);
    assert!(!table(&results).contains("n/a ✓"));

    let mut results = fixture::core(6);
    results.trials.retain(|trial| trial.strategy == "auto");
    alter(&mut results, "auto", "crash", |trial| trial.lost = Some(1));
    assert!(limits_are_met(&results));
    check(
        &results,
        &[
            "No strategy can be recommended.",
            "accept losses with --max-lost",
        ],
    );
    let accepted = Limits {
        max_lost: Some(1),
        ..Limits::default()
    };
    check(&limited(results, accepted), &["Recommended: auto"]);
}

#[test]
fn only_what_the_strategy_needs_is_there_to_paste() {
    let mut results = fixture::core(6);
    for trial in &mut results.trials {
        trial
            .client_settings
            .insert("fetch.wait.max.ms".into(), "10".into());
    }
    let cells = Summary::of_cells(&results);
    let text = &section::paste::snippets(&choose(&cells))[0].text;
    assert!(text.ends_with("\nenable.auto.commit=false"), "{text}");
}
