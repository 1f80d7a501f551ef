//! The checker, on histories that are written out here and on some that real trials recorded.

use super::*;
use crate::expected::Expected;
use crate::history::{Entry, Setup};
use crate::scenario::stall_log::commits_wait_for_output;
use commitbench_core::ids::Ids;
use commitbench_core::record::{Position, RecordId, Settled};
use commitbench_service::downstream::Failure;
use commitbench_service::sink::{Kind, RequestOutcome};

const ORDER: &str = "POST /orders";
const FAILED: RequestOutcome = RequestOutcome::Failed(Failure::Status(503));

/// One partition, unless a test adds another. Each event comes 100 ms after the one before.
struct Script {
    history: History,
    next_offset: i64,
}

fn id(sequence: u64) -> RecordId {
    RecordId {
        partition: 0,
        sequence,
    }
}

/// A name, and the words of the body after a `|`.
fn kind(text: &str) -> Kind {
    let (name, body) = text.split_once('|').unwrap_or((text, ""));
    Kind::of(name, [body.as_bytes()])
}

fn at(offset: i64) -> Position {
    Position {
        partition: 0,
        offset,
    }
}

/// The warm-up's records took these lists of effects in turn.
fn expecting(usual: &[&[&str]]) -> Script {
    let usual = Vec::from_iter(
        usual
            .iter()
            .map(|effects| Vec::from_iter(effects.iter().map(|text| kind(text)))),
    );
    let records =
        (0..100).map(|sequence| (id(sequence), &usual[sequence as usize % usual.len()][..]));
    let setup = Setup {
        ids: Ids::new(0, 1, 100),
        first_offsets: vec![0],
        lacks_offsets: false,
        expected: Expected::learn(1, records),
        consumers: 1,
        delivery_limit: None,
    };
    let script = Script {
        history: History {
            setup,
            ..History::default()
        },
        next_offset: 0,
    };
    script
        .produce(4)
        .then(Event::Started(0))
        .then(Event::Fetched(at(0)))
}

fn plain() -> Script {
    expecting(&[&[ORDER]])
}

impl Script {
    fn then(mut self, event: Event) -> Self {
        let at = 100_000_000 * (self.history.entries.len() as u64 + 1);
        self.history.entries.push(Entry { at, event });
        self
    }

    fn send(mut self, record: RecordId) -> Self {
        self.next_offset += 1;
        let offset = self.next_offset - 1;
        self.then(Event::Produced { record, offset })
    }

    fn produce(self, count: u64) -> Self {
        let first = self.next_offset as u64;
        (first..first + count).fold(self, |script, sequence| script.send(id(sequence)))
    }

    fn effects(self, records: &[u64], kinds: &[&str]) -> Self {
        let all = records
            .iter()
            .flat_map(|&sequence| kinds.iter().map(move |text| (id(sequence), kind(text))));
        all.fold(self, |script, (record, kind)| {
            script.then(Event::Effect { record, kind })
        })
    }

    fn handle(self, records: &[u64]) -> Self {
        self.effects(records, &[ORDER])
    }

    fn request(self, sequence: u64, fate: RequestOutcome) -> Self {
        let (place, request) = ("{http}".into(), ORDER.into());
        self.then(Event::Request {
            place,
            request,
            records: vec![id(sequence)],
            fate,
        })
    }

    fn commit(self, offset: i64) -> Self {
        self.then(Event::Commit(vec![at(offset).into()]))
    }

    fn restart_at(self, offset: i64) -> Self {
        let status = "signal: 9".into();
        (self.then(Event::Killed(0)).then(Event::Exited {
            instance: 0,
            status,
        }))
        .then(Event::DrainBegan)
        .then(Event::Started(1))
        .then(Event::Fetched(at(offset)))
    }

    /// A new record is produced, and gets these effects.
    fn drain_with(self, kinds: &[&str]) -> Self {
        let newest = self.next_offset as u64;
        self.produce(1).effects(&[newest], kinds)
    }

    fn drain(self) -> Self {
        self.drain_with(&[ORDER])
    }

    /// The record is produced again, and this time it is handled.
    fn handle_again(self, sequence: u64) -> Self {
        self.send(id(sequence)).handle(&[sequence]).drain()
    }

    fn client(mut self, name: &str) -> Self {
        self.history.seen.names.insert(name.into());
        self
    }

    #[track_caller]
    fn holds(self) -> Finding {
        let finding = check(&self.history);
        assert_eq!((finding.lost, &finding.doubt), (0, &None));
        finding
    }

