//! Reads marks back from each chart's SVG, and measures them against the chart's own labels.

use plotters::style::RGBColor;

use super::*;
use crate::judge::Harm;
use crate::judge::latency::P99;
use crate::report::chart::font::{INK, MUTED, RED};
use crate::report::chart::palette::Look;
use crate::report::latency::{comparisons, end_to_end};
use crate::report::section::{combinations, decision};
use crate::saved::results::Results;

type Point = (f64, f64);

struct Svg {
    texts: Vec<(String, Point)>,
    /// The element's name, its colour and its points.
    shapes: Vec<(String, String, Vec<Point>)>,
}

/// Two labelled places on an axis, as pixel and value.
#[derive(Clone, Copy)]
struct Ruler([Point; 2]);

impl Ruler {
    fn pixel(self, value: f64) -> f64 {
        let [(a, from), (b, to)] = self.0;
        a + (value - from) / (to - from) * (b - a)
    }
}

/// Coordinates are rounded to whole pixels, and so are the labels' own.
fn is_at(pixel: f64, wanted: f64) -> bool {
    (pixel - wanted).abs() <= 1.6
}

/// Of a label such as "1,000" or "2.5 ms".
fn value(label: &str) -> Option<f64> {
    let (digits, unit) = label.split_once(' ').unwrap_or((label, "ns"));
    let units = ["ns", "µs", "ms", "s"]
        .iter()
        .position(|known| *known == unit)?;
    Some(digits.replace(',', "").parse::<f64>().ok()? * 1e3_f64.powi(units as i32))
}

impl Svg {
    fn read(page: &Page) -> Self {
        let text = paint::svg(&page.canvas).unwrap();
        let mut svg = Self {
            texts: Vec::new(),
            shapes: Vec::new(),
        };
        for node in roxmltree::Document::parse(&text).unwrap().descendants() {
            let number = |name| node.attribute(name).unwrap().parse().unwrap();
            let kind = node.tag_name().name();
            if let Some(points) = node.attribute("points") {
                let pairs = points
                    .split_whitespace()
                    .map(|pair| pair.split_once(',').unwrap());
                let points = pairs.map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap()));
                let colour = node.attribute(if kind == "polygon" { "fill" } else { "stroke" });
                svg.shapes
                    .push((kind.into(), colour.unwrap().into(), points.collect()));
            } else if kind == "text" {
                let text = node.text().unwrap_or_default().trim().into();
                svg.texts.push((text, (number("x"), number("y"))));
            }
        }
        svg
    }

    fn of(results: &Results, name: &str) -> Self {
        font::register().unwrap();
        let cells = Summary::of_cells(results);
        let pages = pages(&cells, &choose(&cells));
        Self::read(pages.iter().find(|page| page.name == name).expect(name))
    }

    /// The first that starts with these words.
    fn place(&self, words: &str) -> Point {
        self.texts
            .iter()
            .find(|(text, _)| text.starts_with(words))
            .expect(words)
            .1
    }

    /// The first that is exactly these words.
    fn label(&self, words: &str) -> Point {
        let found = self.texts.iter().find(|(text, _)| text == words);
        found.expect(words).1
    }

    fn row(&self, name: &str) -> f64 {
        self.label(name).1
    }

    fn shapes(&self, kind: &str, RGBColor(r, g, b): RGBColor) -> Vec<&[Point]> {
        let colour = format!("#{r:02X}{g:02X}{b:02X}");
        let own = self
            .shapes
            .iter()
            .filter(|shape| shape.0 == kind && shape.1 == colour);
        own.map(|shape| shape.2.as_slice()).collect()
    }

    /// The centres of a strategy's markers.
    fn markers(&self, look: Look) -> Vec<Point> {
        let small = self
            .shapes("polygon", look.colour)
            .into_iter()
            .filter(|points| {
                let (left, right, top, bottom) = extent(points);
                right - left < 40.0 && bottom - top < 39.0
            });
        let centre = |points: &[Point]| {
            let (x, y) = points
                .iter()
                .fold((0.0, 0.0), |sum, at| (sum.0 + at.0, sum.1 + at.1));
            (x / points.len() as f64, y / points.len() as f64)
        };
        small.map(centre).collect()
    }

    #[track_caller]
    fn assert_marked(&self, design: Design, (x, y): Point) {
        let markers = self.markers(Look::of(design.strategy));
        let is_marked = markers.iter().any(|at| is_at(at.0, x) && is_at(at.1, y));
        assert!(
            is_marked,
            "{}: ({x}, {y}) in {markers:?}",
            design.strategy.name
        );
    }

    /// The horizontal scale of one of the panels that have this title under them.
    fn ruler_of_panel(&self, panel: usize, title: &str) -> Ruler {
        let mut titles = (0..self.texts.len()).filter(|&index| self.texts[index].0 == title);
        self.ruler_at(titles.nth(panel).expect(title), false, |value| value)
    }

    /// From the labels just before an axis's title, or just after it for an upright axis.
    fn ruler(&self, title: &str, is_upright: bool, scale: fn(f64) -> f64) -> Ruler {
        let index = self
            .texts
            .iter()
            .position(|(text, _)| text.starts_with(title))
            .expect(title);
        self.ruler_at(index, is_upright, scale)
    }

    fn ruler_at(&self, index: usize, is_upright: bool, scale: fn(f64) -> f64) -> Ruler {
        let (before, after) = (
            self.texts[..index].iter().rev(),
            self.texts[index + 1..].iter(),
        );
        let labels = if is_upright {
            Vec::from_iter(after)
        } else {
            Vec::from_iter(before)
        };
        let along = |(x, y): Point| if is_upright { (y, x) } else { (x, y) };
        let in_line = labels
            .iter()
            .take_while(|(_, at)| along(*at).1 == along(labels[0].1).1);
        let ticks = Vec::from_iter(
            in_line.filter_map(|(text, at)| Some((along(*at).0, scale(value(text)?)))),
        );
        Ruler([ticks[0], ticks[ticks.len() - 1]])
    }
}

