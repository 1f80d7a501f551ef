//! Roughly how long a plan will take, and how much it will write.

use std::time::Duration;

use super::cases::{Case, Plan};
use super::{compatibility, input, schedule};
use crate::broker::Broker;
use crate::fault::Need;
use crate::model::kinds::{BrokerKind, Cadence, Input};
use crate::model::workload::Workload;
use crate::producer::stored_bytes;

pub const MOST_WORKERS_AT_ONCE: u32 = 20;

/// What a cluster adds to every trial, in seconds.
pub struct Delays {
    pub session: f64,
    pub join: f64,
    pub commit: f64,
}

impl Delays {
    pub fn of(plan: &Plan, broker: &Broker) -> Self {
        let (assumed, info) = (Self::assumed(plan), &broker.info);
        let delay = info
            .settings
            .get("group.initial.rebalance.delay.ms")
            .and_then(|millis| millis.parse::<f64>().ok());
        let sessions = plan
            .cells
            .iter()
            .map(|cell| broker.sessions.in_force(cell.workload.group_protocol));
        Self {
            session: sessions.max().unwrap_or_default().as_secs_f64(),
            join: delay.map_or(assumed.join, |millis| 0.3 + millis / 1000.0),
            commit: assumed.commit + info.round_trip_seconds.unwrap_or(0.0),
        }
    }

    /// Before the broker is known: Kafka's defaults.
    pub fn assumed(plan: &Plan) -> Self {
        let kind = plan.target.kind();
        Self {
            session: plan.target.sessions().short.as_secs_f64(),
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
fn rate(case: Case, workload: &Workload, delays: &Delays) -> f64 {
    let commits_per_record = match case.strategy.cadence {
        Cadence::EachRecord => 1.0,
        Cadence::EachBatch => 1.0 / workload.batch_size as f64,
        _ => 0.0,
    };
    1.0 / (1.0 / input::ceiling_rate(workload, case.strategy)
        + commits_per_record * (workload.rtt.0.as_secs_f64() + delays.commit))
}

fn trial_seconds(plan: &Plan, case: Case, delays: &Delays) -> f64 {
    let workload = &plan.workload(case);
    let rate = rate(case, workload, delays);
    let draining = plan.cells[case.cell].backlog as f64 / rate / f64::from(workload.consumers);
    let work = match (&case.scenario.fault, case.scenario.input) {
        (None, Input::Paced) => input::paced_records(workload) as f64 / workload.throughput as f64,
        (None, _) => workload
            .duration
            .map_or(draining, |span| span.0.as_secs_f64().min(draining)),
        (Some(fault), _) => {
            let cycles = schedule::working_time(
                case.scenario,
                workload,
                schedule::cycle(case.strategy, workload, rate),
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
    let start_up = if case.client.can.warms_up { 3.0 } else { 0.0 };
    start_up + delays.join + work
}

pub fn duration(plan: &Plan, delays: &Delays) -> Duration {
    let mut total = 0.0;
    for (index, cell) in plan.cells.iter().enumerate() {
        let workload = &cell.workload;
        let cases = plan
            .cases_of(index)
            .filter(|&case| compatibility::refusal(plan, case).is_none());
        let (mut faulty, mut longest) = (0.0, 0.0_f64);
        for case in cases {
            let seconds = trial_seconds(plan, case, delays);
            match case.scenario.fault {
                Some(_) => (faulty, longest) = (faulty + seconds, longest.max(seconds)),
                None => total += seconds,
            }
        }
        // A sleeping handler leaves the processor free for about one trial in each 100 µs.
        let overlap =
            (workload.handler_time.0.as_secs_f64() / 1e-4).min(MOST_WORKERS_AT_ONCE.into());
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
    let (mut records, mut bytes, delays) = (0, 0, Delays::assumed(plan));
    for (index, cell) in plan.cells.iter().enumerate() {
        let workload = &cell.workload;
        let count = |test: &dyn Fn(Case) -> bool| {
            plan.cases_of(index).filter(|&case| test(case)).count() as u64
        };
        let paced = count(&|case| case.scenario.input == Input::Paced);
        // A strategy far slower than its handler reads a second copy, in smaller batches.
        let slow = count(&|case| {
            input::needs_small_fetches(case, workload, rate(case, workload, &delays))
        })
        .min(1);
        let own = count(&|case| case.scenario.has(Need::OwnTopic));
        let count = cell.backlog * (1 + slow + own) + paced * input::paced_records(workload);
        records += count;
        bytes = count
            .saturating_mul(stored_bytes(workload.record_size))
            .saturating_add(bytes);
    }
    (records, bytes)
}
