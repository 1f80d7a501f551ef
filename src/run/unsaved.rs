//! Warm-ups, timed trials that are run again and those of `--tune` are not saved, but their harm must not be discarded. One
//! that shows harm waits here, and is saved at the run's end unless a saved trial has shown the same.

use std::collections::BTreeSet;

use super::trial::TrialRun;
use crate::fault::STEADY;
use crate::judge::verdict;
use crate::saved::trial::{Trial, Verdict};
use commitbench_core::guarantee::Guarantee;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    CouldLose,
    Lost,
    MissingLines,
    Repeats,
}

/// Each trial with the harm that it alone has shown so far.
#[derive(Default)]
pub struct UnsavedHarm(Vec<(TrialRun, BTreeSet<Harm>)>);

impl UnsavedHarm {
    pub fn add_warm_up(&mut self, mut played: TrialRun) {
        let harm = self.new_harm(&played);
        let trial = &mut played.trial;
        trial.forget_timings();
        (
            trial.join_seconds,
            trial.cpu_seconds,
            trial.peak_memory_bytes,
        ) = (None, None, None);
        (trial.timeline, trial.disturbed_by, trial.too_short_for) = (None, None, None);
        trial.findings = vec![
            "A warm-up or a discarded trial lost records or broke its guarantee, and no other trial did. Its counts are included, but its timings are not.".into(),
        ];
        self.0.extend((!harm.is_empty()).then_some((played, harm)));
    }

    /// Only a refutation is kept, since the counts of another cadence must be held against no limit.
    pub fn add_candidate(&mut self, mut played: TrialRun, cadence: &str) {
        let (harm, trial) = (self.new_harm(&played), played.trial);
        if trial.verdict != Some(Verdict::Refuted) || harm.is_empty() {
            return;
        }
        played.trial = Trial {
            findings: vec![format!(
                "The claim was refuted when --tune tried {cadence} under {}. That trial's counts and timings are left out.",
                trial.scenario
            )],
            strategy: trial.strategy,
            client: trial.client,
            // The run need not have the scenario of a search's kills, but it always has this one.
            scenario: STEADY.name.into(),
            cell: trial.cell,
            overlap: trial.overlap,
            verdict: trial.verdict,
            witness: trial.witness,
            lost_records: trial.lost_records,
            ..Trial::default()
        };
        self.0.push((played, harm));
    }

    pub fn compare_with_saved(&mut self, saved: &Trial) {
        let mut accounted_for = harm_of(saved);
        // No restart follows a warm-up, so records that wait in an outbox only seem to be lost.
        if saved.program.is_some()
            && saved.lost == Some(0)
            && saved
                .probes
                .is_some_and(|probes| probes.kills_after_early_commit > 0)
        {
            accounted_for.extend([Harm::CouldLose, Harm::Lost, Harm::MissingLines]);
        }
        self.0.retain_mut(|(played, harm)| {
            if is_same_design(&played.trial, saved) {
                harm.retain(|kind| !accounted_for.contains(kind));
            }
            !harm.is_empty()
        });
    }

    pub fn drain(&mut self) -> impl Iterator<Item = TrialRun> {
        self.0.drain(..).map(|(played, _)| played)
    }

    fn new_harm(&self, played: &TrialRun) -> BTreeSet<Harm> {
        let mut harm = harm_of(&played.trial);
        if !played
            .history()
            .is_some_and(|history| history.spec.claims.forbids_duplicates())
        {
            harm.remove(&Harm::Repeats);
        }
        for (earlier, known) in &self.0 {
            if is_same_design(&earlier.trial, &played.trial) {
                harm.retain(|kind| !known.contains(kind));
            }
        }
        harm
    }
}

fn is_same_design(a: &Trial, b: &Trial) -> bool {
    (a.cell, &a.strategy, &a.client) == (b.cell, &b.strategy, &b.client)
}

fn harm_of(trial: &Trial) -> BTreeSet<Harm> {
    let refutes = |claim, only_real_harm| {
        verdict::of_trial(claim, only_real_harm, trial) == Some(Verdict::Refuted)
    };
    let kinds = [
        (Harm::CouldLose, refutes(Guarantee::AtLeastOnce, false)),
        (Harm::Lost, refutes(Guarantee::AtLeastOnce, true)),
        (Harm::MissingLines, trial.lines_missing),
        (
            Harm::Repeats,
            refutes(Guarantee::AtMostOnce, trial.program.is_some()),
        ),
    ];
    BTreeSet::from_iter(
        kinds
            .into_iter()
            .filter_map(|(kind, shows)| shows.then_some(kind)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::saved::trial::{EveryCrash, Probes};

    fn trial(lost: u64, worst_lost: u64) -> Trial {
        Trial {
            lost: Some(lost),
            duplicates: Some(7),
            every_crash: Some(EveryCrash {
                worst_lost,
                ..EveryCrash::default()
            }),
            ..Trial::default()
        }
    }

    fn played(trial: Trial) -> TrialRun {
        let evidence = None;
        TrialRun { trial, evidence }
    }

    #[test]
    fn a_warm_up_is_saved_only_for_harm_that_no_saved_trial_shows() {
        let is_saved = |warm_up: Trial, saved: Trial| {
            let mut unsaved = UnsavedHarm::default();
            unsaved.add_warm_up(played(warm_up));
            unsaved.compare_with_saved(&saved);
            unsaved.drain().count() == 1
        };
        assert!(!is_saved(trial(0, 0), trial(0, 0)));
        assert!(!is_saved(trial(0, 1), trial(0, 1)));
        assert!(is_saved(trial(0, 1), trial(0, 0)));
        assert!(is_saved(trial(1, 1), trial(0, 1)));
        assert!(is_saved(
            trial(1, 1),
            Trial {
                cell: 1,
                ..trial(1, 1)
            }
        ));
        let outbox = Trial {
            program: Some(Default::default()),
            probes: Some(Probes {
                kills_after_early_commit: 1,
                ..Probes::default()
            }),
            ..trial(0, 1)
        };
        assert!(!is_saved(trial(1, 1), outbox));
    }

    #[test]
    fn a_candidate_leaves_one_refutation_and_no_counts() {
        let mut unsaved = UnsavedHarm::default();
        for verdict in [None, Some(Verdict::Refuted), Some(Verdict::Refuted)] {
            unsaved.add_candidate(
                played(Trial {
                    verdict,
                    ..trial(1, 1)
                }),
                "batch-size=9",
            );
        }
        unsaved.compare_with_saved(&trial(0, 0));
        let left = unsaved.drain().map(|TrialRun { trial, .. }| {
            (
                trial.verdict,
                trial.lost,
                trial.worst_duplicates(),
                trial.own_peak(),
            )
        });
        assert_eq!(
            Vec::from_iter(left),
            [(Some(Verdict::Refuted), None, None, None)]
        );
    }
}
