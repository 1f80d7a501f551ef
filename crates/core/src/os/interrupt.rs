//! Ctrl-C and its kin, as a flag that every wait checks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::Interrupted;

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// The first signal asks for an orderly stop. A second Ctrl-C exits at once.
pub fn install() -> Result<()> {
    flag::register_conditional_shutdown(SIGINT, 130, Arc::clone(&RAISED))?;
    // `nohup` ignores SIGHUP before it starts a program, and a handler would undo that.
    let ignored = procfs::process::Process::myself()?.status()?.sigign;
    let hang_up = (ignored & 1 << (SIGHUP - 1) == 0).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
        flag::register(signal, Arc::clone(&RAISED))?;
    }
    Ok(())
}

pub fn check() -> Result<(), Interrupted> {
    if RAISED.load(Ordering::Relaxed) {
        Err(Interrupted)
    } else {
        Ok(())
    }
}

/// Tries `attempt` until it gives a value, or `None` once `limit` has passed.
pub fn retry<T>(
    limit: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let started = Instant::now();
    loop {
        check()?;
        let value = attempt()?;
        if value.is_some() || started.elapsed() > limit {
            return Ok(value);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
