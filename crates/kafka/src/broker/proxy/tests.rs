use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{self, Encodable, Message};

use super::frames::Request;
use super::namespace::Namespace;
use super::tap::{Admission, Tap};
use super::translate::Translator;
use super::{Proxy, ProxyRules};
use commitbench_core::ledger::Ledger;
use commitbench_core::os::scratch::Scratch;

fn request<T: protocol::Request>(body: &T, version: i16) -> Request {
    let mut frame = vec![0; 4];
    let header = RequestHeader::default()
        .with_request_api_key(T::KEY)
        .with_request_api_version(version);
    header
        .encode(&mut frame, T::header_version(version))
        .unwrap();
    body.encode(&mut frame, version).unwrap();
    Request::parse(frame.into())
}

#[test]
fn every_version_of_every_group_request_can_be_rejected() {
    fn check<T: protocol::Request + Message>(ask: impl Fn(i16) -> T) {
        for version in T::VERSIONS.min..=T::VERSIONS.max {
            let asked = request(&ask(version), version);
            let answer = asked.rejection(0x4d4d).unwrap();
            asked.decode::<T::Response>(&answer).unwrap();
            assert!(
                answer.windows(2).any(|pair| pair == b"MM"),
                "{} v{version}",
                T::KEY
            );
        }
    }
    check(|_| {
        let mut commit = OffsetCommitRequest::default();
        commit
            .topics
            .push_mut(Default::default())
            .partitions
            .push(Default::default());
        commit
    });
    check(|version| {
        let mut fetch = OffsetFetchRequest::default();
        match version {
            8.. => fetch.groups.push(Default::default()),
            _ => fetch
                .topics
                .insert(Vec::new())
                .push_mut(Default::default())
                .partition_indexes
                .push(0),
        }
        fetch
    });
    check(|version| {
        FindCoordinatorRequest::default()
            .with_coordinator_keys(Vec::from_iter((version >= 4).then(Default::default)))
    });
    check(|_| JoinGroupRequest::default());
    check(|_| SyncGroupRequest::default());
    check(|_| HeartbeatRequest::default());
    check(|_| LeaveGroupRequest::default());
    check(|_| ConsumerGroupHeartbeatRequest::default());
}

#[test]
fn a_new_leaders_address_leads_to_the_proxy() {
    let asked = request(&FetchRequest::default(), 17);
    let leader = fetch_response::NodeEndpoint::default()
        .with_host("b2".into())
        .with_port(9093);
    let answer = asked
        .encode(&FetchResponse::default().with_node_endpoints(vec![leader]))
        .unwrap();
    let answer = asked
        .redirect(answer, |address| {
            Ok(if address == "b2:9093" { 4417 } else { 1 })
        })
        .unwrap();
    let leader = &asked
        .decode::<FetchResponse>(&answer)
        .unwrap()
        .node_endpoints[0];
    assert_eq!((leader.host.as_str(), leader.port), ("127.0.0.1", 4417));
}

#[test]
fn a_later_broker_keeps_its_features_and_all_versions_that_can_be_read() {
    let asked = request(&ApiVersionsRequest::default(), 3);
    let offer = |key: ApiKey| {
        api_versions_response::ApiVersion::default()
            .with_api_key(key as i16)
            .with_max_version(99)
    };
    let feature = api_versions_response::FinalizedFeatureKey::default()
        .with_name("transaction.version".into());
    let offered = ApiVersionsResponse::default()
        .with_api_keys(vec![offer(ApiKey::Produce), offer(ApiKey::DescribeAcls)])
        .with_finalized_features(vec![feature]);
    let answer = asked
        .redirect(asked.encode(&offered).unwrap(), |_| Ok(1))
        .unwrap();
    let passed: ApiVersionsResponse = asked.decode(&answer).unwrap();
    assert_eq!(
        [0, 1].map(|index| passed.api_keys[index].max_version),
        [12, 99]
    );
    assert_eq!(passed.finalized_features, offered.finalized_features);
}

