//! How the releases that wrote format 1 judged a claim, and counted repeats and losses.

use std::collections::BTreeSet;

use super::Run;
use super::file::{Fault, Probes, Program, Scenario, Status, Trial, Verdict};
use crate::saved::Outcome;
use commitbench_core::guarantee::Guarantee;

const CUT_SHORT: &str = "The run was cut short.";

impl Trial {
    pub fn is_refuted(&self) -> bool {
        self.verdict == Some(Verdict::Refuted)
    }

    /// Whether the service skipped the whole backlog, so that no fault had anything to strike.
    pub fn never_began(&self) -> bool {
        self.handled == Some(0) && self.missed_faults > 0
    }

    /// Duplicates that cannot be split between faults count as one fault's.
    fn worst_duplicates(&self) -> Option<u64> {
        let each = self.faults.iter().map(|fault| fault.duplicates);
        let outside = (self.duplicates).map(|all| each.clone().fold(all, u64::saturating_sub));
        let effects = self.effects.filter(|_| self.feed.is_none());
        let worst = effects.map_or(each.max().max(outside), |all| Some(all.duplicates));
        worst.max(self.reruns.iter().copied().max())
    }
}

impl Scenario {
    pub fn duplicates(&self) -> Option<u64> {
        self.ok.iter().filter_map(Trial::worst_duplicates).max()
    }

    pub fn lost(&self) -> Option<u64> {
        let begun = self.ok.iter().filter(|trial| !trial.never_began());
        let lost = |trial: &Trial| trial.effects.map(|all| all.lost).or(trial.lost);
        begun.filter_map(lost).max()
    }

    pub fn computed_lost(&self) -> Option<u64> {
        let each = self.ok.iter().filter_map(|trial| trial.every_crash);
        each.map(|every| every.worst_lost).max()
    }

    /// The most of its own records that a killed consumer could repeat.
    pub fn computed_duplicates(&self) -> Option<u64> {
        let peak = |trial: &Trial| match trial.every_crash {
            Some(every) => Some(every.worst_duplicates),
            None => Some(trial.exposure.as_ref()?.max),
        };
        self.ok.iter().filter_map(peak).max()
    }

    fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.ok.iter().flat_map(|trial| &trial.faults)
    }

    fn kills(&self) -> impl Iterator<Item = &Fault> {
        let counts = self.is_aimed || self.name == "crash";
        self.faults().filter(move |fault| counts && fault.is_kill)
    }

    fn programs(&self) -> impl Iterator<Item = &Program> {
        self.ok.iter().filter_map(|trial| trial.program.as_ref())
    }

    fn inconclusive(&self) -> Option<&Trial> {
        (self.left_out.iter()).find(|trial| trial.status == Status::Inconclusive)
    }

    /// How many of the steps of a record's work are in none of `trials`.
    pub fn steps_beyond<'a>(&self, trials: impl Iterator<Item = &'a Trial>) -> usize {
        let planned = self.programs().map(|program| program.steps).max();
        let steps = BTreeSet::from_iter(trials.map(|trial| trial.step));
        planned.unwrap_or(0).saturating_sub(steps.len())
    }

    pub fn outcome(&self) -> Outcome {
        let reason = |trial: &Trial| trial.reason.clone().unwrap_or_default();
        let under = |what| Outcome::Unknown(format!("Under {} {what}.", self.name));
        let missed = Vec::from_iter(self.ok.iter().filter(|trial| {
            let mut of_step = self.ok.iter().filter(|other| other.step == trial.step);
            trial.missed_faults > 0 && of_step.all(|other| other.faults.is_empty())
        }));
        if self.ok.iter().any(Trial::is_refuted) {
            Outcome::Refuted
        } else if let Some(trial) = self.inconclusive() {
            Outcome::Unknown(format!("A trial was inconclusive: {}", reason(trial)))
        } else if let ([], [unsupported, ..]) = (&self.ok[..], &self.left_out[..]) {
            Outcome::NotTried(reason(unsupported))
        } else if self.ok.is_empty() || self.steps_beyond(self.ok.iter().chain(&self.left_out)) > 0
        {
            Outcome::Unknown(CUT_SHORT.into())
        } else if self.programs().any(|p| p.commits_passed == Some(false)) {
            under("no later commit passed the records that were touched")
        } else if let Some(why) = missed.iter().find_map(|t| t.nothing_to_strike.clone()) {
            Outcome::NotTried(why)
        } else if missed.is_empty() {
            Outcome::Held
        } else {
            under(
                "the fault never struck, as the service began at the newest offset, ran out of records or made no commit",
            )
        }
    }
}

