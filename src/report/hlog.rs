//! `histograms/*.hlog`: an HdrHistogram interval log for each measure, with an interval a trial.

use std::time::Duration;

use anyhow::Result;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};

use super::format::{Slugs, printable};
use crate::judge::Summary;
use crate::saved::distribution::Packed;
use crate::saved::trial::Trial;
use commitbench_core::os::outputs::Outputs;

type Field = fn(&Trial) -> &Option<Packed>;

const TIMES: &str = "Values are nanoseconds.";
const LOGS: [(&str, &str, Field); 6] = [
    ("commit", TIMES, |t| &t.latency_ns.commit),
    ("wire_commit", TIMES, |t| &t.latency_ns.wire_commit),
    ("blocked", TIMES, |t| &t.latency_ns.blocked),
    ("per_record", TIMES, |t| &t.latency_ns.per_record),
    ("end_to_end", TIMES, |t| &t.latency_ns.end_to_end),
    (
        "exposure",
        "Values are records, and counts are nanoseconds.",
        |t| &t.exposure,
    ),
];

pub fn add_all(cells: &[Summary], outputs: &mut Outputs) -> Result<()> {
    for (name, unit, field) in LOGS {
        if let Some(log) = render(cells, unit, field)? {
            outputs.add(format!("histograms/{name}.hlog"), log);
        }
    }
    Ok(())
}

fn render(cells: &[Summary], unit: &str, field: Field) -> Result<Option<Vec<u8>>> {
    let (mut log, mut serializer, mut any) = (Vec::new(), V2DeflateSerializer::new(), false);
    let mut header = IntervalLogWriterBuilder::new();
    header
        .add_comment(unit)
        .add_comment("Tags are strategy/scenario/cell. Each tag's trials are laid end to end.");
    for summary in cells.iter().filter(|s| !s.cell.swept.is_empty()) {
        let comment = format!("Cell {}: {}", summary.index, summary.label());
        header.add_comment(&printable(&comment));
    }
    let mut writer = header.begin_log_with(&mut log, &mut serializer)?;
    for summary in cells {
        let mut scenarios = Slugs::default();
        for scenario in &summary.scenarios {
            let (slug, mut strategies) = (scenarios.of(&scenario.info.name), Slugs::default());
            for group in &scenario.groups {
                let tag = format!("{}/{slug}/{}", strategies.of(&group.name()), summary.index);
                let mut start = Duration::ZERO;
                for trial in &group.ok {
                    let Some(packed) = field(trial) else {
                        continue;
                    };
                    let length = Duration::try_from_secs_f64(trial.elapsed_seconds.unwrap_or(0.0))
                        .unwrap_or_default();
                    writer.write_histogram(&packed.unpack().0, start, length, Tag::new(&tag))?;
                    (start, any) = (start.saturating_add(length), true);
                }
            }
        }
    }
    Ok(any.then_some(log))
}
