//! Experiment files of earlier releases, put into today's flags.

use anyhow::Result;

use super::flags::CORE;
use super::flags::Given;
use commitbench_core::flags::{Flag, Form};
use commitbench_kafka::broker::timing::GroupProtocol;

const WORKER_CMD: &str = "worker-cmd";
const FAIL_COMMIT: &str = "fail-commit";
pub const FORMER_KEYS: [(&str, Form); 2] = [(WORKER_CMD, Form::Pairs), (FAIL_COMMIT, Form::List)];

pub fn to_present_flags(written: &Given) -> Result<Given> {
    let mut given = written.without(&[WORKER_CMD, FAIL_COMMIT]);
    // The program was a strategy of that name, which ran beside the core ones unless others were named.
    for flag in given.0.iter_mut().filter(|flag| flag.name == "strategy") {
        flag.values.retain(|name| name != WORKER_CMD);
    }
    given
        .0
        .retain(|flag| flag.name != "strategy" || !flag.values.is_empty());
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
