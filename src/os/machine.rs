//! The hardware that a run's figures belong to.

use std::process::Command;

use super::usage::kilobytes;
use crate::saved::results::Machine;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn describe() -> Machine {
    Machine {
        os: std::env::consts::OS.into(),
        arch: std::env::consts::ARCH.into(),
        cpu: linux_cpu().or_else(|| macos_sysctl("machdep.cpu.brand_string")),
        cores: cores(),
        memory_bytes: kilobytes("/proc/meminfo", "MemTotal:")
            .or_else(|| macos_sysctl("hw.memsize")?.parse().ok()),
    }
}

fn linux_cpu() -> Option<String> {
    let info = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().into())
}

fn macos_sysctl(name: &str) -> Option<String> {
    let output = Command::new("sysctl").args(["-n", name]).output().ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Since boot, over all cores.
#[derive(Clone, Copy)]
pub struct Ticks {
    /// Stolen time included.
    pub busy: u64,
    /// By a hypervisor.
    pub stolen: u64,
    pub total: u64,
}

impl Ticks {
    pub fn share_since(self, before: Self, part: fn(Self) -> u64) -> f64 {
        part(self).saturating_sub(part(before)) as f64
            / self.total.saturating_sub(before.total).max(1) as f64
    }
}

/// On Linux only.
pub fn ticks() -> Option<Ticks> {
    let stat = std::fs::read_to_string("/proc/stat").ok()?;
    let ticks: Vec<u64> = stat
        .split_whitespace()
        .skip(1)
        .take(8)
        .filter_map(|word| word.parse().ok())
        .collect();
    let total: u64 = ticks.iter().sum();
    Some(Ticks {
        busy: total - ticks.get(3)? - ticks.get(4)?,
        stolen: *ticks.get(7)?,
        total,
    })
}

/// Raises the limit on open files as far as is allowed and useful, and gives the new limit.
pub fn allow_many_files() -> u64 {
    use rustix::process::{Resource, getrlimit, setrlimit};
    // macOS refuses any more.
    let useful = if cfg!(target_os = "macos") {
        10_240
    } else {
        65_536
    };
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(useful);
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, limit);
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
