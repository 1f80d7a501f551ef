//! A file mapped as atomic words, shared between processes.

use std::fs::File;
use std::io::Write;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result};
use memmap2::{MmapMut, MmapRaw};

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

    /// In memory alone.
    pub fn anonymous(words: usize) -> Result<Self> {
        Ok(Self(MmapMut::map_anon(words * 8)?.into()))
    }

    /// Gives the page of word `first` and the next their place on the disk. False when it is full.
    pub fn reserve(&self, first: usize) -> bool {
        if let Some(left) = self.0.len().checked_sub(first * 8) {
            let advice = memmap2::Advice::PopulateWrite;
            let reserved = self
                .0
                .advise_range(advice, first * 8, left.min(2 * PAGE_WORDS * 8));
            return !reserved.is_err_and(|error| error.raw_os_error() == Some(libc::EFAULT));
        }
        true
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
