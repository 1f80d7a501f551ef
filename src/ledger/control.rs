//! The few words that all of a trial's workers share with the supervisor.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;

use super::words::SharedWords;

const CALLS: usize = 0;
const RELEASED: usize = 1;
const GATE_OPEN: usize = 2;

pub struct Control(SharedWords);

impl Control {
    pub fn create(path: &Path) -> Result<Self> {
        SharedWords::create(path, 3).map(Self)
    }

    pub fn open(path: &Path) -> Result<Self> {
        SharedWords::open(path).map(Self)
    }

    /// Numbers a handler call, from 1, across every worker of the trial.
    pub fn next_call(&self) -> u64 {
        self.0[CALLS].fetch_add(1, SeqCst) + 1
    }

    /// Lets the worker that waits at the `fault`-th fault, from 0, go on.
    pub fn release(&self, fault: usize) {
        self.0[RELEASED].fetch_max(fault as u64 + 1, SeqCst);
    }

    pub fn is_released(&self, fault: usize) -> bool {
        self.0[RELEASED].load(SeqCst) > fault as u64
    }

    /// Workers read nothing until the gate opens, so that the group forms before timing starts.
    pub fn open_gate(&self) {
        self.0[GATE_OPEN].store(1, SeqCst);
    }

    pub fn is_gate_open(&self) -> bool {
        self.0[GATE_OPEN].load(SeqCst) == 1
    }
}
