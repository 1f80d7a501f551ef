//! How busy commitbench and the machine were during a trial, and whether either stood still.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::history::Load;
use commitbench_core::os::clock;
use commitbench_core::os::machine::{self, Ticks};
use commitbench_core::time::{Nanos, nanos};

/// A shorter trial gets no readings, since the kernel counts busy time in steps of 10 ms.
const SHORTEST_TRIAL: Nanos = 200_000_000;
/// A thread wakes this often, and adds up how late it woke.
const WAKE_INTERVAL: Duration = Duration::from_millis(10);
/// A thread that wakes later than this was paused, and not merely waiting for a core.
const LONGEST_WAIT_FOR_A_CORE: Nanos = 25_000_000;

#[derive(Default)]
struct Lateness {
    paused: Nanos,
    waiting: Nanos,
}

/// Readings at the start of a trial.
pub struct LoadMonitor {
    at: Nanos,
    own_cpu: Nanos,
    machine: Option<Ticks>,
    /// Dropping this ends the thread.
    running: Sender<()>,
    thread: JoinHandle<Lateness>,
}

impl LoadMonitor {
    pub fn start() -> Self {
        let (running, ended) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let (mut sum, mut before, mut goes_on) = (Lateness::default(), clock::now(), true);
            while goes_on {
                goes_on = ended.recv_timeout(WAKE_INTERVAL) == Err(RecvTimeoutError::Timeout);
                let now = clock::now();
                let late = (now - std::mem::replace(&mut before, now))
                    .saturating_sub(nanos(WAKE_INTERVAL));
                match late > LONGEST_WAIT_FOR_A_CORE {
                    true => sum.paused += late,
                    false => sum.waiting += late,
                }
            }
            sum
        });
        Self {
            at: clock::now(),
            own_cpu: clock::process_cpu(),
            machine: machine::ticks(),
            running,
            thread,
        }
    }

    pub fn stop(self) -> Option<Load> {
        drop(self.running);
        let Lateness { paused, waiting } = self.thread.join().ok()?;
        let (time, ticks) = (clock::now() - self.at, self.machine.zip(machine::ticks()));
        let share =
            |part: fn(Ticks) -> u64| ticks.map(|(before, now)| now.share_since(before, part));
        (time >= SHORTEST_TRIAL).then(|| Load {
            harness: (clock::process_cpu() - self.own_cpu) as f64 / time as f64,
            machine: share(|ticks| ticks.busy),
            steal: share(|ticks| ticks.stolen),
            paused: paused as f64 / time as f64,
            waiting: waiting as f64 / time as f64,
            cores: machine::cores(),
        })
    }
}