/// Left, right, top and bottom.
fn extent(points: &[Point]) -> (f64, f64, f64, f64) {
    let start = (f64::MAX, f64::MIN, f64::MAX, f64::MIN);
    points.iter().fold(start, |(l, r, t, b), &(x, y)| {
        (l.min(x), r.max(x), t.min(y), b.max(y))
    })
}

#[test]
fn the_slides_bars_are_as_long_as_their_figures() {
    for (case, results) in fixture::extremes()
        .into_iter()
        .filter(|(case, _)| ["core", "wide", "limited", "review", "loads"].contains(case))
    {
        let (svg, cells) = (Svg::of(&results, "summary"), Summary::of_cells(&results));
        let choices = choose(&cells);
        let rows = match cells.len() {
            1 => decision::rows(&choices[0]),
            _ => combinations::rows(&cells, &choices),
        };
        let mut bars = [slide::CHOSEN, slide::OTHER]
            .map(|colour| svg.shapes("polygon", colour))
            .concat();
        bars.sort_by(|a, b| a[0].1.total_cmp(&b[0].1));
        let columns = [
            (0, "Throughput"),
            (1, "Latency"),
            (3, "per crash, at worst"),
        ];
        for (column, title) in columns
            .into_iter()
            .chain(results.month.map(|_| (4, "per month")))
        {
            let scale = if column >= 3 {
                f64::ln_1p
            } else {
                |value| value
            };
            let (left, _) = svg.label(title);
            let ends = Vec::from_iter(
                bars.iter()
                    .map(|bar| extent(bar))
                    .filter(|bar| bar.0 == left)
                    .map(|bar| bar.1),
            );
            let entries = Vec::from_iter(
                rows.iter()
                    .map(|row| &row.entries[column])
                    .filter(|entry| entry.value.is_some()),
            );
            let values = Vec::from_iter(entries.iter().filter_map(|entry| entry.value.map(scale)));
            assert_eq!(ends.len(), values.len(), "{case}, {title}");
            let longest = |all: &[f64]| all.iter().copied().fold(0.0, f64::max);
            let ruler = Ruler([(left, 0.0), (longest(&ends), longest(&values))]);
            let lines = svg.shapes("polyline", INK);
            for ((end, value), entry) in ends.iter().zip(values).zip(entries) {
                assert!(is_at(*end, ruler.pixel(value)), "{case}, {title}: {value}");
                let (low, high) = entry.bounds.map_or((left, left), |(low, high)| {
                    (ruler.pixel(low), ruler.pixel(high))
                });
                let is_drawn =
                    |line: &&[Point]| is_at(extent(line).0, low) && is_at(extent(line).1, high);
                assert!(
                    high - low < 2.0 || lines.iter().any(is_drawn),
                    "{case}, {title}"
                );
            }
        }
    }
}

#[test]
fn the_slide_names_its_cadence_and_explains_its_marks() {
    let svg = Svg::of(&fixture::core(6), "summary");
    svg.label("Ship async-with-sync-on-close, committing every 100 records");
    svg.label("Black lines: 95% confidence.");
    for words in [
        "per deploy, on average",
        "at full speed",
        "108 at 200 records/s",
        "Duplicates are on a log scale.",
    ] {
        svg.label(words);
    }
    Svg::of(&fixture::core(4), "summary").label("Throughput: the range of the trials.");
}

#[test]
fn a_warning_that_changes_a_figure_is_on_the_slide() {
    let mut results = fixture::core(6);
    results.trials[0]
        .findings
        .push("Every core was busy. Stop other work.".into());
    Svg::of(&results, "summary").label("In at least one trial: Every core was busy.");
}