    #[track_caller]
    fn doubts(self, words: &str) {
        let finding = check(&self.history);
        assert_eq!(finding.lost, 0);
        assert!(
            finding
                .doubt
                .as_ref()
                .is_some_and(|doubt| doubt.contains(words)),
            "{:?}",
            finding.doubt
        );
    }

    /// Gives the explanation's cause and its advice.
    #[track_caller]
    fn loses(self, count: u64, phrases: &[&str]) -> String {
        assert_loses(&self.history, count, phrases)
    }
}

#[track_caller]
fn assert_loses(history: &History, count: u64, phrases: &[&str]) -> String {
    let finding = check(history);
    assert_eq!(finding.lost, count);
    let loss = finding.loss.unwrap();
    let text = format!("{} {}", loss.cause, loss.advice.join(" "));
    phrases
        .iter()
        .for_each(|phrase| assert!(text.contains(phrase), "no {phrase:?} in {text}"));
    text
}

#[test]
fn what_is_read_again_after_a_kill_is_repeated_and_not_lost() {
    let finding = plain()
        .handle(&[0, 1, 2])
        .commit(1)
        .restart_at(1)
        .handle(&[1, 2, 3])
        .drain()
        .holds();
    assert_eq!(
        (finding.records, finding.duplicates, finding.could_repeat),
        (5, 2, true)
    );
}

#[test]
fn a_commit_that_comes_early_loses_nothing_if_the_record_comes_back() {
    plain()
        .handle(&[0])
        .commit(4)
        .restart_at(4)
        .drain()
        .handle(&[1, 2, 3])
        .holds();
}

#[test]
fn a_record_that_is_skipped_with_no_fault_near_is_lost_if_no_filter_drops_it() {
    let skipping = || plain().handle(&[1, 2, 3]).commit(4).restart_at(4).drain();
    skipping()
        .handle_again(0)
        .loses(1, &["id 100000000000002", "With no fault injected"]);
    skipping()
        .send(id(0))
        .drain()
        .doubts("If the service filters");
}

#[test]
fn a_record_that_was_tried_is_lost_although_the_service_remembers_its_id() {
    let remembering = |script: Script| {
        let killed = script
            .handle(&[0])
            .request(1, RequestOutcome::Held)
            .restart_at(0);
        killed.handle(&[2, 3]).drain().send(id(1)).drain()
    };
    remembering(plain()).loses(1, &["even after a restart"]);
    // This one filters some records, and may look them up first.
    remembering(expecting(&[&[ORDER], &[]])).doubts("If the service filters");
}

#[test]
fn the_service_may_keep_its_position_anywhere() {
    let finding = plain()
        .handle(&[0, 1])
        .restart_at(2)
        .handle(&[2, 3])
        .drain()
        .holds();
    assert!(finding.saved_position && finding.commits == 0);
    let saves_what_it_read = plain()
        .handle(&[0, 1])
        .commit(2)
        .restart_at(3)
        .handle(&[3])
        .drain();
    saves_what_it_read
        .handle_again(2)
        .loses(1, &["Its offset was never committed", "outside Kafka"]);
    assert!(
        !plain()
            .handle(&[0])
            .restart_at(0)
            .handle(&[0, 1, 2, 3])
            .drain()
            .holds()
            .saved_position
    );
}

#[test]
fn a_partition_that_was_not_drained_is_named() {
    let mut script = plain().handle(&[0, 1, 2, 3]);
    script.history.setup.first_offsets.push(0);
    let record = RecordId {
        partition: 1,
        sequence: 0,
    };
    script
        .then(Event::Produced { record, offset: 0 })
        .restart_at(4)
        .drain()
        .doubts("partition 1");
    plain().handle(&[0, 1, 2, 3]).doubts("before its last kill");
}

#[test]
fn a_service_that_stops_at_a_bad_record_has_lost_nothing() {
    let stuck = plain()
        .handle(&[0, 1, 2, 3])
        .send(MALFORMED)
        .produce(2)
        .commit(4)
        .restart_at(4)
        .produce(1);
    assert!(is_stuck_at_malformed(
        &stuck.history,
        &tally(&stuck.history)
    ));
    stuck.holds();
    let dropping = plain()
        .handle(&[0, 1, 2, 3])
        .send(MALFORMED)
        .produce(1)
        .commit(6)
        .restart_at(6)
        .drain();
    dropping
        .handle_again(5)
        .loses(1, &["cannot be parsed", "for each record"]);
}

