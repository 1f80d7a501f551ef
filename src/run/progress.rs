//! Tells the user how the run is going: a bar on a terminal, plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::plan::estimate;
use commitbench_core::os::{locked, say};

const TICK: Duration = Duration::from_millis(500);
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// In judging the run's pace, the plan's estimate weighs as much as this share of the run.
const ESTIMATE_WEIGHT: f64 = 0.25;

pub struct Progress(Arc<Mutex<State>>);

struct State {
    bar: Option<ProgressBar>,
    doing: String,
    spoke_at: Instant,
    /// When the trials began.
    began: Option<Instant>,
    planned: usize,
    done: usize,
    reruns: usize,
    /// The estimated seconds of all the work, and of the work that is done.
    expected: f64,
    passed: f64,
    /// When the running trials began, and their estimated seconds.
    running: Option<(Instant, f64)>,
}

impl Progress {
    /// Starts a thread that updates the display until the `Progress` is dropped.
    pub fn start(doing: &str) -> Self {
        let state = Arc::new(Mutex::new(State {
            bar: None,
            doing: doing.into(),
            spoke_at: Instant::now(),
            began: None,
            planned: 0,
            done: 0,
            reruns: 0,
            expected: 0.0,
            passed: 0.0,
            running: None,
        }));
        let weak = Arc::downgrade(&state);
        std::thread::spawn(move || {
            while weak.upgrade().map(|state| locked(&state).tick()).is_some() {
                std::thread::sleep(TICK);
            }
        });
        Self(state)
    }

    /// Says how many trials are still to come. They will take about `seconds`.
    pub fn expect(&self, trials: usize, seconds: f64) {
        let state = &mut *locked(&self.0);
        (state.planned, state.expected) = (state.done + trials, state.passed + seconds);
        // A bar would draw over the lines of --verbose.
        if state.began.is_none()
            && std::io::stderr().is_terminal()
            && !tracing::enabled!(tracing::Level::INFO)
        {
            let style =
                ProgressStyle::with_template("{bar:30.cyan} {pos}/{len} trials, {wide_msg}");
            state.bar = Some(
                ProgressBar::new(0)
                    .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())),
            );
        }
        state.began.get_or_insert_with(Instant::now);
    }

    pub fn doing(&self, what: String) {
        locked(&self.0).doing = what;
    }

    /// For trials that are expected to take `seconds`. The time left falls while they run.
    pub fn running(&self, trials: &str, seconds: f64) {
        let state = &mut *locked(&self.0);
        (state.doing, state.running) =
            (format!("running {trials}"), Some((Instant::now(), seconds)));
    }

    /// For work that is not counted as a trial, and was expected to take `seconds`.
    pub fn advance(&self, seconds: f64) {
        locked(&self.0).passed += seconds;
    }

    pub fn finished(&self, name: &str, outcome: &str, seconds: f64) {
        let mut state = locked(&self.0);
        (state.done, state.passed) = (state.done + 1, state.passed + seconds);
        state.running = (state.running).map(|(began, all)| (began, (all - seconds).max(0.0)));
        state.line(&format!("{name}: {outcome}"));
    }

    pub fn rerunning(&self, name: &str) {
        let mut state = locked(&self.0);
        state.reruns += 1;
        let text = format!(
            "{name}: other work on the machine disturbed it, so it will run again (rerun {})",
            state.reruns
        );
        state.line(&text);
    }

    /// Takes the bar away, so that the results can be printed.
    pub fn clear(&self) {
        let mut state = locked(&self.0);
        state
            .bar
            .take()
            .iter()
            .for_each(ProgressBar::finish_and_clear);
        (state.began, state.doing) = (None, "writing the report and cleaning up".into());
        state.spoke_at = Instant::now();
    }
}

impl State {
    fn time_left(&self) -> Option<String> {
        let elapsed = self.began?.elapsed().as_secs_f64();
        let under_way =
            (self.running).map_or(0.0, |(began, all)| began.elapsed().as_secs_f64().min(all));
        let left = seconds_left(self.expected, self.passed + under_way, elapsed);
        Some(format!(
            "{} left",
            estimate::words(Duration::from_secs_f64(left))
        ))
    }

    fn line(&mut self, text: &str) {
        if self.bar.is_none() {
            match self.time_left() {
                Some(left) => say(format_args!(
                    "[{}/{}] {text} ({left})",
                    self.done, self.planned
                )),
                None => say(text),
            }
            self.spoke_at = Instant::now();
        }
    }

    fn tick(&mut self) {
        if let Some(bar) = &self.bar {
            let reruns = match self.reruns {
                0 => String::new(),
                reruns => format!("{reruns} run again, "),
            };
            bar.set_length(self.planned as u64);
            bar.set_position(self.done as u64);
            bar.set_message(format!(
                "{reruns}{}  {}",
                self.time_left().unwrap_or_default(),
                self.doing
            ));
        } else if self.spoke_at.elapsed() > LONGEST_SILENCE {
            self.line(&format!("still {}", self.doing));
        }
    }
}

/// What is left of the estimate, at the pace that the run has really kept.
fn seconds_left(expected: f64, passed: f64, elapsed: f64) -> f64 {
    let trusted = (ESTIMATE_WEIGHT * expected).max(1.0);
    (expected - passed).max(0.0) * (elapsed + trusted) / (passed + trusted)
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_time_left_follows_the_real_pace() {
        let left = |elapsed| super::seconds_left(100.0, 50.0, elapsed).round();
        assert_eq!([left(50.0), left(100.0), left(25.0)], [50.0, 83.0, 33.0]);
    }
}
