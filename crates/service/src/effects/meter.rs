//! Notices a program that buffers its lines. What is in a buffer dies with the process, and would
//! pass for lost records.

use std::time::Duration;

use commitbench_core::os::clock;
use commitbench_core::os::tree::{self, Tree};
use commitbench_core::time::{Nanos, nanos};

/// So short that the program's other writes cannot make up the number.
pub const INTERVAL: Duration = Duration::from_millis(10);
const REFRESH: Nanos = 1_000_000_000;
/// A write call is counted a moment after its text can be read.
const UNCOUNTED: u64 = 4;

/// Compares the lines that arrive with the write calls that the program makes.
#[derive(Default)]
pub struct BufferDetector {
    pub tree: Option<Tree>,
    pids: Vec<i32>,
    refreshed_at: Nanos,
    due: Nanos,
    previous: Option<Reading>,
    /// More lines have arrived than the program made write calls.
    pub joins_lines: bool,
}

struct Reading {
    writes: u64,
    lines: u64,
}

impl BufferDetector {
    /// `drain` reads all that has been written, and gives the number of reports so far.
    pub fn around(&mut self, drain: impl FnOnce() -> u64) {
        let now = clock::now();
        let Some(tree) = self.tree.filter(|_| now >= self.due && !self.joins_lines) else {
            drain();
            return;
        };
        self.due = now + nanos(INTERVAL);
        let (before, lines, after) = (tree::writes(&self.pids), drain(), tree::writes(&self.pids));
        let previous = std::mem::replace(
            &mut self.previous,
            before.map(|writes| Reading { writes, lines }),
        );
        let is_ahead = previous.zip(after).is_some_and(|(previous, writes)| {
            lines - previous.lines > writes.saturating_sub(previous.writes) + UNCOUNTED
        });
        if is_ahead || now - self.refreshed_at > REFRESH {
            let pids = tree.members();
            // A process that has come or gone could explain the difference.
            match pids == self.pids {
                true => self.joins_lines = is_ahead,
                false => self.previous = None,
            }
            (self.pids, self.refreshed_at) = (pids, now);
        }
    }
}