#[test]
fn a_dead_letter_is_not_lost() {
    let letter = Event::DeadLetter {
        record: id(1),
        place: "topic:dead".into(),
    };
    let finding = plain()
        .handle(&[0])
        .then(letter)
        .handle(&[2, 3])
        .commit(4)
        .restart_at(4)
        .drain()
        .holds();
    assert_eq!(finding.dead_letters["topic:dead"], 1);
}

#[test]
fn a_repeat_of_one_effect_does_not_stand_for_another() {
    for both in [
        ["POST /invoices", "POST /shipments"],
        ["POST /events|invoiced", "POST /events|shipped"],
    ] {
        let finished = |second| {
            let script = expecting(&[&both])
                .effects(&[0, 2, 3], &both)
                .effects(&[1], &[both[0], second]);
            script.commit(4).restart_at(4).drain_with(&both)
        };
        finished(both[1]).holds();
        finished(both[0]).loses(
            1,
            &["but another is missing", both[1].split('|').next().unwrap()],
        );
    }
}

#[test]
fn a_service_may_finish_a_record_in_several_ways_but_an_alert_is_none() {
    let usual: [&[&str]; 10] = std::array::from_fn(|turn| {
        if turn == 0 {
            &["POST /express"][..]
        } else {
            &[ORDER]
        }
    });
    let finished_by = |effect| {
        expecting(&usual)
            .handle(&[0, 2, 3])
            .effects(&[1], &[effect])
            .commit(4)
            .restart_at(4)
            .drain()
    };
    finished_by("POST /express").holds();
    finished_by("POST /orders|retried").holds();
    finished_by("POST /alerts")
        .handle_again(1)
        .loses(1, &[ORDER]);
}

#[test]
fn effects_that_go_on_through_a_fault_show_that_it_missed() {
    let widened = plain().then(Event::FaultWidened).produce(40);
    let finding = widened
        .handle(&Vec::from_iter(0..44))
        .restart_at(44)
        .drain()
        .holds();
    assert_eq!(finding.effects_continued, Some(true));
}

#[test]
fn an_effect_that_a_few_records_always_lack_is_no_loss() {
    let both = [ORDER, "POST /notify"];
    let usual: [&[&str]; 10] =
        std::array::from_fn(|turn| if turn == 0 { &both[..1] } else { &both[..] });
    let script = expecting(&usual)
        .handle(&[0])
        .effects(&[1, 2, 3], &both)
        .commit(4)
        .restart_at(4);
    script
        .drain_with(&both)
        .send(id(0))
        .handle(&[0])
        .drain_with(&both)
        .doubts("If the service filters");
}

#[test]
fn a_withdrawn_backlog_is_lost_only_where_the_service_skips_it() {
    let restarted_at = |offset| {
        let unread = Settled {
            from: Some(2),
            to: at(100),
        };
        let script = plain().produce(96).handle(&[0, 1]).commit(2);
        script
            .then(Event::Withdrawn(vec![unread]))
            .restart_at(offset)
            .drain()
    };
    restarted_at(2).holds();
    // The one that is produced again stands for the others.
    restarted_at(50)
        .handle_again(2)
        .loses(48, &["began to read that partition at offset 50"]);
}

#[test]
fn a_start_at_the_newest_offset_loses_what_was_waiting() {
    let mut script = plain();
    script.history.setup.lacks_offsets = true;
    script.history.entries.pop();
    let script = script
        .then(Event::Fetched(at(4)))
        .drain()
        .commit(5)
        .restart_at(5)
        .drain();
    script.handle_again(0).loses(
        4,
        &[
            "had no offset",
            "auto.offset.reset=earliest",
            "--skip no-offsets",
        ],
    );
}

#[test]
fn a_share_group_loses_only_what_it_will_not_deliver_again() {
    let offsets = Settled {
        from: Some(1),
        to: at(2),
    };
    let mut script = plain()
        .handle(&[0, 2, 3])
        .request(1, FAILED)
        .restart_at(0)
        .drain();
    script.history.setup.delivery_limit = Some(5);
    assert!(check(&script.history).is_undrained);
    let archived = script
        .then(Event::Delivered { offsets, count: 5 })
        .then(Event::Settled(vec![offsets]));
    archived.loses(1, &["delivered it 5 times"]);
}

