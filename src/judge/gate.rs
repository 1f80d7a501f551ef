//! The answer of `verify`: the claim's verdict and the limits together.

use commitbench_core::exit::Exit;

use super::cell::{Design, Summary};
use super::duplicates::Worst;
use super::limits::{Limit, judge_count};
use super::verdict::Verdict;
use crate::saved::results::Results;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Answer {
    Skipped,
    Held,
    Unknown,
    Failed,
}

impl Answer {
    pub fn on_count(worst: Option<Worst>, most: u64) -> Self {
        match judge_count(worst, most) {
            Ok(over) if over.excess > 1.0 => Self::Failed,
            Ok(_) => Self::Held,
            Err(_) => Self::Unknown,
        }
    }
}

impl Design<'_> {
    pub fn claim_answer(self) -> Answer {
        match self.verdict() {
            Some(Verdict::Held) => Answer::Held,
            Some(Verdict::Refuted(..)) => Answer::Failed,
            Some(Verdict::Unknown(_)) | None => Answer::Unknown,
        }
    }

    pub fn limits_answer(self) -> Answer {
        self.answer_on(|_| true)
    }

    /// The answer on some of the limits.
    pub fn answer_on(self, is_wanted: impl Fn(Limit) -> bool) -> Answer {
        let misses = self.misses().filter(|miss| is_wanted(miss.limit));
        let answers = misses.map(|miss| miss.found.map_or(Answer::Unknown, |_| Answer::Failed));
        answers.max().unwrap_or(Answer::Held)
    }

    pub fn answer(self) -> Answer {
        self.claim_answer().max(self.limits_answer())
    }
}

pub fn answer(results: &Results) -> Answer {
    let cells = Summary::of_cells(results);
    let answers = cells.iter().flat_map(Summary::designs).map(Design::answer);
    answers.max().unwrap_or(Answer::Unknown)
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
