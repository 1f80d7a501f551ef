//! Tells the user how the run is going: a bar on a terminal, plain lines elsewhere.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::model::results::Client;
use crate::model::trial::Trial;
use crate::os::say;

fn name(strategy: &str, client: Client) -> String {
    format!(
        "{strategy}{}",
        if client == Client::Java {
            " (Java)"
        } else {
            ""
        }
    )
}

pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new(trials: usize) -> Self {
        Self(std::io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template(
                "{bar:30.cyan} {pos}/{len} trials, {elapsed}  {wide_msg}",
            );
            let bar = ProgressBar::new(trials as u64)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            bar.enable_steady_tick(Duration::from_millis(500));
            bar
        }))
    }

    pub fn doing(&self, what: &str) {
        if let Some(bar) = &self.0 {
            bar.set_message(what.to_owned());
        }
    }

    pub fn finished(&self, trial: &Trial, done: usize, planned: usize) {
        match &self.0 {
            Some(bar) => bar.set_position(done as u64),
            None => {
                let outcome = trial.reason.as_deref().unwrap_or("ok");
                say(format_args!(
                    "[{done}/{planned}] {} under {}: {outcome}",
                    name(&trial.strategy, trial.client),
                    trial.scenario
                ));
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.0 {
            bar.finish_and_clear();
        }
    }
}
