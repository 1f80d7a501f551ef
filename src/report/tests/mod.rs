mod choice;
pub mod fixture;
mod questions;

use std::collections::HashMap;
use std::fs;

use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use super::*;

fn written(results: &Results) -> String {
    let cells = Summary::of_cells(results);
    markdown::render(&document::build(
        results,
        &cells,
        &choose(&cells),
        Vec::new(),
    ))
}

/// Checks a row or sentence, whatever its spacing and wrapping.
#[track_caller]
pub fn check(results: &Results, expected: &[&str]) {
    let table = table(results) + &written(results).replace('|', " ");
    let words = table.split_whitespace().collect::<Vec<_>>().join(" ");
    for text in expected {
        assert!(words.contains(text), "no {text:?} in\n{table}");
    }
}

#[test]
fn tables_give_figures_with_their_uncertainty() {
    check(
        &fixture::core(6),
        &[
            "async 938 9.3 9.27 ms (",
            "sync-per-message crash 12 1 (all equal) 1 none seen 0",
            "sync-per-batch crash 12 45 (26.7–63.3) 89 none seen 0",
        ],
    );
}

#[test]
fn clients_effects_and_replays_are_kept_apart() {
    check(
        &fixture::mixed(),
        &[
            "auto 940 0.2",
            "auto (Java) 936",
            "pool-watermark (4 threads) 890",
            "external-store exactly once: held could not be checked for early commits, because the proxy did not see its commits. It lost nothing in 12 crashes, so with 95% confidence under 22.1% of crashes lose records",
            "at least once: REFUTED can lose 5 records",
            "external-store crash 12 5,400 0 0",
            "pool-watermark paced 60 n/a n/a",
            "partition 1, offsets 40 to 42",
            "89 none seen 0 500 ms (500 ms) 400 ms (400 ms)",
        ],
    );
}

#[test]
fn a_short_run_claims_no_difference() {
    check(&fixture::core(2), &["The ranking is provisional"]);
}

#[test]
fn what_the_figures_leave_out_is_said() {
    check(
        &fixture::awkward(),
        &[
            "cut short: 18 of 23 trials",
            "auto 934",
            "steady: inconclusive: the worker stalled (auto, 1 trial)",
            "auto in paced: 0 duplicated and 6 lost outside any fault, over 2 trials.",
            "paced: It lagged. (auto, 2 trials)",
        ],
    );
}

#[test]
fn tables_open_with_the_answer_and_fit_the_terminal() {
    for (case, results) in fixture::extremes() {
        let table = table(&results);
        let first = table.lines().next().unwrap().to_lowercase();
        assert!(
            ["recommended", "strategy", "best"]
                .iter()
                .any(|word| first.contains(word)),
            "{case}"
        );
        assert!(table.contains("embedded broker"), "{case}");
        assert!(
            case != "limited" || table.contains("\n  async-with-sync-on-close  "),
            "{table}"
        );
        for line in table.lines() {
            assert!(
                line.chars().count() <= 100 && !line.contains('\u{1b}'),
                "{case}: {line}"
            );
        }
    }
}

#[test]
fn csv_has_the_commits_and_the_costs() {
    let csv = spreadsheet::render(&Summary::of_cells(&fixture::core(6))).unwrap();
    let mut reader = csv::Reader::from_reader(csv.as_slice());
    let row: HashMap<String, String> = reader.deserialize().nth(1).unwrap().unwrap();
    for (column, value) in [
        ("strategy", "sync-per-message"),
        ("commits_requested_total", "1800"),
        ("commits_acknowledged_total", "1800"),
        ("commits_failed_total", "0"),
        ("close_seconds_median", "0.004"),
        ("cpu_seconds_median", "0.08"),
        ("peak_memory_bytes", "20971520"),
    ] {
        assert_eq!(row[column], value, "{column}");
    }
}

#[test]
fn csv_leaves_the_unmeasured_empty_and_formulas_inert() {
    let csv = spreadsheet::render(&Summary::of_cells(&fixture::awkward())).unwrap();
    let mut reader = csv::Reader::from_reader(csv.as_slice());
    let rows: Vec<HashMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    let (steady, paced, crash) = (&rows[0], &rows[3], &rows[6]);
    assert_eq!(rows[1]["strategy"], format!("'{}", fixture::MARKUP));
    assert_eq!(steady["records_per_second_median"], "934");
    assert_eq!(steady["trials_inconclusive"], "1");
    assert_eq!(steady["lost_total"], "0");
    assert_eq!(steady["commit_seen_by"], "wire");
    for column in [
        "records_per_second_ci95_low",
        "commit_p99_ns",
        "blocked_samples",
        "lost_per_fault_mean",
    ] {
        assert_eq!(steady[column], "", "{column}");
    }
    assert_eq!(paced["records_per_second_median"], "");
    assert_eq!(crash["lost_per_fault_mean"], "0.5");
}

