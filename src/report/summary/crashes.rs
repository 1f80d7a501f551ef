//! What a crash can do to a design at its worst instant, and what that rests on.

use super::cell::{CRASH, Design, PACED};
use super::group::Group;
use crate::model::kinds::Guarantee;
use crate::model::workload::survivors_replay;
use crate::report::format::{count, counted, percent};
use crate::saved::trial::{EveryCrash, FaultOutcome, Probes, Trial, Verdict, Witness};
use crate::stats::unseen_bound;

impl<'a> Design<'a> {
    pub fn trials(self) -> impl Iterator<Item = &'a Trial> {
        self.groups().flat_map(|group| group.ok.iter().copied())
    }

    pub fn is_refuted(self) -> bool {
        self.trials()
            .any(|trial| trial.verdict == Some(Verdict::Refuted))
            || self.strategy.claims.forbids_repeats()
                && self.every_crash().is_some()
                && self.worst_instant() > Some(0)
    }

    /// Whether kills had records delivered again, and none was handled twice.
    fn skips_repeats(self) -> bool {
        let is_redelivered = |kill: &FaultOutcome| {
            kill.computed
                .is_some_and(|computed| computed.duplicates > 0)
        };
        self.kills().any(is_redelivered) && self.trials().all(|trial| trial.duplicates == Some(0))
    }

    /// Whether a kill inside a loss window lost nothing, as when a program keeps offsets of its own.
    pub fn outlives_its_window(self) -> bool {
        let is_inside =
            |kill: &FaultOutcome| kill.computed.is_some_and(|computed| computed.lost > 0);
        let was_ahead = self
            .probes()
            .is_some_and(|probes| probes.ahead_of_effects > 0);
        (was_ahead || self.kills().any(is_inside))
            && self.trials().all(|trial| trial.lost == Some(0))
    }

    /// Over all scenarios. Aimed trials stop their workers, and so are left out of the share.
    pub fn every_crash(self) -> Option<EveryCrash> {
        let sampled = self
            .groups()
            .filter(|group| !group.scenario.is_aimed && group.scenario.name != PACED);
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

    /// `None` unless its effects could not be timed.
    pub fn probes(self) -> Option<Probes> {
        self.trials()
            .filter_map(|trial| trial.probes)
            .reduce(|a, b| Probes {
                commits: a.commits.saturating_add(b.commits),
                ahead_of_effects: a.ahead_of_effects.saturating_add(b.ahead_of_effects),
            })
    }

    /// Whether it worked on a backlog from one commit to the next, so that the peak was seen.
    pub fn has_whole_cycle(self) -> bool {
        let is_whole = |trial: &Trial| {
            trial.commits_per_second.is_some()
                || trial.every_crash.is_some_and(|every| every.cycles > 0)
        };
        self.trials()
            .any(|trial| trial.scenario != PACED && is_whole(trial))
    }

    /// The most that one trial lost, or that one crash could.
    pub fn worst_loss(self) -> Option<u64> {
        let computed = self.every_crash().map(|every| every.worst_lost);
        self.groups()
            .filter_map(Group::worst_lost)
            .max()
            .max(computed)
    }

    pub fn own_peak(self) -> Option<u64> {
        self.trials().filter_map(Trial::own_peak).max()
    }

    /// Real kills, at random and aimed.
    pub fn kills(self) -> impl Iterator<Item = &'a FaultOutcome> {
        let crashes = self
            .groups()
            .filter(|group| group.scenario.name == CRASH || group.scenario.is_aimed);
        crashes.flat_map(Group::faults)
    }

    fn survivors_seen(self) -> Option<u64> {
        self.kills()
            .filter_map(|kill| kill.survivors_duplicates)
            .max()
    }

    /// The most that the other workers could repeat, if kills showed that they replay at all. The
    /// rebalance comes a session after the crash, and may find each of them at its own peak.
    pub fn survivors_peak(self) -> Option<u64> {
        let workload = &self.summary.cell.workload;
        let others = workload.working_consumers().saturating_sub(1);
        let strategy = self.strategy;
        if self.was_spared()
            && survivors_replay(
                strategy.cadence,
                strategy.commits_on_revoke,
                workload.membership,
            )
        {
            return Some(self.own_peak()?.saturating_mul(others.into()));
        }
        let seen = self.survivors_seen()?;
        let possible = self
            .own_peak()
            .filter(|_| seen > 0)
            .map(|peak| peak.saturating_mul(others.into()));
        Some(seen.max(possible.unwrap_or(0)))
    }

    /// A design that claims each effect once is judged by its effects, not by handler runs.
    pub fn worst_instant(self) -> Option<u64> {
        let by_effects = self.strategy.claims == Guarantee::ExactlyOnce
            && self.trials().any(|trial| trial.effects.is_some());
        let own = self
            .own_peak()
            .filter(|_| !by_effects && !self.skips_repeats())?;
        Some(own.saturating_add(self.survivors_peak().unwrap_or(0)))
    }

    /// The best evidence of harm: against the claim, then by a real kill, then an aimed one.
    pub fn witness(self) -> Option<(&'a Group<'a>, &'a Trial, Option<&'a Witness>)> {
        let trials = self.groups().flat_map(|group| {
            group
                .ok
                .iter()
                .map(move |&trial| (group, trial, trial.witness.as_ref()))
        });
        trials
            .filter(|(_, trial, _)| trial.shows_harm())
            .max_by_key(|&(group, trial, witness)| {
                (
                    trial.verdict == Some(Verdict::Refuted),
                    witness.map(|witness| witness.happened),
                    group.scenario.is_aimed,
                )
            })
    }

    /// Whether it can lose records, and what that answer rests on.
    pub fn loss_in_words(self) -> String {
        let every = self.every_crash().unwrap_or_default();
        let killed = self.kills().map(|kill| kill.lost).max().unwrap_or(0);
        let elsewhere = self
            .groups()
            .filter_map(|group| Some((group.worst_lost()?, &group.scenario.name)))
            .max();
        let records = |amount| counted(amount, "record");
        match elsewhere.filter(|&(lost, _)| lost > 0) {
            _ if killed > 0 && killed >= every.worst_lost => {
                format!("can lose {}: shown by a kill", records(killed))
            }
            _ if killed > 0 => format!(
                "can lose {}: computed from its commits, and a kill lost {}",
                records(every.worst_lost),
                count(killed)
            ),
            Some((lost, scenario)) => format!("can lose {}: shown under {scenario}", records(lost)),
            None if every.worst_lost > 0 => format!(
                "can lose {}: computed from its commits, though no kill showed it",
                records(every.worst_lost)
            ),
            None if every.cycles > 0 => format!(
                "no instant in {} would lose a record",
                counted(every.commits, "commit")
            ),
            None if self.outlives_its_window() => {
                "commits ahead of its effects, though no kill showed a loss".into()
            }
            None if let Some(Probes {
                commits: commits @ 1..,
                ..
            }) = self.probes() =>
            {
                format!(
                    "none of the {} that it was stopped at would lose a record",
                    counted(commits, "commit")
                )
            }
            None => {
                let why = match self.every_crash() {
                    Some(_) => "no trial held a whole commit cycle",
                    None if self.strategy.effects.is_some()
                        && self.trials().any(|trial| trial.effects.is_some()) =>
                    {
                        "its effects cannot be timed"
                    }
                    None => "its commits were not seen on the wire",
                };
                let crashes = self
                    .under(CRASH)
                    .map_or(0, |group| group.faults().count() as u64);
                let seen = unseen_bound(crashes).map(|bound| {
                    format!(
                        "; no loss seen in {} (95% bound: {} of them)",
                        counted(crashes, "crash"),
                        percent(bound)
                    )
                });
                format!("loss not computed, as {why}{}", seen.unwrap_or_default())
            }
        }
    }

    /// How much a crash can repeat, and what that answer rests on.
    pub fn repeats_in_words(self) -> String {
        let killed = self.kills().map(FaultOutcome::own_duplicates).max();
        let mut text = match (self.own_peak(), self.has_whole_cycle()) {
            (Some(0), true) => "no instant would repeat a record".into(),
            (Some(peak), true) if self.skips_repeats() => format!(
                "can be sent {} again, but after its kills it handled none twice",
                counted(peak, "record")
            ),
            (Some(peak), true) => format!("can repeat {}", counted(peak, "record")),
            (Some(peak), false) => format!(
                "can repeat over {}, as no trial held a whole commit cycle",
                counted(peak, "record")
            ),
            (None, _) if self.probes().is_some() && killed == Some(0) => {
                "no kill repeated an effect".into()
            }
            (None, _) if self.probes().is_some() => "counted by kills alone".into(),
            (None, _) => "repeats not computed".into(),
        };
        text.extend(
            killed
                .filter(|&killed| killed > 0)
                .map(|killed| format!("; the worst kill repeated {}", count(killed))),
        );
        text += &match (self.survivors_seen(), self.survivors_peak()) {
            (Some(0), _) => "; the survivors repeated nothing".into(),
            (Some(seen), Some(peak)) => format!(
                "; the survivors repeated up to {} more, and could repeat {}",
                count(seen),
                count(peak)
            ),
            (None, Some(peak @ 1..)) => {
                format!("; the survivors could repeat {} more", count(peak))
            }
            _ => String::new(),
        };
        text
    }
}
