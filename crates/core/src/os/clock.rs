//! One clock for the supervisor and its workers, so that their times compare.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::time::Nanos;

#[inline]
pub fn now() -> Nanos {
    read(ClockId::Monotonic)
}

pub fn process_cpu() -> Nanos {
    read(ClockId::ProcessCPUTime)
}

/// Processor time that this thread has used.
pub fn thread_cpu() -> Nanos {
    read(ClockId::ThreadCPUTime)
}

#[inline]
fn read(clock: ClockId) -> Nanos {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn sleep_until(instant: Nanos) {
    if let Some(left) = instant.checked_sub(now()) {
        std::thread::sleep(Duration::from_nanos(left));
    }
}

/// Linux lets every sleep run 50 µs over, which shows in handler times and added round trips.
/// Threads and children started afterwards inherit the setting.
pub fn reduce_timer_slack() {
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZeroU64::new(1));
}
