//! The one async runtime, for the proxy and the admin client.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use tokio::runtime::Runtime;

use super::clock;
use crate::time::Nanos;

pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
    });
    RUNTIME
        .as_ref()
        .map_err(|error| anyhow!("cannot start the async runtime: {error}"))
}

/// Tokio's timer rounds up to whole milliseconds, which would turn a 2 ms round trip into 4. With
/// a timerfd the kernel wakes the runtime's own thread, with no other thread to wake first.
pub async fn wait_until(until: Nanos) -> std::io::Result<()> {
    use rustix::time::*;
    use tokio::net::unix::pipe::Receiver;

    if clock::now() >= until {
        return Ok(());
    }
    let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
    let once = Itimerspec {
        it_interval: Timespec::default(),
        it_value: Timespec {
            tv_sec: (until / 1_000_000_000) as _,
            tv_nsec: (until % 1_000_000_000) as _,
        },
    };
    timerfd_settime(&timer, TimerfdTimerFlags::ABSTIME, &once)?;
    // A timer becomes readable as a pipe does.
    Receiver::from_owned_fd_unchecked(timer)?.readable().await
}
