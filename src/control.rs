//! The few words that all of a trial's workers share with the supervisor.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;

use commitbench_core::ledger::words::SharedWords;
use commitbench_core::record::RecordId;

const CALLS: usize = 0;
const RELEASED: usize = 1;
const MAY_READ: usize = 2;
const SEEK: usize = 3;
/// Zero, [`NEXT_RECORD`], or the poisoned record.
const POISON: usize = 4;
const HELD: usize = 5;
const WORDS: u64 = 6;

const NEXT_RECORD: u64 = u64::MAX;

pub struct Control(SharedWords);

impl Control {
    pub fn create(path: &Path) -> Result<Self> {
        SharedWords::create(path, WORDS).map(Self)
    }

    pub fn open(path: &Path) -> Result<Self> {
        SharedWords::open(path).map(Self)
    }

    /// Numbers a handler call, from 1, across every worker of the trial.
    pub fn next_call(&self) -> u64 {
        self.0[CALLS].fetch_add(1, SeqCst) + 1
    }

    pub fn calls(&self) -> u64 {
        self.0[CALLS].load(SeqCst)
    }

    /// Lets the worker that waits at the `fault`-th fault, from 0, go on.
    pub fn release(&self, fault: usize) {
        self.0[RELEASED].fetch_max(fault as u64 + 1, SeqCst);
    }

    pub fn is_released(&self, fault: usize) -> bool {
        self.0[RELEASED].load(SeqCst) > fault as u64
    }

    /// Workers read nothing until this is called, so that the group forms before timing starts.
    pub fn allow_reading(&self) {
        self.0[MAY_READ].store(1, SeqCst);
    }

    /// While this is on, no handler finishes its record.
    pub fn hold(&self, on: bool) {
        self.0[HELD].store(on.into(), SeqCst);
    }

    pub fn is_held(&self) -> bool {
        self.0[HELD].load(SeqCst) == 1
    }

    pub fn ask_to_seek(&self) {
        self.0[SEEK].store(1, SeqCst);
    }

    pub fn is_seek_asked(&self) -> bool {
        self.0[SEEK].load(SeqCst) == 1
    }

    /// Turned on, it makes the next record that any worker starts on slow, every time it comes.
    pub fn set_poison(&self, on: bool) {
        self.0[POISON].store(if on { NEXT_RECORD } else { 0 }, SeqCst);
    }

    pub fn is_poisoned(&self, id: RecordId) -> bool {
        let word = (u64::from(id.partition) << 40 | id.sequence) + 1;
        self.0[POISON]
            .compare_exchange(NEXT_RECORD, word, SeqCst, SeqCst)
            .map_or_else(|held| held == word, |_| true)
    }

    pub fn poisoned(&self) -> Option<RecordId> {
        let word = Some(self.0[POISON].load(SeqCst))
            .filter(|&word| word != NEXT_RECORD)?
            .checked_sub(1)?;
        Some(RecordId {
            partition: (word >> 40) as u32,
            sequence: word & ((1 << 40) - 1),
        })
    }

    pub fn may_read(&self) -> bool {
        self.0[MAY_READ].load(SeqCst) == 1
    }
}
