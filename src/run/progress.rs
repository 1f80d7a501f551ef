//! Tells the user how the run is going: a bar on a terminal, plain lines elsewhere.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::os::say;
use crate::plan::Case;
use crate::saved::trial::Trial;

pub struct Progress {
    bar: Option<ProgressBar>,
    planned: usize,
    done: usize,
    reruns: usize,
}

impl Progress {
    pub fn new(planned: usize) -> Self {
        // A bar would draw over the lines of --verbose.
        let bar = (std::io::stderr().is_terminal() && !tracing::enabled!(tracing::Level::INFO))
            .then(|| {
                let style = ProgressStyle::with_template(
                    "{bar:30.cyan} {pos}/{len} trials{prefix}, {elapsed}  {wide_msg}",
                );
                let bar = ProgressBar::new(planned as u64)
                    .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
                bar.enable_steady_tick(Duration::from_millis(500));
                bar
            });
        Self {
            bar,
            planned,
            done: 0,
            reruns: 0,
        }
    }

    pub fn starting(&self, case: Case) {
        self.bar.iter().for_each(|bar| bar.set_message(case.name()));
    }

    pub fn finished(&mut self, case: Case, trial: &Trial) {
        self.done += 1;
        self.show(case, trial.reason.as_deref().unwrap_or("ok"));
    }

    pub fn rerunning(&mut self, case: Case) {
        self.reruns += 1;
        self.show(
            case,
            &format!("disturbed, so it will run again (rerun {})", self.reruns),
        );
    }

    fn show(&self, case: Case, outcome: &str) {
        let Some(bar) = &self.bar else {
            return say(format_args!(
                "[{}/{}] {}: {outcome}",
                self.done,
                self.planned,
                case.name()
            ));
        };
        bar.set_position(self.done as u64);
        if self.reruns > 0 {
            bar.set_prefix(format!(", {} run again", self.reruns));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
