//! Flags and experiment files of earlier releases. A file is put into today's flags, and a typed flag
//! that has moved is refused with its new place.

use std::ffi::OsStr;
use std::sync::Once;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, Command};

use super::flags::CORE;
use super::flags::Given;
use commitbench_core::flags::{Flag, Form};
use commitbench_core::os::say;
use commitbench_kafka::broker::timing::GroupProtocol;

const WORKER_CMD: &str = "worker-cmd";
const FAIL_COMMIT: &str = "fail-commit";
const MOVED_FLAG: &str = "dead-letters";
const MOVED_SCENARIOS: [&str; 8] = [
    "unhindered",
    "stall",
    "stall-restart",
    "stall-rebalance",
    "downstream-fails",
    "bad-record",
    "commit-rejected",
    "no-offsets",
];
const MOVED: &str = "it now belongs to `commitbench verify`";
pub const FORMER_KEYS: [(&str, Form); 4] = [
    ("port", Form::One),
    (WORKER_CMD, Form::Pairs),
    (FAIL_COMMIT, Form::List),
    (MOVED_FLAG, Form::One),
];

/// Takes any value, only to refuse it.
pub fn moved_flag() -> Arg {
    Arg::new(MOVED_FLAG)
        .long(MOVED_FLAG)
        .value_name("SOURCE")
        .hide(true)
        .value_parser(|_: &str| Err::<String, _>(MOVED))
}

/// Parses the name of a scenario.
#[derive(Clone)]
pub struct Scenarios(pub PossibleValuesParser);

impl TypedValueParser for Scenarios {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        name: &OsStr,
    ) -> Result<String, clap::Error> {
        match MOVED_SCENARIOS.iter().any(|moved| *moved == name) {
            true => (|_: &str| Err(MOVED)).parse_ref(command, arg, name),
            false => self.0.parse_ref(command, arg, name),
        }
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
}

pub fn to_present_flags(written: &Given) -> Result<Given> {
    let mut given = written.without(&FORMER_KEYS.map(|(key, _)| key));
    let mut has_moved = !written.values(MOVED_FLAG).is_empty();
    for flag in given.0.iter_mut().filter(|flag| flag.name == "scenario") {
        let names = flag.values.iter().flat_map(|names| names.split(','));
        let (moved, kept): (Vec<_>, _) = names
            .map(String::from)
            .partition(|name| MOVED_SCENARIOS.contains(&name.as_str()));
        (flag.values, has_moved) = (kept, has_moved || !moved.is_empty());
    }
    if has_moved {
        // This function is called again for each key of the file.
        static NOTE: Once = Once::new();
        NOTE.call_once(|| say(format_args!("note: {MOVED_FLAG} and the scenarios {} now belong to `commitbench verify`. This run leaves out those that the file names.", MOVED_SCENARIOS.join(", "))));
    }
    // The program was a strategy of that name, which ran beside the core ones unless others were named.
    for flag in given.0.iter_mut().filter(|flag| flag.name == "strategy") {
        flag.values.retain(|name| name != WORKER_CMD);
    }
    given.0.retain(|flag| {
        !["strategy", "scenario"].contains(&flag.name.as_str()) || !flag.values.is_empty()
    });
    if let Some(line) = written.values(WORKER_CMD).last() {
        if written.values("strategy").is_empty() && written.values("worker").is_empty() {
            add(&mut given, "strategy", CORE.into());
        }
        add(&mut given, "worker", format!("{WORKER_CMD}={line}"));
    }
    let numbers = written.values(FAIL_COMMIT).join(",");
    if !numbers.is_empty() {
        let flags = given.parse()?;
        let error = flags.commit_error(flags.group_protocol.unwrap_or(GroupProtocol::Classic));
        for request in ["OffsetCommit", "TxnOffsetCommit"] {
            let fault = format!("{request}:reject={error}@{numbers}");
            add(&mut given, "request-fault", fault);
        }
    }
    Ok(given)
}

fn add(given: &mut Given, name: &str, value: String) {
    match given.0.iter_mut().find(|flag| flag.name == name) {
        Some(flag) => flag.values.push(value),
        None => given.0.push(Flag::new(name, value)),
    }
}
