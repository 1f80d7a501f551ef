//! The rule for every output folder: a file is replaced only if commitbench wrote it, and it has
//! not been edited since. Each folder keeps the checksums of such files in a list.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::file::temporary_beside;
use crate::error::refuse;

/// In the format of `sha256sum`.
const LIST: &str = ".commitbench-files";

/// Files that are saved together, or not at all.
#[derive(Default)]
pub struct Outputs {
    /// By their paths within the folder.
    files: Vec<(String, Vec<u8>)>,
    signature: Option<String>,
}

impl Outputs {
    /// A folder may have no list, since archives and CI artifacts leave hidden files out. Its files
    /// are then taken for ours if its Markdown and HTML pages hold `signature`, and the others begin as ours do.
    pub fn signed(signature: String) -> Self {
        Self {
            files: Vec::new(),
            signature: Some(signature),
        }
    }

    pub fn add(&mut self, name: impl Into<String>, content: impl Into<Vec<u8>>) {
        self.files.push((name.into(), content.into()));
    }

    pub fn save(&self, dir: &Path) -> Result<()> {
        let list = fs::read_to_string(dir.join(LIST)).unwrap_or_default();
        let list = BTreeSet::from_iter(list.lines());
        let is_listed = |name: &str| list.iter().any(|line| line.get(66..) == Some(name));
        let names = self.files.iter().map(|(name, _)| name.as_str());
        let present =
            Vec::from_iter(names.filter(|name| dir.join(name).symlink_metadata().is_ok()));
        let mut pages = (present.iter())
            .filter(|name| name.ends_with(".md") || name.ends_with(".html"))
            .peekable();
        let is_signed = pages.peek().is_some()
            && pages.all(|name| !is_listed(name) && self.is_signed(&dir.join(name)));
        let is_ours = |name: &str, new: &[u8]| {
            read(&dir.join(name)).is_some_and(|old| match is_listed(name) {
                true => list.contains(&*entry(name, &old)),
                false => is_signed && old.starts_with(&new[..opening(name).min(new.len())]),
            })
        };
        let theirs = (self.files.iter())
            .filter(|(name, new)| present.contains(&name.as_str()) && !is_ours(name, new));
        let theirs = Vec::from_iter(theirs.map(|(name, _)| name.as_str()));
        if !theirs.is_empty() {
            refuse!(
                "{} holds {}, which commitbench did not write or which has been edited. Nothing was replaced. Choose another folder with --out.",
                dir.display(),
                theirs.join(", ")
            );
        }
        // The list comes first, so that an interruption leaves no file unlisted.
        let entries = self.files.iter().map(|(name, new)| entry(name, new));
        let added = entries.filter(|line| !list.contains(line.as_str()));
        let lines = list.iter().map(|&line| line.to_owned()).chain(added);
        replace(
            &dir.join(LIST),
            String::from_iter(lines.map(|line| line + "\n")).as_bytes(),
        )?;
        // Without its checksum, nothing shows whether notes have been added to a page.
        for name in present
            .iter()
            .filter(|name| name.ends_with(".md") && !is_listed(name))
        {
            let mut copy = fs::File::create_new(dir.join(format!("{name}.before")))?;
            copy.write_all(&fs::read(dir.join(name))?)?;
        }
        (self.files.iter()).try_for_each(|(name, content)| replace(&dir.join(name), content))
    }

    fn is_signed(&self, page: &Path) -> bool {
        let both = self.signature.as_ref().zip(read(page));
        both.is_some_and(|(signature, page)| String::from_utf8_lossy(&page).contains(signature))
    }
}

/// In one step. Half a file, as on a full disk, would later pass for one that has been edited.
fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let mut file = temporary_beside(path)?;
        file.write_all(content)?;
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// How many of a file's first bytes are the same in every run.
fn opening(name: &str) -> usize {
    match name.rsplit('.').next() {
        Some("xml") => 90,
        Some("csv" | "png") => 20,
        Some("svg" | "hlog") => 16,
        _ => 0,
    }
}

/// `None` for a folder, a pipe or a device.
fn read(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}

fn entry(name: &str, content: &[u8]) -> String {
    let sum = openssl::sha::sha256(content).map(|byte| format!("{byte:02x}"));
    format!("{}  {name}", sum.concat())
}
