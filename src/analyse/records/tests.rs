use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use commitbench_core::record::RecordId;

/// Each worker handles its `(partition, sequence)` list and is then killed.
fn lives(partitions: &[Partition], lives: &[Vec<(u32, u64)>]) -> Tally {
    lives_that_outlast_their_signal_by(0, partitions, lives)
}

fn lives_that_outlast_their_signal_by(
    records: u64,
    partitions: &[Partition],
    lives: &[Vec<(u32, u64)>],
) -> Tally {
    let mut at = 0;
    let (mut ledgers, mut faults) = (Vec::new(), Vec::new());
    for (worker, life) in lives.iter().enumerate() {
        let entries = life.iter().map(|&(partition, sequence)| {
            at += 1;
            Entry {
                at,
                event: Event::Handled(RecordId {
                    partition,
                    sequence,
                }),
            }
        });
        ledgers.push(entries.collect::<Vec<_>>().into_iter());
        faults.push(FaultMark {
            at: at - records,
            worker,
            ends_worker: true,
        });
    }
    faults.pop();
    check(partitions, ledgers, &faults)
}

fn partition(produced: u64, passed: u64) -> Partition {
    Partition {
        produced,
        passed,
        ..Partition::default()
    }
}

fn of(partition: u32, sequences: impl IntoIterator<Item = u64>) -> Vec<(u32, u64)> {
    sequences
        .into_iter()
        .map(|sequence| (partition, sequence))
        .collect()
}

fn harms(tally: &Tally) -> Vec<(u64, u64)> {
    tally
        .by_fault
        .iter()
        .map(|harm| (harm.duplicates, harm.lost))
        .collect()
}

#[test]
fn each_crash_owns_what_it_replays() {
    let tally = lives(
        &[partition(20, 20)],
        &[of(0, 0..8), of(0, 5..12), of(0, 5..20)],
    );
    assert_eq!((tally.handled, tally.distinct), (30, 20));
    assert_eq!(harms(&tally), [(3, 0), (7, 0)]);
}

#[test]
fn a_replay_that_comes_after_a_later_crash_belongs_to_the_earlier_one() {
    let tally = lives(
        &[partition(4, 4), partition(4, 4)],
        &[of(0, 0..3), of(1, 0..4), of(0, 0..4)],
    );
    assert_eq!(harms(&tally), [(3, 0), (0, 0)]);
}

#[test]
fn what_a_worker_finishes_as_it_closes_does_not_move_its_harm_to_a_later_fault() {
    for (resumed, first_harm) in [(4, (0, 1)), (1, (2, 0))] {
        for late in 0..3 {
            let tally = lives_that_outlast_their_signal_by(
                late,
                &[partition(6, 6), partition(6, 6)],
                &[
                    of(0, 0..3),
                    of(1, 0..3),
                    [of(0, resumed..6), of(1, 4..6)].concat(),
                ],
            );
            assert_eq!(harms(&tally), [first_harm, (0, 1)], "{late} late");
        }
    }
}

#[test]
fn a_skipped_record_is_lost_and_named() {
    let tally = lives(
        &[partition(10, 10)],
        &[of(0, 0..2), of(0, 2..4), of(0, 5..10)],
    );
    assert_eq!(harms(&tally), [(0, 0), (0, 1)]);
    assert_eq!(tally.lost, [(0, 4..5)]);
}

#[test]
fn a_hole_left_by_a_pool_belongs_to_the_crash_that_follows() {
    let tally = lives(&[partition(6, 6)], &[of(0, [1, 2, 4]), of(0, [5])]);
    assert_eq!(harms(&tally), [(0, 2)]);
}

#[test]
fn a_loss_in_the_last_close_is_no_faults() {
    let tally = lives(&[partition(10, 10)], &[of(0, 0..3), of(0, 3..6)]);
    assert_eq!((tally.total.lost, harms(&tally)), (4, vec![(0, 0)]));
}

#[test]
fn only_what_the_group_passed_is_lost() {
    let tally = lives(&[partition(10, 7)], &[of(0, 0..5)]);
    assert_eq!((tally.total.lost, tally.unseen), (2, 3));
}

#[test]
fn a_jump_excuses_only_what_it_asked_for() {
    let back = Partition {
        jump: Some((8, 3)),
        ..partition(10, 10)
    };
    let tally = lives(&[back], &[of(0, 0..8), of(0, 2..5), of(0, 4..10)]);
    assert_eq!((tally.replayed, tally.total.duplicates), (5, 2));

    let forward = Partition {
        jump: Some((3, 6)),
        ..partition(10, 10)
    };
    let tally = lives(&[forward], &[of(0, 0..3), of(0, 7..10)]);
    assert_eq!((tally.skipped, tally.lost), (3, vec![(0, 6..7)]));
}

#[test]
fn expired_records_are_not_the_consumers_loss() {
    let tally = lives(
        &[Partition {
            expired: 5,
            ..partition(10, 10)
        }],
        &[of(0, 0..3), of(0, [])],
    );
    assert_eq!((tally.expired, tally.total.lost), (2, 5));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn agrees_with_counting_every_record(
        partitions in prop::collection::vec((0..30u64, 0..35u64, prop::option::of(0..35u64)), 1..4),
        stretches in prop::collection::vec(prop::collection::vec((0..4u32, 0..32u64, 1..12u64), 0..6), 1..5),
    ) {
        let partitions: Vec<_> = partitions.into_iter().map(|(p, c, resumes_at)| Partition { resumes_at, ..partition(p, c) }).collect();
        let history: Vec<Vec<_>> = stretches.iter()
            .map(|life| life.iter().flat_map(|&(p, start, length)| of(p, start..start + length)).collect())
            .collect();
        let tally = lives(&partitions, &history);

        let mut times: HashMap<(u32, u64), u64> = HashMap::new();
        history.iter().flatten().for_each(|id| *times.entry(*id).or_default() += 1);
        let (mut handled, mut duplicates, mut unseen, mut lost) = (0, 0, 0, Vec::new());
        for (p, partition) in (0..).zip(&partitions) {
            for s in 0..partition.produced {
                let overtaken = (s..partition.produced).any(|later| times.contains_key(&(p, later)));
                match times.get(&(p, s)) {
                    Some(n) => (handled, duplicates) = (handled + n, duplicates + n - 1),
                    None if partition.resumes_at.is_some_and(|first| s >= first) => unseen += 1,
                    None if overtaken || s < partition.passed => lost.push((p, s)),
                    None => unseen += 1,
                }
            }
        }
        prop_assert_eq!((tally.handled, tally.distinct, tally.unseen), (handled, handled - duplicates, unseen));
        prop_assert_eq!(tally.total, Counts { duplicates, lost: lost.len() as u64 });
        prop_assert_eq!(tally.unknown, times.values().sum::<u64>() - handled);
        prop_assert_eq!(tally.lost.iter().flat_map(|(p, range)| of(*p, range.clone())).collect::<Vec<_>>(), lost);
        prop_assert!(tally.by_fault.iter().map(|harm| harm.duplicates).sum::<u64>() <= duplicates);
    }
}
