use std::path::{Path, PathBuf};

use crate::support::files_in;

/// From the top, as in docs/architecture.md.
const ROWS: [&[&str]; 7] = [
    &["bench", "cli"],
    &["run", "report"],
    &["supervisor", "worker", "producer"],
    &["strategy", "scenario", "check", "stats"],
    &["broker", "client", "ledger", "store"],
    &["os"],
    &["model"],
];

fn sources(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        files_in(&path).into_iter().flat_map(sources).collect()
    } else {
        vec![path]
    }
}

#[test]
fn imports_run_one_way() {
    for module in files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let name = module.file_stem().unwrap().to_str().unwrap().to_owned();
        if name == "lib" || name == "main" {
            continue;
        }
        let row = ROWS
            .iter()
            .position(|row| row.contains(&name.as_str()))
            .unwrap_or_else(|| panic!("{name} has no row"));
        for file in sources(module) {
            let text = std::fs::read_to_string(&file).unwrap();
            for path in text.split("crate::").skip(1) {
                let first = if path.starts_with('{') {
                    path.split('}').next()
                } else {
                    path.split([':', ';', ' ']).next()
                };
                let mut names = first.unwrap().split(|c: char| !c.is_alphanumeric());
                assert!(
                    !names.any(|used| ROWS[..row].iter().any(|above| above.contains(&used))),
                    "{} imports from above: {first:?}",
                    file.display()
                );
            }
        }
    }
}
