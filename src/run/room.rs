//! Refuses a plan for which there is too little disk, or too few open files.

use anyhow::Result;
use bytesize::ByteSize;

use crate::broker::target::Place;
use crate::ledger::ENTRY_BYTES;
use crate::model::error::refuse;
use crate::model::kinds::Cadence;
use crate::os::machine;
use crate::os::scratch::Scratch;
use crate::plan::{Plan, estimate};

/// For logs, control files and the first pages of ledgers.
const SLACK_BYTES: u64 = 8 << 20;

/// For the supervisor's own clients, its results and the like.
const OWN_FILES: u64 = 100;

pub fn check_disk(plan: &Plan, scratch: &Scratch) -> Result<()> {
    // A trial's ledgers are removed when it ends, so the largest trial is what counts.
    let ledgers = plan.cases().filter(|case| case.run == 0).map(|case| {
        // A commit is a request, an answer and an offset, seen twice, and a wait.
        // A fault can repeat everything.
        let entries = if case.strategy.cadence == Cadence::EachRecord {
            8
        } else {
            1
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
    let needed = (SLACK_BYTES + ledgers.max().unwrap_or(0)).saturating_add(logs);
    let free = scratch.free_bytes()?;
    if needed > free {
        let (needed, free, folder) = (ByteSize(needed), ByteSize(free), std::env::temp_dir());
        refuse!(
            "the run needs {needed} of disk under {}, which has {free} free. Lower --num-records, or set TMPDIR to a larger disk.",
            folder.display()
        );
    }
    Ok(())
}

/// How many workers can run at once before the supervisor runs out of open files.
pub fn most_workers(plan: &Plan, brokers: usize) -> Result<u32> {
    // For each broker the proxy has a port, and both ends of a connection. The rest are the
    // group coordinator's connection, pipes and timers.
    let (each, limit) = (7 + 3 * brokers as u64, machine::allow_many_files());
    let workers = plan.cases().map(|case| {
        case.scenario
            .peak_consumers(&plan.cells[case.cell].workload)
    });
    let workers = workers.max().unwrap_or(1);
    let needed = OWN_FILES + each * u64::from(workers);
    if needed > limit {
        refuse!(
            "{workers} consumer(s) need about {needed} open files, and the limit is {limit}. Raise it with `ulimit -n {needed}`, or lower --consumers."
        );
    }
    Ok(u32::try_from((limit - OWN_FILES) / each).unwrap_or(u32::MAX))
}
