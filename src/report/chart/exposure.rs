//! The computed distribution of duplicates per crash, above the real kills.

use super::axis::{Axis, Unit};
use super::canvas::{Canvas, RIGHT};
use super::font::{Font, INK};
use super::histogram::bars;
use super::page::Chart;
use super::palette::Look;
use super::rows::{Caption, Rows};
use crate::judge::exposure::Exposure;
use crate::judge::{Design, Summary};
use crate::report::format::{counted, number, or_unmeasured, spread};
use crate::report::section::exposure::{MEANING, disagreements};
use crate::report::words::name;

pub(super) const CHART: Chart = Chart {
    name: "exposure",
    title: "Duplicates of a crash at every instant, and of real kills",
    draw,
};

fn draw(summary: &Summary, canvas: &mut Canvas) {
    let exposures = Vec::from_iter(summary.designs().map(Design::exposure));
    if exposures.iter().all(Option::is_none) {
        return;
    }
    let legend = "Bars show the share of the time spent in each range of counts, scaled to the row's tallest; on a log scale the ranges widen to the right. The black line is their mean, and the markers below are the kills.";
    canvas.paragraph(&format!("{MEANING} {legend}"), Font::NOTE);
    let mut extent = Vec::from_iter(summary.designs().flat_map(Design::own_duplicates));
    extent.extend(exposures.iter().flatten().flat_map(|e| {
        [
            e.pooled.0.min() as f64,
            e.pooled.0.min_nz().min(e.pooled.0.max()) as f64,
            e.worst(),
        ]
    }));
    let axis = Axis::fit(&extent, Unit::Count);
    let rows = Rows::new(
        canvas,
        &Vec::from_iter(summary.designs().map(|design| name(design.strategy))),
    );
    let captions = Vec::from_iter(exposures.iter().map(|exposure| caption(exposure.as_ref())));
    let plot = rows.plot(
        canvas,
        (rows.left, RIGHT),
        &axis,
        "duplicates per crash",
        &captions,
    );
    for (row, (design, exposure)) in summary.designs().zip(&exposures).enumerate() {
        let (look, base) = (Look::of(design.strategy), rows.middle(row) + 4.0);
        if let Some(exposure) = exposure {
            let recorded = exposure.pooled.0.iter_recorded();
            bars(
                canvas,
                &plot,
                (base, 18.0),
                look,
                recorded.map(|b| (b.value_iterated_to() as f64, b.count_at_value())),
            );
            let x = plot.x(exposure.mean());
            canvas.line((x, base - 20.0), (x, base + 1.0), 1.5, INK);
        }
        for duplicates in design.own_duplicates() {
            look.dot(canvas, (plot.x(duplicates), base + 7.0));
        }
    }
    for warning in disagreements(summary).notes {
        canvas.paragraph(&warning, Font::ALERT);
    }
}

fn caption(exposure: Option<&Exposure>) -> Caption {
    Caption {
        figure: or_unmeasured(exposure, |e| {
            format!(
                "mean {}, p99 {}, worst {}",
                number(e.mean()),
                number(e.p99()),
                number(e.worst())
            )
        }),
        detail: exposure.and_then(|e| e.kills).map(|kills| {
            format!(
                "{}: mean {} ({}), worst {}",
                counted(kills.samples as u64, "kill"),
                number(kills.value),
                spread(kills),
                number(kills.max)
            )
        }),
    }
}
