//! Finds all of a program's processes, on Linux. A wrapper such as `timeout` or `setsid` leaves
//! the process group that it was started in, and a daemon leaves its parent too.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use rustix::process::Pid;

use super::locked;

/// Every process of a tree inherits this variable, with a value that no other tree has.
pub const MARK: &str = "COMMITBENCH_TREE";
/// Shell code that kills the tree whose mark is `$1`.
pub const KILL_MARKED: &str = r#"for file in $(grep -lsaF "COMMITBENCH_TREE=$1" /proc/[0-9]*/environ); do
    pid=${file#/proc/}; pid=${pid%/*}; kill -s KILL -- "-$pid" "$pid"; done"#;

pub struct Tree {
    /// Leads the group that the program was started in, and is no part of the program.
    leader: i32,
    mark: Vec<u8>,
    /// The other groups that its processes were in when last looked at.
    groups: Mutex<BTreeSet<i32>>,
}

struct Living {
    pid: i32,
    parent: i32,
    group: i32,
    started: u64,
}

fn living(pid: i32) -> Option<Living> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' '));
    let process = Living {
        pid,
        parent: fields.get(1)?.parse().ok()?,
        group: fields.get(2)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
    };
    (fields[0] != "Z").then_some(process)
}

impl Tree {
    pub fn new(leader: u32, mark: &OsStr) -> Self {
        Self {
            leader: leader as i32,
            mark: [MARK.as_bytes(), b"=", mark.as_bytes()].concat(),
            groups: Mutex::default(),
        }
    }

    /// Reads the process table, which takes a few milliseconds.
    pub fn members(&self) -> Vec<i32> {
        let since = living(self.leader).map_or(0, |leader| leader.started);
        let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut recent: Vec<Living> = pids
            .filter_map(|entry| living(entry.file_name().to_str()?.parse().ok()?))
            .filter(|process| process.started >= since && process.pid != self.leader)
            .collect();
        recent.sort_by_key(|process| (process.started, process.pid));
        let (known, mut groups, mut members) =
            (locked(&self.groups).clone(), BTreeSet::new(), Vec::new());
        for Living {
            pid, parent, group, ..
        } in recent
        {
            if group == self.leader
                || known.contains(&group)
                || members.contains(&parent)
                || self.is_marked(pid)
            {
                members.push(pid);
                groups.extend((group != self.leader).then_some(group));
            }
        }
        *locked(&self.groups) = groups;
        members
    }

    fn is_marked(&self, pid: i32) -> bool {
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        variables
            .split(|&byte| byte == 0)
            .any(|variable| variable == self.mark)
    }

    /// As of the last call of [`Self::members`].
    pub fn other_groups(&self) -> Vec<Pid> {
        Vec::from_iter(
            locked(&self.groups)
                .iter()
                .filter_map(|&group| Pid::from_raw(group)),
        )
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
