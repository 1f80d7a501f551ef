//! The judge's answers in words, as every output gives them.

use std::collections::BTreeMap;

use super::format::{
    count, counted, duration, duration_with_bounds, interval_or_range, number, or_unmeasured,
    percent,
};
use crate::judge::crashes::Loss;
use crate::judge::limits::{Exclusion, Limit, Miss, Unknown};
use crate::judge::ranking::Reason;
use crate::judge::verdict::Doubt;
use crate::judge::{Design, Group, Summary, TimedBy, tally};
use crate::model::kinds::Cadence;
use crate::saved::results::StrategyInfo;
use crate::stats::{Estimate, unseen_bound};
use commitbench_core::guarantee::Guarantee;
use commitbench_service::source::EffectSource;

impl TimedBy {
    /// What follows a strategy's name or figure.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::ByWorker => "",
            Self::OnWire => " (on the wire)",
        }
    }
}

impl Reason<'_> {
    /// Follows the name of one design, or of several.
    pub fn in_words(self) -> String {
        match self {
            Self::NotKilled => "had no crash test".into(),
            Self::CanLose => "can lose records".into(),
            Self::LinesMissing => "may lose records, as lines are missing from its log".into(),
            Self::ClaimAllowsLoss => "had no guarantee against losing records".into(),
            Self::FallsBehind => "would fall behind".into(),
            Self::Slower => "ran slower".into(),
            Self::LongerP99 => "had a longer p99".into(),
            Self::DuplicatesUnknown => "had no figure for duplicates".into(),
            Self::DuplicatesMore => "had more duplicates".into(),
            Self::BlocksLonger => "waited longer for commits".into(),
            Self::RepeatsMore(scenario) => {
                format!("had more duplicates in the scenario {scenario}")
            }
        }
    }
}

impl Exclusion {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Control => "wrong on purpose",
            Self::NeverCommits => "never commits",
            Self::Refuted => "broke its guarantee",
            Self::NotMeasured => "not measured",
        }
    }
}

/// What to do when only a log shows a loss.
pub const WATCH_REAL_EFFECTS: &str = "To tell, watch the real effect with --effects sql:QUERY, topic:NAME or http, or use `commitbench verify`.";

impl Doubt<'_> {
    pub fn in_words(self) -> String {
        let text = match self {
            Self::Inconclusive(reason) => return format!("A trial was inconclusive: {reason}"),
            Self::LinesMissing => {
                return format!(
                    "Lines are missing from its log, but they may only have been in a logger's buffer. {WATCH_REAL_EFFECTS}"
                );
            }
            Self::NoFault => "No fault was tried.",
            Self::NeverCommitted => {
                "The service never committed. It must commit to Kafka, with the address, topic and group that it is given."
            }
            Self::CommitsUnseen => {
                "The proxy could not check its commits, and random kills alone would miss a brief chance of loss."
            }
            Self::TooShort => "No trial lasted from one commit to the next.",
            Self::CommitsAhead => {
                "It commits offsets before the records are processed, so it can probably lose them, although no kill did."
            }
            Self::Bypassed => {
                "It reaches PostgreSQL by itself, so no write could be stalled, and a loss may have been missed. Give it {store} as its database's URL."
            }
            Self::NoRedelivery => {
                "No kill caused a redelivery, so duplicates could not be tested. Add --scenario crash-aimed."
            }
            Self::HiddenChanges => {
                "Rows changed when their records were delivered again, in columns that the query does not select. Select the columns that a duplicate would change, such as an amount."
            }
        };
        text.into()
    }
}

/// How every output names a strategy.
pub fn name(strategy: &StrategyInfo) -> String {
    let client = strategy
        .client_label
        .as_ref()
        .map_or(String::new(), |label| format!(" ({label})"));
    let control = if strategy.control { " (control)" } else { "" };
    format!("{}{client}{control}", strategy.name)
}

impl Group<'_> {
    pub fn name(&self) -> String {
        name(self.strategy)
    }

    /// Each distinct reason for leaving a trial out, with how many it applies to.
    pub fn reasons(&self) -> BTreeMap<String, u64> {
        tally(self.left_out.iter().map(|trial| {
            format!(
                "{}: {}",
                trial.status,
                trial.reason.as_deref().unwrap_or("no reason recorded")
            )
        }))
    }
}

