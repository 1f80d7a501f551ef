//! What happened in one trial, and nothing that was concluded from it.

use serde::{Deserialize, Serialize};

use crate::expected::Expected;
use commitbench_core::ids::{Ids, MALFORMED};
use commitbench_core::record::{Position, RecordId, Settled};
use commitbench_core::time::Nanos;
use commitbench_kafka::broker::proxy::{ConsumerRequest, Seen};
use commitbench_service::sink::{Kind, RequestOutcome};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    #[serde(flatten)]
    pub setup: Setup,
    /// What the Kafka proxy learnt about the service's client.
    pub seen: Seen,
    /// In the order of their times.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Entry>,
}

/// What was fixed before the trial began.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    pub ids: Ids,
    /// By partition: the offset of the trial's first record.
    pub first_offsets: Vec<i64>,
    /// Whether the group begins with no valid offsets.
    pub lacks_offsets: bool,
    pub expected: Expected,
    pub consumers: u32,
    /// For a share group: how often it delivers a record before archiving it.
    pub delivery_limit: Option<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub at: Nanos,
    pub event: Event,
}

/// Each start of the service is an instance. They are numbered from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// A record that has been produced before is being sent again, to see whether it is filtered out.
    Produced {
        record: RecordId,
        offset: i64,
    },
    /// So many records, and about so many bytes, now wait in each partition.
    Backlog {
        each: u64,
        bytes: u64,
    },
    /// No later fetch gets these records, which the service had not come to.
    Withdrawn(Vec<Settled>),
    Effect {
        record: RecordId,
        kind: Kind,
    },
    /// `is_selected` if the query of `--effects` shows the change.
    RowChanged {
        record: RecordId,
        is_selected: bool,
    },
    DeadLetter {
        record: RecordId,
        place: String,
    },
    /// A request to a dependency that did not go straight through.
    Request {
        place: String,
        request: String,
        records: Vec<RecordId>,
        fate: RequestOutcome,
    },
    /// The first request of a kind that is no step of a record's work.
    NewKind {
        place: String,
        request: String,
    },

    Started(usize),
    Terminated(usize),
    Killed(usize),
    Exited {
        instance: usize,
        status: String,
    },
    /// A line of the service's output that looks like an error.
    Logged(String),

    /// The session is 0 under KIP-848.
    Joined {
        session_ms: u64,
    },
    /// An instance's first fetch of a partition.
    Fetched(Position),
    /// A share group has handed out these records for the `count`-th time.
    Delivered {
        offsets: Settled,
        count: u16,
    },
    /// An offset commit, or a share group's acknowledgement, on its way to the broker.
    Commit(Vec<Settled>),
    CommitRejected,
    /// The connection that carried this request to Kafka was cut.
    Cut(ConsumerRequest),
    /// It was kept from the broker, so that the service dies as if it had not yet sent it.
    CommitWithheld,
    /// What a share group will not deliver again.
    Settled(Vec<Settled>),

    /// With the step at which the service's work waits.
    StallBegan(String),
    OutageBegan(String),
    /// The stall or the outage now strikes every request.
    FaultWidened,
    FaultEnded,
    MemberJoined,
    MemberLeft {
        had_partitions: bool,
    },
    /// Every instance has been killed, and no fault follows.
    DrainBegan,
}

impl History {
    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> + Clone {
        self.entries.iter().map(|entry| &entry.event)
    }

    /// When this first happened.
    pub fn time_of(&self, is_it: impl Fn(&Event) -> bool) -> Option<Nanos> {
        let mut entries = self.entries.iter();
        entries
            .find(|entry| is_it(&entry.event))
            .map(|entry| entry.at)
    }

    /// The entries from the first such event on.
    pub fn since(&self, is_it: impl Fn(&Event) -> bool) -> &[Entry] {
        let start = self.entries.iter().position(|entry| is_it(&entry.event));
        &self.entries[start.unwrap_or(self.entries.len())..]
    }
}

impl Event {
    pub fn produces_malformed(&self) -> bool {
        matches!(self, Self::Produced { record, .. } if *record == MALFORMED)
    }

    /// As a line of a timeline. `None` for those that come with every record or say little.
    pub fn in_words(&self) -> Option<String> {
        let offsets = |spans: &[Settled]| {
            let each = spans.iter().map(|Settled { from, to }| match from {
                Some(from) => format!(
                    "offsets {from} to {} of partition {}",
                    to.offset - 1,
                    to.partition
                ),
                None => format!("offset {} of partition {}", to.offset, to.partition),
            });
            Vec::from_iter(each).join(", ")
        };
        Some(match self {
            _ if self.produces_malformed() => "a record that cannot be parsed was produced".into(),
            Self::Request {
                place,
                request,
                fate,
                ..
            } => match fate {
                RequestOutcome::Held => {
                    format!("the service sent {request} to {place}, and got no response")
                }
                RequestOutcome::Failed(_) => {
                    format!("the service sent {request} to {place}, and got an error")
                }
                RequestOutcome::Abandoned => {
                    format!("the service timed out on {request} to {place}")
                }
            },
            Self::Started(_) => "the service was started".into(),
            Self::Terminated(_) => "the service was sent SIGTERM".into(),
            Self::Killed(_) => "the service was killed with SIGKILL".into(),
            Self::Exited { status, .. } => format!("the service exited ({status})"),
            Self::Logged(line) => format!("the service logged: {line}"),
            Self::Fetched(at) => {
                format!(
                    "the service started reading partition {} at offset {}",
                    at.partition, at.offset
                )
            }
            Self::Commit(spans) if spans.iter().any(|span| span.from.is_some()) => {
                format!("the service acknowledged {}", offsets(spans))
            }
            Self::Commit(spans) => format!("the service committed {}", offsets(spans)),
            Self::CommitRejected => "a commit was rejected".into(),
            Self::Cut(request) => {
                format!(
                    "the connection to Kafka was cut during the {}",
                    request.name()
                )
            }
            Self::CommitWithheld => "the service was paused just before a commit".into(),
            Self::StallBegan(step) => format!("commitbench started to block {step}"),
            Self::OutageBegan(step) => format!("commitbench started to fail {step}"),
            Self::FaultEnded => "commitbench ended the hang or outage".into(),
            Self::MemberJoined => "another member joined the group".into(),
            Self::MemberLeft { .. } => "that member left".into(),
            _ => return None,
        })
    }
}
