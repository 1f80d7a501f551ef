//! The flags that `run` and `report` share: a title, and what to choose by.

use anyhow::Result;
use clap::Args;

use super::values::{self};
use crate::saved::results::{Limits, Month, ScenarioInfo};
use commitbench_core::error::refuse;
use commitbench_core::flags::values::count;
use commitbench_core::time::HumanDuration;

const HEADING: &str = "Which limits a strategy must meet (exit status 3 if none does)";
const MONTH: &str = "How often you deploy and crash";

#[derive(Args, Clone)]
pub struct Judging {
    /// Duplicates allowed per crash or deploy
    #[arg(long, help_heading = HEADING, value_name = "N", value_parser = count::<u64>(0..=u64::MAX))]
    max_duplicates: Option<u64>,
    /// The most records that may be lost in one trial
    #[arg(long, help_heading = HEADING, value_name = "N", value_parser = count::<u64>(0..=u64::MAX))]
    max_lost: Option<u64>,
    /// The lowest acceptable throughput, in records a second
    #[arg(long, help_heading = HEADING, value_name = "RATE", value_parser = values::rate)]
    min_throughput: Option<f64>,
    /// Highest acceptable p99 latency
    #[arg(long, help_heading = HEADING, value_name = "TIME")]
    max_p99: Option<HumanDuration>,
    /// The number of deploys per month. The report then shows duplicates a month, and uses them to rank the strategies
    #[arg(long, help_heading = MONTH, value_name = "N", value_parser = values::per_month)]
    deploys: Option<f64>,
    /// The number of consumer crashes per month. If you give only one of these two flags, the other is 0
    #[arg(long, help_heading = MONTH, value_name = "N", value_parser = values::per_month)]
    crashes: Option<f64>,
    /// A title for the report
    #[arg(long, help_heading = super::flags::RUN, value_name = "TEXT", value_parser = commitbench_core::flags::values::title)]
    pub title: Option<String>,
}

impl Judging {
    pub fn limits_p99(&self) -> bool {
        self.max_p99.is_some()
    }

    /// This month over a `saved` one. A fault that no scenario would measure is refused.
    pub fn month(
        &self,
        saved: Option<Month>,
        scenarios: &[ScenarioInfo],
        is_group: bool,
    ) -> Result<Option<Month>> {
        let has = |name: &str| scenarios.iter().any(|scenario| scenario.name == name);
        let deploy = if is_group || has("rolling-restart") {
            "rolling-restart"
        } else {
            "restart"
        };
        for (times, flag, scenario) in [
            (self.deploys, "--deploys", deploy),
            (self.crashes, "--crashes", "crash"),
        ] {
            if times > Some(0.0) && !has(scenario) {
                refuse!(
                    "no scenario of the run measures the duplicates that {flag} multiplies. Run with --scenario {scenario} too."
                );
            }
        }
        let earlier = saved.unwrap_or_default();
        let given = self.deploys.or(self.crashes).map(|_| Month {
            deploys: self.deploys.unwrap_or(earlier.deploys),
            crashes: self.crashes.unwrap_or(earlier.crashes),
        });
        Ok(given.or(saved))
    }

    /// These limits over `saved` ones. One that no scenario would measure is refused.
    pub fn limits(&self, saved: &Limits, scenarios: &[ScenarioInfo]) -> Result<Limits> {
        let has = |name: &str| scenarios.iter().any(|scenario| scenario.name == name);
        let has_faults = scenarios.iter().any(|scenario| scenario.fault.is_some());
        for (is_set, is_measured, flag, scenario) in [
            (
                self.max_duplicates.is_some(),
                has_faults,
                "--max-duplicates",
                "crash",
            ),
            (self.max_lost.is_some(), has_faults, "--max-lost", "crash"),
            (
                self.min_throughput.is_some(),
                has("steady"),
                "--min-throughput",
                "steady",
            ),
            (self.max_p99.is_some(), has("paced"), "--max-p99", "paced"),
        ] {
            if is_set && !is_measured {
                refuse!(
                    "no scenario of the run measures what {flag} limits. Run with --scenario {scenario} too."
                );
            }
        }
        Ok(Limits {
            max_duplicates: self.max_duplicates.or(saved.max_duplicates),
            max_lost: self.max_lost.or(saved.max_lost),
            min_throughput: self.min_throughput.or(saved.min_throughput),
            max_p99: self.max_p99.or(saved.max_p99),
        })
    }
}