#[test]
fn a_later_handshake_is_told_to_fall_back_and_a_bare_token_passes() {
    let later = Request::parse(Bytes::from_static(b"\0\0\0\x08\0\x12\0\x63\0\0\0\x07"));
    assert_eq!(
        later.refusal_of_version().unwrap().unwrap()[4..10],
        [0, 0, 0, 7, 0, 35]
    );
    let token = Request::parse(Bytes::from_static(b"\0\0\0\x04\0a\0b"));
    assert!(token.api.is_none() && token.expects_answer());
}

#[test]
fn a_commit_that_is_too_old_to_read_is_refused_with_the_remedy() {
    let old = Request::parse(Bytes::from_static(
        b"\0\0\0\x0d\0\x08\0\x01\0\0\0\x07\xff\xff\0\x01g",
    ));
    let refusal = old.offsets("t").unwrap_err().to_string();
    assert!(
        refusal.contains("version 1 of OffsetCommit") && refusal.contains("Use a newer client"),
        "{refusal}"
    );
}

#[test]
fn no_kind_of_request_passes_that_cannot_be_translated() {
    let namespace = Namespace::example();
    let passes = |frame: &'static [u8]| {
        let request = Request::parse(Bytes::from_static(frame));
        Translator::new(&namespace, "group")
            .request(request)
            .is_ok()
    };
    // A bare token, a request of the future, and a Produce too old to read.
    assert!(passes(b"\0\0\0\x09\0ann\0pass"));
    assert!(!passes(b"\0\0\0\x0a\0\x7f\0\0\0\0\0\x07\xff\xff"));
    assert!(!passes(b"\0\0\0\x0a\0\0\0\0\0\0\0\x07\xff\xff"));
}

#[test]
fn a_program_sees_only_its_own_topics_under_its_own_names() {
    let namespace = Namespace::example();
    let mut translator = Translator::new(&namespace, "group");
    let name = |name: &'static str| Some(TopicName(name.into()));
    let topics = ["orders", "invoices", "lent", "in"]
        .map(|own| metadata_request::MetadataRequestTopic::default().with_name(name(own)));
    let asked = request(
        &MetadataRequest::default().with_topics(Some(topics.into())),
        12,
    );
    let asked = translator.request(asked).unwrap();
    let real = asked.body::<MetadataRequest>().unwrap().topics.unwrap();
    assert_eq!(
        Vec::from_iter(real.into_iter().map(|topic| topic.name)),
        ["in", "trial.invoices", "lent", "trial.in"].map(name)
    );
    assert_eq!(translator.to_make, ["trial.invoices", "trial.in"]);

    let all = [
        "in",
        "trial.invoices",
        "lent",
        "orders",
        "payments",
        "trial.orders",
        "other.invoices",
    ]
    .map(|real| metadata_response::MetadataResponseTopic::default().with_name(name(real)));
    let answer = asked
        .encode(&MetadataResponse::default().with_topics(all.into()))
        .unwrap();
    let shown: MetadataResponse = asked
        .decode(&translator.answer(&asked, answer).unwrap())
        .unwrap();
    assert_eq!(
        Vec::from_iter(shown.topics.into_iter().map(|topic| topic.name)),
        ["orders", "invoices", "lent"].map(name)
    );
}

