//! The folder that a run writes to. It never holds an earlier run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::refuse;

const DEFAULT_PARENT: &str = "commitbench-results";
const OUTPUTS: [&str; 8] = [
    "results.json",
    "experiment.toml",
    "report.html",
    "summary.csv",
    "report.md",
    "charts",
    "histograms",
    "histories",
];

pub struct Folder {
    pub path: PathBuf,
    /// The folders made for it, innermost first.
    made: Vec<PathBuf>,
    _lock: fs::File,
}

impl Folder {
    /// Takes `out`, or a new dated folder. Its lock keeps other runs out, and ends with this process.
    /// A run takes minutes, so a folder that holds one of its outputs, or of `more`, is refused at once.
    pub fn claim(out: Option<&Path>, more: Option<&'static str>) -> Result<Self> {
        let path = out.map_or_else(dated, Path::to_path_buf);
        let made = path
            .ancestors()
            .take_while(|dir| !dir.exists())
            .map(Path::to_path_buf)
            .collect();
        let opened = fs::create_dir_all(&path)
            .and_then(|()| tempfile::tempfile_in(&path))
            .and_then(|_| fs::File::open(&path));
        let lock = match opened {
            Ok(lock) => lock,
            Err(error) => refuse!(
                "cannot write to {}: {error}. Choose another folder with --out.",
                path.display()
            ),
        };
        let is_busy = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
        let held = (OUTPUTS.into_iter().chain(more))
            .find(|name| path.join(name).symlink_metadata().is_ok());
        if let Some(name) = held.or(is_busy.then_some("a run in progress")) {
            refuse!(
                "{} already holds {name}, and a run never overwrites anything. Choose a new --out.",
                path.display()
            );
        }
        Ok(Self {
            path,
            made,
            _lock: lock,
        })
    }
}

pub fn dated() -> PathBuf {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    Path::new(DEFAULT_PARENT).join(format!("{now}-{}", std::process::id()))
}

impl Drop for Folder {
    /// A run that saved nothing leaves nothing. A folder that holds anything cannot be removed.
    fn drop(&mut self) {
        let _ = self.made.iter().try_for_each(fs::remove_dir);
    }
}