#[test]
fn a_record_that_is_still_being_retried_was_not_given_up() {
    let failing = || {
        plain()
            .handle(&[0])
            .request(1, FAILED)
            .request(1, FAILED)
            .commit(2)
    };
    let end = |script: Script| script.restart_at(2).handle(&[2, 3]).drain().handle_again(1);
    end(failing().request(1, FAILED)).loses(1, &["still being retried", "oldest unfinished"]);
    let gave_up = end(failing()
        .then(Event::Logged("ERROR no luck".into()))
        .client("apache-kafka-java"));
    let text = gave_up.loses(
        1,
        &[
            "POST /orders to {http} failed",
            "2 attempts in 100 ms",
            "ERROR no luck",
        ],
    );
    assert!(
        !text.contains("Spring") && !text.contains("retried"),
        "{text}"
    );
    let spring = end(failing().then(Event::Logged("ERROR o.s.k.l.DefaultErrorHandler".into())));
    spring.loses(1, &["Spring Kafka"]);
}

#[test]
fn records_that_go_down_with_another_were_never_tried() {
    let script = plain()
        .request(0, FAILED)
        .handle(&[0])
        .commit(4)
        .restart_at(4)
        .drain();
    let script = [1, 2, 3].into_iter().fold(script, Script::handle_again);
    script.loses(
        3,
        &[
            "with 2 more",
            "never attempted",
            "id 100000000000002, partition 0",
        ],
    );
}

#[test]
fn a_setting_is_advised_only_for_its_own_cause_and_client() {
    const SETTING: &str = "enable.auto.offset.store";
    let stalled = |client| {
        plain()
            .client(client)
            .handle(&[0])
            .request(1, RequestOutcome::Held)
            .then(Event::StallBegan(ORDER.into()))
    };
    let end = |script: Script| {
        script
            .commit(2)
            .restart_at(2)
            .handle(&[2, 3])
            .drain()
            .handle_again(1)
    };
    end(stalled("librdkafka")).loses(1, &["had no response yet", SETTING]);
    end(stalled("librdkafka").handle(&[2])).loses(1, &["A later record had finished first"]);
    let mut no_acks = stalled("librdkafka");
    no_acks.history.seen.writes_without_acks = true;
    for (script, phrase) in [
        (
            stalled("librdkafka").request(1, RequestOutcome::Abandoned),
            "timed out",
        ),
        (
            stalled("librdkafka").then(Event::Logged("DEADLINE_EXCEEDED".into())),
            "DEADLINE_EXCEEDED",
        ),
        (stalled("confluent-kafka-javascript"), "had no response yet"),
        (no_acks, "acks=0"),
    ] {
        assert!(!end(script).loses(1, &[phrase]).contains(SETTING));
    }
}

#[test]
fn a_commit_may_pass_only_the_record_whose_line_waits() {
    let held = || {
        plain()
            .handle(&[0, 1, 2, 3])
            .then(Event::StallBegan(String::new()))
            .produce(3)
    };
    assert_eq!(
        commits_wait_for_output(&held().commit(5).history),
        Some(true)
    );
    assert_eq!(
        commits_wait_for_output(&held().commit(6).history),
        Some(false)
    );
    assert_eq!(commits_wait_for_output(&plain().history), None);
}

/// As a run keeps it under `histories/`.
fn recorded(text: &str) -> History {
    let (setup, entries) = text.split_once('\n').unwrap();
    History {
        entries: entries
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
        ..serde_json::from_str(setup).unwrap()
    }
}

#[test]
fn histories_of_real_trials_give_their_losses() {
    let gave_up = recorded(include_str!("../../tests/histories/three-tries.jsonl"));
    assert_loses(&gave_up, 6, &["after 3 attempts", "HTTP Error 503"]);
    let skipped = recorded(include_str!(
        "../../tests/histories/skips-committed-offset.jsonl"
    ));
    assert_loses(&skipped, 2, &["offset 0"]);
    let filtered = recorded(include_str!("../../tests/histories/filters-by-id.jsonl"));
    assert!(check(&filtered).loss.is_none() && check(&filtered).doubt.unwrap().contains("filters"));
}

#[test]
fn a_gap_is_worth_a_stall_only_while_the_last_record_done_lies_beyond_it() {
    let after = |done| super::tally(&plain().handle(done).history).has_just_overtaken();
    assert_eq!(
        [after(&[0, 1]), after(&[0, 2]), after(&[2, 0])],
        [false, true, false]
    );
}