impl Run {
    pub fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.scenarios.iter().flat_map(|scenario| &scenario.ok)
    }

    /// What each trial learnt about the service, the inconclusive ones too.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let all = (self.scenarios.iter()).flat_map(|s| s.ok.iter().chain(&s.left_out));
        all.filter_map(|trial| trial.program.as_ref())
    }

    fn has_probed(&self, count: fn(Probes) -> u64) -> bool {
        self.trials().any(|t| t.probes.map(count) > Some(0))
    }

    pub fn computed_lost(&self) -> Option<u64> {
        (self.scenarios.iter().filter_map(Scenario::computed_lost)).max()
    }

    /// Whether it was killed after a commit had covered a record, and still lost none.
    pub fn brings_records_back(&self) -> bool {
        self.has_probed(|probes| probes.kills_after_early_commit)
            && self.trials().all(|t| t.lost == Some(0))
    }

    fn had_records_sent_again(&self) -> bool {
        self.scenarios.iter().any(|scenario| {
            let mut kills = scenario.faults().filter(|fault| fault.is_kill);
            kills.any(|kill| (kill.computed).map_or(scenario.is_aimed, |all| all.duplicates > 0))
        })
    }

    pub fn has_whole_cycle(&self) -> bool {
        let mut busy = self.trials().filter(|trial| trial.scenario != "paced");
        busy.any(|t| t.commits_per_second.is_some() || t.every_crash.is_some_and(|e| e.cycles > 0))
    }

    pub fn is_too_short_for_loss(&self) -> bool {
        let has_recovered = self.programs().any(|p| p.commits_passed == Some(true));
        self.computed_lost().is_some() && !self.has_whole_cycle() && !has_recovered
    }

    /// The consumers that get records.
    pub fn working_consumers(&self) -> u32 {
        match self.programs().any(|program| program.shares_partitions) {
            true => self.workload.consumers,
            false => self.workload.consumers.min(self.workload.partitions),
        }
    }

    fn usual(&self) -> impl Iterator<Item = &Scenario> {
        self.scenarios.iter().filter(|s| !s.seeks_loss_only)
    }

    fn own_peak(&self) -> Option<u64> {
        let computed = self.usual().filter_map(Scenario::computed_duplicates);
        let own =
            |kill: &Fault| (kill.duplicates).saturating_sub(kill.survivors_duplicates.unwrap_or(0));
        let seen = self.usual().flat_map(Scenario::kills).map(own);
        Some(seen.fold(computed.max()?, u64::max))
    }

    /// The most that the whole group would repeat after a crash at the worst instant.
    fn crash_repeats(&self) -> Option<u64> {
        let by_effects = self.service.claims == Guarantee::ExactlyOnce
            && self.trials().any(|trial| trial.effects.is_some());
        let skips = self.had_records_sent_again() && self.trials().all(|t| t.duplicates == Some(0));
        let own = self.own_peak().filter(|_| !by_effects && !skips)?;
        let kills = self.scenarios.iter().flat_map(Scenario::kills);
        let seen = kills.filter_map(|kill| kill.survivors_duplicates).max();
        let replays = seen > Some(0) && !self.programs().any(|program| program.shares_partitions);
        let others = self.working_consumers().saturating_sub(1) * u32::from(replays);
        let survivors = own.saturating_mul(others.into()).max(seen.unwrap_or(0));
        Some(own.saturating_add(survivors))
    }

    /// Whether a fault that should have been tried has no result. It may have been the worst.
    fn lacks_a_fault(&self) -> bool {
        self.scenarios.iter().any(|s| {
            let excused = s.name != "crash" && !s.left_out.is_empty() && s.inconclusive().is_none();
            s.fault.is_some() && !s.has_no_verdict && s.ok.is_empty() && !excused
        })
    }

    /// What was held against `--max-duplicates`.
    pub fn most_duplicates(&self) -> Option<u64> {
        let seen = self.usual().filter_map(Scenario::duplicates).max()?;
        let is_known = self.trials().any(|t| !t.faults.is_empty()) && !self.lacks_a_fault();
        is_known.then(|| seen.max(self.crash_repeats().unwrap_or(0)))
    }

    /// What was held against `--max-lost`.
    pub fn most_lost(&self) -> Option<u64> {
        let seen = self.scenarios.iter().filter_map(Scenario::lost).max()?;
        let computed = self.computed_lost().filter(|_| !self.brings_records_back());
        (!self.lacks_a_fault()).then(|| seen.max(computed.unwrap_or(0)))
    }

    /// Why a claim that nothing refuted cannot be said to hold, apart from any one scenario's reason.
    pub fn doubt(&self) -> Option<&'static str> {
        let judged = || self.scenarios.iter().filter(|s| !s.has_no_verdict);
        let never_committed = self.trials().any(|trial| trial.handled > Some(0))
            && (self.trials()).all(|t| t.wire_commits.is_some_and(|all| all.requested == 0));
        if never_committed && judged().all(|scenario| scenario.inconclusive().is_none()) {
            return Some("The service never committed.");
        }
        if judged().any(|scenario| matches!(scenario.outcome(), Outcome::Unknown(_))) {
            return None;
        }
        let is_tried = (judged().flat_map(|scenario| &scenario.ok))
            .any(|t| !t.faults.is_empty() || t.probes.is_some_and(|probes| probes.commits > 0));
        let is_ahead = self.computed_lost() > Some(0) || self.has_probed(|p| p.ahead_of_effects);
        let forbids_loss = self.service.claims.forbids_loss();
        let could_repeat = self.service.claims.forbids_duplicates() && self.own_peak() != Some(0);
        if forbids_loss && self.programs().any(|program| program.reach == "bypassed") {
            Some("It reaches PostgreSQL by itself, so no write could be stalled or failed.")
        } else if !is_tried {
            Some("No fault struck.")
        } else if self.computed_lost().is_none() && !self.has_probed(|probes| probes.commits) {
            Some("Its commits could not be checked on the wire.")
        } else if self.is_too_short_for_loss() {
            Some("No trial held a whole commit cycle.")
        } else if forbids_loss && is_ahead && !self.brings_records_back() {
            Some("It commits records before their effects are made, yet no kill lost one.")
        } else if could_repeat && !self.had_records_sent_again() {
            Some("No kill had records sent again, so whether it repeats them was not seen.")
        } else if could_repeat && self.programs().any(|program| program.hidden_changes > 0) {
            Some("A second delivery changed rows, in columns that the query does not select.")
        } else {
            None
        }
    }
}
