//! Names of the topics and groups that a run makes.
//!
//! A name is `PREFIX` + `RUN-SERIAL-CHECK`. The check is a hash of all that precedes it, so a
//! name that merely looks alike is never taken for ours.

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

    pub fn beacon(&self) -> String {
        name(&self.prefix, &self.run, BEACON)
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
    (run.len() == 12 && name(prefix, run, serial) == candidate).then_some((run, serial))
}

/// Whether it is, or is derived from, a name that some run with this prefix made.
pub fn is_derived(prefix: &str, candidate: &str) -> bool {
    candidate.match_indices(prefix).any(|(start, _)| {
        let mut parts = (start..=candidate.len()).filter_map(|end| candidate.get(start..end));
        parts.any(|part| parse(prefix, part).is_some())
    })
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
        assert!(is_derived("team.bench-", &format!("app.{ours}-server")));
        assert!(!is_derived("team.bench-", &ours.replace("-1-", "-2-")));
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
