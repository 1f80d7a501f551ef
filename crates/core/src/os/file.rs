//! Writing a whole file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// Makes the folder too.
pub fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, content))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A file that can be renamed to `path` once it is whole. Makes the folder too.
pub fn temporary_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // A temporary file is private by default. This leaves the choice to the umask.
    let shared = fs::Permissions::from_mode(0o666);
    Ok(tempfile::Builder::new()
        .permissions(shared)
        .tempfile_in(folder)?)
}
