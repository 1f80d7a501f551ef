//! A strategy's settings for Apache Kafka's Java client, whose batch is a poll.

use commitbench_kafka::client::java;
use commitbench_kafka::client::settings::Properties;

use crate::model::kinds::Cadence;
use crate::model::workload::Workload;

/// Java's default `max.poll.records`.
const USUAL_POLL: u64 = 500;

/// Whether the loop counts and times its batches. Otherwise a batch is what one poll returns.
pub fn spans_polls(workload: &Workload) -> bool {
    workload.flush_time.is_some() || workload.commit_interval.is_some() || workload.read_ahead > 1
}

fn poll_size(written: Option<&String>, workload: &Workload, cadence: Cadence) -> String {
    let (batch, _) = workload.batch(cadence);
    match (workload.read_ahead, workload.flush_time, written) {
        (records @ 2.., ..) => records.to_string(),
        (_, None, _) => batch.to_string(),
        (.., Some(records)) => records.clone(),
        _ => batch.min(USUAL_POLL).to_string(),
    }
}

pub fn client_settings(
    trial: Properties,
    written: &Properties,
    workload: &Workload,
    cadence: Cadence,
) -> Properties {
    let mut settings = java::settings(trial, written, workload.shares_partitions);
    settings.insert(
        "max.poll.records".into(),
        poll_size(written.get("max.poll.records"), workload, cadence),
    );
    settings
}