impl<'a> Design<'a> {
    /// The name to put beside a throughput, which extra threads would otherwise flatter.
    pub fn name_with_threads(self) -> String {
        match (
            self.strategy.threads,
            self.summary.cell.workload.handler_threads,
        ) {
            (threads @ 2.., None) => format!("{} ({threads} threads)", name(self.strategy)),
            _ => name(self.strategy),
        }
    }

    /// The name, with the swept values that were chosen for the design.
    pub fn full_name(self) -> String {
        match self.swept_settings().as_str() {
            "" => self.name_with_threads(),
            settings => format!("{} [{settings}]", self.name_with_threads()),
        }
    }

    /// What follows "commit", such as "every 100 records".
    pub fn cadence_in_words(self) -> Option<String> {
        let workload = &self.cell().workload;
        Some(match self.strategy.cadence {
            Cadence::EachRecord => "each record".into(),
            Cadence::EachBatch => {
                let mut text = format!("every {}", counted(workload.batch_size, "record"));
                if let Some(interval) = workload.commit_interval {
                    text += &format!(" or {interval}, whichever comes first");
                }
                if self.strategy.claims == Guarantee::AtMostOnce {
                    text += ", before processing them";
                }
                text
            }
            Cadence::Interval => format!("every {}", self.commit_interval()),
            Cadence::ClientTimer => format!("every {}", workload.auto_commit_interval),
            Cadence::Never | Cadence::Unknown => return None,
        })
    }

    pub fn over_capacity(self) -> Option<String> {
        let offered = self.summary.offered().filter(|_| self.falls_behind())?;
        let how = match self.capacity().filter(|&capacity| capacity < offered) {
            Some(capacity) => format!("processing {} of", number(capacity)),
            None => "falling behind".into(),
        };
        let offered = number(offered);
        Some(format!(
            "over capacity, {how} the load of {offered} records/s"
        ))
    }

    /// What a share group gives up. Shown wherever one is recommended.
    pub fn share_caveat(self) -> Option<String> {
        let rules = self.summary.results.broker.share_rules();
        self.shares_partitions().then(|| {
            format!(
                "A share group does not keep the order of a partition. It redelivers a record that is held for over {}, and drops one after {} deliveries.",
                rules.lock, rules.delivery_limit
            )
        })
    }

    pub fn effect_source(self) -> Option<EffectSource> {
        self.strategy.effects.as_ref()?.parse().ok()
    }

