//! The hardware that a run's figures belong to.

use std::path::Path;

use procfs::process::Process;
use procfs::{CpuInfo, Current, CurrentSI, KernelStats, Meminfo};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    pub os: String,
    pub arch: String,
    pub cpu: Option<String>,
    pub cores: usize,
    pub memory_bytes: Option<u64>,
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn describe() -> Machine {
    Machine {
        os: std::env::consts::OS.into(),
        arch: std::env::consts::ARCH.into(),
        cpu: CpuInfo::current()
            .ok()
            .and_then(|info| info.model_name(0).map(String::from)),
        cores: cores(),
        memory_bytes: Meminfo::current().ok().map(|info| info.mem_total),
    }
}

/// How many more programs that need so many bytes each can start. A quarter of the free memory is left for them to grow.
pub fn room_for(bytes: u64) -> u64 {
    let free = Meminfo::current().ok().and_then(|info| info.mem_available);
    let free = free.into_iter().chain(left_in_cgroups()).min();
    (free.unwrap_or(u64::MAX) / 4 * 3 / bytes.max(1)).max(1)
}

/// Under each memory limit of a container or a service, in version 2 or 1 of cgroups. Cached files can make room.
fn left_in_cgroups() -> Vec<u64> {
    let left = |folder: &Path, limit: &str, used: &str| {
        let read = |name| std::fs::read_to_string(folder.join(name)).ok();
        let (limit, stat) = (
            read(limit)?.trim().parse::<u64>().ok()?,
            read("memory.stat")?,
        );
        let used = stat
            .lines()
            .find_map(|line| line.strip_prefix(used)?.parse().ok())?;
        Some(limit.saturating_sub(used))
    };
    let own = Process::myself().and_then(|process| process.cgroups());
    let mut all = Vec::new();
    for group in own.into_iter().flatten() {
        for path in Path::new(group.pathname.trim_start_matches('/')).ancestors() {
            all.extend(left(
                &Path::new("/sys/fs/cgroup").join(path),
                "memory.max",
                "anon ",
            ));
            all.extend(left(
                &Path::new("/sys/fs/cgroup/memory").join(path),
                "memory.limit_in_bytes",
                "total_rss ",
            ));
        }
    }
    all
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

pub fn ticks() -> Option<Ticks> {
    let cpu = KernelStats::current().ok()?.total;
    let stolen = cpu.steal?;
    let busy = cpu.user + cpu.nice + cpu.system + cpu.irq? + cpu.softirq? + stolen;
    Some(Ticks {
        busy,
        stolen,
        total: busy + cpu.idle + cpu.iowait?,
    })
}

/// Raises the limit on open files as far as is allowed and useful, and gives the new limit.
pub fn allow_many_files() -> u64 {
    use rustix::process::{Resource, getrlimit, setrlimit};
    const USEFUL: u64 = 65_536;
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(USEFUL);
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, limit);
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
