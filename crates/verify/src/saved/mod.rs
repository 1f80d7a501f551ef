//! A verdict as `results.json` holds it. Its explanations are text, so that a later release shows
//! what this one concluded.

mod version1;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use commitbench_core::exit::Exit;
use commitbench_core::format::count;
use commitbench_core::guarantee::Guarantee;
use commitbench_core::os::machine::Machine;
use commitbench_core::shell::quote;
use commitbench_kafka::broker::info::BrokerInfo;

pub const FILE_NAME: &str = "results.json";
/// Version 1 is the benchmark's format, in which earlier releases saved verdicts too.
pub const FORMAT_VERSION: u32 = 2;
const LARGEST_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub format_version: u32,
    pub commitbench_version: String,
    pub started_at: String,
    pub title: Option<String>,
    pub seed: u64,
    /// The service's command, without its secrets.
    pub service: String,
    /// The command that repeats the run.
    pub command: String,
    /// Whether a value that may be secret is left out of it.
    pub lacks_private_values: bool,
    pub broker: BrokerInfo,
    pub machine: Machine,
    pub claim: Guarantee,
    pub limits: Limits,
    pub scenarios: Vec<ScenarioResult>,
    #[serde(default)]
    pub coverage: Vec<Row>,
    /// The default scenarios that `--scenario` or `--skip` left out.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// Why the claim cannot be said to hold, apart from what any one scenario could not tell.
    pub doubts: Vec<String>,
    /// One for each way in which the claim was refuted, the clearest first.
    pub explanations: Vec<Explanation>,
    /// What else the service was seen to do.
    pub notes: Vec<String>,
    pub not_tried: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Limits {
    pub max_duplicates: Option<u64>,
    pub max_lost: Option<u64>,
    /// Limits on rate and latency, as an earlier release judged them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub on_time: Vec<(Answer, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct ScenarioResult {
    pub name: String,
    pub summary: String,
    pub outcome: Outcome,
    /// Those that had their effects, in all of its trials.
    pub records: u64,
    pub commits: u64,
    /// In its worst trial.
    pub lost: u64,
    /// After its worst fault.
    pub duplicates: u64,
    /// Whether `--max-duplicates` applies. Other scenarios upset commits on purpose.
    pub limits_duplicates: bool,
}

/// A kind of request that the service makes, with the names of the ways in which it can fail.
#[derive(Default, Serialize, Deserialize)]
pub struct Row {
    pub dependency: String,
    pub request: String,
    pub tried: Vec<String>,
    /// By the user.
    pub skipped: Vec<String>,
    pub missed: Vec<String>,
}

impl Row {
    /// Why this keeps the claim from holding, if it does.
    pub fn doubt(&self) -> Option<String> {
        let Self {
            dependency,
            request,
            missed,
            ..
        } = self;
        let name = request.split(',').next().unwrap_or_default();
        (!missed.is_empty()).then(|| {
            format!(
                "The service sent {request} to {dependency}, but too rarely to inject these failures: {}. Raise --stall to wait longer. If that request cannot cause a loss, add --skip {}.",
                missed.join(", "),
                quote(name)
            )
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Held,
    Refuted,
    /// Each with its reason.
    Unknown(String),
    NotTried(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    pub scenario: String,
    /// What the history shows.
    pub cause: String,
    /// Times, and what happened at each.
    pub timeline: Vec<(String, String)>,
    pub advice: Vec<String>,
    /// The folder that holds the trial's history and the service's output.
    pub evidence: Option<String>,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Skipped,
    Held,
    Unknown,
    Failed,
}

impl From<Answer> for Exit {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Held => Self::Ran,
            Answer::Failed => Self::Unmet,
            Answer::Unknown | Answer::Skipped => Self::Failed,
        }
    }
}

impl Results {
    /// Every reason why the claim cannot be said to hold, each once.
    pub fn all_doubts(&self) -> Vec<&str> {
        let own = self
            .scenarios
            .iter()
            .filter_map(|scenario| match &scenario.outcome {
                Outcome::Unknown(reason) => Some(reason),
                _ => None,
            });
        let mut all = Vec::new();
        for doubt in self.doubts.iter().chain(own).map(String::as_str) {
            all.extend((!all.contains(&doubt)).then_some(doubt));
        }
        all
    }

    pub fn claim_answer(&self) -> Answer {
        if (self.scenarios.iter()).any(|scenario| scenario.outcome == Outcome::Refuted) {
            Answer::Failed
        } else if self.all_doubts().is_empty() {
            Answer::Held
        } else {
            Answer::Unknown
        }
    }

    pub fn most_lost(&self) -> Option<u64> {
        self.tried().map(|scenario| scenario.lost).max()
    }

    /// In the scenarios that `--max-duplicates` applies to.
    pub fn most_duplicates(&self) -> Option<u64> {
        let limited = self.tried().filter(|scenario| scenario.limits_duplicates);
        limited.map(|scenario| scenario.duplicates).max()
    }

    fn tried(&self) -> impl Iterator<Item = &ScenarioResult> {
        (self.scenarios.iter()).filter(|scenario| !matches!(scenario.outcome, Outcome::NotTried(_)))
    }

    /// For each limit: its answer, and a sentence.
    pub fn limit_answers(&self) -> Vec<(Answer, String)> {
        let counts = [
            (
                "--max-duplicates",
                self.limits.max_duplicates,
                self.most_duplicates(),
                "one fault duplicated",
            ),
            (
                "--max-lost",
                self.limits.max_lost,
                self.most_lost(),
                "one trial lost",
            ),
        ];
        let judged = counts.into_iter().filter_map(|(flag, limit, found, what)| {
            let (limit, is_sure) = (limit?, self.claim_answer() != Answer::Unknown);
            Some(match found {
                Some(found) if found > limit => {
                    (Answer::Failed, format!("{flag} {limit} is not met: {what} {}.", count(found)))
                }
                Some(_) if is_sure => (Answer::Held, format!("{flag} {limit} is met.")),
                Some(_) => (Answer::Unknown, format!("{flag} {limit} cannot be judged while evidence is missing.")),
                None => (Answer::Unknown, format!("No scenario that ran shows whether {flag} {limit} is met. Add --scenario crash-aimed.")),
            })
        });
        judged.chain(self.limits.on_time.clone()).collect()
    }

    pub fn answer(&self) -> Answer {
        let limits = self.limit_answers().into_iter().map(|(answer, _)| answer);
        limits.fold(self.claim_answer(), Answer::max)
    }
}

/// `path` is a run's folder, or its `results.json`.
fn file_in(path: &Path) -> PathBuf {
    match path.is_dir() {
        true => path.join(FILE_NAME),
        false => path.into(),
    }
}

/// `None` unless the file is a verdict. The benchmark says what is wrong with any other.
pub fn load(path: &Path) -> Result<Option<Results>> {
    let path = file_in(path);
    let is_fit = (path.metadata()).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_BYTES);
    let bytes = is_fit
        .then(|| std::fs::read(&path).ok())
        .flatten()
        .unwrap_or_default();
    let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let results = match json["format_version"].as_u64() {
        Some(1) if json["gate"].is_object() => version1::upgrade(json).map(|results| Results {
            format_version: 1,
            ..results
        }),
        Some(2) if json["claim"].is_string() => serde_json::from_value(json).map_err(Into::into),
        _ => return Ok(None),
    };
    let damaged = || {
        format!(
            "{} is damaged. Copy it again from its source, or repeat the run",
            path.display()
        )
    };
    results.map(Some).with_context(damaged)
}
