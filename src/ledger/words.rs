//! A file mapped as atomic words, shared between processes.

use std::fs::File;
use std::io::Write;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result};
use memmap2::MmapRaw;

pub const PAGE_WORDS: usize = 512;

pub struct SharedWords(MmapRaw);

impl SharedWords {
    pub fn create(path: &Path, words: u64) -> Result<Self> {
        File::create_new(path)
            // The start is written out, so that a full disk is an error here and not a signal later.
            .and_then(|mut file| {
                file.write_all(&[0; 2 * PAGE_WORDS * 8])
                    .and_then(|()| file.set_len(words * 8))
            })
            .with_context(|| format!("cannot create {}", path.display()))?;
        Self::open(path)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path);
        let map = file.and_then(|file| MmapRaw::map_raw(&file));
        Ok(Self(map.with_context(|| {
            format!("cannot map {}", path.display())
        })?))
    }
}

impl Deref for SharedWords {
    type Target = [AtomicU64];

    #[inline]
    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned and lives as long as `self`. Every process reaches
        // it through atomics alone, and the file, in a private folder, is never shortened.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) }
    }
}
