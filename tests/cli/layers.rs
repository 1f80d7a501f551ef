//! Which folders of `src` may import which, as in docs/architecture.md. Cargo keeps the crates apart.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::files_in;

/// From the top.
const ROWS: [&[&str]; 9] = [
    &["allocator", "bench", "cli", "fuzz", "lib", "main"],
    &["run", "report"],
    &["plan", "analyse"],
    &["judge", "stats"],
    &["fault"],
    &["runner", "worker"],
    &["driver", "history", "strategy"],
    &["consumer", "control", "store"],
    &["saved", "model"],
];

/// What a folder may not import, although it does not lie above.
const BARRED: [(&[&str], &[&str]); 3] = [
    (
        &[
            "fault", "runner", "worker", "driver", "history", "strategy", "model",
        ],
        &["saved"],
    ),
    (
        &["analyse", "history", "judge"],
        &["strategy", "fault", "runner", "driver", "store"],
    ),
    (
        &["report"],
        &[
            "plan", "analyse", "fault", "runner", "driver", "history", "strategy",
        ],
    ),
];

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match path.is_dir() {
        true => files_in(&path).into_iter().flat_map(files_under).collect(),
        false => vec![path],
    }
}

/// Each file's top-level module, path and text.
fn sources() -> Vec<(String, PathBuf, String)> {
    let mut found = Vec::new();
    for top in files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let module = top.file_stem().unwrap().to_string_lossy().into_owned();
        for file in files_under(top) {
            let text = std::fs::read_to_string(&file).unwrap();
            found.push((module.clone(), file, text));
        }
    }
    found
}

#[test]
fn imports_run_one_way() {
    let row = |folder: &str| {
        ROWS.iter()
            .position(|row| row.contains(&folder))
            .expect(folder)
    };
    let import = Regex::new(r"\bcrate::(?:(\w+)|\{([^}]*)\})").unwrap();
    for (from, file, text) in sources() {
        for (_, [paths]) in import.captures_iter(&text).map(|found| found.extract()) {
            for to in paths
                .split(',')
                .filter_map(|path| path.trim().split("::").next())
            {
                let bars = |(folders, barred): &(&[&str], &[&str])| {
                    folders.contains(&from.as_str()) && barred.contains(&to)
                };
                assert!(
                    row(&from) <= row(to) && !BARRED.iter().any(bars),
                    "{} imports {to}",
                    file.display()
                );
            }
        }
    }
}

#[test]
fn only_main_knows_of_the_verifier() {
    for (module, file, text) in sources() {
        assert!(
            module == "main" || !text.contains("commitbench_verify"),
            "{}",
            file.display()
        );
    }
}
