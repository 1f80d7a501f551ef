//! The `cleanup` subcommand.

use anyhow::Result;
use clap::Args;

use commitbench_core::error::refuse;
use commitbench_core::exit::{Exit, print};
use commitbench_core::os::interrupt;
use commitbench_kafka::broker::cleanup::Cleaner;
use commitbench_kafka::client::login::iam;
use commitbench_kafka::flags::ClusterFlags;

#[derive(Args)]
pub struct CleanupFlags {
    /// List what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub fn run(flags: &CleanupFlags) -> Result<Exit> {
    let settings = flags.cluster.settings()?.settings;
    if !settings.common.contains_key("bootstrap.servers") {
        refuse!(
            "name the cluster with --bootstrap-server. The embedded and local brokers leave nothing behind."
        );
    }
    iam::check(&settings.common)?;
    interrupt::install()?;
    let cleaner = Cleaner::connect(&settings, &flags.cluster.prefix)?;
    let runs = cleaner.find()?;
    if runs.is_empty() {
        print(&format!(
            "No run has left anything under the prefix `{}`.",
            flags.cluster.prefix
        ))?;
    }
    for (id, run) in runs {
        if run.running {
            print(&format!("Run {id} is still going, and is left alone."))?;
            continue;
        }
        print(&format!("Run {id} left:"))?;
        for (kind, names) in [("topic", &run.topics), ("group", &run.groups)] {
            names
                .iter()
                .try_for_each(|name| print(&format!("  {kind} {name}")))?;
        }
        if !flags.dry_run {
            cleaner.remove(&run)?;
            print("Removed.")?;
        }
    }
    Ok(Exit::Ran)
}
