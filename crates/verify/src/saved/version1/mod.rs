//! Verdicts that earlier releases saved in the benchmark's format. Such a file holds trials and no
//! verdict, so it is judged again by the rules of its time. Those rules must not change.

mod file;
mod rules;
mod story;
mod timing;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use commitbench_core::format::count;
use commitbench_core::guarantee::Guarantee;
use commitbench_core::secret::HIDDEN;

use super::{Answer, FORMAT_VERSION, Limits, Outcome, Results, ScenarioResult};
use file::{Scenario, Service, Status, Trial, Workload};

struct Run {
    service: Service,
    workload: Workload,
    limits: file::Limits,
    scenarios: Vec<Scenario>,
}

fn read<'a, T: Deserialize<'a>>(json: &'a Value, pointer: &str) -> Result<T> {
    let field = json.pointer(pointer).unwrap_or(&Value::Null);
    T::deserialize(field).with_context(|| format!("cannot read {pointer}"))
}

fn total(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

pub fn upgrade(json: Value) -> Result<Results> {
    let run = Run::read(&json)?;
    let (claim, witness) = (run.service.claims, run.witness());
    let refuting = witness.filter(|trial| trial.is_refuted());
    // A buffer that one trial noticed is there in the others too.
    let buffering = (run.programs().find_map(|p| p.buffering.as_ref()))
        .filter(|_| claim.forbids_loss() && refuting.is_some_and(|trial| trial.lost > Some(0)))
        .map(|cause| format!("Lines are missing from its log, but {cause}, so they may only have been waiting in a buffer."));
    // The losses of a service that claims at most once need no explanation.
    let explained = refuting.or(witness.filter(|_| claim.forbids_loss()));
    let explained = explained.filter(|_| buffering.is_none());
    let doubt = run.doubt().filter(|_| refuting.is_none()).map(String::from);
    let left_out: Vec<Scenario> = read(&json, "/gate/left_out")?;
    let command: String = read(&json, "/command")?;
    let mut results = Results {
        coverage: Vec::new(),
        left_out: Vec::new(),
        format_version: FORMAT_VERSION,
        commitbench_version: read(&json, "/versions/commitbench")?,
        started_at: read(&json, "/started_at")?,
        title: read(&json, "/title")?,
        seed: read(&json, "/seed")?,
        service: run.service.command.clone(),
        lacks_private_values: command.contains(HIDDEN),
        command,
        broker: read(&json, "/broker")?,
        machine: read(&json, "/machine")?,
        claim,
        limits: Limits::default(),
        scenarios: run.scenario_results(buffering.as_deref()),
        doubts: Vec::from_iter(buffering.or(doubt)),
        explanations: Vec::from_iter(explained.map(|trial| run.explain(trial))),
        notes: [run.notes(), read(&json, "/warnings")?].concat(),
        not_tried: run.not_tried(&Vec::from_iter(left_out.into_iter().map(|s| s.name))),
    };
    results.limits = run.limits_for(&results)?;
    Ok(results)
}

impl Run {
    fn read(json: &Value) -> Result<Self> {
        let [service]: [Service; 1] = read(json, "/strategies")?;
        ensure!(service.claims != Guarantee::None, "it has no claim");
        let mut scenarios: Vec<Scenario> = read(json, "/scenarios")?;
        for trial in read::<Vec<Trial>>(json, "/trials")? {
            let scenario = scenarios.iter_mut().find(|s| s.name == trial.scenario);
            let scenario = scenario.context("a trial names a scenario that is not listed")?;
            match trial.status {
                Status::Ok => scenario.ok.push(trial),
                _ => scenario.left_out.push(trial),
            }
        }
        Ok(Self {
            service,
            workload: read(json, "/cells/0/workload")?,
            limits: read(json, "/limits")?,
            scenarios,
        })
    }

    /// The counts include what a crash at the worst instant would do, since limits applied to that.
    fn scenario_results(&self, buffering: Option<&str>) -> Vec<ScenarioResult> {
        let (most, comes_back) = (self.most_duplicates(), self.brings_records_back());
        let is_limited = |s: &Scenario| most.is_some() && !s.seeks_loss_only && !s.ok.is_empty();
        let shown = (self.scenarios.iter())
            .filter(|s| !s.has_no_verdict || s.outcome() == Outcome::Refuted);
        let worst = (shown.clone())
            .filter(|s| is_limited(s) && !matches!(s.outcome(), Outcome::NotTried(_)))
            .max_by_key(|s| {
                (
                    s.fault.is_some(),
                    s.duplicates().max(s.computed_duplicates()),
                )
            });
        let result = |scenario: &Scenario| {
            let commits = scenario.ok.iter().filter_map(|trial| trial.wire_commits);
            let lost = scenario.computed_lost().filter(|_| !comes_back);
            let duplicates = most.filter(|_| worst.is_some_and(|s| s.name == scenario.name));
            ScenarioResult {
                name: scenario.name.clone(),
                summary: scenario.summary.clone(),
                outcome: match (scenario.outcome(), buffering) {
                    (Outcome::Refuted, Some(doubt)) => Outcome::Unknown(doubt.into()),
                    (outcome, _) => outcome,
                },
                records: total(scenario.ok.iter().filter_map(|trial| trial.handled)),
                commits: total(commits.map(|commits| commits.acknowledged)),
                lost: lost.max(scenario.lost()).unwrap_or(0),
                duplicates: duplicates.or(scenario.duplicates()).unwrap_or(0),
                limits_duplicates: is_limited(scenario),
            }
        };
        shown.map(result).collect()
    }

    /// A limit on a count that the figures in `results` would not settle in the same way is kept as its answer.
    fn limits_for(&self, results: &Results) -> Result<Limits> {
        let mut on_time = self.on_time()?;
        let mut keep =
            |flag: &str, limit: Option<u64>, found: Option<u64>, shown, is_short: bool| {
                let limit = limit?;
                let (answer, words) = match found.filter(|&found| found > limit || !is_short) {
                    Some(_) if found == shown => return Some(limit),
                    Some(found) if found > limit => (
                        Answer::Failed,
                        format!("is not met: it was {}", count(found)),
                    ),
                    Some(_) => (Answer::Held, "is met".into()),
                    None => (
                        Answer::Unknown,
                        "cannot be judged: too little was measured".into(),
                    ),
                };
                on_time.push((answer, format!("{flag} {limit} {words}.")));
                None
            };
        let (limit, found) = (self.limits.max_duplicates, self.most_duplicates());
        let (shown, is_short) = (results.most_duplicates(), !self.has_whole_cycle());
        let max_duplicates = keep("--max-duplicates", limit, found, shown, is_short);
        let (limit, found) = (self.limits.max_lost, self.most_lost());
        let (shown, is_short) = (results.most_lost(), self.is_too_short_for_loss());
        let max_lost = keep("--max-lost", limit, found, shown, is_short);
        Ok(Limits {
            max_duplicates,
            max_lost,
            on_time,
        })
    }
}
