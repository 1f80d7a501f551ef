//! A share group: any consumer may get any record, and acknowledges it. Only the Java worker has these.

use super::definition::*;

/// Otherwise a poll takes whole batches as they were produced, whatever `max.poll.records` says.
const WHOLE_POLLS: (&str, &str) = ("share.acquire.mode", "record_limit");

pub static IMPLICIT: Definition = Definition {
    name: "share-implicit",
    summary: "A share group, where the next poll acknowledges the batch",
    settings: &[("share.acknowledgement.mode", "implicit"), WHOLE_POLLS],
    shares_partitions: true,
    commits_async: true,
    is_in_java_worker: true,
    ..Definition::BASE
};

pub static EXPLICIT: Definition = Definition {
    name: "share-explicit",
    summary: "A share group, with a blocking commit of each batch's acknowledgements",
    settings: &[("share.acknowledgement.mode", "explicit"), WHOLE_POLLS],
    shares_partitions: true,
    is_in_java_worker: true,
    ..Definition::BASE
};
