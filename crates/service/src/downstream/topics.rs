//! A worker's writes to topics, which the Kafka proxy shows to its request gate.

use std::sync::Arc;

use super::failure::Failure;
use super::request_gate::{Request, RequestGate};
use commitbench_kafka::broker::proxy::{Admission, Link};

pub const PRODUCE: &str = "Produce";
const PLACE: &str = "the topic ";

/// What messages call a topic. `name` must be the same in every trial.
pub fn place(name: &str) -> String {
    format!("{PLACE}{name}")
}

pub fn is_topic(place: &str) -> bool {
    place.starts_with(PLACE)
}

/// `place_of` gives `None` for a topic whose writes are left alone.
pub fn watch(
    link: &Link,
    request_gate: &Arc<RequestGate>,
    place_of: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
) {
    let request_gate = Arc::clone(request_gate);
    link.admit_writes(Box::new(move |topic, batches| {
        let Some(place) = place_of(topic) else {
            return Admission::Passes;
        };
        let admitted = request_gate.admit(Request {
            place: &place,
            name: PRODUCE,
            marks: Vec::new(),
            parts: batches,
            failures: &[Failure::WriteError],
            is_write: true,
            is_read: true,
        });
        match admitted {
            Ok(mut ticket) if ticket.waits() => {
                Admission::Waits(Box::pin(async move { ticket.pass().await }))
            }
            Ok(_) => Admission::Passes,
            Err(_) => Admission::Fails,
        }
    }));
}