    /// Why the design cannot be recommended. Empty when it can.
    pub fn objections(self, cells: &'a [Summary<'a>]) -> Vec<String> {
        let exclusions = self.exclusions(cells).into_iter();
        let exclusions = exclusions.map(|exclusion| exclusion.in_words().into());
        exclusions.chain(self.misses_in_words()).collect()
    }

    pub fn misses_in_words(self) -> Vec<String> {
        let mut texts = Vec::from_iter(self.misses().map(|miss| self.miss_in_words(miss)));
        texts.dedup();
        texts
    }

    pub fn miss_in_words(self, miss: Miss) -> String {
        match (miss.limit, miss.found.map(|over| over.figure)) {
            (Limit::Capacity, _) => self.over_capacity().unwrap_or_default(),
            (Limit::Duplicates, Ok(records)) => format!("{} duplicates", count(records as u64)),
            (Limit::Lost, Ok(records)) => format!("{} lost", count(records as u64)),
            (Limit::Throughput, Ok(rate)) => format!("{} records/s", number(rate)),
            (Limit::P99, Ok(nanos)) if self.p99().is_some_and(Estimate::is_lower_bound) => {
                format!("p99 of over {}", duration(nanos))
            }
            (Limit::P99, Ok(nanos)) => format!("p99 of {}", duration(nanos)),
            (_, Err(Unknown::LinesMissing)) => {
                "lines are missing from its log, which may or may not mean lost records".into()
            }
            (_, Err(Unknown::OnlyABound)) => format!(
                "its p99 is only known to be {}",
                or_unmeasured(self.p99(), duration_with_bounds)
            ),
            (Limit::P99, Err(Unknown::TooClose)) => format!(
                "its p99 of {} is too close to call",
                or_unmeasured(self.p99(), duration_with_bounds)
            ),
            (_, Err(Unknown::TooClose)) => format!(
                "its rate ({}) is too close to call",
                or_unmeasured(self.throughput(), interval_or_range)
            ),
            (Limit::P99, Err(Unknown::TooShort)) => "too short to tell its p99".into(),
            (_, Err(Unknown::TooShort)) => "no trial lasted from one commit to the next".into(),
            (Limit::Duplicates, Err(_)) => "duplicates not measured".into(),
            (Limit::Lost, Err(_)) => "losses not measured".into(),
            (Limit::Throughput, Err(_)) => "throughput not measured".into(),
            (Limit::P99, Err(_)) => "p99 not measured".into(),
        }
    }

    /// Whether the design can lose records, and what that answer rests on.
    pub fn loss_in_words(self) -> String {
        let can_lose = |amount| format!("can lose {}", counted(amount, "record"));
        match self.loss() {
            Loss::ByAKill { killed, computed } if killed >= computed => {
                format!(
                    "{} in a crash, as a real SIGKILL confirmed",
                    can_lose(killed)
                )
            }
            Loss::ByAKill { killed, computed } => format!(
                "{} in a crash at the worst moment, and a real SIGKILL lost {}",
                can_lose(computed),
                count(killed)
            ),
            Loss::Under { lost, scenario } => {
                format!("{}, as the scenario {scenario} showed", can_lose(lost))
            }
            Loss::Computed(lost) => format!(
                "{} in a crash at the worst moment, though no real kill hit that moment",
                can_lose(lost)
            ),
            Loss::LinesMissing(lines) => format!(
                "may lose {}. Their lines are missing from its log, but may only have been in a logger's buffer",
                counted(lines, "record")
            ),
            Loss::BroughtBack => {
                "commits before processing, but still processed those records after a kill".into()
            }
            Loss::CommitsAhead => "commits before processing, though no kill lost a record".into(),
            Loss::AtNoInstant(commits) => format!(
                "lost nothing: none of its {} included an unprocessed record",
                counted(commits, "commit")
            ),
            Loss::AtNoCommit(commits) => format!(
                "lost nothing: none of the {} that were checked included an unprocessed record",
                counted(commits, "commit")
            ),
            Loss::Unknown => self.unknown_loss_in_words(),
        }
    }

    fn has_untimed_effects(self) -> bool {
        self.effect_source()
            .is_some_and(|source| source.is_polled())
    }

    fn unknown_loss_in_words(self) -> String {
        let why = match self.every_crash() {
            Some(_) => "no trial lasted from one commit to the next",
            None if self.has_untimed_effects() => "its effects cannot be timed",
            None => "the proxy did not see its commits",
        };
        let crashes = self
            .crashes()
            .map_or(0, |group| group.faults().count() as u64);
        let seen = unseen_bound(crashes).map(|bound| {
            format!(
                ". It lost nothing in {}, so with 95% confidence under {} of crashes lose records",
                counted(crashes, "crash"),
                percent(bound)
            )
        });
        format!(
            "could not be checked for early commits, because {why}{}",
            seen.unwrap_or_default()
        )
    }

    /// How much a crash can repeat, and what that answer rests on.
    pub fn crash_duplicates_in_words(self) -> String {
        let killed = self.worst_kill_duplicates();
        let mut text = match (self.own_peak(), self.has_whole_cycle()) {
            (Some(0), true) => "duplicates nothing".into(),
            (Some(peak), true) if self.deduplicates() => format!(
                "can cause {} to be redelivered, but none was processed twice after a real kill",
                counted(peak, "record")
            ),
            (Some(peak), true) => format!(
                "duplicates up to {} on the consumer that crashes",
                counted(peak, "record")
            ),
            (Some(peak), false) => format!(
                "can duplicate more than {}, as no trial lasted from one commit to the next",
                counted(peak, "record")
            ),
            (None, _) if self.has_untimed_effects() && killed == Some(0) => {
                "duplicated no effect in any test".into()
            }
            (None, _) if self.has_untimed_effects() => "could only be tested by real kills".into(),
            (None, _) => "could not be analysed".into(),
        };
        if let Some(killed @ 1..) = killed {
            text += &format!(" (observed: {})", count(killed));
        }
        text += &match (self.survivors_seen(), self.survivors_peak()) {
            (Some(0), _) => ", and none on the other consumers".into(),
            (Some(seen), Some(peak)) => format!(
                ", and up to {} on the other consumers when they rebalance (observed: {})",
                count(peak),
                count(seen)
            ),
            (None, Some(peak @ 1..)) => {
                format!(
                    ", and up to {} on the other consumers when they rebalance",
                    count(peak)
                )
            }
            _ => String::new(),
        };
        text
    }
}
