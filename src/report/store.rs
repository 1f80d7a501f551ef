//! `results.json` on disk.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use crate::saved::results::{Cell, FORMAT_VERSION, Results};
use crate::saved::trial::Trial;
use crate::saved::upgrade::upgrade;

const FILE_NAME: &str = "results.json";
const LARGEST_BYTES: u64 = 1 << 30;
const RESTORE: &str = "copy it again from its source, or repeat the run";

/// `results.json` as it grows. Each trial is encoded once, on a line of its own: compressing
/// every histogram again after each trial would take a core from the trials that follow.
pub struct Journal {
    pub results: Results,
    path: PathBuf,
    lines: Vec<String>,
}

impl Journal {
    /// `results` has no trials yet.
    pub fn new(results: Results, dir: &Path) -> Self {
        Self {
            results,
            path: dir.join(FILE_NAME),
            lines: Vec::new(),
        }
    }

    /// Replaces the file in one step, so that an interrupted run leaves the last whole version.
    pub fn add(&mut self, trial: Trial) -> Result<()> {
        let mut trials = std::mem::take(&mut self.results.trials);
        let (own, shared) = (
            &trial.client_settings,
            &mut self.results.cells[trial.cell].client_settings,
        );
        if !trials
            .iter()
            .any(|earlier| earlier.cell == trial.cell && !earlier.client_settings.is_empty())
        {
            shared.clone_from(own);
        }
        shared.retain(|key, value| own.is_empty() || own.get(key) == Some(value));
        let header = serde_json::to_string_pretty(&self.results);
        self.lines.push(serde_json::to_string(&trial)?);
        trials.push(trial);
        self.results.trials = trials;
        let header = header?;
        let open = header
            .strip_suffix("]\n}")
            .filter(|open| open.ends_with("\"trials\": ["))
            .context("the trials must come last")?;
        let replace = || -> Result<()> {
            // A temporary file is private by default. This leaves the choice to the umask.
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(self.path.with_file_name("."))?;
            write!(file, "{open}\n{}\n]}}\n", self.lines.join(",\n"))?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            Ok(())
        };
        replace().with_context(|| format!("cannot save {}", self.path.display()))
    }
}

/// Reads a run's folder, or its `results.json`.
pub fn load(path: &Path) -> Result<Results> {
    let path = if path.is_dir() {
        &path.join(FILE_NAME)
    } else {
        path
    };
    let name = path.display();
    ensure!(
        fs::metadata(path).map_or(true, |file| file.is_file() && file.len() <= LARGEST_BYTES),
        "{name} is not a results file: it is over 1 GiB, or no plain file"
    );
    let json = fs::read(path).map_err(|error| {
        anyhow!("cannot read {name}: {error}; name a folder that `commitbench run` wrote, or its {FILE_NAME}")
    })?;
    let unreadable = |error: serde_json::Error| {
        if error.is_eof() {
            anyhow!("{name} is truncated ({error}); {RESTORE}")
        } else {
            anyhow!("{name} is damaged or is not a commitbench results file ({error}); {RESTORE}")
        }
    };

    // The version comes first: a newer file may differ in any other field.
    #[derive(Deserialize)]
    struct Header {
        format_version: u64,
    }
    let Header { format_version } = serde_json::from_slice(&json).map_err(unreadable)?;
    ensure!(
        format_version <= FORMAT_VERSION.into(),
        "{name} has the newer format {format_version}, and this commitbench reads up to {FORMAT_VERSION}; upgrade commitbench"
    );
    let mut results = serde_json::from_slice(&json).map_err(unreadable)?;
    upgrade(&mut results);
    check(&results).map_err(|cause| anyhow!("{name} is inconsistent: {cause}; {RESTORE}"))?;
    Ok(results)
}

/// Refuses what a report would drop, count twice or draw wrongly.
fn check(results: &Results) -> Result<()> {
    ensure!(results.format_version > 0, "there is no format 0");
    ensure!(!results.cells.is_empty(), "it has no cells");
    let strategies: Vec<_> = results
        .strategies
        .iter()
        .map(|s| (&s.name, Some(&s.client)))
        .collect();
    let scenarios: Vec<_> = results.scenarios.iter().map(|s| (&s.name, None)).collect();
    for names in [&strategies, &scenarios] {
        if let Some(i) = (0..names.len()).find(|&i| names[..i].contains(&names[i])) {
            bail!("{:?} is listed twice", names[i].0);
        }
    }
    let swept = |cell: &Cell| Vec::from_iter(cell.swept.iter().map(|s| s.name.clone()));
    ensure!(
        results.tuning.is_some()
            || results
                .cells
                .iter()
                .all(|cell| swept(cell) == swept(&results.cells[0])),
        "its cells sweep different names"
    );
    for (number, trial) in (1_usize..).zip(&results.trials) {
        let (cell, strategy, scenario) = (trial.cell, &trial.strategy, &trial.scenario);
        ensure!(
            cell < results.cells.len(),
            "trial {number} names the unlisted cell {cell}"
        );
        ensure!(
            strategies.contains(&(strategy, Some(&trial.client))),
            "trial {number} names the unlisted strategy {strategy:?}"
        );
        ensure!(
            scenarios.contains(&(scenario, None)),
            "trial {number} names the unlisted scenario {scenario:?}"
        );
        let figures = [
            trial.records_per_second,
            trial.close_seconds,
            trial.cpu_seconds,
            trial.commits_per_second,
        ];
        ensure!(
            figures
                .iter()
                .flatten()
                .all(|figure| (0.0..1e15).contains(figure)),
            "trial {number} has an impossible rate or time"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{fixture, table};

    #[test]
    fn loads_what_it_saved() {
        let (dir, results) = (tempfile::tempdir().unwrap(), fixture::core(2));
        let header = Results {
            trials: Vec::new(),
            ..results.clone()
        };
        let mut journal = Journal::new(header, dir.path());
        results
            .trials
            .iter()
            .for_each(|trial| journal.add(trial.clone()).unwrap());
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        let (file, ordinary) = (dir.path().join(FILE_NAME), dir.path().join("ordinary"));
        for path in [dir.path(), &file] {
            assert_eq!(table(&load(path).unwrap()), table(&results));
        }
        fs::write(&ordinary, "").unwrap();
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode();
        assert_eq!(mode(&file), mode(&ordinary));
    }

    #[test]
    fn says_why_a_file_cannot_be_read() {
        let dir = tempfile::tempdir().unwrap();
        let error = || load(dir.path()).unwrap_err().to_string();
        assert!(error().contains("name a folder that `commitbench run` wrote"));
        let good = serde_json::to_string(&fixture::core(1)).unwrap();
        let edit = |from, to| good.replacen(from, to, 1);
        for (json, expected) in [
            (good[..good.len() / 2].into(), "is truncated"),
            ("{}".into(), "not a commitbench results file"),
            (r#"{"format_version":2}"#.into(), "upgrade commitbench"),
            (edit(r#""cell":0"#, r#""cell":7"#), "unlisted cell 7"),
            (
                edit(r#""strategy":"auto""#, r#""strategy":"x""#),
                "unlisted strategy",
            ),
            (
                edit(r#""name":"async""#, r#""name":"auto""#),
                "listed twice",
            ),
            (
                edit(r#""cpu_seconds":"#, r#""cpu_seconds":-"#),
                "impossible",
            ),
        ] {
            fs::write(dir.path().join(FILE_NAME), json).unwrap();
            assert!(error().contains(expected), "{}", error());
        }
    }
}
