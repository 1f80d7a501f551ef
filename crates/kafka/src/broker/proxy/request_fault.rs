//! A fault on one kind of request of the group protocol, as `--request-fault` writes it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use commitbench_core::chance::chance;
use commitbench_core::suggest::did_you_mean;
use commitbench_core::time::HumanDuration;

const LONGEST_DELAY: HumanDuration = HumanDuration::millis(600_000);

/// Each has the number that the protocol gives it.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum GroupRequest {
    OffsetCommit = 8,
    OffsetFetch = 9,
    FindCoordinator = 10,
    JoinGroup = 11,
    Heartbeat = 12,
    LeaveGroup = 13,
    SyncGroup = 14,
    TxnOffsetCommit = 28,
    ConsumerGroupHeartbeat = 68,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// With this Kafka error. The broker never sees the request.
    Reject(String),
    /// The broker applies it at once, and is this late with its answer and with the next request.
    Delay(HumanDuration),
    /// The broker applies it, and the connection ends before the answer.
    DropAnswer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Which {
    Every,
    /// Counted from 1 among a trial's requests of that kind.
    Numbers(Vec<u64>),
    Percent(f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RequestFault {
    pub request: GroupRequest,
    pub action: Action,
    pub which: Which,
}

impl RequestFault {
    pub fn strikes(&self, seed: u64, number: u64) -> bool {
        match &self.which {
            Which::Every => true,
            Which::Numbers(numbers) => numbers.contains(&number),
            Which::Percent(percent) => 100.0 * chance(seed, number) < *percent,
        }
    }

    pub fn delay(&self) -> Option<HumanDuration> {
        match self.action {
            Action::Delay(time) => Some(time),
            _ => None,
        }
    }
}

impl FromStr for RequestFault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, rest) = text
            .split_once(':')
            .ok_or("write REQUEST:ACTION, such as OffsetCommit:delay=200ms")?;
        let request = name.trim().replace(['-', '_'], "").parse().map_err(|_| {
            let names = GroupRequest::VARIANTS;
            format!(
                "write one of {} before the colon.{}",
                names.join(", "),
                did_you_mean(name, names.iter().copied())
            )
        })?;
        let (action, which) = rest
            .split_once('@')
            .map_or((rest, None), |(action, which)| (action, Some(which)));
        let action = match action.trim().split_once('=') {
            None if action.trim() == "drop-answer" => Action::DropAnswer,
            None if action.trim() == "reject" => Action::Reject(usual_error(request).into()),
            Some(("reject", error)) => Action::Reject(error.into()),
            Some(("delay", time)) => match time.parse()? {
                time if time <= LONGEST_DELAY => Action::Delay(time),
                _ => return Err(format!("write a delay of at most {LONGEST_DELAY}")),
            },
            _ => {
                return Err(
                    "write reject, reject=ERROR, delay=TIME or drop-answer after the colon".into(),
                );
            }
        };
        let which = which.map_or(Some(Which::Every), parse_which);
        let which =
            which.ok_or("write numbers from 1 or a share after the @, such as @3,6 or @30%")?;
        Ok(Self {
            request,
            action,
            which,
        })
    }
}

/// What Kafka answers while a coordinator is on its way.
fn usual_error(request: GroupRequest) -> &'static str {
    match request {
        GroupRequest::FindCoordinator | GroupRequest::SyncGroup | GroupRequest::Heartbeat => {
            "COORDINATOR_NOT_AVAILABLE"
        }
        _ => "COORDINATOR_LOAD_IN_PROGRESS",
    }
}

fn parse_which(text: &str) -> Option<Which> {
    match text.trim().strip_suffix('%') {
        Some(percent) => percent
            .parse()
            .ok()
            .filter(|percent| (0.0..=100.0).contains(percent))
            .map(Which::Percent),
        None => {
            let number = |word: &str| word.trim().parse().ok().filter(|&number| number > 0);
            text.split(',')
                .map(number)
                .collect::<Option<_>>()
                .map(Which::Numbers)
        }
    }
}

impl fmt::Display for RequestFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            Action::Reject(error) => write!(f, "{}:reject={error}", self.request),
            Action::Delay(time) => write!(f, "{}:delay={time}", self.request),
            Action::DropAnswer => write!(f, "{}:drop-answer", self.request),
        }?;
        match &self.which {
            Which::Every => Ok(()),
            Which::Numbers(numbers) => write!(
                f,
                "@{}",
                Vec::from_iter(numbers.iter().map(u64::to_string)).join(",")
            ),
            Which::Percent(percent) => write!(f, "@{percent}%"),
        }
    }
}

impl TryFrom<String> for RequestFault {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<RequestFault> for String {
    fn from(fault: RequestFault) -> Self {
        fault.to_string()
    }
}
