//! Refuses a plan for which there is too little disk, or too few open files.

use anyhow::Result;
use bytesize::ByteSize;

use crate::model::kinds::Cadence;
use crate::plan::{Case, CellPlan, Plan, compatibility, estimate, input};
use commitbench_core::error::refuse;
use commitbench_core::ledger::ENTRY_BYTES;
use commitbench_core::os::scratch::Scratch;
use commitbench_kafka::broker::target::Place;

/// For logs, control files and the first pages of ledgers.
const SLACK_BYTES: u64 = 8 << 20;

/// The open files of the supervisor's own clients, its results and the like.
const OWN_FILES: u64 = 100;

/// A program's topics are kept smaller on a small disk, but never below this many records.
const LEAST_FOR_A_PROGRAM: u64 = 50_000;

/// Nobody knows beforehand how fast a user's program reads, so its topics are limited to what fits.
pub fn fit_to_disk(plan: &mut Plan, scratch: &Scratch) -> Result<()> {
    let free = scratch.free_bytes()?;
    let can_shrink = |plan: &Plan| {
        let has_plenty = |cell: &CellPlan| {
            let workload = &cell.workload;
            workload.num_records.is_none()
                && input::most_for_a_program(plan, workload) / 2 >= LEAST_FOR_A_PROGRAM
        };
        !plan.programs.commands.is_empty()
            && plan.topic_bytes > SLACK_BYTES
            && plan.cells.iter().all(has_plenty)
    };
    while needed_bytes(plan) > free && can_shrink(plan) {
        plan.topic_bytes /= 2;
    }
    let needed = needed_bytes(plan);
    if needed > free {
        let (needed, free, folder) = (ByteSize(needed), ByteSize(free), std::env::temp_dir());
        refuse!(
            "the run needs up to {needed} of disk under {}, which has {free} free. Lower --num-records or the records' size, or set TMPDIR to a larger disk.",
            folder.display()
        );
    }
    Ok(())
}

fn needed_bytes(plan: &Plan) -> u64 {
    // A trial's ledgers are removed when it ends, so the largest trial is what counts.
    let ledgers = plan.cases().filter(|case| case.run == 0).map(|case| {
        // A record writes 2 entries. A commit writes 7: its request, answer and offset, from both the worker and the
        // proxy, and the time blocked. A fault can have every record handled twice.
        let entries = if case.strategy.cadence == Cadence::EachRecord {
            9
        } else {
            2
        };
        let passes = if case.scenario.fault.is_some() { 2 } else { 1 };
        plan.cells[case.cell].backlog * entries * passes * ENTRY_BYTES
    });
    let logs = match &plan.target.place {
        Place::Local(options) => estimate::writes(plan)
            .1
            .saturating_mul(options.brokers.min(3) as u64),
        _ => 0,
    };
    (SLACK_BYTES + ledgers.max().unwrap_or(0)).saturating_add(logs)
}

/// The supervisor's open files for each worker of a trial.
fn files_for_a_worker(plan: &Plan, case: Case, brokers: u64) -> u64 {
    let workload = &plan.cells[case.cell].workload;
    let leaders = brokers.min(workload.partitions.div_ceil(workload.consumers).into());
    match compatibility::uses_proxy(plan, case) {
        // The proxy has a port for each broker, and both ends of a connection to each leader.
        // The rest are the group coordinator's connection, pipes and timers.
        true => 7 + brokers + 2 * leaders,
        false => 3,
    }
}

/// How many workers can run at once within `limit` open files.
pub fn most_workers(plan: &Plan, brokers: usize, limit: u64) -> Result<u32> {
    let mut most = u64::from(u32::MAX);
    for case in compatibility::runnable_cases(plan) {
        let each = files_for_a_worker(plan, case, brokers as u64);
        let workers = case
            .scenario
            .peak_consumers(&plan.cells[case.cell].workload);
        let needed = OWN_FILES + each * u64::from(workers);
        if needed > limit {
            refuse!(
                "{workers} consumer(s) need about {needed} open files, and only {limit} are allowed. Lower --consumers, or have the hard limit (`ulimit -Hn`) raised."
            );
        }
        most = most.min((limit - OWN_FILES) / each);
    }
    Ok(most as u32)
}
