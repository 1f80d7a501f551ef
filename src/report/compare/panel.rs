//! The changes in one figure, as the table and the chart show them.

use crate::judge::Design;
use crate::judge::change::{Change, Measure, Outcome};
use crate::judge::regression::Pair;
use crate::report::format::{duration, number, or_unmeasured};
use crate::report::section::Column::{Figure, Text};
use crate::report::section::Section;
use crate::saved::results::StrategyInfo;

pub const METHOD: &str = "Throughput is the geometric mean of the trials, and p99 is that of all samples, with no verdict if the queue had not settled. \
    Both are tested by Welch's t on the logarithms of the trials or their batches. Duplicates are means over the faults, tested by Mann-Whitney, with Welch's \
    interval. A change under 5% is never clear, since machines drift between runs. A regression is worse by \
    more than the threshold and passes a one-sided test at 5% \
    divided by the number of figures compared. The intervals are for one figure alone, so one can \
    exclude 0 without the change being clear.";

/// One figure, for every strategy and cell.
pub struct Panel {
    pub title: String,
    /// The unit of the changes.
    pub unit: &'static str,
    show: fn(f64) -> String,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub strategy: StrategyInfo,
    pub name: String,
    pub change: Change,
}

impl Panel {
    pub fn new(measure: Measure, changes: Vec<(Pair, Change)>) -> Self {
        let (title, better, unit, show): (_, _, _, fn(f64) -> String) = match measure {
            Measure::Throughput => ("Records per second", "higher", "%", number),
            Measure::P99 => ("End-to-end p99", "lower", "%", duration),
            Measure::Duplicates(_) => ("Duplicates per fault", "lower", "", number),
        };
        let rows = changes.into_iter().map(|(pair, change)| Row {
            strategy: pair.new.strategy.clone(),
            name: row_name(pair.new),
            change,
        });
        Self {
            title: format!("{title} ({}); {better} is better", measure.scenario()),
            unit,
            show,
            rows: rows.collect(),
        }
    }

    pub fn signed(&self, change: f64) -> String {
        let change = (change * 100.0).round() / 100.0;
        let sign = match change {
            0.0 => "",
            ..0.0 => "−",
            _ => "+",
        };
        format!("{sign}{}{}", number(change.abs()), self.unit)
    }

    pub fn section(&self) -> Section {
        let rows = self.rows.iter().map(|Row { name, change, .. }| {
            vec![
                name.clone(),
                (self.show)(change.before),
                (self.show)(change.after),
                self.signed(change.amount),
                or_unmeasured(change.interval, |(low, high)| {
                    format!("{} to {}", self.signed(low), self.signed(high))
                }),
                change.outcome.label().into(),
            ]
        });
        Section {
            title: self.title.clone(),
            columns: vec![
                Text("Strategy"),
                Figure("A"),
                Figure("B"),
                Figure("Change"),
                Figure("95% interval"),
                Text("Verdict"),
            ],
            rows: rows.collect(),
            ..Section::default()
        }
    }
}

pub fn row_name(design: Design) -> String {
    match design.summary.label().as_str() {
        "" => design.name_with_threads(),
        label => format!("{} [{label}]", design.name_with_threads()),
    }
}

impl Row {
    pub fn regressed(&self) -> bool {
        self.change.outcome == Outcome::Regressed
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
