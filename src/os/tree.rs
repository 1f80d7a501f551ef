//! The descendants of a process, on Linux.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use rustix::process::Pid;

#[derive(Clone, Copy)]
pub struct Tree {
    /// Is no member itself.
    root: i32,
}

struct Living {
    pid: i32,
    parent: i32,
    group: i32,
}

fn living(pid: i32) -> Option<Living> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' '));
    let process = Living {
        pid,
        parent: fields.get(1)?.parse().ok()?,
        group: fields.get(2)?.parse().ok()?,
    };
    // A process whose first thread has ended looks like a zombie, and still has others.
    (fields[0] != "Z" || *fields.get(17)? != "1").then_some(process)
}

impl Tree {
    pub fn below(root: u32) -> Self {
        Self { root: root as i32 }
    }

    /// Reads the process table, which takes a few milliseconds.
    fn read(self) -> Vec<Living> {
        let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut others: Vec<Living> = pids
            .filter_map(|entry| living(entry.file_name().to_str()?.parse().ok()?))
            .collect();
        let (mut members, mut parents) = (Vec::new(), vec![self.root]);
        while let Some(parent) = parents.pop() {
            for child in others.extract_if(.., |other| other.parent == parent) {
                parents.push(child.pid);
                members.push(child);
            }
        }
        members
    }

    pub fn members(self) -> Vec<i32> {
        self.read().iter().map(|member| member.pid).collect()
    }

    /// A wrapper such as `timeout` or `setsid` makes a process group of its own.
    pub fn groups(self) -> Vec<Pid> {
        let groups = BTreeSet::from_iter(self.read().iter().map(|member| member.group));
        // The root's child is in the root's group for an instant.
        let groups = groups.into_iter().filter(|&group| group != self.root);
        groups.filter_map(Pid::from_raw).collect()
    }
}

/// Whether any of these processes writes its output to a pipe, as in `service | tee log`.
pub fn pipe_their_output(pids: &[i32]) -> bool {
    let mut outputs = pids
        .iter()
        .filter_map(|pid| fs::read_link(format!("/proc/{pid}/fd/1")).ok());
    outputs.any(|path| path.as_os_str().as_bytes().starts_with(b"pipe:"))
}

/// How many write calls these processes have made.
pub fn writes(pids: &[i32]) -> Option<u64> {
    let of = |pid| {
        let counts = fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
        counts
            .lines()
            .find_map(|line| line.strip_prefix("syscw: "))?
            .parse::<u64>()
            .ok()
    };
    pids.iter().filter_map(of).reduce(|a, b| a + b)
}
