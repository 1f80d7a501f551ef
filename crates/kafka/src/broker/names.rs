//! Names of the topics and groups that a run makes.
//!
//! A name is `PREFIX` + `RUN-SERIAL-CHECK`. The check is a hash of all that precedes it, so a
//! name that merely looks alike is never taken for ours. What a program names itself follows such a name and a dot.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU32, Ordering};

pub const DEFAULT_PREFIX: &str = "commitbench-";

/// The serial number of the group that shows a run to be alive.
pub const BEACON: u32 = 0;

pub struct Names {
    pub prefix: String,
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

    /// Starts the names of one trial's database tables.
    pub fn next_table(&self) -> String {
        format!(
            "commitbench_{}_{}",
            self.run,
            self.serial.fetch_add(1, Ordering::Relaxed)
        )
    }

    /// Starts every name that this run makes.
    pub fn mark(&self) -> String {
        format!("{}{}-", self.prefix, self.run)
    }

    pub fn run_marker(&self) -> String {
        name(&self.prefix, &self.run, BEACON)
    }

    pub(super) fn next_prefix(&self) -> String {
        self.next() + "."
    }

    pub fn next(&self) -> String {
        name(
            &self.prefix,
            &self.run,
            self.serial.fetch_add(1, Ordering::Relaxed),
        )
    }
}

/// The run and serial number, if a run with this prefix made the name.
pub fn parse<'a>(prefix: &str, candidate: &'a str) -> Option<(&'a str, u32)> {
    let mut parts = candidate.strip_prefix(prefix)?.split('-');
    let (run, serial) = (parts.next()?, parts.next()?.parse().ok()?);
    let rest = candidate.strip_prefix(&name(prefix, run, serial))?;
    (run.len() == 12 && (rest.is_empty() || rest.starts_with('.'))).then_some((run, serial))
}

fn name(prefix: &str, run: &str, serial: u32) -> String {
    let body = format!("{prefix}{run}-{serial}");
    // FNV-1a. It must never change, or `cleanup` would not know what older releases left.
    let check = body.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    format!("{body}-{check:08x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_a_run_made_are_recognised() {
        let names = Names::new("team.bench-");
        let ours = names.next();
        assert_eq!(parse("team.bench-", &ours), Some((names.run.as_str(), 1)));
        assert_eq!(parse("team.", &ours), None);
        assert!(parse("team.bench-", &(names.next_prefix() + "orders")).is_some());
        for other in [
            format!("{ours}-copy"),
            ours.replace("-1-", "-2-"),
            ours.replace("-1-", "-01-"),
            "team.bench-orders".into(),
        ] {
            assert_eq!(parse("team.bench-", &other), None, "{other}");
        }
    }
}
