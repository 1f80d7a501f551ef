//! What a crash can do to a design at its worst instant, and what that rests on.

use std::cmp::Reverse;

use super::cell::Design;
use super::group::{BURST, Group, PACED};
use crate::saved::trial::{EveryCrash, FaultOutcome, Probes, Trial, Verdict};
use commitbench_core::guarantee::Guarantee;

/// Whether a design can lose records, by the best evidence that there is.
#[derive(Clone, Copy)]
pub enum Loss<'a> {
    /// A real kill lost `killed` records, and a kill at the worst instant would lose `computed`.
    ByAKill {
        killed: u64,
        computed: u64,
    },
    /// The most that one trial lost, by some other fault or by none.
    Under {
        lost: u64,
        scenario: &'a str,
    },
    /// What a kill at the worst instant would lose. No real kill came at such an instant.
    Computed(u64),
    /// This many lines were missing from a log, or would be after a kill at the worst instant.
    LinesMissing(u64),
    /// The program was killed after a commit had passed records, and still handled them.
    BroughtBack,
    /// The program commits ahead of effects that cannot be timed, and no kill lost a record.
    CommitsAhead,
    /// No crash would lose a record, at any instant during this many commits.
    AtNoInstant(u64),
    /// This many commits were checked against the effects, and none passed an unfinished record.
    AtNoCommit(u64),
    Unknown,
}

fn is_paced(scenario: &str) -> bool {
    [PACED, BURST].contains(&scenario)
}

