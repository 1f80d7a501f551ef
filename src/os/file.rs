//! Writing a whole file.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// Makes the folder too.
pub fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, content))
        .with_context(|| format!("cannot write {}", path.display()))
}
