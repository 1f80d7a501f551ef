//! The folder that a run writes to. It never holds an earlier run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::model::error::refuse;

const DEFAULT_PARENT: &str = "commitbench-results";
const OUTPUTS: [&str; 6] = [
    "results.json",
    "experiment.toml",
    "report.html",
    "summary.csv",
    "report.md",
    "charts",
];

pub struct Folder {
    pub path: PathBuf,
    /// The folders made for it, innermost first.
    made: Vec<PathBuf>,
}

impl Folder {
    /// Takes `out`, or a new dated folder, by creating an empty results file that no other run
    /// can then create.
    pub fn claim(out: Option<&Path>) -> Result<Self> {
        let path = out.map_or_else(dated, Path::to_path_buf);
        if let Some(name) = OUTPUTS.iter().find(|name| path.join(name).exists()) {
            refuse!(
                "{} already holds {name}, and a run never overwrites another. Choose a new --out.",
                path.display()
            );
        }
        let made = path
            .ancestors()
            .take_while(|dir| !dir.exists())
            .map(Path::to_path_buf)
            .collect();
        if let Err(error) =
            fs::create_dir_all(&path).and_then(|()| fs::File::create_new(path.join(OUTPUTS[0])))
        {
            refuse!(
                "cannot write to {}: {error}. Choose another folder with --out.",
                path.display()
            );
        }
        Ok(Self { path, made })
    }
}

pub fn dated() -> PathBuf {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    Path::new(DEFAULT_PARENT).join(format!("{now}-{}", std::process::id()))
}

impl Drop for Folder {
    /// A run that saved nothing leaves nothing, so the same `--out` works next time.
    fn drop(&mut self) {
        let results = self.path.join(OUTPUTS[0]);
        if fs::metadata(&results).is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(results);
            let _ = self.made.iter().try_for_each(fs::remove_dir);
        }
    }
}
