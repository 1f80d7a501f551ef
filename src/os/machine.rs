//! The hardware that a run's figures belong to.

use std::process::Command;

use super::usage::kilobytes;
use crate::model::results::Machine;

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
