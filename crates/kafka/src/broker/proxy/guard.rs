//! Keeps a user's program to the run's own topics and groups, on a cluster that others use.
//! A request passes only if it is known to be harmless, or names nothing else.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, OnceLock};

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;

use super::frames::Request;
use commitbench_core::error::refuse;
use commitbench_core::os::locked;

pub struct Guard {
    /// Is in every name that the run makes, and so in any that a program derives from one.
    mark: String,
    /// Topics of other names that may be read and written, and nothing more.
    lent: Vec<String>,
    /// Later versions of a request name a topic by its id alone.
    names: Mutex<HashMap<u128, String>>,
    /// What the program has made or used under the run's mark.
    own: Mutex<BTreeSet<Thing>>,
    /// What the first request that was stopped would have done.
    stopped: OnceLock<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thing {
    Topic(String),
    Group(String),
    Transaction(String),
}

/// A verb, and what it is done to.
type Act = (&'static str, Thing);

/// What may be done to a lent topic. It exists, so asking to make it does nothing.
const WHEN_LENT: [&str; 3] = ["read", "write to", "make"];

impl Guard {
    pub fn new(mark: String, lent: Vec<String>) -> Self {
        Self {
            mark,
            lent,
            names: Mutex::default(),
            own: Mutex::default(),
            stopped: OnceLock::new(),
        }
    }

    /// The request's frame as the broker may have it.
    pub(super) fn admit(&self, request: &Request) -> Result<Bytes> {
        let Some(acts) = self.acts(request)? else {
            return self.stop(format!("send {}", request.name()));
        };
        // Subscribing reads nothing, and the topic may not even exist. It is named beside the group.
        let subscribed = request.join().into_iter().flat_map(|join| join.topics);
        let reads = subscribed.map(|name| ("read", Thing::Topic(name)));
        if acts.iter().any(|act| !self.allows(act)) {
            return self.stop_at(acts.into_iter().chain(reads));
        }
        let made = self.would_make(request);
        let things = acts.iter().chain(&made).map(|(_, thing)| thing);
        locked(&self.own).extend(things.filter(|thing| self.is_own(thing)).cloned());
        if made.iter().all(|act| self.allows(act)) {
            Ok(request.frame.clone())
        } else if request.version < 4 {
            // These versions have no way to only ask.
            self.stop_at(made)
        } else {
            let asked: MetadataRequest = request.body()?;
            request.with_body(&asked.with_allow_auto_topic_creation(false))
        }
    }

    /// Learns topics' ids, and stops a program that is waiting for a topic which it may not make.
    pub(super) fn answered(&self, request: &Request, answer: &Bytes) -> Result<()> {
        if request.api != Some(ApiKey::Metadata) {
            return Ok(());
        }
        let (wanted, mut refused) = (self.would_make(request), Vec::new());
        for topic in request.decode::<MetadataResponse>(answer)?.topics {
            let name = topic.name.unwrap_or_default().to_string();
            let act = ("make", Thing::Topic(name.clone()));
            let is_missing = topic.error_code == ResponseError::UnknownTopicOrPartition.code();
            if is_missing && wanted.contains(&act) && !self.allows(&act) {
                refused.push(act);
            }
            if !name.is_empty() {
                locked(&self.names).insert(topic.topic_id.as_u128(), name);
            }
        }
        match refused.is_empty() {
            true => Ok(()),
            false => self.stop_at(refused),
        }
    }

    /// Fails once a request has been stopped.
    pub fn check(&self) -> Result<()> {
        if let Some(deed) = self.stopped.get() {
            refuse!(
                "the program tried to {deed}. That was stopped before it reached your cluster, where a program may use only \
                 what the run makes or is lent.\nPass it {{topic}} and {{group}}, and have it derive any other name from those, \
                 or name its output with --effects or --dead-letters topic:NAME. On --broker local it may use any name."
            );
        }
        Ok(())
    }

    /// For the run to delete at its end.
    pub fn own(&self) -> BTreeSet<Thing> {
        locked(&self.own).clone()
    }

    fn is_own(&self, thing: &Thing) -> bool {
        let (Thing::Topic(name) | Thing::Group(name) | Thing::Transaction(name)) = thing;
        name.contains(&self.mark)
    }

    fn allows(&self, (verb, thing): &Act) -> bool {
        self.is_own(thing)
            || matches!(thing, Thing::Topic(name) if self.lent.contains(name) && WHEN_LENT.contains(verb))
    }

    fn stop_at<T>(&self, acts: impl IntoIterator<Item = Act>) -> Result<T> {
        let words = |(verb, thing): Act| {
            let (kind, name) = match thing {
                Thing::Topic(name) => ("topic", name),
                Thing::Group(name) => ("group", name),
                Thing::Transaction(name) => ("transactional id", name),
            };
            format!("{verb} the {kind} `{}`", name.escape_debug())
        };
        let foreign = acts.into_iter().filter(|act| !self.allows(act));
        self.stop(Vec::from_iter(foreign.map(words)).join(" and "))
    }

    fn stop<T>(&self, deed: String) -> Result<T> {
        anyhow::bail!("the program tried to {}", self.stopped.get_or_init(|| deed))
    }

    fn would_make(&self, request: &Request) -> Vec<Act> {
        let asked = request
            .may_make_topics()
            .then(|| request.body::<MetadataRequest>().ok())
            .flatten();
        let topics = asked.and_then(|asked| asked.topics).into_iter().flatten();
        let names = topics.filter_map(|topic| topic.name);
        Vec::from_iter(names.map(|name| ("make", Thing::Topic(name.to_string()))))
    }

    /// `None` for a kind of request that is never let through.
    fn acts(&self, request: &Request) -> Result<Option<Vec<Act>>> {
        use ApiKey::*;
        let topic = |name: &str, id: u128| {
            let by_id = || locked(&self.names).get(&id).cloned();
            let name = (!name.is_empty()).then(|| name.into()).or_else(by_id);
            Thing::Topic(name.unwrap_or_else(|| format!("{id:032x}")))
        };
        let group = |verb, name: GroupId| vec![(verb, Thing::Group(name.to_string()))];
        // The requests have fields of the same names, and no type in common.
        macro_rules! in_group {
            ($verb:literal, $request:ty) => {
                group($verb, request.body::<$request>()?.group_id)
            };
        }
        macro_rules! on_topics {
            ($verb:literal, $request:ty) => {
                Vec::from_iter(
                    (request.body::<$request>()?.topics.iter())
                        .map(|asked| ($verb, topic(&asked.name, 0))),
                )
            };
        }
        let Some(api) = request.api else {
            return Ok(request.is_bare_token().then(Vec::new));
        };
        Ok(Some(match api {
            Fetch => {
                let asked = request.body::<FetchRequest>()?.topics.into_iter();
                Vec::from_iter(asked.map(|one| ("read", topic(&one.topic, one.topic_id.as_u128()))))
            }
            Produce => {
                let asked = request.body::<ProduceRequest>()?.topic_data.into_iter();
                Vec::from_iter(
                    asked.map(|one| ("write to", topic(&one.name, one.topic_id.as_u128()))),
                )
            }
            // This would fence whoever has the id now. A transaction's other requests need its answer.
            InitProducerId => {
                request.body::<InitProducerIdRequest>()?;
                let id = request.transactional_id();
                Vec::from_iter(id.map(|id| ("take over", Thing::Transaction(id))))
            }
            JoinGroup => in_group!("join", JoinGroupRequest),
            SyncGroup => in_group!("join", SyncGroupRequest),
            Heartbeat => in_group!("join", HeartbeatRequest),
            ConsumerGroupHeartbeat => in_group!("join", ConsumerGroupHeartbeatRequest),
            ShareGroupHeartbeat => {
                let join = request.body::<ShareGroupHeartbeatRequest>()?;
                let topics = join.subscribed_topic_names.into_iter().flatten();
                let reads = topics.map(|name| ("read", topic(&name, 0)));
                group("join", join.group_id)
                    .into_iter()
                    .chain(reads)
                    .collect()
            }
            ShareFetch | ShareAcknowledge => {
                let asked = request.share_asked(None)?.into_iter();
                Vec::from_iter(asked.flat_map(|asked| {
                    let reads = asked.topics.into_iter().map(|id| ("read", topic("", id)));
                    reads.chain([("join", Thing::Group(asked.group))])
                }))
            }
            LeaveGroup => in_group!("remove a member of", LeaveGroupRequest),
            OffsetCommit => in_group!("commit in", OffsetCommitRequest),
            TxnOffsetCommit => in_group!("commit in", TxnOffsetCommitRequest),
            OffsetDelete => in_group!("delete offsets of", OffsetDeleteRequest),
            DeleteGroups => {
                let asked = request.body::<DeleteGroupsRequest>()?.groups_names;
                Vec::from_iter(asked.into_iter().flat_map(|name| group("delete", name)))
            }
            CreateTopics => on_topics!("make", CreateTopicsRequest),
            CreatePartitions => on_topics!("add partitions to", CreatePartitionsRequest),
            DeleteRecords => on_topics!("delete records of", DeleteRecordsRequest),
            DeleteTopics => {
                let asked = request.body::<DeleteTopicsRequest>()?;
                let later = asked
                    .topics
                    .into_iter()
                    .map(|one| topic(&one.name.unwrap_or_default(), one.topic_id.as_u128()));
                let earlier = asked.topic_names.iter().map(|name| topic(name, 0));
                Vec::from_iter(later.chain(earlier).map(|thing| ("delete", thing)))
            }
            Metadata => request.body::<MetadataRequest>().and(Ok(Vec::new()))?,
            ApiVersions
            | SaslHandshake
            | SaslAuthenticate
            | FindCoordinator
            | ListOffsets
            | OffsetFetch
            | OffsetForLeaderEpoch
            | AddPartitionsToTxn
            | AddOffsetsToTxn
            | EndTxn
            | ListGroups
            | DescribeGroups
            | ConsumerGroupDescribe
            | ShareGroupDescribe
            | DescribeCluster
            | DescribeConfigs
            | DescribeAcls
            | DescribeLogDirs
            | DescribeTopicPartitions
            | DescribeProducers
            | DescribeTransactions
            | ListTransactions
            | GetTelemetrySubscriptions
            | PushTelemetry => Vec::new(),
            _ => return Ok(None),
        }))
    }
}
