//! Writes `results.json` as it grows, so that it is a whole file after each trial.

use std::fs::{File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::store::FILE_NAME;
use crate::saved::results::Results;
use crate::saved::trial::Trial;

const END: &str = "\n]}\n";

pub struct Journal {
    pub results: Results,
    path: PathBuf,
    /// The file, and the number of planned trials that it states.
    saved: Option<(File, usize)>,
}

impl Journal {
    /// `results` has no trials yet.
    pub fn new(results: Results, dir: &Path) -> Self {
        Self {
            results,
            path: dir.join(FILE_NAME),
            saved: None,
        }
    }

    /// Most trials are only appended, so the bytes written grow in step with the run.
    pub fn add(&mut self, trial: Trial) -> Result<()> {
        let line = serde_json::to_string(&trial)?;
        self.results.trials.push(trial);
        let is_due = self.results.trials.len().is_power_of_two();
        match &self.saved {
            Some((file, planned)) if !is_due && *planned == self.results.planned_trials => {
                append(file, &line)
            }
            _ => self.rewrite(),
        }
        .with_context(|| format!("cannot save {}", self.path.display()))
    }

    /// Brings what precedes the trials up to date. Without this the file can still be read.
    pub fn finish(&mut self) {
        if self.saved.is_some() {
            let _ = self.rewrite();
        }
    }

    /// Replaces the file in one step, with each trial on a line of its own.
    fn rewrite(&mut self) -> Result<()> {
        self.results.share_settings();
        let trials = std::mem::take(&mut self.results.trials);
        let header = serde_json::to_string_pretty(&self.results);
        self.results.trials = trials;
        let header = header?;
        let open = header
            .strip_suffix("]\n}")
            .filter(|open| open.ends_with("\"trials\": ["))
            .context("the trials must come last")?;
        // A temporary file is private by default. This leaves the choice to the umask.
        let file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(self.path.with_file_name("."))?;
        let mut out = BufWriter::new(file.as_file());
        out.write_all(open.as_bytes())?;
        for (index, trial) in self.results.trials.iter().enumerate() {
            out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            serde_json::to_writer(&mut out, trial)?;
        }
        out.write_all(END.as_bytes())?;
        out.into_inner()
            .map_err(|error| error.into_error())?
            .sync_all()?;
        self.saved = Some((file.persist(&self.path)?, self.results.planned_trials));
        Ok(())
    }
}

fn append(file: &File, line: &str) -> Result<()> {
    let (length, text) = (file.metadata()?.len(), format!(",\n{line}{END}"));
    // Spaces first. If the disk is full, it shows while the file is still whole. They are then
    // taken off again, so that the next trial finds the file's end where it expects it.
    file.write_all_at(&vec![b' '; text.len() - END.len()], length)
        .inspect_err(|_| _ = file.set_len(length))?;
    file.write_all_at(text.as_bytes(), length - END.len() as u64)?;
    Ok(file.sync_data()?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;
    use crate::report::store::load;
    use crate::report::{fixture, table};

    #[test]
    fn the_file_is_whole_after_each_trial_and_seldom_rewritten() {
        let (dir, results) = (tempfile::tempdir().unwrap(), fixture::core(2));
        let mut journal = Journal::new(
            Results {
                trials: Vec::new(),
                ..results.clone()
            },
            dir.path(),
        );
        let (file, mut versions) = (dir.path().join(FILE_NAME), Vec::new());
        for (count, trial) in (1..).zip(&results.trials) {
            journal.add(trial.clone()).unwrap();
            let json: serde_json::Value =
                serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
            assert_eq!(json["trials"].as_array().unwrap().len(), count);
            versions.push(file.metadata().unwrap().ino());
        }
        versions.dedup();
        assert_eq!(versions.len() as u32, 1 + results.trials.len().ilog2());
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
        for path in [dir.path(), &file] {
            assert_eq!(table(&load(path).unwrap()), table(&results));
        }
        let ordinary = File::create(dir.path().join("ordinary")).unwrap();
        assert_eq!(
            file.metadata().unwrap().mode(),
            ordinary.metadata().unwrap().mode()
        );
    }
}
