//! Saves `results.json` as it grows. The file is only ever replaced, so it is whole at every instant.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::store::FILE_NAME;
use crate::saved::results::Results;
use crate::saved::trial::Trial;
use commitbench_core::os::file::temporary_beside;

pub struct Journal {
    pub results: Results,
    path: PathBuf,
    /// How many trials the file holds.
    saved: usize,
}

impl Journal {
    /// `results` has no trials yet.
    pub fn new(results: Results, dir: &Path) -> Self {
        Self {
            results,
            path: dir.join(FILE_NAME),
            saved: 0,
        }
    }

    /// A long run is saved only when it has grown by 1%, so that the bytes written stay linear in
    /// its length.
    pub fn add(&mut self, trial: Trial) -> Result<()> {
        self.results.trials.push(trial);
        match self.results.trials.len() >= self.saved + self.saved / 100 {
            true => self.save(),
            false => Ok(()),
        }
    }

    /// A run without trials leaves no file.
    pub fn save(&mut self) -> Result<()> {
        if !self.results.trials.is_empty() {
            self.rewrite()
                .with_context(|| format!("cannot save {}", self.path.display()))?;
        }
        Ok(())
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
        let file = temporary_beside(&self.path)?;
        let mut out = BufWriter::new(file.as_file());
        out.write_all(open.as_bytes())?;
        for (index, trial) in self.results.trials.iter().enumerate() {
            out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            serde_json::to_writer(&mut out, trial)?;
        }
        out.write_all(b"\n]}\n")?;
        out.into_inner()
            .map_err(|error| error.into_error())?
            .sync_all()?;
        match self.saved {
            0 => file.persist_noclobber(&self.path)?,
            _ => file.persist(&self.path)?,
        };
        self.saved = self.results.trials.len();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::unix::fs::MetadataExt;

    use super::*;
    use crate::report::store::load;
    use crate::report::table;
    use crate::report::tests::fixture;

    #[test]
    fn each_trial_gets_a_new_file_and_the_old_one_is_never_written_to() {
        let (dir, results) = (tempfile::tempdir().unwrap(), fixture::core(2));
        let mut journal = Journal::new(
            Results {
                trials: Vec::new(),
                ..results.clone()
            },
            dir.path(),
        );
        let (file, mut versions) = (dir.path().join(FILE_NAME), Vec::new());
        for trial in &results.trials {
            journal.add(trial.clone()).unwrap();
            versions.push(File::open(&file).unwrap());
        }
        for (count, version) in (1..).zip(versions) {
            let json: serde_json::Value =
                serde_json::from_reader(std::io::BufReader::new(version)).unwrap();
            assert_eq!(json["trials"].as_array().unwrap().len(), count);
        }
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
