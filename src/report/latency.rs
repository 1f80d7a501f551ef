//! The latencies that a report shows, and where each is taken from.

use super::context;
use crate::judge::latency::{Field, Latency};
use crate::judge::{Group, Scenario, Summary, TimedBy};
use crate::model::kinds::Cadence;

pub struct Measure {
    /// The field's name in results.json.
    pub key: &'static str,
    pub title: &'static str,
    pub meaning: &'static str,
    /// The inputs under which the measure is meaningful. A backlog is preferred. With neither, only
    /// summary.csv and the histograms have it.
    on_backlog: bool,
    when_paced: bool,
    field: Field,
    /// The proxy's view, for when the worker has none.
    on_wire: Field,
}

pub const MEASURES: [Measure; 4] = [
    Measure {
        key: "commit",
        title: "Commit latency",
        meaning: "The time from sending an offset commit to its response.",
        on_backlog: true,
        when_paced: true,
        field: |l| l.commit.as_ref(),
        on_wire: |l| l.wire_commit.as_ref(),
    },
    Measure {
        key: "blocked",
        title: "Time blocked",
        meaning: "Spent by the consume loop inside each commit call.",
        on_backlog: false,
        when_paced: false,
        field: |l| l.blocked.as_ref(),
        on_wire: |_| None,
    },
    Measure {
        key: "per_record",
        title: "Time per record",
        meaning: "From one handler completion to the next.",
        on_backlog: false,
        when_paced: false,
        field: |l| l.per_record.as_ref(),
        on_wire: |_| None,
    },
    Measure {
        key: "end_to_end",
        title: "End-to-end latency",
        meaning: "The time from a record's scheduled send time until it is processed. A strategy that cannot keep up has no result. If a warning says that a trial was too short, that strategy's real latency is higher than shown.",
        on_backlog: false,
        when_paced: true,
        field: |l| l.end_to_end.as_ref(),
        on_wire: |_| None,
    },
];

/// One measure for every strategy, from the scenario that measures it best.
pub struct Comparison<'a> {
    pub measure: &'static Measure,
    pub title: String,
    pub rows: Vec<(&'a Group<'a>, Option<Latency>)>,
}

pub fn comparisons<'a>(summary: &'a Summary) -> Vec<Comparison<'a>> {
    let when_paced = |measure: &'static Measure| {
        let load = format!("at {}", context::load(&summary.cell.workload));
        let mut comparison =
            measure.compare(summary.paced().filter(|_| measure.when_paced)?, &load)?;
        // When the lag keeps growing, end-to-end latency tells only how long the trial was.
        for ((_, latency), design) in comparison.rows.iter_mut().zip(summary.designs()) {
            latency.take_if(|_| !measure.on_backlog && design.falls_behind());
        }
        Some(comparison)
    };
    let best = |measure: &'static Measure| {
        let steady = summary.steady().filter(|_| measure.on_backlog);
        steady
            .and_then(|steady| measure.compare(steady, "on a backlog"))
            .or_else(|| when_paced(measure))
    };
    MEASURES.iter().filter_map(best).collect()
}

pub fn end_to_end<'a>(summary: &'a Summary) -> Option<Comparison<'a>> {
    comparisons(summary)
        .into_iter()
        .find(|comparison| !comparison.measure.on_backlog)
}

impl Comparison<'_> {
    pub fn latencies(&self) -> impl Iterator<Item = &Latency> {
        self.rows.iter().filter_map(|(_, latency)| latency.as_ref())
    }

    /// Explains the rows that only the proxy timed.
    pub fn wire_note(&self) -> Option<String> {
        let on_wire = self.rows.iter().filter_map(|(group, latency)| {
            (latency.as_ref()?.seen == TimedBy::OnWire).then_some(group.strategy)
        });
        let on_wire = Vec::from_iter(on_wire);
        let sentences = [
            (
                !on_wire.is_empty(),
                "\"On the wire\" means timed between the consumer and the broker, because the client does not report these commits.",
            ),
            (
                on_wire.iter().any(|s| s.cadence == Cadence::ClientTimer),
                "If a trial is shorter than the auto-commit interval, only the commit on close is timed.",
            ),
            (
                on_wire.iter().any(|s| s.shares_partitions),
                "An acknowledgement that travels with a fetch is timed with that fetch.",
            ),
        ];
        let apt = sentences.into_iter().filter(|(applies, _)| *applies);
        apt.map(|(_, sentence)| sentence.to_owned())
            .reduce(|note, sentence| format!("{note} {sentence}"))
    }
}

impl Measure {
    pub fn of(&self, group: &Group) -> Option<Latency> {
        group
            .latency(self.field, TimedBy::ByWorker)
            .or_else(|| group.latency(self.on_wire, TimedBy::OnWire))
    }

    fn compare<'a>(&'static self, scenario: &'a Scenario, load: &str) -> Option<Comparison<'a>> {
        let rows: Vec<_> = scenario
            .groups
            .iter()
            .map(|group| (group, self.of(group)))
            .collect();
        rows.iter().any(|row| row.1.is_some()).then(|| Comparison {
            measure: self,
            title: format!("{} {load} ({})", self.title, scenario.info.name),
            rows,
        })
    }
}
