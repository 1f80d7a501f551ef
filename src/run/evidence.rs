//! Keeps the history and the workers' output of a trial that went wrong.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::trial::TrialRun;
use crate::history;
use crate::saved::trial::Status;
use commitbench_core::os::log::log_tail;
use commitbench_core::os::outputs::Outputs;
use commitbench_core::secret::mask;
use commitbench_kafka::client::secrets::hidden;

/// Once a run has kept this many bytes of evidence, it keeps no more.
const RUN_BYTES: usize = 256 << 20;
/// The most that is kept of the output of all of a trial's workers.
const OUTPUT_BYTES: usize = 1 << 20;

pub struct Evidence {
    folder: PathBuf,
    kept: usize,
    bytes: usize,
}

impl Evidence {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            kept: 0,
            bytes: 0,
        }
    }

    /// Notes in the trial where its history is, or why it could not be kept.
    pub fn keep(&mut self, played: &mut TrialRun) {
        let trial = &played.trial;
        if trial.status == Status::Inconclusive
            || trial.shows_harm()
            || trial
                .probes
                .is_some_and(|probes| probes.ahead_of_effects > 0)
            || trial.went_backwards()
        {
            match self.write(played) {
                Ok(name) => played.trial.history = name.or(played.trial.history.take()),
                Err(error) => played
                    .trial
                    .findings
                    .push(format!("Its history was not kept: {error:#}.")),
            }
        }
    }

    fn write(&mut self, played: &mut TrialRun) -> Result<Option<String>> {
        let Some((mut history, scratch)) = played.evidence.take() else {
            return Ok(None);
        };
        anyhow::ensure!(
            self.bytes < RUN_BYTES,
            "the run has already kept 256 MiB of them"
        );
        self.kept += 1;
        let name = format!(
            "histories/{}-{}-{}",
            self.kept, history.spec.strategy, history.spec.scenario
        );
        let (mut outputs, workers) = (Outputs::default(), history.workers.len());
        let mut add = |file: &str, content: Vec<u8>| {
            self.bytes += content.len();
            outputs.add(format!("{name}/{file}"), content);
        };
        for file in (0..workers).map(|worker| format!("worker-{worker}.log")) {
            let text = log_tail(&scratch.path().join(&file), OUTPUT_BYTES / workers);
            add(&file, text.into());
        }
        history.spec.settings = hidden(&history.spec.settings);
        // A program may take its client id from a variable that holds a secret.
        let names = &mut history.notes.seen.names;
        *names = names.iter().map(|name| mask(name)).collect();
        let mut text = Vec::new();
        history::file::write(history, &mut text)?;
        add("history.jsonl", text);
        outputs.save(&self.folder).map(|()| Some(name))
    }
}
