//! Puts the findings of all trials together.

use std::collections::{BTreeMap, BTreeSet};

use crate::check::Finding;
use crate::coverage::{Coverage, FailuresInjected};
use crate::plan::Plan;
use crate::profile::Profile;
use crate::saved::{Explanation, Outcome, Results, Row, ScenarioResult};
use crate::scenario::{self, Scenario};
use commitbench_core::format::{count, counted};
use commitbench_core::guarantee::Guarantee;
use commitbench_core::suggest::did_you_mean;
use commitbench_core::time::HumanDuration;
use commitbench_service::database::Database;
use commitbench_service::downstream::Skipped;
use commitbench_service::downstream::topics::is_topic;
use commitbench_service::effects::Step;

const REAL_EFFECTS: &str = "Watch the real effect instead of the log, with --effects http://HOST:PORT, sql:QUERY or topic:NAME.";

/// One trial, once its history has been checked.
pub struct Judged {
    pub scenario: &'static Scenario,
    pub step: Option<Step>,
    pub finding: Finding,
    pub met: FailuresInjected,
    pub fault_was_injected: bool,
    /// Whether a commit that came too early ended its script.
    pub was_cut_short: bool,
    /// Whether it broke off, or the service stopped working.
    pub is_incomplete: bool,
    pub note: Option<String>,
    /// For the trial that tests it.
    pub commits_wait_for_output: Option<bool>,
    pub buffers_reports: bool,
    /// What else the service subscribes to.
    pub other_topics: BTreeSet<String>,
    /// The folder that holds its history.
    pub evidence: Option<String>,
}

impl Judged {
    /// A line for the terminal, as the trial ends.
    pub fn progress(&self, plan: &Plan) -> String {
        let Finding {
            lost, duplicates, ..
        } = self.finding;
        let words = match lost {
            1.. if plan.programs.reads_log() => format!("{} missing", counted(lost, "line")),
            1.. => format!("LOST {}", counted(lost, "record")),
            _ if self.finding.doubt.is_some() => "could not tell".into(),
            _ if duplicates > 0 && plan.claim.forbids_duplicates() => {
                format!("DUPLICATED {}", counted(duplicates, "record"))
            }
            _ if !self.fault_was_injected => "the fault could not be injected".into(),
            _ => "no loss".into(),
        };
        let step = self
            .step
            .as_ref()
            .filter(|_| self.scenario.has_trial_for_each_step);
        format!(
            "{}{}: {words}",
            self.scenario.name,
            step.map(|step| format!(" at {step}")).unwrap_or_default()
        )
    }
}

pub struct Evidence<'a> {
    pub plan: &'a Plan,
    pub profile: &'a Profile,
    pub trials: &'a [Judged],
}

