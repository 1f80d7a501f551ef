//! The ground truth of a trial: an append-only log in a shared file mapping.
//!
//! A store to the mapping belongs to the kernel at once, so it survives SIGKILL without a
//! system call. An entry is two words, its time and its event. The event is stored last, in
//! one atomic write, so an entry is either whole or absent.

mod codec;
pub mod words;

use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use anyhow::Result;

use crate::event::{Entry, Event};
use crate::os::clock;
use crate::time::Nanos;
use words::{PAGE_WORDS, SharedWords};

pub const ENTRY_BYTES: u64 = 16;
/// Word 0 counts the entries begun. It has a cache line to itself.
const HEADER_WORDS: usize = 8;

/// Added to the count when the disk is full, which puts every later entry out of bounds.
const DISK_FULL: u64 = 1 << 48;

pub struct Ledger {
    words: SharedWords,
    /// The supervisor must outlive a full disk, so it asks for each page before touching it.
    reserves: bool,
}

impl Ledger {
    /// The file is sparse: only entries that are written take disk.
    pub fn create(path: &Path, capacity: u64) -> Result<Self> {
        let words = SharedWords::create(path, HEADER_WORDS as u64 + 2 * capacity)?;
        Ok(Self {
            words,
            reserves: true,
        })
    }

    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            words: SharedWords::open(path)?,
            reserves: false,
        })
    }

    /// A ledger in memory.
    pub fn holding(entries: &[Entry]) -> Result<Self> {
        let words = SharedWords::anonymous(HEADER_WORDS + 2 * entries.len())?;
        let ledger = Self {
            words,
            reserves: false,
        };
        entries
            .iter()
            .for_each(|entry| ledger.append_at(entry.at, entry.event));
        Ok(ledger)
    }

    /// Records `event` as happening now, and returns that time. Any thread may call it.
    #[inline(always)]
    pub fn append(&self, event: Event) -> Nanos {
        let at = clock::now();
        self.append_at(at, event);
        at
    }

    #[inline(always)]
    pub fn append_at(&self, at: Nanos, event: Event) {
        let word = HEADER_WORDS + 2 * self.words[0].fetch_add(1, Relaxed) as usize;
        if word.is_multiple_of(PAGE_WORDS) && !self.begin_page(word) {
            return;
        }
        // Past the end the count still grows, which is how `overflowed` knows.
        if let Some([time, code]) = self.words.get(word..word + 2) {
            time.store(at, Relaxed);
            code.store(codec::encode(event), Release);
        }
    }

    /// On a full disk the first touch of a page is a SIGBUS. Touching ahead makes it the
    /// writer's, before a reader can be sent there. False when the disk is known to be full.
    #[cold]
    fn begin_page(&self, word: usize) -> bool {
        let Some(ahead) = self.words.get(word + PAGE_WORDS) else {
            return true;
        };
        if self.reserves && !self.words.reserve(word) {
            self.words[0].fetch_or(DISK_FULL, Relaxed);
            return false;
        }
        // This changes nothing. Adding 0 would be optimised away, and touch nothing either.
        let _ = ahead.compare_exchange(0, 0, Release, Relaxed);
        true
    }

    pub fn overflowed(&self) -> bool {
        self.words[0].load(Relaxed) as usize > self.capacity()
    }

    /// The entry at `index`, once it is whole.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Entry> {
        let word = HEADER_WORDS + 2 * index;
        let event = codec::decode(self.words.get(word + 1)?.load(Acquire))?;
        Some(Entry {
            at: self.words[word].load(Relaxed),
            event,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many entries have been begun.
    pub fn len(&self) -> usize {
        match self.words[0].load(Relaxed) {
            DISK_FULL.. => 0,
            begun => (begun as usize).min(self.capacity()),
        }
    }

    /// Every whole entry. A thread killed in mid-append leaves a hole, which this passes over.
    pub fn entries(&self) -> impl Iterator<Item = Entry> + Clone + '_ {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    fn capacity(&self) -> usize {
        (self.words.len() - HEADER_WORDS) / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(ledger: &Ledger) -> Vec<Event> {
        ledger.entries().map(|entry| entry.event).collect()
    }

    #[test]
    fn a_second_mapping_sees_entries_and_passes_over_a_torn_one() {
        let dir = tempfile::tempdir().unwrap();
        let reader = Ledger::create(&dir.path().join("ledger"), 8).unwrap();
        let writer = Ledger::open(&dir.path().join("ledger")).unwrap();
        writer.append(Event::FirstRecord);
        writer.words[0].fetch_add(1, Relaxed);
        writer.append(Event::Closed);
        assert_eq!(events(&reader), [Event::FirstRecord, Event::Closed]);
    }

    #[test]
    fn a_full_ledger_says_so() {
        let dir = tempfile::tempdir().unwrap();
        let ledger = Ledger::create(&dir.path().join("ledger"), 1).unwrap();
        ledger.append(Event::FirstRecord);
        assert!(!ledger.overflowed());
        ledger.append(Event::Closed);
        assert!(ledger.overflowed());
        assert_eq!(events(&ledger), [Event::FirstRecord]);
    }
}