#[test]
fn every_trial_and_fault_is_marked_at_its_value() {
    let results = fixture::core(6);
    let cells = Summary::of_cells(&results);
    let repeats: fn(Design) -> Vec<f64> =
        |design| design.crashes().unwrap().each_fault(Harm::Duplicates);
    for (chart, title, values) in [
        ("duplicates", "duplicate records per crash", repeats),
        ("throughput", "distinct records per second", |design| {
            design.rates()
        }),
    ] {
        let svg = Svg::of(&results, chart);
        let scale = if chart == "duplicates" {
            f64::ln
        } else {
            |value| value
        };
        let ruler = svg.ruler(title, false, scale);
        for design in cells[0].designs() {
            let (markers, values) = (svg.markers(Look::of(design.strategy)), values(design));
            assert!(
                markers.len() == values.len()
                    || markers.len() == 1 && values.iter().all(|v| *v == values[0])
            );
            for ((x, y), value) in markers.into_iter().zip(values) {
                assert!(is_at(x, ruler.pixel(scale(value))), "{chart}: {value}");
                assert!((y - svg.row(&design.strategy.name)).abs() < 30.0);
            }
        }
    }
}

#[test]
fn histograms_span_their_samples_and_mark_their_p99() {
    let results = fixture::core(6);
    let (svg, cells) = (Svg::of(&results, "latency"), Summary::of_cells(&results));
    let ruler = svg.ruler("time", false, |time| time);
    for (group, latency) in &comparisons(&cells[0]).last().unwrap().rows {
        let (latency, y) = (latency.as_ref().unwrap(), svg.row(&group.name()));
        let in_row = |points: &&[Point]| (extent(points).3 - y - 32.0).abs() < 4.0;
        let bars = Vec::from_iter(
            svg.shapes("polygon", Look::of(group.strategy).colour)
                .into_iter()
                .filter(in_row)
                .map(extent),
        );
        let holds = |bar: &(f64, f64, f64, f64), time: f64| {
            (bar.0 - 2.0..=bar.1 + 2.0).contains(&ruler.pixel(time))
        };
        assert!(
            latency
                .recorded()
                .all(|(time, _)| bars.iter().any(|bar| holds(bar, time)))
        );
        assert!(
            bars.iter()
                .all(|bar| latency.recorded().any(|(time, _)| holds(bar, time)))
        );
        let line = svg
            .shapes("polyline", INK)
            .into_iter()
            .find(in_row)
            .unwrap();
        assert!(is_at(line[0].0, ruler.pixel(latency.at(P99).unwrap())));
    }
}

#[test]
fn a_sweeps_markers_stand_at_both_of_their_values() {
    let results = fixture::swept(fixture::core(6), &[("rtt", &["1ms", "9ms", "2ms"])]);
    let (svg, cells) = (Svg::of(&results, "sweep-rtt"), Summary::of_cells(&results));
    let rtts = svg.ruler_of_panel(1, "rtt");
    let rates = svg.ruler("records per second", true, |value| value);
    for (summary, rtt) in cells.iter().zip([1e6, 9e6, 2e6]) {
        for design in summary.designs() {
            let rate = design.throughput().unwrap().value;
            svg.assert_marked(design, (rtts.pixel(rtt), rates.pixel(rate)));
        }
    }
}

#[test]
fn a_load_curve_has_a_numeric_axis_its_limit_and_what_falls_behind() {
    let results = fixture::load_curve();
    let (svg, cells) = (
        Svg::of(&results, "sweep-throughput"),
        Summary::of_cells(&results),
    );
    let loads = svg.ruler_of_panel(0, "load in records/s (--throughput)");
    let times = svg.ruler("end-to-end p99", true, |time| time);
    for design in cells.iter().flat_map(Summary::designs) {
        let y = match design.falls_behind() {
            true => svg.row("falls behind"),
            false => times.pixel(design.p99().unwrap().value),
        };
        svg.assert_marked(
            design,
            (loads.pixel(design.cell().workload.throughput as f64), y),
        );
    }
    assert!(is_at(
        svg.shapes("polyline", RED)[0][0].1,
        times.pixel(25e6)
    ));
    svg.label("meets the limit at 400 records/s");
    svg.label("meets the limit at 150 records/s");
}

