//! How busy the harness and the machine were during a trial, and whether either stood still.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::history::Load;
use crate::model::time::{Nanos, nanos};
use crate::os::clock;
use crate::os::machine::{self, Ticks};

/// The kernel counts busy time in steps of 10 ms.
const SHORTEST: Nanos = 200_000_000;
const BEAT: Duration = Duration::from_millis(10);
/// A beat that is later than this was paused, and not merely waiting its turn for a core.
const LATE: Nanos = 25_000_000;

#[derive(Default)]
struct Lateness {
    paused: Nanos,
    waiting: Nanos,
}

/// Readings at the start of a trial.
pub struct Gauge {
    at: Nanos,
    own_cpu: Nanos,
    machine: Option<Ticks>,
    /// Hanging up ends the thread, which gives how late its beats were.
    running: Sender<()>,
    beats: JoinHandle<Lateness>,
}

impl Gauge {
    pub fn start() -> Self {
        let (running, ended) = mpsc::channel();
        let beats = std::thread::spawn(move || {
            let (mut sum, mut before, mut goes_on) = (Lateness::default(), clock::now(), true);
            while goes_on {
                goes_on = ended.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout);
                let now = clock::now();
                let late = (now - std::mem::replace(&mut before, now)).saturating_sub(nanos(BEAT));
                match late > LATE {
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
            beats,
        }
    }

    pub fn stop(self) -> Option<Load> {
        drop(self.running);
        let Lateness { paused, waiting } = self.beats.join().ok()?;
        let (time, ticks) = (clock::now() - self.at, self.machine.zip(machine::ticks()));
        let share =
            |part: fn(Ticks) -> u64| ticks.map(|(before, now)| now.share_since(before, part));
        (time >= SHORTEST).then(|| Load {
            harness: (clock::process_cpu() - self.own_cpu) as f64 / time as f64,
            machine: share(|ticks| ticks.busy),
            steal: share(|ticks| ticks.stolen),
            paused: paused as f64 / time as f64,
            waiting: waiting as f64 / time as f64,
            cores: machine::cores(),
        })
    }
}
