//! What to change, for the cause of a loss and the client that was seen.

use crate::judge::Design;
use crate::model::kinds::Cadence;
use crate::saved::program::{Cause, Library};
use commitbench_kafka::broker::timing::GroupProtocol;
use commitbench_service::source::EffectSource;

const FOR_A_SHARE_GROUP: &str = "In a share group, an acknowledgement takes the place of a commit. In implicit mode the next poll \
    acknowledges all that the last one returned, so finish those records first. Or set share.acknowledgement.mode=explicit, \
    and accept only records that are done.";

const FOR_JAVAS_RACE: &str = "Under group.protocol=consumer, the Java client's auto commit can cover the records that poll has only \
    just returned. Set enable.auto.commit=false and commit after the work, or use group.protocol=classic.";

pub fn against_loss(design: Design, cause: Option<Cause>) -> Vec<String> {
    // A built-in share consumer acknowledges only handled records, so only the delivery limit loses any.
    let cause = cause.or(design.strategy.shares_partitions.then_some(Cause::Archived));
    let library = design.programs().find_map(|program| program.library);
    let is_java = design.strategy.client == "java";
    let library = library.or((!design.is_program()).then_some(if is_java {
        Library::Java
    } else {
        Library::Librdkafka
    }));
    let protocol = design.cell().workload.group_protocol;
    let races = is_java
        && design.strategy.cadence == Cadence::ClientTimer
        && protocol == GroupProtocol::Consumer;
    let client = library.and_then(|library| match cause {
        Some(Cause::Archived) => None,
        _ if design.shares_partitions() => Some(FOR_A_SHARE_GROUP),
        // These have nothing to do with how the client commits.
        Some(Cause::Rejection | Cause::Skip | Cause::Other) => None,
        _ if races => Some(FOR_JAVAS_RACE),
        _ => Some(for_library(library)),
    });
    let notes = [Some(for_cause(cause)), client];
    notes.into_iter().flatten().map(String::from).collect()
}

pub fn against_duplicates(design: Design) -> Vec<String> {
    let changed = matches!(design.effect_source(), Some(EffectSource::Sql(_)))
        .then_some("A record is a duplicate if it has a second row, or if its row changed when it was delivered again.");
    let remedy = "Offset commits alone cannot prevent both duplicates and losses. Deduplicate by id, or write the results and the offsets \
        in one transaction. For at-most-once, commit before processing.";
    changed
        .into_iter()
        .chain([remedy])
        .map(String::from)
        .collect()
}

fn for_cause(cause: Option<Cause>) -> &'static str {
    match cause {
        None | Some(Cause::Other) => {
            "Commit only what has been processed. With a queue or a pool, commit only up to the oldest unfinished record."
        }
        Some(Cause::Timer) => {
            "A timer or another thread committed while the record was still being processed. Let an offset be committed only once its record is done. With a queue, that is when the record has left it and been handled. With a database, it is after the COMMIT."
        }
        Some(Cause::InHand) => {
            "It committed while the record was still being processed, from a timer or on a path that commits first. Let an offset be committed only once its record is done."
        }
        Some(Cause::Send) => {
            "It committed before the broker had acknowledged the record's output, so the send was not awaited. Flush the producer, or wait for each send's result, before the offset can be committed."
        }
        Some(Cause::Overtaken) => {
            "A later record finished first, and its commit covered this one. Commit only up to the oldest unfinished record of each partition."
        }
        Some(Cause::Early) => {
            "It committed before the work was done, or once the work was handed to a queue, a task or a send. Commit after the work, and only up to the oldest unfinished record."
        }
        Some(Cause::Close) => {
            "As it closed, it committed records that it had only read. Finish them first, or commit only the offsets of those that are done."
        }
        Some(Cause::Rejection) => {
            "When the commit failed, it dropped records that it had read, and a later commit passed them. Handle them whatever becomes of the commit, or seek back to the first of them."
        }
        Some(Cause::Archived) => {
            "A share group archives a record at its delivery limit. A crash, a release and a lock that runs out each use up a delivery of every record that the consumer holds. Retry in place while renewing the lock, or raise group.share.delivery.count.limit."
        }
        Some(Cause::Skip) => {
            "No commit passed these records: it began to read beyond them. Start at the group's offsets, and set auto.offset.reset=earliest."
        }
    }
}

fn for_library(library: Library) -> &'static str {
    match library {
        Library::Librdkafka => {
            "The consumer uses librdkafka, whose auto commit includes a record as soon as poll returns it. Set enable.auto.offset.store=false, and store each offset after its record is processed."
        }
        Library::Java => {
            "The consumer uses Java's, which commits all that a poll returned in the next poll, or in Spring once the listener returns. Wait there for the work, as with send(…).get(), or set enable.auto.commit=false and commit or acknowledge by hand afterwards."
        }
        Library::Aiokafka => {
            "The consumer uses aiokafka, whose auto commit runs while your handler awaits. Set enable_auto_commit=False, and await consumer.commit() after the work."
        }
        Library::Faststream => {
            "The consumer uses FastStream, which by default leaves commits to aiokafka's timer. Give the subscriber ack_policy=AckPolicy.NACK_ON_ERROR, or auto_commit=False before 0.6, so that it commits after the handler."
        }
        Library::KafkaPython => {
            "The consumer uses kafka-python, whose auto commit covers all that it has returned. Set enable_auto_commit=False, and call commit() after the work."
        }
        Library::FranzGo => {
            "The consumer uses franz-go. Use kgo.AutoCommitMarks(), and call MarkCommitRecords after the work."
        }
        Library::Sarama => {
            "The consumer uses sarama, which commits what has been marked. Call session.MarkMessage after the work."
        }
        Library::KafkaGo => {
            "The consumer uses kafka-go, whose ReadMessage commits before it returns. Use FetchMessage, and CommitMessages after the work."
        }
        Library::Kafkajs => {
            "The consumer uses KafkaJS, which commits once eachMessage or eachBatch resolves. Await the work there, and with eachBatchAutoResolve: false call resolveOffset only for records that are done."
        }
    }
}