#[test]
fn a_run_without_trials_gets_its_report_but_no_empty_chart() {
    let (dir, mut results) = (tempfile::tempdir().unwrap(), fixture::awkward());
    results.trials.clear();
    write(&results, dir.path()).unwrap();
    let read = |name: &str| fs::read_to_string(dir.path().join(name)).unwrap();
    assert!(read("report.md").contains(r"- the \<clock\> is coarse"));
    assert_eq!(read("summary.csv").lines().count(), 10);
    for chart in ["throughput", "latency", "duplicates"] {
        assert!(!dir.path().join(format!("charts/{chart}.svg")).exists());
    }
}

#[test]
fn markup_stays_text_in_every_format() {
    let dir = tempfile::tempdir().unwrap();
    let results = fixture::swept(fixture::awkward(), &[("../x.y", &[fixture::MARKUP])]);
    write(&results, dir.path()).unwrap();
    let read = |name: &str| fs::read_to_string(dir.path().join(name)).unwrap();
    for name in [
        "report.html",
        "report.md",
        "charts/sweep-x-y.svg",
        "charts/timeline.svg",
    ] {
        // Markdown shows a fenced block as it is.
        let unfenced: String = read(name).split("```").step_by(2).collect();
        assert!(!unfenced.contains("<b>"), "{name}");
    }
    let html = read("report.html");
    assert!(html.contains("<h1>=&lt;b&gt;&quot;a&quot;|b&lt;") && html.contains("<svg"));
    assert!(!html.contains("src=") && !html.contains("href="));
    assert!(read("report.md").starts_with(r#"# \=\<b\>"a"\|b\</b\> \& c"#));
    let csv = read("summary.csv");
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_records();
    assert!(
        rows.map(Result::unwrap)
            .all(|row| row.iter().all(|field| !field.starts_with('=')))
    );
}

#[test]
fn histogram_logs_read_back() {
    let dir = tempfile::tempdir().unwrap();
    write(&fixture::mixed(), dir.path()).unwrap();
    let log = fs::read(dir.path().join("histograms/end_to_end.hlog")).unwrap();
    let tags = Vec::from_iter(IntervalLogIterator::new(&log).filter_map(
        |entry| match entry.unwrap() {
            LogEntry::Interval(interval) => Some(interval.tag()?.as_str()),
            _ => None,
        },
    ));
    assert_eq!(
        (tags.len(), tags[0], tags[29]),
        (30, "auto/paced/0", "auto-java/paced/0")
    );
}

#[test]
fn kills_that_contradict_the_estimate_are_flagged() {
    let mut results = fixture::core(6);
    assert!(!written(&results).contains("disagree"));
    results
        .trials
        .iter_mut()
        .flat_map(|trial| &mut trial.faults)
        .for_each(|fault| fault.duplicates += 50);
    check(
        &results,
        &["sync-per-batch: the computed mean is 48 duplicates per crash, but 12 kills gave 95"],
    );
}

#[test]
fn the_published_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/results.schema.json");
    let schema = serde_json::to_value(schemars::schema_for!(Results)).unwrap();
    let text = format!("{schema:#}\n");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == text,
        "stale: run the tests with UPDATE_SCHEMA=1"
    );
    jsonschema::validate(&schema, &serde_json::to_value(fixture::mixed()).unwrap()).unwrap();
}

#[test]
#[ignore = "writes the extreme cases under target/gallery, to be looked at; GALLERY names saved results to draw instead"]
fn gallery() {
    let saved = std::env::var_os("GALLERY")
        .map(|path| vec![("saved", store::load(Path::new(&path)).unwrap())]);
    for (case, results) in saved.unwrap_or_else(fixture::extremes) {
        let dir = Path::new("target/gallery").join(case);
        write(&results, &dir).unwrap();
        if let Ok(comparison) = compare::compare(&fixture::core(5), &results, 0.1) {
            write_comparison(&comparison, &dir).unwrap();
        }
        fs::write(dir.join("table.txt"), table(&results)).unwrap();
    }
}