#[test]
fn neither_the_input_nor_a_lent_topic_can_be_changed() {
    let namespace = Namespace::example();
    let names = |names: [&'static str; 3]| Vec::from(names.map(|name| TopicName(name.into())));
    let deletion =
        DeleteTopicsRequest::default().with_topic_names(names(["orders", "lent", "retries"]));
    let passed = Translator::new(&namespace, "group")
        .request(request(&deletion, 5))
        .unwrap();
    assert_eq!(
        passed.body::<DeleteTopicsRequest>().unwrap().topic_names,
        names(["trial.orders", "trial.lent", "trial.retries"])
    );
}

#[test]
fn a_pattern_that_the_broker_would_match_finds_only_the_trials_topics() {
    let namespace = Namespace::example();
    let join = ConsumerGroupHeartbeatRequest::default()
        .with_group_id(GroupId("billing".into()))
        .with_subscribed_topic_regex(Some("ord.*".into()));
    let passed = Translator::new(&namespace, "group")
        .request(request(&join, 1))
        .unwrap();
    let passed: ConsumerGroupHeartbeatRequest = passed.body().unwrap();
    assert_eq!(
        (
            passed.group_id.as_str(),
            passed.subscribed_topic_regex,
            passed.subscribed_topic_names
        ),
        ("group", None, Some(vec![TopicName("in".into())]))
    );
}

/// A link's tap, with the folder that holds its ledger.
fn tap() -> (Tap, Scratch) {
    let scratch = Scratch::new().unwrap();
    let ledger = Ledger::create(&scratch.path().join("ledger"), 100).unwrap();
    let tap = Proxy::new(ProxyRules::default(), "in", None).tap(0, ledger.into(), "group");
    (tap, scratch)
}

#[test]
fn only_the_topic_that_is_aimed_at_fails_in_a_write_to_two() {
    let (tap, _scratch) = tap();
    let admit = |topic: &str, _: &[&[u8]]| {
        if topic == "out" {
            Admission::Fails
        } else {
            Admission::Passes
        }
    };
    assert!(tap.admit.set(Box::new(admit)).is_ok());
    let mut write = ProduceRequest::default().with_acks(-1);
    for name in ["out", "dead"] {
        let topic = write.topic_data.push_mut(Default::default());
        topic.name = TopicName(name.into());
        topic.partition_data.push(Default::default());
    }
    let mut owed = tap.requested(request(&write, 9), 0).unwrap().unwrap();
    tap.admit_write(&mut owed).unwrap();

    let passed_on = Request::parse(owed.outgoing.clone());
    let answer = owed.completed(passed_on.rejection(0).unwrap()).unwrap();
    let topics = passed_on
        .decode::<ProduceResponse>(&answer)
        .unwrap()
        .responses;
    let errors = topics
        .iter()
        .map(|topic| (topic.name.as_str(), topic.partition_responses[0].error_code));
    assert_eq!(Vec::from_iter(errors), [("dead", 0), ("out", -1)]);
}

#[test]
fn a_commit_is_rejected_with_the_error_that_kafka_would_send() {
    let group = || GroupId("group".into());
    let classic = request(&JoinGroupRequest::default().with_group_id(group()), 5);
    let kip_848 = request(
        &ConsumerGroupHeartbeatRequest::default().with_group_id(group()),
        0,
    );
    macro_rules! commit {
        ($request:ty, $version:expr) => {{
            let mut commit = <$request>::default().with_group_id(group());
            let topic = commit.topics.push_mut(Default::default());
            topic.name = TopicName("in".into());
            topic.partitions.push(Default::default());
            request(&commit, $version)
        }};
    }
    let (plain, in_transaction) = (
        commit!(OffsetCommitRequest, 8),
        commit!(TxnOffsetCommitRequest, 3),
    );
    for (join, commit, error) in [
        (&classic, &plain, ResponseError::RebalanceInProgress),
        (&kip_848, &plain, ResponseError::StaleMemberEpoch),
        (&classic, &in_transaction, ResponseError::IllegalGeneration),
    ] {
        let (tap, _scratch) = tap();
        tap.requested(join.clone(), 0).unwrap();
        tap.orders.lock().unwrap().rejections = 1;
        let answer = tap
            .requested(commit.clone(), 0)
            .unwrap()
            .unwrap()
            .own_answer
            .unwrap();
        assert_eq!(commit.commit_error(&answer).unwrap(), error.code());
    }
}

#[test]
fn a_streams_group_is_refused_in_plain_words() {
    let heartbeat = Request::parse(Bytes::from_static(&[0, 0, 0, 8, 0, 88, 0, 0, 0, 0, 0, 1]));
    let refusal = tap().0.requested(heartbeat, 0).err().unwrap();
    assert!(refusal.to_string().contains("group.protocol=classic"));
}
