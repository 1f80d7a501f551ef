//! The summary's latencies: histograms pooled over a group's trials.

use super::cell::{Design, PACED, STEADY, Scenario, Summary};
use super::group::{Group, Vantage};
use crate::saved::distribution::{Distribution, Packed};
use crate::saved::trial::{Latencies, Trial};

type Field = fn(&Latencies) -> Option<&Packed>;

pub struct Measure {
    /// As in results.json.
    pub key: &'static str,
    pub title: &'static str,
    pub meaning: &'static str,
    /// Where it means what its title says, best first.
    scenarios: &'static [&'static str],
    field: Field,
    on_wire: Field,
}

pub const MEASURES: [Measure; 4] = [
    Measure {
        key: "commit",
        title: "Commit latency",
        meaning: "From a commit's request to its answer.",
        scenarios: &[STEADY, PACED],
        field: |l| l.commit.as_ref(),
        on_wire: |l| l.wire_commit.as_ref(),
    },
    Measure {
        key: "blocked",
        title: "Time blocked",
        meaning: "Spent by the consume loop inside each commit call.",
        scenarios: &[STEADY, PACED],
        field: |l| l.blocked.as_ref(),
        on_wire: |_| None,
    },
    Measure {
        key: "per_record",
        title: "Time per record",
        meaning: "From one handler completion to the next.",
        scenarios: &[STEADY],
        field: |l| l.per_record.as_ref(),
        on_wire: |_| None,
    },
    Measure {
        key: "end_to_end",
        title: "End-to-end latency",
        meaning: "From the intended send time to the handler's completion.",
        scenarios: &[PACED],
        field: |l| l.end_to_end.as_ref(),
        on_wire: |_| None,
    },
];

pub const WIRE_NOTE: &str = "On the wire: seen by the proxy between worker and broker, because \
    the client does not report commits on its own timer. In a trial shorter than that timer, \
    only the closing commit is seen.";

/// The value that one sample in `one_in` exceeds, which takes that many samples to find.
#[derive(Clone, Copy)]
pub struct Percentile {
    pub label: &'static str,
    one_in: u64,
}

pub const P50: Percentile = Percentile {
    label: "p50",
    one_in: 2,
};
pub const P90: Percentile = Percentile {
    label: "p90",
    one_in: 10,
};
pub const P99: Percentile = Percentile {
    label: "p99",
    one_in: 100,
};
pub const P999: Percentile = Percentile {
    label: "p99.9",
    one_in: 1000,
};

pub const SUPPORT_NOTE: &str = "Samples are pooled over trials. p50 needs 2 of them, p90 needs 10, p99 100 and p99.9 1,000. \
    With too few, the run was too short to tell: raise --budget or --duration.";

pub struct Latency {
    pooled: Distribution,
    pub seen: Vantage,
}

/// One measure for every strategy, from the scenario that measures it best.
pub struct Comparison<'a> {
    pub measure: &'static Measure,
    pub title: String,
    pub rows: Vec<(&'a Group<'a>, Option<Latency>)>,
}

pub fn comparisons<'a>(summary: &'a Summary) -> Vec<Comparison<'a>> {
    let best = |measure: &'static Measure| {
        let mut scenarios = measure
            .scenarios
            .iter()
            .filter_map(|name| summary.scenario(name));
        scenarios.find_map(|scenario| measure.compare(scenario))
    };
    MEASURES.iter().filter_map(best).collect()
}

impl Design<'_> {
    /// End to end under `paced`, in nanoseconds.
    pub fn p99(self) -> Option<f64> {
        let measure = MEASURES
            .iter()
            .find(|measure| measure.key == "end_to_end")?;
        let group = self
            .under(PACED)
            .filter(|group| group.ok.iter().all(|trial| trial.too_short_for.is_none()))?;
        measure.of(group)?.at(P99)
    }

    pub fn p99_by_trial(self) -> Vec<f64> {
        let p99 = |trial: &Trial| {
            Latency {
                pooled: trial.latency_ns.end_to_end.as_ref()?.unpack(),
                seen: Vantage::ByWorker,
            }
            .at(P99)
        };
        self.under(PACED)
            .map(|group| group.values(p99))
            .unwrap_or_default()
    }
}

impl Comparison<'_> {
    pub fn latencies(&self) -> impl Iterator<Item = &Latency> {
        self.rows.iter().filter_map(|(_, latency)| latency.as_ref())
    }

    pub fn uses_wire(&self) -> bool {
        self.latencies()
            .any(|latency| latency.seen == Vantage::OnWire)
    }
}

impl Measure {
    pub fn of(&self, group: &Group) -> Option<Latency> {
        let pool = |field: Field, seen| {
            let mut pooled = Distribution::default();
            for part in group.ok.iter().filter_map(|trial| field(&trial.latency_ns)) {
                pooled.merge(part);
            }
            pooled.measured().map(|pooled| Latency { pooled, seen })
        };
        pool(self.field, Vantage::ByWorker).or_else(|| pool(self.on_wire, Vantage::OnWire))
    }

    fn compare<'a>(&'static self, scenario: &'a Scenario) -> Option<Comparison<'a>> {
        let rows: Vec<_> = scenario
            .groups
            .iter()
            .map(|group| (group, self.of(group)))
            .collect();
        rows.iter().any(|row| row.1.is_some()).then(|| Comparison {
            measure: self,
            title: format!("{} ({})", self.title, scenario.info.name),
            rows,
        })
    }
}

/// All times are in nanoseconds.
impl Latency {
    pub fn samples(&self) -> u64 {
        self.pooled.0.len()
    }

    /// `None` when there are too few samples to tell it from the maximum.
    pub fn at(&self, percentile: Percentile) -> Option<f64> {
        let quantile = 1.0 - 1.0 / percentile.one_in as f64;
        (self.samples() >= percentile.one_in)
            .then(|| self.pooled.0.value_at_quantile(quantile) as f64)
    }

    pub fn max(&self) -> f64 {
        self.pooled.0.max() as f64
    }

    /// Each recorded time with its count, shortest first.
    pub fn recorded(&self) -> impl Iterator<Item = (f64, u64)> {
        self.pooled
            .0
            .iter_recorded()
            .map(|b| (b.value_iterated_to() as f64, b.count_at_value()))
    }
}
