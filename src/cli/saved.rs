//! The subcommands that work from saved results: `report` and `compare`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::judging::Judging;
use super::values;
use crate::judge::choice;
use crate::report;
use crate::saved::results::Results;
use commitbench_core::error::{BadInput, bad_input, refuse};
use commitbench_core::exit::{Exit, print};
use commitbench_core::os::folder;
use commitbench_core::os::say;

#[derive(Args)]
pub struct ReportFlags {
    /// The folder of an earlier run
    dir: PathBuf,
    /// The folder to write to [default: DIR]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    judging: Judging,
}

#[derive(Args)]
pub struct CompareFlags {
    /// The results folder of the baseline run
    a: PathBuf,
    /// The results folder of the new run
    b: PathBuf,
    /// Exit with status 3 when B is clearly worse than A by more than this
    #[arg(long, value_name = "SHARE", default_value = "10%", value_parser = values::share)]
    threshold: f64,
    /// The folder to write to [default: a new folder under commitbench-results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn report(flags: &ReportFlags) -> Result<Exit> {
    let mut results = report::store::load(&flags.dir).map_err(bad_input)?;
    results.limits = flags.judging.limits(&results.limits, &results.scenarios)?;
    let is_group = results
        .cells
        .iter()
        .any(|cell| cell.workload.consumers.min(cell.workload.partitions) > 1);
    results.month = flags
        .judging
        .month(results.month, &results.scenarios, is_group)?;
    results.title = flags.judging.title.clone().or(results.title);
    let dir = match &flags.out {
        Some(out) => out.clone(),
        None if flags.dir.is_dir() => flags.dir.clone(),
        None => flags.dir.with_file_name("."),
    };
    let neighbour = flags
        .out
        .as_ref()
        .and_then(|out| report::store::load(out).ok());
    if neighbour.is_some_and(|other| {
        (other.started_at, other.seed) != (results.started_at.clone(), results.seed)
    }) {
        refuse!(
            "{} holds the results of another run. Choose another folder with --out.",
            dir.display()
        );
    }
    publish(&results, &dir)?;
    Ok(choice::limits_answer(&results).into())
}

/// Prints the answer and writes the report.
pub fn publish(results: &Results, dir: &Path) -> Result<()> {
    let printed = print(&report::table(results));
    for warning in &results.warnings {
        say(format_args!("warning: {warning}"));
    }
    report::write(results, dir)?;
    say(format_args!(
        "Report: {}",
        dir.join("report.html").display()
    ));

    say(format_args!(
        "Slide:  {}",
        dir.join("charts/summary.png").display()
    ));
    printed
}

pub fn compare(flags: &CompareFlags) -> Result<Exit> {
    let [a, b] = [&flags.a, &flags.b].map(|dir| report::store::load(dir).map_err(bad_input));
    let (a, b) = (a?, b?);
    let comparison = report::compare::compare(&a, &b, flags.threshold).map_err(bad_input)?;
    let printed = print(&comparison.table());
    comparison
        .warnings
        .iter()
        .for_each(|warning| say(format_args!("warning: {warning}")));
    let dir = flags.out.clone().unwrap_or_else(folder::dated);
    report::write_comparison(&comparison, &dir)?;
    say(format_args!(
        "Comparison: {}",
        dir.join("compare.md").display()
    ));
    printed.map(|()| {
        if comparison.regressed() {
            Exit::Unmet
        } else if comparison.could_not_tell() {
            Exit::Failed
        } else {
            Exit::Ran
        }
    })
}

pub fn analyse(path: &Path) -> Result<Exit> {
    let file = std::fs::File::open(path).map_err(anyhow::Error::from);
    let history = file.and_then(|file| crate::history::file::read(std::io::BufReader::new(file)));
    let history = history.map_err(|error| {
        BadInput(format!(
            "cannot read the history {}: {error}",
            path.display()
        ))
    })?;
    print(&serde_json::to_string_pretty(&crate::analyse::analyse(
        &history,
    ))?)
    .map(|()| Exit::Ran)
}