impl Evidence<'_> {
    /// Why missing effects may be no lost records. A log's lines only report effects.
    fn doubt_about_losses(&self) -> Option<String> {
        let waits = self
            .trials
            .iter()
            .find_map(|trial| trial.commits_wait_for_output)
            // A service that keeps its position outside Kafka makes no commit to go by.
            .filter(|_| self.trials.iter().any(|trial| trial.finding.commits > 0));
        let is_buffered = self.trials.iter().any(|trial| trial.buffers_reports);
        let cause = match waits {
            _ if is_buffered && !self.plan.programs.reads_log() => {
                return Some("Reports are missing, but it writes several at once, so they may only have been in a buffer. Flush after every line.".into());
            }
            _ if !self.plan.programs.reads_log() => return None,
            _ if self.profile.expected.had_gaps => {
                "some were missing when nothing failed, as with a logger that drops or samples lines"
            }
            Some(true) if is_buffered => {
                "the service writes several lines at once. They may only have been in a logger's buffer or queue"
            }
            Some(true) => return None,
            Some(false) => {
                "when commitbench blocked the service's log, the service kept committing. So it has either a work queue, which can lose records, or a logger's buffer or queue, which loses only log lines"
            }
            None => "it is not known whether the service buffers its log",
        };
        Some(format!(
            "Some records have no line in the service's log. Either those records were lost, or they were processed but their log lines were not written. The reason for the doubt: {cause}. {REAL_EFFECTS}"
        ))
    }

    /// Exactly-once allows the handler, and so its log line, to run again.
    fn doubt_about_duplicates(&self) -> Option<String> {
        (self.plan.programs.reads_log() && self.plan.claim == Guarantee::ExactlyOnce)
            .then(|| format!("Some records were logged twice. That does not prove that their effect happened twice. {REAL_EFFECTS}"))
    }

    /// The trial's loss or repeat if the claim forbids it, with any doubt about it.
    fn harm<'t>(&self, trial: &'t Judged) -> Option<(&'t Explanation, Option<String>)> {
        let (claim, finding) = (self.plan.claim, &trial.finding);
        let loss = finding
            .loss
            .as_ref()
            .filter(|_| claim.forbids_loss())
            .map(|loss| (loss, self.doubt_about_losses()));
        let repeat = finding
            .repeat
            .as_ref()
            .filter(|_| claim.forbids_duplicates())
            .map(|repeat| (repeat, self.doubt_about_duplicates()));
        loss.into_iter()
            .chain(repeat)
            .min_by_key(|(_, doubt)| doubt.is_some())
    }

    fn of<'s>(&'s self, scenario: &'s Scenario) -> impl Iterator<Item = &'s Judged> + Clone {
        self.trials
            .iter()
            .filter(|trial| trial.scenario.name == scenario.name)
    }

    fn outcome(&self, scenario: &Scenario) -> Outcome {
        let planned = match (scenario.trials)(self.plan, self.profile) {
            Ok(steps) => steps.len(),
            Err(why) => return Outcome::NotTried(why.into()),
        };
        let (trials, mut doubt) = (self.of(scenario), None);
        for trial in trials.clone() {
            match self.harm(trial) {
                Some((_, None)) => return Outcome::Refuted,
                Some((_, about_harm)) => doubt = about_harm,
                None => doubt = doubt.or(trial.finding.doubt.clone()),
            }
        }
        let is_limited = self.plan.limits.max_lost.is_some()
            && trials.clone().any(|trial| trial.finding.lost > 0);
        let whole = trials.filter(|trial| !trial.was_cut_short);
        match doubt.or_else(|| self.doubt_about_losses().filter(|_| is_limited)) {
            Some(doubt) => Outcome::Unknown(doubt),
            None if whole.clone().count() < planned => {
                Outcome::Unknown("The run ended before every trial had a result.".into())
            }
            None if whole.clone().any(|trial| trial.fault_was_injected) => Outcome::Held,
            None => Outcome::NotTried(scenario.why_not_injected.into()),
        }
    }

    fn result(&self, scenario: &Scenario) -> ScenarioResult {
        let each = |figure: fn(&Finding) -> u64| {
            self.of(scenario).map(move |trial| figure(&trial.finding))
        };
        ScenarioResult {
            name: scenario.name.into(),
            summary: scenario.summary.into(),
            outcome: self.outcome(scenario),
            records: each(|finding| finding.records).sum(),
            commits: each(|finding| finding.commits).sum(),
            lost: each(|finding| finding.lost)
                .max()
                .filter(|_| self.doubt_about_losses().is_none())
                .unwrap_or(0),
            duplicates: each(|finding| finding.duplicates).max().unwrap_or(0),
            limits_duplicates: scenario.limits_duplicates,
        }
    }

    /// The first harm of each scenario. A scenario whose own fault led to it comes before one that only met it on the way.
    fn explanations(&self) -> Vec<Explanation> {
        let mut harmed = Vec::from_iter(self.trials.iter().filter_map(
            |trial| match self.harm(trial) {
                Some((explanation, None)) => Some((trial, explanation)),
                _ => None,
            },
        ));
        let place = |trial: &Judged| {
            self.plan
                .scenarios
                .iter()
                .position(|scenario| scenario.name == trial.scenario.name)
        };
        harmed.sort_by_key(|(trial, _)| {
            (
                !trial.fault_was_injected,
                !trial.scenario.has_trial_for_each_step,
                place(trial),
            )
        });
        let mut all = Vec::<Explanation>::new();
        for (trial, explanation) in harmed {
            if all
                .iter()
                .all(|known| known.scenario != trial.scenario.name)
            {
                all.push(Explanation {
                    scenario: trial.scenario.name.into(),
                    evidence: trial.evidence.clone(),
                    ..explanation.clone()
                });
            }
        }
        all
    }

    /// What keeps the claim from holding although no one trial is in doubt.
    fn doubts(&self, scenarios: &[ScenarioResult], table: &[Row]) -> Vec<String> {
        let (claim, programs) = (self.plan.claim, &self.plan.programs);
        let any =
            |is_so: fn(&Finding) -> bool| self.trials.iter().any(|trial| is_so(&trial.finding));
        let reaches_postgres_alone = matches!(programs.store, Some(Database::Postgres(_)))
            && programs.use_store()
            && (self.profile.shapes().iter()).all(|step| is_topic(&step.place));
        let checks = [
            (
                scenarios
                    .iter()
                    .all(|scenario| scenario.outcome != Outcome::Held),
                "No scenario that looks for a loss could be tried. Leave --scenario out.",
            ),
            (
                claim.forbids_loss() && reaches_postgres_alone,
                "The service's connections to PostgreSQL bypassed commitbench, so no failure could be injected, and a loss may have been missed. Name the address that it uses with --downstream, and not with --allow. With --unrestricted-network, give it {store} as its database's URL.",
            ),
            (
                any(|finding| finding.effects_continued == Some(true))
                    && !any(|finding| finding.effects_continued == Some(false)),
                "Effects kept appearing even while the service's requests were hanging or failing. The service itself must make them, and not through an address that you gave to --allow.",
            ),
            (
                !any(|finding| finding.saved_position),
                "The service never committed an offset, and it read from the beginning after each restart. So its commits could not be tested. If it commits rarely, raise --stall.",
            ),
            (
                claim.forbids_duplicates()
                    && any(|finding| finding.commits > 0)
                    && !any(|finding| finding.could_repeat),
                "No kill caused a redelivery, so duplicates could not be tested. If the service commits rarely, raise --stall.",
            ),
            (
                claim.forbids_duplicates() && any(|finding| finding.had_hidden_change),
                "Rows changed when their records were delivered again, in columns that the query does not select. Select the columns that a duplicate would change, such as an amount.",
            ),
        ];
        // A trial that lost a record or broke off leaves much untried, and says why itself.
        let is_open = |scenario: &ScenarioResult| {
            matches!(scenario.outcome, Outcome::Unknown(_) | Outcome::Refuted)
        };
        let applying = checks.into_iter().filter(|(applies, _)| *applies);
        let all = applying
            .map(|(_, doubt)| doubt.into())
            .chain(table.iter().filter_map(Row::doubt));
        all.filter(|_| !scenarios.iter().any(is_open)).collect()
    }

    fn notes(&self) -> Vec<String> {
        let (expected, mut places) = (&self.profile.expected, BTreeMap::<&str, u64>::new());
        for (place, records) in self
            .trials
            .iter()
            .flat_map(|trial| &trial.finding.dead_letters)
        {
            *places.entry(place).or_default() += records;
        }
        let list = |items: Vec<String>| Some(items.join(", ")).filter(|list| !list.is_empty());
        let places = places
            .iter()
            .map(|(place, &records)| format!("{} in {place}", counted(records, "record")));
        let positive = |count: u64| Some(count).filter(|&count| count > 0);
        let came_back = self.trials.iter().any(|trial| trial.was_cut_short)
            && self
                .trials
                .iter()
                .all(|trial| trial.finding.lost == 0 && trial.finding.doubt.is_none());
        let general = [
            list(places.collect()).map(|list| format!("Dead letters and retries, which count as not lost: {list}.")),
            list(Vec::from_iter(self.profile.usual_places.clone())).map(|list| format!("Records also went to {list} when nothing failed, so those do not count as dead letters.")),
            positive(expected.filtered_samples() as u64).map(|samples| {
                format!("Without faults, {} of --payload had no effect. commitbench assumes that the service filters those out, and does not count them.", counted(samples, "sample"))
            }),
            positive(expected.set_aside_samples as u64).map(|samples| {
                format!("Without faults, {} of --payload went to another topic and had no effect. Such records count as lost if they do not reach that topic.", counted(samples, "sample"))
            }),
            positive(expected.unseen_samples() as u64).map(|samples| {
                format!("The first trial did not reach {} of --payload, so any one effect finishes those records.", counted(samples, "sample"))
            }),
            (expected.most_effects() > 1).then(|| format!("A record has up to {} effects, and counts as processed only when all have happened.", count(expected.most_effects() as u64))),
            self.profile.subscription.is_share.then(|| "It is in a share group, which does not keep the order of a partition, and drops a record at its delivery limit.".into()),
            (self.profile.subscription.needs_own_offsets(&self.plan.programs) && self.trials.iter().any(|trial| trial.evidence.is_some())).then(|| {
                "Each trial uses its own range of offsets, so the offsets in the service's logs are larger than those here. For example, offset 2 here ends in 0000002 there.".into()
            }),
            came_back.then(|| "The service committed past unprocessed records, but it still processed them after each kill.".into()),
            positive(self.trials.iter().map(|trial| trial.finding.exits).sum()).map(|exits| {
                format!("The service exited by itself {}, and was started again.", counted(exits, "time"))
            }),
        ];
        let own = BTreeSet::from_iter(self.trials.iter().filter_map(|trial| trial.note.clone()));
        own.into_iter()
            .chain(general.into_iter().flatten())
            .collect()
    }

    fn left_out(&self) -> Vec<String> {
        let is_chosen = |scenario: &Scenario| {
            self.plan
                .scenarios
                .iter()
                .any(|chosen| chosen.name == scenario.name)
        };
        let left_out = scenario::ALL
            .into_iter()
            .filter(|scenario| scenario.is_default && !is_chosen(scenario));
        left_out.map(|scenario| scenario.name.into()).collect()
    }

    fn not_tried(&self, table: &[Row]) -> Vec<String> {
        let (plan, mut notes) = (self.plan, Vec::new());
        let (skipped, unchosen): (Vec<_>, Vec<_>) = self
            .left_out()
            .into_iter()
            .partition(|name| plan.skipped.has(name));
        for (names, flag) in [(skipped, "--skip"), (unchosen, "--scenario")] {
            notes.extend(
                (!names.is_empty()).then(|| format!("{}: left out by {flag}.", names.join(", "))),
            );
        }
        let names = table.iter().flat_map(|row| {
            [&row.dependency, &row.request]
                .into_iter()
                .chain(&row.skipped)
        });
        let names = Vec::from_iter(
            names
                .map(String::as_str)
                .chain(scenario::ALL.map(|scenario| scenario.name)),
        );
        let unknown = plan
            .skipped
            .0
            .iter()
            .filter(|own| !names.iter().any(|name| Skipped::is_same(own, name)));
        notes.extend(unknown.map(|name| {
            format!(
                "--skip {name} matched no scenario and nothing in the table.{}",
                did_you_mean(name, names.iter().copied())
            )
        }));
        let downstreams = plan.programs.downstreams.iter();
        let downstreams = downstreams
            .filter(|to| !to.is_optional)
            .map(|to| to.place());
        let unused = downstreams.filter(|place| table.iter().all(|row| row.dependency != *place));
        notes.extend(unused.map(|place| format!("{place}: the service sent no request there.")));
        notes.extend(
            plan.programs
                .allowed
                .iter()
                .map(|allowed| format!("{allowed}, which --allow lets it reach directly.")),
        );
        notes.extend(
            plan.programs
                .refused
                .iter()
                .map(|address| format!("{address}, which was refused throughout.")),
        );
        notes.extend(plan.programs.is_unrestricted.then(|| {
            "Any server that it reached by itself, as --unrestricted-network hides those.".into()
        }));
        let topics = BTreeSet::from_iter(self.trials.iter().flat_map(|trial| &trial.other_topics));
        notes.extend(topics.into_iter().map(|topic| format!("The topic {topic}, which it also reads, was not tried. To try it, verify again with it as --topic.")));
        notes.extend(self.profile.steps.is_empty().then(|| {
            "Hanging requests. SIGTERM and the rebalance were tested only during normal processing.".into()
        }));
        notes.push(format!(
            "Outages longer than {}. Raise --stall to test them. Also raise it if your service's commit interval is longer than that.",
            HumanDuration(plan.stall)
        ));
        notes
    }

    pub fn write_into(&self, results: &mut Results) {
        let Self {
            plan,
            profile,
            trials,
        } = *self;
        let coverage = Coverage {
            plan,
            profile,
            trials,
        };
        let warm_up = self.of(&scenario::WARM_UP).map(|trial| trial.scenario);
        results.scenarios = warm_up
            .chain(plan.scenarios.iter().copied())
            .map(|scenario| self.result(scenario))
            .collect();
        results.coverage = coverage.table();
        results.left_out = self.left_out();
        results.doubts = self.doubts(&results.scenarios, &results.coverage);
        results.explanations = self.explanations();
        results.notes = self.notes();
        results.not_tried = [
            coverage.left_out(&results.coverage),
            self.not_tried(&results.coverage),
        ]
        .concat();
    }
}
