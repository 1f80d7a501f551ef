//! A temporary folder that goes away however this process ends.

use std::path::Path;
use std::process::Child;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::watcher;

pub struct Scratch {
    dir: TempDir,
    watcher: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::within(&std::env::temp_dir()).context("set TMPDIR to a folder that you can write to")
    }

    pub fn within(parent: &Path) -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("commitbench-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(std::path::absolute(parent)?)
            .with_context(|| format!("cannot make a temporary folder in {}", parent.display()))?;
        // Twice, since children may still be writing when the first removal starts.
        let tidy = r#"rm -rf -- "$1"; sleep 1; rm -rf -- "$1""#;
        let watcher = watcher::spawn(tidy, dir.path().as_os_str())?;
        Ok(Self { dir, watcher })
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(self.path())?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(self.dir.path());
        let _ = self.watcher.kill();
        let _ = self.watcher.wait();
    }
}
