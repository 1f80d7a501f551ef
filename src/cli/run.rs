//! The `run` subcommand.

use anyhow::{Context, Result};

use super::given::Given;
use super::output::{Exit, print};
use super::resolve::{self, Resolved};
use super::{dry_run, experiment, saved};
use crate::model::trial::Status;
use crate::os::file::write_file;
use crate::os::{interrupt, say};
use crate::report::store::Journal;
use crate::run::engine::Engine;
use crate::run::estimate;
use crate::run::folder::Folder;

pub fn run(given: &Given) -> Result<Exit> {
    let Resolved {
        plan,
        flags,
        experiment,
        notices,
    } = resolve::resolve(given)?;
    notices
        .iter()
        .for_each(|notice| say(format_args!("note: {notice}")));
    if flags.dry_run {
        print(&dry_run::text(&plan)?)?;
        return Ok(Exit::Ran);
    }
    interrupt::install()?;
    let folder = Folder::claim(flags.out.as_deref())?;
    let engine = Engine::start(plan, std::env::current_exe()?)?;
    let (plan, broker) = (&engine.plan, engine.broker.info.label());
    let time = estimate::words(estimate::duration(plan, &engine.delays()));
    say(format_args!(
        "Running {} trials, which will take {time}. Seed {}; {broker}.",
        plan.slots().len(),
        plan.seed
    ));

    let mut results = crate::run::describe(&engine);
    let mut journal = Journal::new(&results, &folder.path)?;
    let mut experiment = Some(experiment);
    let ended = crate::run::execute(&engine, &mut results, |trial| {
        journal.add(trial)?;
        experiment.take().map_or(Ok(()), |text| {
            write_file(&folder.path.join(experiment::FILE_NAME), text.as_bytes())
        })
    });
    let published = (!results.trials.is_empty()).then(|| saved::publish(&results, &folder.path));
    ended?;
    let exit = published.context("no trial ran")??;
    let inconclusive = results
        .trials
        .iter()
        .any(|trial| trial.status == Status::Inconclusive);
    Ok(if inconclusive { Exit::Failed } else { exit })
}
