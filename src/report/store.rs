//! Reads `results.json`.

use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;

use crate::saved::results::{Cell, FORMAT_VERSION, Results};
use crate::saved::upgrade;

pub const FILE_NAME: &str = "results.json";
const LARGEST_BYTES: u64 = 1 << 30;
const RESTORE: &str = "copy it again from its source, or repeat the run";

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
    let mut results = upgrade::parse(&json).map_err(unreadable)?;
    check(&results).map_err(|cause| anyhow!("{name} is inconsistent: {cause}; {RESTORE}"))?;
    // Earlier releases saved a cell's client settings only at the end of a run.
    results.share_settings();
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
    use crate::report::tests::fixture;

    #[test]
    fn a_name_tells_how_a_strategy_commits_only_where_the_file_does_not() {
        let mut json = serde_json::to_value(fixture::core(1)).unwrap();
        json["strategies"][3]["commits_async"] = false.into();
        for lacking in [2, 4] {
            let strategy = json["strategies"][lacking].as_object_mut().unwrap();
            strategy.remove("commits_async");
        }
        let results = upgrade::parse(json.to_string().as_bytes()).unwrap();
        let read = Vec::from_iter(results.strategies.iter().map(|s| s.commits_async));
        assert_eq!(read, [false, false, false, false, true]);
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
