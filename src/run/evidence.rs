//! Keeps the history and the workers' output of a trial that went wrong.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::trial::Played;
use crate::client::secrets::{hidden, scrub};
use crate::history;
use crate::os::file::write_file;
use crate::os::process::log_tail;
use crate::saved::trial::Status;

/// Once a run has kept this much, it keeps no more.
const RUN_BYTES: usize = 256 << 20;
/// Of the output of all of a trial's workers.
const OUTPUT_BYTES: usize = 1 << 20;

pub struct Evidence {
    folder: PathBuf,
    secrets: Vec<(String, String)>,
    kept: usize,
    bytes: usize,
}

impl Evidence {
    pub fn new(folder: &Path, secrets: Vec<(String, String)>) -> Self {
        Self {
            folder: folder.into(),
            secrets,
            kept: 0,
            bytes: 0,
        }
    }

    /// Notes in the trial where its history is, or why it could not be kept.
    pub fn keep(&mut self, played: &mut Played) {
        let trial = &played.trial;
        if trial.status == Status::Inconclusive || trial.shows_harm() || trial.lacks_later_commits()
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

    fn write(&mut self, played: &mut Played) -> Result<Option<String>> {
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
        let (folder, workers) = (self.folder.join(&name), history.workers.len());
        let mut save = |file: &str, content: &[u8]| {
            self.bytes += content.len();
            write_file(&folder.join(file), content)
        };
        for file in (0..workers).map(|worker| format!("worker-{worker}.log")) {
            // Secrets are hidden before the last cut, so that it cannot leave half of one.
            let tail = log_tail(&scratch.path().join(&file), 4 * OUTPUT_BYTES as u32);
            let text = scrub(&tail, self.secrets.iter().map(|(key, value)| (key, value)));
            let start = text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BYTES / workers));
            save(&file, &text.as_bytes()[start..])?;
        }
        history.spec.settings = hidden(&history.spec.settings);
        let mut text = Vec::new();
        history::file::write(history, &mut text)?;
        save("history.jsonl", &text).map(|()| Some(name))
    }
}
