//! `summary.csv`: a row for each cell, scenario and strategy. What was not measured is empty.

use anyhow::Result;

use super::format::printable;
use crate::judge::latency::{Latency, P50, P99, P999};
use crate::judge::{Design, Group, Harm, Summary, label};
use crate::report::latency::MEASURES;
use crate::saved::trial::{Commits, Status};
use crate::stats::Estimate;

pub fn render<'a>(cells: &'a [Summary<'a>]) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let groups = cells
        .iter()
        .flat_map(|cell| cell.groups().map(move |group| (cell, group)));
    for (place, (summary, group)) in groups.enumerate() {
        let row = Row::new(summary, group);
        if place == 0 {
            writer.write_record(row.0.iter().map(|(heading, _)| heading))?;
        }
        writer.write_record(row.0.iter().map(|(_, value)| value))?;
    }
    Ok(writer.into_inner()?)
}

/// Each value beside its heading, so that the two cannot drift apart.
struct Row(Vec<(String, String)>);

impl Row {
    fn new<'a>(summary: &'a Summary<'a>, group: &Group<'a>) -> Self {
        let scenario = &group.scenario.name;
        let mut row = Self(Vec::new());
        row.text("strategy", &group.strategy.name);
        row.text("scenario", scenario);
        row.text("client", &group.strategy.client);
        row.figure("cell", Some(group.strategy.cell.unwrap_or(summary.index)));
        for swept in &summary.cell.swept {
            row.text(&format!("swept_{}", printable(&swept.name)), &swept.value);
        }
        row.text(
            "title",
            summary.results.title.as_deref().unwrap_or_default(),
        );
        row.text("broker", &summary.results.broker.label());
        row.text("claims", group.strategy.claims.label());
        row.figure("verdict", group.verdict());
        row.figure("trials_ok", Some(group.ok.len()));
        for status in [Status::Unsupported, Status::Inconclusive] {
            row.figure(&format!("trials_{status}"), Some(group.left_out_as(status)));
        }
        row.estimate(
            "records_per_second",
            "median",
            group.rate().filter(|_| group.is_steady()),
        );
        row.figure(
            "faults",
            (!group.ok.is_empty()).then(|| group.faults().count()),
        );
        for (name, harm) in [("duplicates", Harm::Duplicates), ("lost", Harm::Lost)] {
            row.figure(&format!("{name}_total"), group.total(harm));
            row.figure(
                &format!("{name}_outside_faults"),
                group.outside_faults(harm),
            );
            row.estimate(&format!("{name}_per_fault"), "mean", group.per_fault(harm));
        }
        row.effects_and_recovery(group);
        row.commits(group);
        for measure in &MEASURES {
            row.latency(measure.key, measure.of(group).as_ref());
        }
        row.figure(
            "close_seconds_median",
            group.median(|trial| trial.close_seconds),
        );
        row.figure(
            "cpu_seconds_median",
            group.median(|trial| trial.cpu_seconds),
        );
        row.figure("peak_memory_bytes", group.peak_memory_bytes());
        row.text(
            "reasons",
            &Vec::from_iter(group.reasons().into_keys()).join("; "),
        );
        row.figure(
            "faults_missed",
            group.sum(|trial| Some(trial.missed_faults.into())),
        );
        row.figure("reruns", group.sum(|trial| Some(trial.reruns.len() as u64)));
        let every = || group.ok.iter().filter_map(|trial| trial.every_crash);
        row.figure(
            "every_crash_worst_duplicates",
            every().map(|every| every.worst_duplicates).max(),
        );
        row.figure(
            "every_crash_worst_lost",
            every().map(|every| every.worst_lost).max(),
        );
        row.figure(
            "every_crash_commits",
            group.sum(|trial| Some(trial.every_crash?.commits)),
        );
        row.figure(
            "blocked_ns_per_record_median",
            group.median(|trial| trial.window?.blocked_ns_per_record),
        );
        row.figure(
            "trials_disturbed",
            group.sum(|trial| Some(trial.disturbed_by.is_some().into())),
        );
        let tuned = group
            .strategy
            .cell
            .and_then(|cell| summary.results.cells.get(cell));
        row.text("tuned", &label(tuned.iter().flat_map(|cell| &cell.swept)));
        let interrupted = group.faults().map(|fault| fault.interrupted);
        row.figure(
            "interrupted_calls_total",
            interrupted.reduce(u64::saturating_add),
        );
        let design_if = |trials: fn(Design<'a>) -> Option<&'a Group<'a>>| {
            let is_own =
                |&design: &Design<'a>| trials(design).is_some_and(|own| std::ptr::eq(own, group));
            summary.designs().find(is_own)
        };
        let p99 = design_if(Design::paced)
            .filter(|design| !design.falls_behind())
            .and_then(Design::p99);
        let (low, high) = p99.map(Estimate::bounds).unzip();
        row.figure("end_to_end_p99_ci95_low_ns", low.map(f64::floor));
        row.figure(
            "end_to_end_p99_ci95_high_ns",
            high.filter(|high| high.is_finite()).map(f64::ceil),
        );
        row.figure(
            "end_to_end_p99_is_lower_bound",
            p99.map(Estimate::is_lower_bound),
        );
        let keeps_up = design_if(Design::bursts).filter(|design| !design.falls_behind());
        row.figure("peak_lag_median", keeps_up.and(group.peak_lag()));
        let drained = group.drain_time().filter(|time| !time.is_lower_bound());
        row.figure(
            "drain_seconds_median",
            drained.map(|time| time.value.round() / 1e9),
        );
        row.figure(
            "duplicates_in_the_average_crash",
            design_if(Design::crashes).and_then(Design::duplicates_in_the_average_crash),
        );
        let month_row = |design: Design<'a>| design.crashes().or(design.deploys());
        row.figure(
            "duplicates_a_month",
            design_if(month_row).and_then(Design::duplicates_a_month),
        );
        row.figure(
            "copied_from_cell",
            group.all_trials().find_map(|trial| trial.copied_from_cell),
        );
        row
    }

    fn commits(&mut self, group: &Group) {
        let (commits, seen) = group.commits().unzip();
        let mut count = |heading, figure: fn(&Commits) -> Option<u64>| {
            self.figure(heading, commits.as_ref().and_then(figure));
        };
        count("commits_requested_total", |c| Some(c.requested));
        count("commits_acknowledged_total", |c| Some(c.acknowledged));
        count("commits_failed_total", |c| Some(c.failed));
        count("commits_max_in_flight", |c| c.max_in_flight);
        count("commits_backwards_total", |c| c.backwards);
        let errors = commits.iter().flat_map(|c| &c.errors);
        let errors = errors.map(|(name, times)| format!("{name}={times}"));
        self.text("commit_errors", &Vec::from_iter(errors).join("; "));
        let per_second = group.median(|trial| trial.commits_per_second);
        self.figure("commits_per_second_median", per_second);
        self.figure("commits_seen_by", seen);
    }

    fn effects_and_recovery(&mut self, group: &Group) {
        let effects = group.effects();
        self.figure("effects_written_total", effects.map(|e| e.written));
        self.figure("effects_duplicates_total", effects.map(|e| e.duplicates));
        self.figure("effects_lost_total", effects.map(|e| e.lost));
        for (name, total) in ["replayed", "skipped", "expired"]
            .iter()
            .zip(group.replayed_skipped_expired())
        {
            self.figure(&format!("{name}_total"), total);
        }
        for (name, seconds) in ["recovery_seconds", "idle_seconds"]
            .iter()
            .zip(group.recovery())
        {
            self.estimate(name, "median", seconds);
        }
    }

    /// A leading apostrophe keeps a spreadsheet from running the text as a formula.
    fn text(&mut self, heading: &str, text: &str) {
        let text = printable(text);
        let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) {
            "'"
        } else {
            ""
        };
        self.0.push((heading.into(), format!("{guard}{text}")));
    }

    fn figure(&mut self, heading: &str, figure: Option<impl ToString>) {
        self.0.push((
            heading.into(),
            figure.map(|f| f.to_string()).unwrap_or_default(),
        ));
    }

    fn estimate(&mut self, name: &str, kind: &str, estimate: Option<Estimate>) {
        let (low, high) = estimate.and_then(|e| e.interval).unzip();
        self.figure(&format!("{name}_{kind}"), estimate.map(|e| e.value));
        self.figure(&format!("{name}_ci95_low"), low);
        self.figure(&format!("{name}_ci95_high"), high);
        self.figure(&format!("{name}_min"), estimate.map(|e| e.min));
        self.figure(&format!("{name}_max"), estimate.map(|e| e.max));
    }

    fn latency(&mut self, name: &str, latency: Option<&Latency>) {
        self.figure(&format!("{name}_samples"), latency.map(Latency::samples));
        self.figure(&format!("{name}_seen_by"), latency.map(|l| l.seen));
        for percentile in [P50, P99, P999] {
            let label = percentile.label.replace('.', "");
            self.figure(
                &format!("{name}_{label}_ns"),
                latency.and_then(|l| l.at(percentile)),
            );
        }
        self.figure(&format!("{name}_max_ns"), latency.map(Latency::max));
    }
}
