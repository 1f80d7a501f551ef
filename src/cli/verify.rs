//! The `verify` subcommand: `run` with one program, defaults that make it a gate, and a verdict.

use anyhow::Result;
use clap::{Arg, Args};

use super::flags::Given;
use super::flags::RunFlags;
use super::{resolve, run};
use crate::fault;
use crate::judge;
use crate::model::placeholder;
use commitbench_core::error::refuse;
use commitbench_core::exit::Exit;
use commitbench_core::flags::Flag;
use commitbench_core::flags::config;
use commitbench_core::guarantee::Guarantee;
use commitbench_core::secret::{HIDDEN, public};
use commitbench_kafka::broker::target::Place;

/// These choose what `run` compares, or shape its built-in consumers.
const NOT_FOR_A_GATE: [&str; 12] = [
    "strategy",
    "client",
    "worker",
    "sweep",
    "tune",
    "quick",
    "handler-tail",
    "handler-mode",
    "handler-threads",
    "flush-time",
    "read-ahead",
    "commit-interval",
];
/// The help of the flags that have another default here.
const OWN_DEFAULTS: [(&str, &str); 4] = [
    (
        "scenario",
        "Scenarios, in place of those that look for a loss",
    ),
    ("broker", "`local` Kafka (default), or `embedded`"),
    ("faults", "Faults in each trial [default: 1]"),
    (
        "runs",
        "Trials for each scenario [default: 1, or 4 with a limit on time]",
    ),
];
/// What results call the program.
const NAME: &str = "program";
pub const EXAMPLES: &str = "\
Unless told otherwise it starts local Kafka. It stalls, stops, rebalances and kills your consumer,
rejects its commits, fails its downstream and sends it a bad record.
Exit status: 0 held, 3 refuted or a limit missed, 1 could not tell.

Examples:
  commitbench verify --effects stdout:done -- ./service {bootstrap} {topic} {group}
  commitbench verify --effects http --env 'API_URL={http}' -- ./service {bootstrap} {topic} {group}
  commitbench verify --effects topic:out --port 9092 --topic in --group g -- ./service
  commitbench verify --max-duplicates 500 -- python3 scripts/python/consumer.py";

#[derive(Args)]
#[command(mut_args = for_a_gate)]
pub struct VerifyFlags {
    #[command(flatten)]
    run: RunFlags,
    /// Your consumer and its arguments, in which {bootstrap}, {topic} and {group} are replaced
    #[arg(last = true, required = true, help_heading = "Program")]
    pub command: Vec<String>,
}

fn for_a_gate(arg: Arg) -> Arg {
    let name = arg.get_long().unwrap_or_default().to_owned();
    match OWN_DEFAULTS.iter().find(|(flag, _)| *flag == name) {
        Some((_, help)) => arg.help(help).long_help(help),
        None => arg.hide(NOT_FOR_A_GATE.contains(&name.as_str())),
    }
}

pub fn run(typed: &Given, command: &[String]) -> Result<Exit> {
    let given = typed.with_config()?;
    if let Some(flag) = given
        .0
        .iter()
        .find(|flag| NOT_FOR_A_GATE.contains(&flag.name.as_str()))
    {
        refuse!(
            "--{} is for `commitbench run`. `verify` runs only the command after `--`.",
            flag.name
        );
    }
    let flags = given.parse()?;
    let usual = fault::ALL
        .iter()
        .filter(|scenario| scenario.in_default_gate);
    let mut scenarios = Vec::from_iter(usual.map(|scenario| scenario.name));
    for (limit, scenario) in [("min-throughput", "steady"), ("max-p99", "paced")] {
        scenarios.extend(given.values(limit).first().map(|_| scenario));
    }
    // A rate or a latency needs enough trials to show its noise.
    let runs = if flags.judging.limits_timings() { 4 } else { 1 };
    let line = shell_line(command, &placeholders(&given));
    let mut defaults = vec![
        Flag::new("worker", format!("{NAME}={line}")),
        Flag::new("scenario", scenarios.join(",")),
        Flag::new("runs", runs.to_string()),
        Flag::new("faults", "1".into()),
    ];
    let has_cluster = flags
        .cluster
        .settings()?
        .settings
        .common
        .contains_key("bootstrap.servers");
    defaults.extend((!has_cluster).then(|| Flag::new("broker", "local".into())));

    let as_a_run = Given::new(defaults).overridden_by(&given);
    let mut resolved = resolve::resolve(&as_a_run)?;
    let (plan, shown) = (&mut resolved.plan, public::command(command));
    let worker = Given::new(vec![Flag::new("worker", format!("{NAME}={shown}"))]);
    resolved.experiment = config::render(&as_a_run.overridden_by(&worker).public(plan.seed).0)?;
    let (flags, lacks_values) = typed.to_repeat(&given, plan.seed);
    plan.command = format!(
        "{} -- {shown}",
        flags.command().replacen(" run ", " verify ", 1)
    );
    plan.lacks_private_values = lacks_values || shown.contains(HIDDEN);
    plan.programs
        .commands
        .values_mut()
        .for_each(|command| command.shown = shown.clone());
    (plan.base_command, plan.is_gate) = (None, true);
    if let Place::Local(options) = &mut plan.target.place {
        options.is_timed = plan
            .scenarios
            .iter()
            .any(|scenario| scenario.fault.is_none());
    }
    // Only a kill that has records sent again shows whether a program skips them.
    if plan.claim.is_some_and(Guarantee::forbids_repeats)
        && plan.scenarios.iter().all(|scenario| !scenario.kills())
    {
        plan.scenarios.push(&fault::AIMED);
    }
    run::execute(resolved, |results| judge::gate::answer(results).into())
}

/// Each word stays one word and stays text, but for its placeholders.
fn shell_line(command: &[String], placeholders: &[String]) -> String {
    let word = |word: &String| {
        let quoted = format!("'{}'", word.replace('\'', r"'\''"));
        let variable = |name| (name, format!("'\"${}\"'", placeholder::variable(name)));
        placeholder::fill(
            &quoted,
            placeholders.iter().map(String::as_str).map(variable),
        )
    };
    Vec::from_iter(command.iter().map(word)).join(" ")
}

fn placeholders(given: &Given) -> Vec<String> {
    let pairs = given.values("downstream");
    placeholder::all(
        pairs
            .iter()
            .filter_map(|pair| Some(pair.split_once('=')?.0.trim())),
    )
}
