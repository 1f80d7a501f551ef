//! The built-in strategies on librdkafka, in a child of this binary.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::definition::{Client, Driver, EVERYTHING, Worker};
use super::recipe;
use crate::model::job::Job;
use commitbench_core::os::process::Process;
use commitbench_service::effects::Attached;

const NO_SHARE_CONSUMER: &str = "librdkafka's share consumer is a preview that is not for production, and rdkafka does not wrap it. Use --client java.";

pub static CLIENT: Client = Client {
    name: "rust",
    label: None,
    title: "the Rust worker",
    runs_programs: false,
    refusal: |strategy| strategy.shares_partitions.then(|| NO_SHARE_CONSUMER.into()),
    can: EVERYTHING,
    refusal_on_embedded: None,
    is_apache: false,
    settings: |settings, _, _, _| settings,
    recipe: |strategy, workload| {
        Some((
            "rust",
            recipe::render(include_str!("native.jinja"), strategy, workload)?,
        ))
    },
    prepare: |options| Ok(Box::new(Native(options.binary.into()))),
};

struct Native(PathBuf);

impl Driver for Native {
    fn start(&self, job: &Job, _: Attached) -> Result<Box<dyn Worker>> {
        let (mut command, input) = (Command::new(&self.0), serde_json::to_vec(job)?);
        Ok(Box::new(Process::spawn(
            command.arg("worker"),
            &input,
            &job.log(),
        )?))
    }
}
