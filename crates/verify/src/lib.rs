//! `commitbench verify`: runs a team's own service, and says whether it can lose a record.
//!
//! ```text
//! flags -> plan -> warm-up -> profile -> a trial for each scenario -> history -> check -> verdict -> report
//! ```

mod check;
mod coverage;
mod expected;
mod flags;
mod history;
mod plan;
mod profile;
mod report;
mod run;
mod saved;
mod scenario;
mod trial;
mod verdict;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use commitbench_core::error::{BadInput, bad_input, refuse};
use commitbench_core::exit::{Exit, print};
use commitbench_core::flags::config;
use commitbench_core::os::folder::Folder;
use commitbench_core::os::outputs::Outputs;
use commitbench_core::os::{interrupt, locked, machine, say};
use flags::{Given, Judging, LIMITS_ON_TIME, VerifyFlags};
use plan::Plan;
use run::Run;
use saved::Results;
use verdict::Evidence;

pub use flags::is_experiment;

pub fn command() -> clap::Command {
    VerifyFlags::command().arg(commitbench_service::flags::removed_port())
}

/// Its part of `commitbench list`.
pub fn list() -> String {
    let each =
        scenario::ALL.map(|scenario| format!("\n {:25} {}", scenario.name, scenario.summary));
    format!(
        "\n {:25} What happens{}",
        "Scenario of verify",
        each.concat()
    )
}

/// `matches` are those of [`command`].
pub fn run(matches: &ArgMatches) -> Result<Exit> {
    let words = VerifyFlags::from_arg_matches(matches)?.words;
    let plan = Plan::resolve(&Given::from_matches(matches), &words)?;
    plan.notices
        .iter()
        .for_each(|notice| say(format_args!("note: {notice}")));
    if plan.is_dry_run {
        return print(&plan.describe()).and(Ok(Exit::Ran));
    }
    interrupt::install()?;
    let folder = Folder::claim(plan.out.as_deref(), Some(report::JUNIT))?;
    let run = Run::start(&plan, &folder.path)?;
    let mut results = Results {
        format_version: saved::FORMAT_VERSION,
        commitbench_version: env!("CARGO_PKG_VERSION").into(),
        started_at: format!("{:.0}", jiff::Timestamp::now()),
        title: plan.title.clone(),
        seed: plan.seed,
        service: plan.command().shown.clone(),
        command: plan.repeat.clone(),
        lacks_private_values: plan.lacks_private_values,
        broker: run.broker.info.clone(),
        machine: machine::describe(),
        claim: plan.claim,
        limits: plan.limits.clone(),
        scenarios: Vec::new(),
        coverage: Vec::new(),
        left_out: Vec::new(),
        doubts: Vec::new(),
        explanations: Vec::new(),
        notes: Vec::new(),
        not_tried: Vec::new(),
    };
    say(format_args!(
        "Starting the service once without faults, to learn its requests and its speed. Seed {}; {}.",
        plan.seed,
        results.broker.label()
    ));
    let (mut ended, trials) = (Ok(()), Mutex::default());
    match run.warm_up(&trials)? {
        Err(reason) => results.doubts.push(reason),
        Ok(mut profile) => {
            ended = run.run_trials(&mut profile, &trials);
            let trials = locked(&trials);
            if ended
                .as_ref()
                .is_err_and(|error| trials.is_empty() || error.is::<BadInput>())
            {
                return ended.and(Ok(Exit::Failed));
            }
            Evidence {
                plan: &plan,
                profile: &profile,
                trials: &trials,
            }
            .write_into(&mut results);
        }
    }
    let mut outputs = Outputs::default();
    outputs.add(saved::FILE_NAME, serde_json::to_string_pretty(&results)?);
    outputs.add(config::FILE_NAME, plan.experiment.as_str());
    let published = outputs
        .save(&folder.path)
        .and(report::publish(&results, &folder.path));
    ended.and(published).and(Ok(results.answer().into()))
}

/// Whether this folder or file holds a verdict in the format that only [`report`] reads.
pub fn is_verdict(path: &Path) -> bool {
    matches!(saved::load(path), Ok(Some(results)) if results.format_version == saved::FORMAT_VERSION)
}

/// Writes the report of a saved verdict again. `matches` are those of the `report` subcommand.
/// `None` if the results are no verdict.
pub fn report(matches: &ArgMatches) -> Result<Option<Exit>> {
    let path = |id| matches.get_one::<PathBuf>(id);
    let from = path("dir").context("no folder was named")?;
    let Some(mut results) = saved::load(from).map_err(bad_input)? else {
        return Ok(None);
    };
    if let Some(limit) = LIMITS_ON_TIME
        .iter()
        .chain(&["deploys", "crashes"])
        .find(|limit| matches.contains_id(&limit.replace('-', "_")))
    {
        refuse!(
            "a verdict has no rates, latencies or mean duplicates. Give --{limit} to `commitbench run --worker NAME=COMMAND`."
        );
    }
    let judging = Judging::from_arg_matches(matches)?;
    let limits = &mut results.limits;
    limits.max_duplicates = judging.max_duplicates.or(limits.max_duplicates);
    limits.max_lost = judging.max_lost.or(limits.max_lost);
    results.title = judging.title.or(results.title);
    let folder = match path("out") {
        Some(out) => out.clone(),
        None if from.is_dir() => from.clone(),
        None => from.with_file_name("."),
    };
    let is_same = |other: Results| {
        (other.started_at, other.seed) == (results.started_at.clone(), results.seed)
    };
    if folder.join(saved::FILE_NAME).exists()
        && path("out").is_some()
        && !saved::load(&folder).ok().flatten().is_some_and(is_same)
    {
        refuse!(
            "{} holds the results of another run. Choose another folder with --out.",
            folder.display()
        );
    }
    report::publish(&results, &folder)?;
    // Without a limit, `report` only says that it wrote the report.
    Ok(Some(if results.limit_answers().is_empty() {
        Exit::Ran
    } else {
        results.answer().into()
    }))
}