impl<'a> Design<'a> {
    /// The `ok` trials of every scenario.
    pub fn trials(self) -> impl Iterator<Item = &'a Trial> {
        self.groups().flat_map(|group| group.ok.iter().copied())
    }

    /// Whether the design writes to a store or a topic, where its effects were counted.
    pub fn is_judged_by_effects(self) -> bool {
        self.trials().any(|trial| trial.effects.is_some())
    }

    /// The trials in which no fault upset the commit cycle.
    fn usual_trials(self) -> impl Iterator<Item = &'a Trial> {
        let groups = self
            .groups()
            .filter(|group| !group.scenario.seeks_loss_only);
        groups.flat_map(|group| group.ok.iter().copied())
    }

    /// Whether a kill made Kafka deliver records again. Where that could not be computed, an aimed
    /// kill is known to have done so.
    pub(super) fn had_records_sent_again(self) -> bool {
        self.groups().any(|group| {
            let mut kills = group.faults().filter(|fault| fault.is_kill);
            kills.any(|kill| {
                kill.computed
                    .map_or(group.scenario.is_aimed, |computed| computed.duplicates > 0)
            })
        })
    }

    /// Whether kills had records delivered again, and none was handled twice.
    pub fn deduplicates(self) -> bool {
        self.had_records_sent_again() && self.trials().all(|trial| trial.duplicates == Some(0))
    }

    /// Whether a commit covered a record that was not done, the program was killed there, and no
    /// record was missing afterwards. Such a program has an outbox, a retry topic or offsets of its own.
    pub(super) fn brings_records_back(self) -> bool {
        self.is_program()
            && self
                .probes()
                .is_some_and(|probes| probes.kills_after_early_commit > 0)
            && self.trials().all(|trial| trial.lost == Some(0))
    }

    /// A crash at every instant of every trial. Aimed trials stop their workers, and paced trials
    /// leave them idle, so `share_losing` counts neither.
    pub fn every_crash(self) -> Option<EveryCrash> {
        let sampled = self
            .groups()
            .filter(|group| !group.scenario.is_aimed && !is_paced(&group.scenario.name));
        let sampled = sampled
            .flat_map(|group| &group.ok)
            .filter_map(|trial| trial.every_crash);
        let (losing, cycles) = sampled.fold((0.0, 0.0), |(losing, cycles), every| {
            (
                losing + every.share_losing * every.cycles as f64,
                cycles + every.cycles as f64,
            )
        });
        let all = self
            .trials()
            .filter_map(|trial| trial.every_crash)
            .reduce(|a, b| EveryCrash {
                worst_duplicates: a.worst_duplicates.max(b.worst_duplicates),
                worst_lost: a.worst_lost.max(b.worst_lost),
                commits: a.commits.saturating_add(b.commits),
                cycles: a.cycles.saturating_add(b.cycles),
                ..a
            })?;
        Some(EveryCrash {
            share_losing: losing / cycles.max(1.0),
            ..all
        })
    }

    /// `None` unless commits were checked as they left.
    pub fn probes(self) -> Option<Probes> {
        self.trials()
            .filter_map(|trial| trial.probes)
            .reduce(|a, b| Probes {
                commits: a.commits.saturating_add(b.commits),
                ahead_of_effects: a.ahead_of_effects.saturating_add(b.ahead_of_effects),
                kills_after_early_commit: a
                    .kills_after_early_commit
                    .saturating_add(b.kills_after_early_commit),
            })
    }

    /// Whether a worker was busy from one commit to the next, so that the most repeats were seen.
    pub fn has_whole_cycle(self) -> bool {
        let is_whole = |trial: &Trial| {
            trial.commits_per_second.is_some()
                || trial.every_crash.is_some_and(|every| every.cycles > 0)
        };
        self.trials()
            .any(|trial| !is_paced(&trial.scenario) && is_whole(trial))
    }

    /// Whether a chance of loss may lie in a part of the commit cycle that no trial reached.
    pub fn is_too_short_for_loss(self) -> bool {
        self.every_crash().is_some() && !self.has_whole_cycle()
    }

    /// The most that one trial lost, or that one crash could. `None` if only a log says so.
    pub fn worst_loss(self) -> Option<u64> {
        self.worst_apparent_loss()
            .filter(|_| self.missing_lines().is_none())
    }

    /// The most lines that one trial's log lacked, or would after a crash. They may have been in a
    /// logger's buffer, so this only bounds the loss.
    pub fn missing_lines(self) -> Option<u64> {
        self.worst_apparent_loss()
            .filter(|&lines| lines > 0 && self.trials().any(|trial| trial.lines_missing))
    }

    /// Counts missing lines as lost records.
    pub fn worst_apparent_loss(self) -> Option<u64> {
        let every = self.every_crash().filter(|_| !self.brings_records_back());
        let computed = every.map(|every| every.worst_lost);
        self.groups()
            .filter_map(Group::worst_lost)
            .max()
            .max(computed)
    }

    /// The most of its own records that a killed worker could repeat, or did.
    pub fn own_peak(self) -> Option<u64> {
        let computed = self.usual_trials().filter_map(Trial::own_peak).max()?;
        Some(computed.max(self.worst_kill_duplicates().unwrap_or(0)))
    }

    /// Real kills, at random and aimed.
    pub fn kills(self) -> impl Iterator<Item = &'a FaultOutcome> {
        self.kills_in(|_| true)
    }

    pub fn was_killed(self) -> bool {
        self.kills().next().is_some()
    }

    fn kills_in(self, is_wanted: fn(&Group) -> bool) -> impl Iterator<Item = &'a FaultOutcome> {
        let crashes = self.groups().filter(move |group| {
            is_wanted(group) && (group.is_random_crashes() || group.scenario.is_aimed)
        });
        crashes
            .flat_map(Group::faults)
            .filter(|fault| fault.is_kill)
    }

    /// The most of a worker's own records that a real kill repeated, with the commit cycle undisturbed.
    pub fn worst_kill_duplicates(self) -> Option<u64> {
        self.kills_in(|group| !group.scenario.seeks_loss_only)
            .map(FaultOutcome::own_duplicates)
            .max()
    }

    /// The most that the other workers repeated after one kill.
    pub fn survivors_seen(self) -> Option<u64> {
        self.kills()
            .filter_map(|kill| kill.survivors_duplicates)
            .max()
    }

    /// All of the other workers, if kills showed that they replay at all. The rebalance comes a session
    /// after the crash, and may find each of them at its own peak. A share group has no such rebalance.
    pub(super) fn survivors_that_replay(self) -> u64 {
        let replay = self.survivors_seen() > Some(0) && !self.shares_partitions();
        u64::from(self.working_consumers().saturating_sub(1)) * u64::from(replay)
    }

    /// The most that the other workers could repeat.
    pub fn survivors_peak(self) -> Option<u64> {
        let possible = self
            .own_peak()
            .unwrap_or(0)
            .saturating_mul(self.survivors_that_replay());
        Some(self.survivors_seen()?.max(possible))
    }

    /// The most that the whole group would repeat after a crash at the worst instant. `None` for a
    /// design that makes each effect once, however often its handler runs.
    pub fn worst_crash_duplicates(self) -> Option<u64> {
        let by_effects =
            self.strategy.claims == Guarantee::ExactlyOnce && self.is_judged_by_effects();
        let own = self
            .own_peak()
            .filter(|_| !by_effects && !self.deduplicates())?;
        Some(own.saturating_add(self.survivors_peak().unwrap_or(0)))
    }

    /// The trial that best shows harm. In order, it should refute the claim, show real harm, have
    /// the plainest cause, be aimed, leave the commit cycle alone, and have the fewest events.
    pub fn witness(self) -> Option<(&'a Group<'a>, &'a Trial)> {
        let trials = self
            .groups()
            .flat_map(|group| group.ok.iter().map(move |&trial| (group, trial)));
        let is_harmed = |trial: &Trial| match self.brings_records_back() {
            true => trial.verdict == Some(Verdict::Refuted),
            false => trial.shows_harm() && !trial.never_began(),
        };
        trials
            .filter(|(_, trial)| is_harmed(trial))
            .max_by_key(|&(group, trial)| {
                let witness = trial.witness.as_ref();
                (
                    trial.verdict == Some(Verdict::Refuted),
                    witness.map(|witness| witness.happened),
                    witness.and_then(|witness| witness.cause).map(Reverse),
                    group.scenario.is_aimed,
                    !group.scenario.seeks_loss_only,
                    Reverse(witness.map(|witness| witness.events.len())),
                )
            })
    }

    /// `None` if the design lost nothing, but not every instant of a backlog could be checked.
    pub fn can_lose(self) -> Option<bool> {
        let claims = self.strategy.claims;
        match (self.worst_loss()?, self.loss()) {
            (1.., _) => Some(true),
            _ if claims == Guarantee::AtMostOnce => Some(true),
            (_, Loss::AtNoInstant(_) | Loss::AtNoCommit(_) | Loss::BroughtBack)
                if claims.forbids_loss() || self.has_whole_cycle() =>
            {
                Some(false)
            }
            _ => None,
        }
    }

    pub fn loss(self) -> Loss<'a> {
        let every = self.every_crash();
        let computed = every.map_or(0, |every| every.worst_lost);
        let killed = self.kills().map(|kill| kill.lost).max().unwrap_or(0);
        let elsewhere = self
            .groups()
            .filter_map(|group| Some((group.worst_lost()?, group.scenario.name.as_str())))
            .max()
            .filter(|&(lost, _)| lost > 0);
        match (elsewhere, every, self.probes()) {
            _ if let Some(lines) = self.missing_lines() => Loss::LinesMissing(lines),
            _ if killed > 0 => Loss::ByAKill { killed, computed },
            (Some((lost, scenario)), ..) => Loss::Under { lost, scenario },
            _ if self.brings_records_back() => Loss::BroughtBack,
            _ if computed > 0 => Loss::Computed(computed),
            (_, Some(every), _) if every.cycles > 0 => Loss::AtNoInstant(every.commits),
            (.., Some(probes)) if probes.ahead_of_effects > 0 => Loss::CommitsAhead,
            (.., Some(probes)) if probes.commits > 0 => Loss::AtNoCommit(probes.commits),
            _ => Loss::Unknown,
        }
    }
}
