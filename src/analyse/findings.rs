//! Sentences on what happened in a trial that its figures do not show.

use super::deliveries;
use super::wire::Wire;
use crate::history::{History, Outcome};
use crate::model::kinds::{Cadence, Input};
use crate::model::spec::Trigger;
use crate::saved::trial::Trial;
use commitbench_core::event::Event;
use commitbench_core::time::nanos;

pub fn list(history: &History, trial: &Trial, wire: &Wire) -> Vec<String> {
    let (spec, workload) = (&history.spec, &history.spec.workload);
    let mut findings = [history.notes.findings.clone(), spec.caveats.clone()].concat();
    for fault in &history.faults {
        let why = match (&fault.outcome, fault.trigger) {
            (Some(Outcome::Missed(why)), _) => why,
            (Some(Outcome::NotReached), Some(Trigger::Peak { .. })) => {
                "no commit came to aim at while there were records left"
            }
            (Some(Outcome::NotReached), _) => "the records ran out first",
            _ => continue,
        };
        findings.push(format!(
            "A fault could not be injected, and is not counted: {why}."
        ));
    }
    for status in history
        .workers
        .iter()
        .filter_map(|worker| worker.failed_close.as_ref())
    {
        findings.push(format!("A consumer failed while closing ({status})."));
    }
    findings.extend(wire.rejoined_after.iter().map(|error| {
        format!("A commit that was rejected with {error} made the client rejoin its group, and so read again from the last committed offset.")
    }));
    for (index, fault) in (0..).zip(&workload.request_fault) {
        findings.push(match wire.struck.get(&index) {
            Some(count) => format!("--request-fault {fault} was injected {count} time(s)."),
            None => format!(
                "--request-fault {fault} was never injected, as the trial made too few such requests."
            ),
        });
    }
    let mut add =
        |happened: bool, finding: &str| findings.extend(happened.then(|| finding.to_owned()));
    let saw = |test: fn(Event) -> bool| history.entries().any(|entry| test(entry.event));
    add(
        history.workers.iter().any(|worker| worker.overdue),
        &format!(
            "A consumer had not closed when the grace period of {} ran out, and was killed.",
            workload.grace_period
        ),
    );
    let first_fault = history
        .struck()
        .map(|fault| fault.at)
        .min()
        .unwrap_or(u64::MAX);
    add(
        deliveries::all(history).any(|delivery| delivery.count > 1 && delivery.at < first_fault)
            && trial.duplicates > Some(0),
        "Records were delivered again with no crash, as their handler outlasted the share group's lock on them.",
    );
    add(
        trial.lost > Some(0) && deliveries::last(history).next().is_some(),
        "Records reached the share group's delivery limit, and Kafka archived them unhandled. A crash uses up a delivery of every record that the consumer holds.",
    );
    let evicted = saw(|event| matches!(event, Event::Revoked { lost: true, .. }));
    add(
        evicted,
        "The group evicted a running consumer, which lost its partitions.",
    );
    let is_meant = spec.poison_time.is_some()
        || history
            .workers
            .iter()
            .any(|worker| !worker.frozen_at.is_empty());
    add(
        evicted && spec.session_is_shortened && !is_meant,
        &format!(
            "commitbench's short session timeout of {} may have caused an eviction. Check with --session-timeout 45s.",
            spec.session
        ),
    );
    add(
        !workload.fault_at.is_empty() && saw(|event| event == Event::Overran),
        "The program did not stop at --fault-at, so the fault came some records later.",
    );
    add(
        trial.paced.is_some() && trial.unseen > Some(0),
        "The consumer could not keep up with the load, so the trial was stopped early and its latency is understated.",
    );
    add(
        trial.lost > Some(0) && spec.resets_to_latest,
        "auto.offset.reset=latest skipped records where the group had no valid offset.",
    );
    add(
        trial.lines_missing,
        "Lines are missing from its log, or came only after their commit. They may have been in a logger's buffer, so its losses are not certain.",
    );
    let lag = history
        .offsets
        .last()
        .and_then(|sample| sample.lag())
        .unwrap_or(0);
    add(
        spec.input == Input::Transactions && trial.unseen == Some(0) && lag > 0,
        &format!(
            "Every record was processed, yet lag stays at {lag}: transaction markers take up offsets."
        ),
    );
    if spec.triggers.is_empty() {
        findings.extend(
            trial
                .disturbed_by
                .iter()
                .map(|cause| format!("Its timings were disturbed by {cause}.")),
        );
        findings.extend(trial.too_short_for.iter().map(|need| {
            format!("The trial was too short to be timed, because it did not include {need}. Raise --budget, --duration or --num-records.")
        }));
        findings.extend(bottlenecks(history, trial).into_iter().map(String::from));
    }
    findings
}

/// Where a timed trial measured commitbench or the machine instead of the strategy.
fn bottlenecks(history: &History, trial: &Trial) -> Vec<&'static str> {
    let Some(load) = history.notes.load else {
        return vec![
            "The trial lasted under 200 ms, so its timings are mostly noise. Raise --num-records, --partitions or --duration.",
        ];
    };
    let workload = &history.spec.workload;
    let handler = nanos(workload.handler_time.0);
    let typical = trial
        .latency_ns
        .per_record
        .as_ref()
        .map_or(0, |times| times.p50);
    let only_handles = workload.handler_tail.is_empty()
        && workload.flush_time.is_none()
        && workload.batch_size > 2
        && ![Cadence::EachRecord, Cadence::Unknown].contains(&history.spec.cadence);
    let findings = [
        (
            load.harness > 0.7,
            "commitbench's own proxy, producer or embedded broker kept a core busy, and may have been the bottleneck. Try --rtt 0 on real Kafka.",
        ),
        (
            load.machine > Some(0.9),
            "Every core was busy, so the machine may have been the bottleneck. Stop other work, or use more cores.",
        ),
        (
            only_handles && handler > 0 && typical > handler + handler / 4,
            "Records took over a quarter longer than --handler-time, so the client's loop or the machine set the rate.",
        ),
    ];
    findings
        .into_iter()
        .filter_map(|(happened, finding)| happened.then_some(finding))
        .collect()
}
