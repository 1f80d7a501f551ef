//! What to change, where the history shows the cause of a loss.

use crate::history::{Event, History};
use commitbench_service::downstream::Failure;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// A commit came before the record's work was done.
    Early,
    /// A later record finished first.
    Overtaken,
    GaveUp,
    StillRetrying,
    /// It was not tried, after another record had failed.
    DroppedWithOthers,
    Close,
    Rebalance,
    Rejection,
    BadRecord,
    /// No commit covered it, and the service began to read after it.
    ResumedBeyond,
    NoOffset,
    /// A connection to Kafka broke.
    Cut,
    Archived,
    Unknown,
}

pub const AGAINST_DUPLICATES: &str = "Offset commits alone cannot prevent both duplicates and losses. Deduplicate by id, or write the results and the offsets in one transaction. For at-most-once, commit before processing.";
const FOR_NO_ACKS: &str = "Its producer writes with acks=0, so it never learns that a write has failed. Set acks=all, and wait for \
    each send's result before the offset is committed.";
const FOR_A_SHARE_GROUP: &str = "In a share group's implicit mode, the next poll acknowledges all that the last one returned. Finish \
    those records first, or set share.acknowledgement.mode=explicit and accept only records that are done.";

/// By a part of a name that the client sends: how it may commit early. The first that matches applies.
const CLIENTS: [(&str, &str); 11] = [
    // It is built on librdkafka, and refuses the setting that is advised for that.
    ("confluent-kafka-javascript", ""),
    (
        "faststream",
        "The service uses FastStream, which by default leaves commits to aiokafka's timer. If so, give the subscriber ack_policy=AckPolicy.NACK_ON_ERROR, or auto_commit=False before 0.6.",
    ),
    ("rdkafka", LIBRDKAFKA),
    ("confluent-kafka", LIBRDKAFKA),
    (
        "apache-kafka-java",
        "The service uses the Java client, whose auto commit covers all that the last poll returned. Finish those records before the next poll, or commit by hand once they are done.",
    ),
    (
        "kgo",
        "The service uses franz-go. If it uses auto commit, add kgo.AutoCommitMarks(), and call MarkCommitRecords after the work.",
    ),
    (
        "sarama",
        "The service uses sarama, which commits what has been marked. Call session.MarkMessage after the work.",
    ),
    (
        "kafka-python",
        "The service uses kafka-python. If it uses auto commit, set enable_auto_commit=False, and call commit() after the work.",
    ),
    (
        "segmentio",
        "The service uses kafka-go, whose ReadMessage commits before it returns. Use FetchMessage, and CommitMessages after the work.",
    ),
    (
        "RoundRobinAssigner",
        "The service uses KafkaJS, which commits once eachMessage or eachBatch resolves. Await the work there.",
    ),
    (
        "aiokafka",
        "The service uses aiokafka. If it uses auto commit, which runs while a handler awaits, set enable_auto_commit=False and await consumer.commit() after the work.",
    ),
];
const LIBRDKAFKA: &str = "The service uses librdkafka, whose auto commit includes a record as soon as poll returns it. If you use auto commit, set enable.auto.offset.store=false, and store each offset after its record is processed.";

/// `last_failure` is what the lost record's last try met.
pub fn against_loss(history: &History, cause: Cause, last_failure: Option<Failure>) -> Vec<String> {
    let is_named = |part: &str| history.seen.names.iter().any(|name| name.contains(part));
    let logged = |part: &str| {
        history
            .events()
            .any(|event| matches!(event, Event::Logged(line) if line.contains(part)))
    };
    let is_about_a_write = matches!(
        cause,
        Cause::Early | Cause::Overtaken | Cause::GaveUp | Cause::DroppedWithOthers | Cause::Unknown
    );
    if history.seen.writes_without_acks && is_about_a_write {
        return vec![FOR_NO_ACKS.into()];
    }
    let particular = match cause {
        Cause::Early | Cause::Overtaken if history.setup.delivery_limit.is_some() => {
            FOR_A_SHARE_GROUP
        }
        Cause::Early if !history.seen.outputs.is_empty() => {
            "If the record's effect is a send, flush the producer or wait for each send's result first."
        }
        Cause::Early => CLIENTS
            .iter()
            .find(|(part, _)| is_named(part))
            .map_or("", |(_, advice)| advice),
        Cause::GaveUp | Cause::DroppedWithOthers if last_failure == Some(Failure::FailedItems) => {
            "A bulk request is answered with 200 even when items have failed. Look at `errors` and at each item's status, and send the failed items again."
        }
        Cause::GaveUp if logged("DefaultErrorHandler") => {
            "It logged from Spring Kafka's DefaultErrorHandler, which by default tries ten times and then commits. Give that a back-off that never ends, or a DeadLetterPublishingRecoverer."
        }
        Cause::GaveUp if is_named("faststream") => {
            "The service uses FastStream, which by default commits a record whose handler raised. Give the subscriber ack_policy=AckPolicy.NACK_ON_ERROR."
        }
        Cause::GaveUp if last_failure == Some(Failure::Status(429)) => {
            "429 is temporary, unlike most other 4xx statuses. Try such a request again."
        }
        _ => "",
    };
    let all = [general(cause), particular].into_iter();
    all.filter(|advice| !advice.is_empty())
        .map(String::from)
        .collect()
}

fn general(cause: Cause) -> &'static str {
    match cause {
        Cause::Early => {
            "Commit an offset only after its record is fully processed. Handing the record to a queue is not enough, and a database transaction must have committed."
        }
        Cause::Overtaken | Cause::StillRetrying => {
            "Commit only up to the oldest unfinished record of each partition."
        }
        Cause::GaveUp => {
            "When a request fails or times out, do not commit the record's offset. Instead, retry until it works, or exit, or write the record to a dead-letter topic. If the service already saves failed records somewhere else, tell verify where with --dead-letters."
        }
        Cause::DroppedWithOthers => {
            "When one record fails, do not drop the other records of the same poll. Process them, or seek back to them."
        }
        Cause::Close => {
            "On shutdown, finish the records that have been read, or commit only those that are done."
        }
        Cause::Rebalance => {
            "When partitions are revoked, commit only the offsets of finished records. Forget a partition's state along with its queued records, so that they are handled when they come again."
        }
        Cause::Rejection => {
            "When a commit fails, still process the records that you have polled, or seek back to the first of them."
        }
        Cause::BadRecord => {
            "Catch the error for each record and not for the whole batch, or commit only as far as the work got."
        }
        Cause::ResumedBeyond => {
            "If it keeps its position outside Kafka, save that only for records that are done. Otherwise, start at the group's offsets."
        }
        Cause::NoOffset => {
            "Set auto.offset.reset=earliest, or your client's equivalent. Otherwise the service skips the first records of a new partition, and its whole backlog when its offsets expire. If that is intended, add --skip no-offsets."
        }
        Cause::Cut => {
            "When a request to Kafka fails, try it again or exit. Keep the records that have been read, and do not move to the newest offset."
        }
        Cause::Archived => {
            "A crash, a release and an expired lock each use up a delivery. Retry in place while renewing the lock, put the record in a dead-letter topic before its last delivery, or raise group.share.delivery.count.limit."
        }
        Cause::Unknown => "",
    }
}
