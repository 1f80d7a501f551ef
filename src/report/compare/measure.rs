//! The figures that are compared, and the tests that judge their changes.

use crate::judge::{Design, Harm};
use crate::report::format::{duration, number};
use crate::saved::results::StrategyInfo;
use crate::stats::{self, ALPHA};

pub const METHOD: &str = "Throughput and p99 are geometric means over the trials, tested by Welch's t \
    on their logarithms. Duplicates are means over the faults, tested by Mann-Whitney, with Welch's \
    interval. A change under 5% is never clear, since machines drift between runs. A regression is worse by \
    more than the threshold and passes a one-sided test at 5% \
    divided by the number of figures compared. The intervals are for one figure alone, so one can \
    exclude 0 without the change being clear.";

/// Trials of one run agree more closely than two runs do, so a test alone would find the drift.
const DRIFT: f64 = 0.05;

/// Fewer values than this say too little about their own spread.
const LEAST_SAMPLES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Regressed,
    Worse,
    Better,
    Unclear,
    TooFew,
}

/// One figure, for every strategy and cell.
pub struct Panel {
    pub title: String,
    /// Of the changes.
    pub unit: &'static str,
    pub show: fn(f64) -> String,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub strategy: StrategyInfo,
    pub name: String,
    pub before: f64,
    pub after: f64,
    pub change: f64,
    pub interval: Option<(f64, f64)>,
    pub outcome: Outcome,
    /// It looks worse by more than the threshold, and the runs are too few or too noisy to tell.
    pub is_doubtful: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Measure<'a> {
    Throughput,
    P99,
    /// In this scenario.
    Duplicates(&'a str),
}

pub fn panels(pairs: &[(Design, Design)], threshold: f64) -> Vec<Panel> {
    let scenarios = pairs
        .iter()
        .take(1)
        .flat_map(|(old, _)| &old.summary.results.scenarios);
    let mut measures = vec![Measure::Throughput, Measure::P99];
    measures.extend(
        scenarios
            .filter(|s| s.samples_faults())
            .map(|s| Measure::Duplicates(&s.name)),
    );
    let samples = |measure: &Measure| {
        let all = pairs.iter().map(|&(old, new)| {
            (
                row_name(new),
                new.strategy.clone(),
                measure.values(old),
                measure.values(new),
            )
        });
        Vec::from_iter(all.filter(|(.., a, b)| !a.is_empty() && !b.is_empty()))
    };
    let samples = Vec::from_iter(measures.iter().map(samples));
    let level = ALPHA / samples.iter().map(Vec::len).sum::<usize>() as f64;
    let panels = measures.into_iter().zip(samples).map(|(measure, samples)| {
        let (title, unit, show): (_, _, fn(f64) -> String) = match measure {
            Measure::Throughput => (
                "Records per second (steady); higher is better".into(),
                "%",
                number,
            ),
            Measure::P99 => (
                "End-to-end p99 (paced); lower is better".into(),
                "%",
                duration,
            ),
            Measure::Duplicates(scenario) => (
                format!("Duplicates per fault ({scenario}); lower is better"),
                "",
                number,
            ),
        };
        let rows = samples.into_iter().filter_map(|(name, strategy, a, b)| {
            measure.row((name, strategy), (&a, &b), threshold, level)
        });
        Panel {
            title,
            unit,
            show,
            rows: rows.collect(),
        }
    });
    panels.filter(|panel| !panel.rows.is_empty()).collect()
}

pub fn row_name(design: Design) -> String {
    match design.summary.label().as_str() {
        "" => design.rated_name(),
        label => format!("{} [{label}]", design.rated_name()),
    }
}

impl Measure<'_> {
    /// Rates and times as logarithms, so that a difference is a ratio.
    fn values(self, design: Design) -> Vec<f64> {
        let logarithms = |values: Vec<f64>| {
            values
                .into_iter()
                .filter(|&v| v > 0.0)
                .map(f64::ln)
                .collect()
        };
        match self {
            Self::Throughput => logarithms(design.rates()),
            Self::P99 => logarithms(design.p99_by_trial()),
            Self::Duplicates(scenario) => design
                .under(scenario)
                .map(|group| group.judged_each(Harm::Duplicates))
                .unwrap_or_default(),
        }
    }

    fn row(
        self,
        (name, strategy): (String, StrategyInfo),
        (a, b): (&[f64], &[f64]),
        threshold: f64,
        level: f64,
    ) -> Option<Row> {
        let (shift, counts) = (stats::shift(a, b)?, matches!(self, Self::Duplicates(_)));
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let [before, after] = [a, b].map(|values| {
            if counts {
                mean(values)
            } else {
                mean(values).exp()
            }
        });
        let change = |shift: f64| {
            if counts {
                shift
            } else {
                100.0 * shift.exp_m1()
            }
        };
        // Counts are skewed and often all equal, which a t test takes for certainty.
        let p = if counts {
            stats::one_sided_p(a, b, level)
        } else {
            Some(shift.p)
        };
        let worsening = if self == Self::Throughput {
            before - after
        } else {
            after - before
        };
        let outcome = match p.filter(|_| a.len().min(b.len()) >= LEAST_SAMPLES) {
            None => Outcome::TooFew,
            Some(p) if p > level || worsening.abs() <= DRIFT * before => Outcome::Unclear,
            Some(_) if worsening > threshold * before => Outcome::Regressed,
            Some(_) if worsening > 0.0 => Outcome::Worse,
            Some(_) => Outcome::Better,
        };
        let is_untested =
            outcome == Outcome::TooFew || outcome == Outcome::Unclear && self == Self::Throughput;
        let is_doubtful = is_untested && worsening > (threshold + DRIFT) * before;
        let interval = shift
            .interval
            .map(|(low, high)| (change(low), change(high)));
        Some(Row {
            strategy,
            name,
            before,
            after,
            change: change(shift.value),
            interval,
            outcome,
            is_doubtful,
        })
    }
}

impl Row {
    pub fn regressed(&self) -> bool {
        self.outcome == Outcome::Regressed
    }
}

impl Outcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Regressed => "REGRESSED",
            Self::Worse => "worse, within the threshold",
            Self::Better => "better",
            Self::Unclear => "no clear change",
            Self::TooFew => "too few runs to tell",
        }
    }
}
