//! The `run` subcommand.

use std::path::Path;

use anyhow::Result;

use super::flags::RunFlags;
use super::{Exit, print, resolve};
use crate::model::results::Results;
use crate::model::trial::Status;
use crate::os::interrupt;
use crate::report;
use crate::run::engine::Engine;
use crate::run::folder::Folder;
use crate::run::progress::say;

pub fn run(flags: &RunFlags) -> Result<Exit> {
    let plan = resolve::plan(flags, std::env::args().skip(2))?;
    interrupt::install()?;
    let folder = Folder::claim(flags.out.as_deref())?;
    let engine = Engine::start(plan, std::env::current_exe()?)?;
    say(format_args!(
        "{} trials on the {}, seed {}",
        engine.plan.slots().len(),
        engine.broker.info.label(),
        engine.plan.seed
    ));

    let (results, ended) = crate::run::execute(&engine, |results| {
        report::store::save(results, &folder.path)
    });
    let published = if results.trials.is_empty() {
        Ok(())
    } else {
        publish(&results, &folder.path)
    };
    if let Err(error) = engine.finish() {
        say(format_args!(
            "warning: the run's topics and groups were not all removed: {error:#}"
        ));
    }
    ended.and(published)?;
    let inconclusive = results
        .trials
        .iter()
        .any(|trial| trial.status == Status::Inconclusive);
    Ok(if inconclusive {
        Exit::Failed
    } else {
        Exit::Ran
    })
}

/// Prints the tables and writes the report.
pub fn publish(results: &Results, dir: &Path) -> Result<()> {
    let printed = print(&report::table(results));
    results
        .warnings
        .iter()
        .for_each(|warning| say(format_args!("warning: {warning}")));
    report::write(results, dir)?;
    say(format_args!(
        "Report and charts: {}",
        dir.join("report.md").display()
    ));
    printed
}
