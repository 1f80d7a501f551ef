//! Names of the topics and groups that a run makes.
//!
//! A name is `PREFIX` + `RUN-SERIAL-CHECK`. The check is a hash of all that precedes it, so a
//! name that merely looks alike is never taken for ours.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU32, Ordering};

pub const DEFAULT_PREFIX: &str = "commitbench-";

pub struct Names {
    prefix: String,
    run: String,
    serial: AtomicU32,
}

impl Names {
    /// The run's id does not come from `--seed`: two runs with one seed must not meet.
    pub fn new(prefix: &str) -> Self {
        let run = format!(
            "{:012x}",
            RandomState::new().hash_one(std::process::id()) >> 16
        );
        Self {
            prefix: prefix.into(),
            run,
            serial: AtomicU32::new(1),
        }
    }

    pub fn next(&self) -> String {
        name(
            &self.prefix,
            &self.run,
            self.serial.fetch_add(1, Ordering::Relaxed),
        )
    }
}

fn name(prefix: &str, run: &str, serial: u32) -> String {
    let body = format!("{prefix}{run}-{serial}");
    // FNV-1a. It must never change, or `cleanup` would not know what older releases left.
    let check = body.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    format!("{body}-{check:08x}")
}
