use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::report::tests::fixture;
use crate::saved::distribution::Distribution;
use crate::saved::trial::{Status, Trial, Verdict};

/// Redraws every compared figure. Rates and p99s vary by 5%, and `async` runs at `speed`.
fn redraw(results: &mut Results, random: &mut ChaCha8Rng, speed: f64) {
    for trial in &mut results.trials {
        let mut noise =
            || (0.05 * ((0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0)).exp();
        let speed = if trial.strategy == "async" {
            speed
        } else {
            1.0
        };
        trial.records_per_second = Some(900.0 * noise() * speed);
        if let Some(times) = &mut trial.latency_ns.end_to_end {
            let mut noisy = Distribution::default();
            noisy.record_n((1000.0 * noise()) as u64, 100);
            *times = noisy.packed().unwrap();
        }
        for fault in &mut trial.faults {
            fault.duplicates = random.random_range(0..100);
        }
    }
}

fn regressions_in_400(speed: f64, threshold: f64) -> usize {
    let (mut a, mut b, mut random) = (
        fixture::core(6),
        fixture::core(6),
        ChaCha8Rng::seed_from_u64(1),
    );
    let regressed = (0..400).filter(|_| {
        redraw(&mut a, &mut random, 1.0);
        redraw(&mut b, &mut random, speed);
        compare(&a, &b, threshold).unwrap().regressed()
    });
    let regressed = regressed.count();
    println!("speed {speed}, threshold {threshold}: {regressed} of 400 regressed");
    regressed
}

#[test]
fn a_repeat_is_rarely_a_regression_even_with_no_threshold() {
    assert!(regressions_in_400(1.0, 0.0) <= 20);
}

#[test]
fn a_gap_of_30_percent_is_found() {
    assert!(regressions_in_400(0.7, 0.1) >= 396);
}

fn words(comparison: &Comparison) -> String {
    Vec::from_iter(comparison.table().split_whitespace()).join(" ")
}

#[test]
fn a_clear_change_regresses_only_past_the_threshold() {
    let (a, mut b) = (fixture::core(6), fixture::core(6));
    b.machine.cores = 8;
    for trial in &mut b.trials {
        trial.records_per_second = trial.records_per_second.map(|rate| rate * 0.8);
    }
    assert!(!compare(&a, &b, 0.25).unwrap().regressed());
    assert!(!compare(&b, &a, 0.1).unwrap().regressed());
    let comparison = compare(&a, &b, 0.1).unwrap();
    assert!(
        words(&comparison).contains("auto 940 752 −20% −20.8% to −19.2% REGRESSED"),
        "{}",
        comparison.table()
    );
    assert_eq!(
        comparison.warnings,
        ["The set-ups differ in machine cores: 2 in A, 8 in B."]
    );
    let dir = tempfile::tempdir().unwrap();
    crate::report::write_comparison(&comparison, dir.path()).unwrap();
    assert!(
        dir.path().join("charts/compare.png").exists() && dir.path().join("compare.md").exists()
    );
}

#[test]
fn more_duplicates_and_new_losses_regress() {
    let (a, mut more, mut lossy) = (fixture::core(6), fixture::core(6), fixture::core(6));
    more.trials
        .iter_mut()
        .flat_map(|trial| &mut trial.faults)
        .for_each(|fault| fault.duplicates += 200);
    assert!(
        words(&compare(&a, &more, 0.1).unwrap())
            .contains("sync-per-message 1 201 +200 n/a REGRESSED")
    );
    lossy.trials[12].lost = Some(2);
    let comparison = compare(&a, &lossy, 0.1).unwrap();
    assert!(
        comparison.regressed()
            && words(&comparison)
                .contains("sync-per-batch can lose 2 records, as the scenario crash showed")
    );
}

#[test]
fn says_when_it_cannot_tell() {
    let short = compare(&fixture::core(1), &fixture::core(1), 0.1).unwrap();
    assert!(words(&short).contains("For 15 figures there are too few runs to tell"));
    let mut other = fixture::core(1);
    for strategy in &mut other.strategies {
        strategy.name += "-2";
    }
    let error = compare(&fixture::core(1), &other, 0.1).err().unwrap();
    assert!(error.to_string().contains("no figure in common"));
}

#[test]
fn does_not_pass_where_it_could_not_tell() {
    let (a, mut failed, mut slow) = (fixture::core(3), fixture::core(3), fixture::core(3));
    assert!(!compare(&a, &a, 0.1).unwrap().could_not_tell());
    for trial in failed
        .trials
        .iter_mut()
        .filter(|trial| trial.scenario == "crash")
    {
        trial.status = Status::Inconclusive;
    }
    for trial in &mut slow.trials {
        trial.records_per_second = trial.records_per_second.map(|rate| rate / 10.0);
    }
    for b in [failed, slow] {
        let comparison = compare(&a, &b, 0.1).unwrap();
        assert!(comparison.could_not_tell() && !comparison.table().contains("No regression"));
    }
}

#[test]
fn does_not_pass_where_ok_trials_of_b_lose_a_figure() {
    let check = |lose: fn(&mut Trial), expected: &str| {
        let (a, mut b) = (fixture::core(6), fixture::core(6));
        let trials = b.trials.iter_mut();
        trials.filter(|t| t.strategy == "async").for_each(lose);
        let comparison = compare(&a, &b, 0.1).unwrap();
        let said = words(&comparison);
        assert!(comparison.could_not_tell() && !comparison.regressed());
        assert!(said.starts_with("These runs cannot tell"), "{said}");
        assert!(said.contains(expected), "{said}");
        // A figure that only B has, or that neither has, hides no regression.
        assert!(!compare(&b, &a, 0.1).unwrap().could_not_tell());
        assert!(!compare(&b, &b, 0.1).unwrap().could_not_tell());
    };
    let no_rate = "async has a rate under steady in A";
    check(|trial| trial.records_per_second = None, no_rate);
    check(|trial| trial.records_per_second = Some(0.0), no_rate);
    check(
        |trial| trial.latency_ns.end_to_end = fixture::times(900_000_000, 99),
        "async has a p99 under paced in A",
    );
    check(
        |trial| trial.faults.clear(),
        "async has a count of duplicates per fault under crash in A",
    );
}

#[test]
fn a_new_window_a_newly_refuted_claim_and_a_far_greater_loss_regress() {
    let with = |change: fn(&mut Trial)| {
        let mut results = fixture::core(6);
        change(&mut results.trials[12]);
        results
    };
    let regressed = |a, b| compare(&with(a), &with(b), 0.1).unwrap().regressed();
    assert!(regressed(
        |_| {},
        |trial| trial.every_crash.get_or_insert_default().worst_lost = 1
    ));
    assert!(regressed(
        |_| {},
        |trial| trial.verdict = Some(Verdict::Refuted)
    ));
    assert!(regressed(
        |trial| trial.lost = Some(1),
        |trial| trial.lost = Some(500)
    ));
    assert!(!regressed(
        |trial| trial.lost = Some(1),
        |trial| trial.lost = Some(2)
    ));
}
