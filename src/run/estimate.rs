//! Roughly how long a plan will take, and how much it will write.

use std::time::Duration;

use super::plan::{Plan, Slot};
use super::{input, matrix, schedule, support};
use crate::model::results::{BrokerKind, Cadence, Client};
use crate::model::workload::Workload;
use crate::producer::stored_bytes;
use crate::scenario::{Input, Need};

/// What a cluster adds to every trial, in seconds.
pub struct Delays {
    pub session: f64,
    pub join: f64,
    pub commit: f64,
}

impl Delays {
    /// Before the broker is known: Kafka's defaults.
    pub fn assumed(plan: &Plan) -> Self {
        let kind = plan.target.kind();
        Self {
            session: crate::broker::timing::GroupTiming::new(kind, plan.target.session)
                .session
                .as_secs_f64(),
            join: if kind == BrokerKind::External {
                3.3
            } else {
                0.3
            },
            commit: if kind == BrokerKind::Embedded {
                0.0005
            } else {
                0.002
            },
        }
    }
}

/// Records per second of one consumer, if every commit blocked.
fn rate(slot: Slot, workload: &Workload, delays: &Delays) -> f64 {
    let commits_per_record = match slot.strategy.cadence {
        Cadence::EachRecord => 1.0,
        Cadence::EachBatch => 1.0 / workload.batch_size as f64,
        _ => 0.0,
    };
    1.0 / (1.0 / input::ceiling_rate(workload, slot.strategy)
        + commits_per_record * (workload.rtt.0.as_secs_f64() + delays.commit))
}

fn trial_seconds(plan: &Plan, slot: Slot, delays: &Delays) -> f64 {
    let workload = &slot.scenario.adapt(&plan.cells[slot.cell].workload);
    let rate = rate(slot, workload, delays);
    let draining = plan.backlog(slot.cell).records as f64 / rate / f64::from(workload.consumers);
    let work = match (&slot.scenario.fault, slot.scenario.input) {
        (None, Input::Paced) => input::paced_records(workload) as f64 / workload.throughput as f64,
        (None, _) => workload
            .duration
            .map_or(draining, |span| span.0.as_secs_f64().min(draining)),
        (Some(fault), _) => {
            let cycles = schedule::working_time(
                slot.scenario,
                workload,
                schedule::cycle(slot.strategy, workload, rate),
            );
            let working = if workload.num_records.is_some() {
                draining
            } else {
                (0.6 * cycles.as_secs_f64()).min(draining)
            };
            working
                + f64::from(workload.faults)
                    * (delays.join + if fault.kills { delays.session } else { 0.5 })
        }
    };
    let start_up = if slot.client == Client::Java {
        3.0
    } else {
        0.0
    };
    start_up + delays.join + work
}

pub fn duration(plan: &Plan, delays: &Delays) -> Duration {
    let mut total = 0.0;
    for (index, cell) in plan.cells.iter().enumerate() {
        let workload = &cell.workload;
        let slots = plan
            .slots()
            .into_iter()
            .filter(|&slot| slot.cell == index && support::refusal(plan, slot).is_none());
        let (mut faulty, mut longest) = (0.0, 0.0_f64);
        for slot in slots {
            let seconds = trial_seconds(plan, slot, delays);
            match slot.scenario.fault {
                Some(_) => (faulty, longest) = (faulty + seconds, longest.max(seconds)),
                None => total += seconds,
            }
        }
        // A sleeping handler leaves the processor free for about one trial in each 100 µs.
        let overlap =
            (workload.handler_time.0.as_secs_f64() / 1e-4).min(matrix::MOST_WORKERS_AT_ONCE.into());
        let overlap = if workload.fault_at.is_empty() {
            (overlap / f64::from(workload.consumers)).max(1.0)
        } else {
            1.0
        };
        total +=
            (faulty / overlap).max(longest) + plan.strategies.len() as f64 * (delays.join + 0.4);
    }
    Duration::from_secs_f64(total)
}

/// Such as "about 3 min".
pub fn words(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..90 => format!("about {} s", seconds.max(1).next_multiple_of(5)),
        seconds @ ..7200 => format!("about {} min", (seconds + 30) / 60),
        seconds => format!("about {} h", (seconds + 1800) / 3600),
    }
}

/// Records and bytes produced over the whole run, before replication, at most.
pub fn writes(plan: &Plan) -> (u64, u64) {
    let (mut records, mut bytes) = (0, 0);
    for (index, cell) in plan.cells.iter().enumerate() {
        let workload = &cell.workload;
        let paced = plan
            .slots()
            .iter()
            .filter(|slot| slot.cell == index && slot.scenario.input == Input::Paced)
            .count() as u64;
        // A strategy far slower than its handler reads a second copy, in smaller batches.
        let slow = plan.slots().into_iter().any(|slot| {
            slot.cell == index
                && input::needs_small_fetches(
                    slot,
                    workload,
                    rate(slot, workload, &Delays::assumed(plan)),
                )
        });
        let own = plan
            .slots()
            .iter()
            .filter(|slot| slot.cell == index && slot.scenario.has(Need::OwnTopic))
            .count() as u64;
        let count = plan.backlog(index).records * (1 + u64::from(slow) + own)
            + paced * input::paced_records(workload);
        records += count;
        bytes = count
            .saturating_mul(stored_bytes(workload.record_size))
            .saturating_add(bytes);
    }
    (records, bytes)
}
