//! Keeps a local Kafka up, for `scripts/kafka`.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use commitbench_core::exit::{Exit, print};
use commitbench_core::os::interrupt;
use commitbench_kafka::broker::Broker;
use commitbench_kafka::broker::names::DEFAULT_PREFIX;
use commitbench_kafka::broker::target::{Place, Target};
use commitbench_kafka::client::settings::ClientSettings;
use commitbench_kafka::flags::LocalFlags;

#[derive(Args)]
pub struct ServeFlags {
    #[command(flatten)]
    local: LocalFlags,
    /// Run this command, and then stop the broker. Without a command, print the broker's address and wait for Ctrl-C
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(flags: &ServeFlags) -> Result<Exit> {
    interrupt::install()?;
    let target = Target {
        place: Place::Local(flags.local.options()?),
        prefix: DEFAULT_PREFIX.into(),
        session: flags.local.session_timeout,
        topic: None,
        may_spare_topic: false,
        replication: None,
    };
    let broker = Broker::connect(&target, ClientSettings::default())?;
    broker.tidy()?;
    let classpath = broker
        .local()
        .context("the broker is not local")?
        .distribution
        .classpath();
    let variables = [
        ("COMMITBENCH_BOOTSTRAP_SERVER", broker.address().into()),
        ("COMMITBENCH_KAFKA_CLASSPATH", classpath.to_string_lossy()),
    ];
    let Some((program, arguments)) = flags.command.split_first() else {
        for (name, value) in &variables {
            print(&format!("export {name}={}", shlex::try_quote(value)?))?;
        }
        interrupt::retry(Duration::MAX, || Ok(None::<()>))?;
        return Ok(Exit::Ran);
    };
    let status = Command::new(program)
        .args(arguments)
        .envs(variables.iter().map(|(name, value)| (name, &**value)))
        .status();
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    Ok(if status.success() {
        Exit::Ran
    } else {
        Exit::Failed
    })
}
