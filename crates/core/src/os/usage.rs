//! What a child process has used.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use procfs::process::Process;

/// A parent may have left SIGCHLD ignored. The kernel would then reap our children itself, and
/// nobody could learn how they ended.
pub fn keep_exit_statuses() {
    // SAFETY: this installs no handler. It only puts back the default.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Reaps the child if it has ended, giving its status and CPU time. A child that cannot be waited
/// for counts as failed.
pub fn try_reap(pid: u32) -> Option<(ExitStatus, Option<Duration>)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is valid, and `wait4` only writes to
    // the two locals. The standard library has no way to learn one child's CPU time.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (
            libc::wait4(pid as i32, &mut status, libc::WNOHANG, &mut usage),
            usage,
        )
    };
    let time = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
    match reaped {
        0 => None,
        ..0 => Some((ExitStatus::from_raw(255 << 8), None)),
        _ => Some((
            ExitStatus::from_raw(status),
            Some(time(usage.ru_utime) + time(usage.ru_stime)),
        )),
    }
}

/// Resident anonymous memory of a process and its descendants.
///
/// `ru_maxrss` would count the mapped ledger, and the parent's memory from before `exec`.
pub fn anonymous_memory(pid: u32) -> Option<u64> {
    let kilobytes = Process::new(pid as i32).ok()?.status().ok()?.rssanon?;
    Some(1024 * kilobytes + memory_below(pid).unwrap_or(0))
}

/// That of its descendants alone.
pub fn memory_below(pid: u32) -> Option<u64> {
    let main_thread = Process::new(pid as i32).ok()?.task_main_thread().ok()?;
    let children = main_thread.children().ok()?.into_iter();
    children.filter_map(anonymous_memory).reduce(|a, b| a + b)
}