#[test]
fn percentile_lines_pass_through_their_p99_and_end_with_their_samples() {
    let mut results = fixture::review();
    let paced = results.trials.iter_mut().filter(|t| t.scenario == "paced");
    for (index, trial) in paced.enumerate() {
        let kind = index as u64 % 5;
        trial.latency_ns.end_to_end = fixture::times(2_000_000 + 500_000 * kind, 100 << kind);
    }
    let (svg, cells) = (
        Svg::of(&results, "percentiles"),
        Summary::of_cells(&results),
    );
    let times = svg.ruler("latency", true, |time| time);
    let nines = Ruler([(svg.label("90%").0, 1.0), (svg.label("99.99%").0, 4.0)]);
    let rows = end_to_end(&cells[0]).unwrap().rows;
    for (design, (_, latency)) in cells[0].designs().zip(rows) {
        let latency = latency.unwrap();
        svg.assert_marked(
            design,
            (nines.pixel(2.0), times.pixel(latency.at(P99).unwrap())),
        );
        let end = nines.pixel((latency.samples() as f64).log10());
        svg.assert_marked(design, (end, times.pixel(latency.max())));
        let lines = svg.shapes("polyline", Look::of(design.strategy).colour);
        assert!(lines.iter().all(|line| extent(line).1 < end + 2.0));
    }
    assert!(is_at(
        svg.shapes("polyline", RED)[0][0].1,
        times.pixel(25e6)
    ));
}

#[test]
fn a_bursts_peak_and_drain_are_marked_at_their_times() {
    let results = fixture::review();
    let (svg, cells) = (Svg::of(&results, "burst"), Summary::of_cells(&results));
    let lags = svg.ruler("lag in records", true, |lag| lag);
    let times = svg.ruler("time from the start", false, |time| time / 1e9);
    for (design, peak) in cells[0]
        .designs()
        .zip([600.0, 1100.0, 1600.0, 2100.0, 2600.0])
    {
        svg.assert_marked(design, (times.pixel(5.0), lags.pixel(peak)));
        svg.assert_marked(design, (times.pixel(5.0 + peak / 100.0), lags.pixel(0.0)));
    }
    let (left, right, ..) = extent(svg.shapes("polygon", MUTED)[0]);
    assert!(is_at(left, times.pixel(0.0)) && is_at(right, times.pixel(5.0)));
    svg.label("peak lag: 2,600; time to drain: 26 s");
}

#[test]
fn the_timeline_shows_the_repeats_that_it_names() {
    let svg = Svg::of(&fixture::core(6), "timeline");
    svg.place("One crash of async-with-sync-on-close duplicated 10 records");
    let ticks = svg
        .texts
        .iter()
        .filter_map(|(text, at)| Some((at.1, text.parse().ok()?)));
    let ruler = Ruler(Vec::from_iter(ticks).try_into().unwrap());
    let (high, (_, _, top, bottom)) = (ruler.0[1].1, extent(svg.shapes("polygon", RED)[0]));
    assert!(is_at(top, ruler.pixel(high)) && is_at(bottom, ruler.pixel(high - 10.0)));
    let kill = svg.shapes("polyline", RED)[0][0].0;
    let look = Look::of(&fixture::core(6).strategies[4]);
    let (x, y) = *svg.shapes("polyline", look.colour)[0].last().unwrap();
    assert!(is_at(x, kill) && is_at(y, top));
}

#[test]
fn a_loss_lies_at_its_offsets() {
    let svg = Svg::of(&fixture::mixed(), "loss");
    let ruler = Ruler([
        (svg.place("offset 32").0, 32.0),
        (svg.place("offset 50").0, 51.0),
    ]);
    let (left, right, ..) = extent(svg.shapes("polygon", RED)[0]);
    assert!(is_at(left, ruler.pixel(40.0)) && is_at(right, ruler.pixel(43.0)));
    svg.place("3 lost");
}

#[test]
fn a_loss_says_when_its_kill_was_aimed() {
    for is_aimed in [false, true] {
        let mut results = fixture::mixed();
        results.scenarios[2].is_aimed = is_aimed;
        let texts = Svg::of(&results, "loss").texts;
        let says_so = texts
            .iter()
            .any(|(text, _)| text.contains("was timed on purpose"));
        assert_eq!(says_so, is_aimed);
    }
}

#[test]
fn a_change_is_marked_at_its_size() {
    font::register().unwrap();
    let (old, mut new) = (fixture::core(6), fixture::core(6));
    for trial in &mut new.trials {
        trial.records_per_second = trial.records_per_second.map(|rate| 0.7 * rate);
    }
    let svg = Svg::read(&change::page(&compare(&old, &new, 0.1).unwrap()).unwrap());
    let (label, (end, _)) = svg
        .texts
        .iter()
        .find(|(text, _)| text.starts_with('+'))
        .unwrap();
    let reach = value(label.trim_matches(['+', '%'])).unwrap();
    let ruler = Ruler([(svg.label("0").0, 0.0), (*end, reach)]);
    for strategy in &old.strategies {
        assert!(is_at(
            svg.markers(Look::of(strategy))[0].0,
            ruler.pixel(-30.0)
        ));
    }
}
