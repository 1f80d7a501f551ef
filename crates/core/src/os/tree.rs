//! The descendants of a process.

use std::collections::BTreeSet;
use std::time::Duration;

use procfs::process::{Process, Stat, all_processes};
use rustix::process::Pid;

#[derive(Clone, Copy)]
pub struct Tree {
    /// Is no member itself.
    root: i32,
}

/// A process whose first thread has ended looks like a zombie, and still has others.
fn is_alive(stat: &Stat) -> bool {
    stat.state != 'Z' || stat.num_threads > 1
}

impl Tree {
    pub fn below(root: u32) -> Self {
        Self { root: root as i32 }
    }

    /// Reads the process table, which takes a few milliseconds.
    fn read(self) -> Vec<Stat> {
        let all = all_processes().into_iter().flatten().flatten();
        let stats = all.filter_map(|process| process.stat().ok());
        let mut others = Vec::from_iter(stats.filter(is_alive));
        let (mut members, mut parents) = (Vec::new(), vec![self.root]);
        while let Some(parent) = parents.pop() {
            for child in others.extract_if(.., |other| other.ppid == parent) {
                parents.push(child.pid);
                members.push(child);
            }
        }
        members
    }

    pub fn members(self) -> Vec<i32> {
        self.read().iter().map(|member| member.pid).collect()
    }

    /// That of its living members, and of the children that they have waited for.
    pub fn cpu_time(self) -> Duration {
        let used = |stat: &Stat| stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64;
        let ticks: u64 = self.read().iter().map(used).sum();
        Duration::from_secs(ticks) / procfs::ticks_per_second() as u32
    }

    /// A wrapper such as `timeout` or `setsid` makes a process group of its own.
    pub fn groups(self) -> Vec<Pid> {
        let groups = BTreeSet::from_iter(self.read().iter().map(|member| member.pgrp));
        // The root's child is in the root's group for an instant.
        let groups = groups.into_iter().filter(|&group| group != self.root);
        groups.filter_map(Pid::from_raw).collect()
    }
}

/// How many write calls these processes have made.
pub fn writes(pids: &[i32]) -> Option<u64> {
    let counts = processes(pids).filter_map(|process| process.io().ok());
    counts.map(|io| io.syscw).reduce(|a, b| a + b)
}

fn processes(pids: &[i32]) -> impl Iterator<Item = Process> {
    pids.iter().filter_map(|&pid| Process::new(pid).ok())
}
