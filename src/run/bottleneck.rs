//! Notices when a timed trial measured the harness or the machine instead of the strategy.

use crate::model::results::Cadence;
use crate::model::time::{Nanos, nanos};
use crate::model::trial::Trial;
use crate::model::workload::Workload;
use crate::os::{clock, machine};

/// The kernel counts busy time in steps of 10 ms.
const SHORTEST: Nanos = 200_000_000;

/// Readings at the start of a trial.
pub struct Gauge {
    at: Nanos,
    own_cpu: Nanos,
    machine: Option<(u64, u64)>,
}

/// Shares of a trial's time.
pub struct Load {
    /// Of one core, by the supervisor: the proxy, the producer and the embedded broker.
    harness: f64,
    /// Of all cores, by anything.
    machine: Option<f64>,
}

impl Gauge {
    pub fn start() -> Self {
        Self {
            at: clock::now(),
            own_cpu: clock::process_cpu(),
            machine: machine::busy_and_total_ticks(),
        }
    }

    pub fn stop(self) -> Option<Load> {
        let end = Self::start();
        let machine = self
            .machine
            .zip(end.machine)
            .map(|(a, b)| b.0.saturating_sub(a.0) as f64 / b.1.saturating_sub(a.1).max(1) as f64);
        (end.at - self.at >= SHORTEST).then(|| Load {
            harness: (end.own_cpu - self.own_cpu) as f64 / (end.at - self.at) as f64,
            machine,
        })
    }
}

pub fn findings(
    load: Option<Load>,
    trial: &Trial,
    workload: &Workload,
    cadence: Cadence,
) -> Vec<String> {
    let Some(load) = load else {
        return vec!["The trial lasted under 200 ms, so its timings are mostly noise. Raise --num-records, --partitions or --duration.".into()];
    };
    let handler = nanos(workload.handler_time.0);
    let typical = trial
        .latency_ns
        .per_record
        .as_ref()
        .map_or(0, |times| times.0.value_at_quantile(0.5));
    let only_handles = workload.handler_tail.is_none()
        && workload.batch_size > 2
        && ![Cadence::EachRecord, Cadence::Unknown].contains(&cadence);
    [
        (load.harness > 0.7, "The harness's proxy, producer or embedded broker kept a core busy, and may have been the bottleneck. Try --rtt 0 on real Kafka."),
        (load.machine > Some(0.9), "Every core was busy, so the machine may have been the bottleneck. Stop other work, or use more cores."),
        (
            only_handles && handler > 0 && typical > handler + handler / 4,
            "Records took over a quarter longer than --handler-time, so the client's loop or the machine set the rate.",
        ),
    ]
    .into_iter()
    .filter(|(happened, _)| *happened).map(|(_, finding)| finding.into())
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::distribution::Distribution;

    fn findings_at(harness: f64, machine: f64, per_record: u64) -> String {
        let (mut trial, mut times) = (Trial::default(), Distribution::default());
        times.record(per_record);
        trial.latency_ns.per_record = Some(times);
        findings(
            Some(Load {
                harness,
                machine: Some(machine),
            }),
            &trial,
            &Workload::example(),
            Cadence::EachBatch,
        )
        .concat()
    }

    #[test]
    fn each_bottleneck_is_named_and_a_quiet_trial_has_none() {
        assert_eq!(findings_at(0.1, 0.3, 1_010_000), "");
        assert!(findings_at(0.9, 0.6, 1_010_000).starts_with("The harness"));
        assert!(findings_at(0.1, 0.99, 1_010_000).starts_with("Every core"));
        assert!(findings_at(0.1, 0.3, 1_500_000).starts_with("Records took"));
    }
}
