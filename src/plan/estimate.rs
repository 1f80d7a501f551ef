//! Roughly how long a plan will take, and how much it will write.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::cases::{Case, Plan, WarmUpFigures};
use super::{compatibility, input, paced, schedule};
use crate::fault::Need;
use crate::model::kinds::Input;
use crate::model::workload::{HandlerMode, Workload};
use commitbench_kafka::broker::Broker;
use commitbench_kafka::broker::info::BrokerKind;

const MOST_WARM_UPS: usize = 2;

/// What a cluster adds to every trial, in seconds.
pub struct Delays {
    session: f64,
    join: f64,
    commit: f64,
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

    pub fn round_trip(&self, workload: &Workload) -> f64 {
        self.commit + workload.rtt.0.as_secs_f64()
    }

    /// Several members need a second rebalance.
    fn join(&self, workload: &Workload) -> f64 {
        self.join
            + 5.0 * workload.rtt.0.as_secs_f64()
            + if workload.consumers > 1 { 0.2 } else { 0.0 }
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

fn trial_seconds(plan: &Plan, case: Case, delays: &Delays) -> f64 {
    let workload = &plan.workload(case);
    let rate = case.strategy.rate(workload, delays.round_trip(workload));
    let group_rate = rate * f64::from(workload.working_consumers());
    let draining = plan.cells[case.cell].backlog as f64 / group_rate;
    let limit = plan
        .duration(case, rate)
        .map_or(f64::MAX, |time| time.as_secs_f64());
    let work = match (&case.scenario.fault, case.scenario.input) {
        (None, Input::Paced) => {
            let pace = input::pace(plan, case, WarmUpFigures::default());
            let catch_up = pace.burst.map_or(pace.seconds(), |_| 0.0) + 1.0;
            (pace.records as f64 / group_rate).clamp(pace.seconds(), pace.seconds() + catch_up)
        }
        (None, _) => limit.min(draining),
        (Some(fault), _) => {
            let cycle = case.strategy.cycle(workload, rate);
            let working = match workload.num_records {
                Some(_) => draining,
                None => schedule::usual_time(case.scenario, workload, cycle)
                    .as_secs_f64()
                    .min(draining),
            };
            let recovery = delays.join(workload) + if fault.kills { delays.session } else { 0.5 };
            // An aimed trial kills once, unless it finds a chance of loss.
            let faults = if case.scenario.has(Need::Aim) {
                1
            } else {
                workload.faults
            };
            working + recovery * f64::from(faults)
        }
    };
    let start_up = if case.client.can.warms_up { 3.0 } else { 0.0 };
    start_up + delays.join(workload) + work
}

/// How many of such trials will probably run at once.
fn overlap(plan: &Plan, case: Case) -> f64 {
    let workload = &plan.cells[case.cell].workload;
    // A sleeping handler leaves the processor free for about one worker in each 30 µs.
    let workers =
        (workload.handler_time.0.as_secs_f64() / 3e-5).min(plan.most_workers_at_once(case).into());
    let sleeps = workload.handler_mode == HandlerMode::Sleep;
    let share = match (&case.scenario.fault, case.scenario.input) {
        _ if plan.must_run_alone(case) || case.is_warm_up => 0.0,
        (Some(_), _) => f64::from(sleeps && workload.fault_at.is_empty()),
        _ if !sleeps || !plan.may_be_timed_in_parallel(case) => 0.0,
        (None, Input::Paced) => f64::from(paced::tolerates_other_trials(
            plan,
            case,
            WarmUpFigures::default(),
        )),
        (None, _) => 0.3,
    };
    (share * workers / f64::from(case.scenario.peak_consumers(workload)))
        .floor()
        .max(1.0)
}

/// The seconds that a trial adds to its run. Trials that overlap add less than they take.
pub fn added_seconds(plan: &Plan, case: Case, delays: &Delays) -> f64 {
    match compatibility::refusal(plan, case) {
        Some(_) => 0.0,
        None => trial_seconds(plan, case, delays) / overlap(plan, case),
    }
}

/// The time that these trials take, with their warm-ups.
pub fn seconds(plan: &Plan, cases: &[Case], delays: &Delays) -> f64 {
    let (mut warm_ups, mut warmed_up) = (0.0, BTreeSet::new());
    // For the trials that run together: what they add in all, and what the longest takes.
    let mut phases = BTreeMap::<_, (f64, f64)>::new();
    for &case in cases
        .iter()
        .filter(|&&case| compatibility::refusal(plan, case).is_none())
    {
        if warmed_up.insert(plan.warm_up_for(case).design()) {
            warm_ups += trial_seconds(plan, case.warm_up(), delays);
        }
        let phase = (
            case.cell,
            case.scenario.fault.is_some(),
            case.scenario.input,
            case.scenario.has(Need::Burst),
            overlap(plan, case) > 1.0,
        );
        let (all, longest) = phases.entry(phase).or_default();
        *all += added_seconds(plan, case, delays);
        *longest = longest.max(trial_seconds(plan, case, delays));
    }
    let phases = phases.into_values().map(|(all, longest)| all.max(longest));
    warm_ups + phases.sum::<f64>()
}

/// The time that the whole run takes, once its broker is up.
pub fn duration(plan: &Plan, delays: &Delays) -> Duration {
    let candidates = if plan.tunes() {
        plan.contenders().count() as f64
    } else {
        0.0
    };
    let workload = &plan.cells[0].workload;
    // The search kills a consumer, to learn whether the survivors repeat records too.
    let kill = plan
        .limits
        .max_duplicates
        .filter(|_| workload.consumers > 1);
    let each = delays.join(workload) + 2.0;
    let search = candidates * (each + kill.map_or(0.0, |_| 2.0 * (each + delays.session)));
    Duration::from_secs_f64(search + seconds(plan, &Vec::from_iter(plan.cases()), delays))
}

/// Such as "about 3 min".
pub fn words(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..90 => format!("about {} s", seconds.max(1).next_multiple_of(5)),
        seconds @ ..7200 => format!("about {} min", (seconds + 30) / 60),
        seconds => format!("about {} h", (seconds + 1800) / 3600),
    }
}

/// Each trial of a user's program may have a topic of its own, and so may its warm-ups.
pub fn program_topics(plan: &Plan, cell: usize) -> u64 {
    let cases = plan.cases_of(cell).filter(|case| case.is_program());
    (cases.count() + MOST_WARM_UPS * plan.programs.commands.len()) as u64
}

/// Records and bytes produced over the whole run, before replication, at most.
pub fn writes(plan: &Plan) -> (u64, u64) {
    let (mut records, mut bytes, delays) = (0, 0, Delays::assumed(plan));
    for (index, cell) in plan.cells.iter().enumerate() {
        let workload = &cell.workload;
        let count = |test: &dyn Fn(Case) -> bool| {
            plan.cases_of(index).filter(|&case| test(case)).count() as u64
        };
        let paced = plan
            .cases_of(index)
            .filter(|case| case.scenario.input == Input::Paced);
        let paced: u64 = paced
            .map(|case| input::pace(plan, case, WarmUpFigures::default()).records)
            .sum();
        // A strategy far slower than its handler reads a second copy, in smaller batches.
        let slow = count(&|case| {
            input::needs_small_fetches(
                case,
                workload,
                case.strategy.rate(workload, delays.round_trip(workload)),
            )
        })
        .min(1);
        let own = count(&|case| case.scenario.has(Need::OwnTopic));
        let shared = count(&|case| !case.is_program()).min(1);
        let count = (cell.backlog * (shared + slow + own) + paced).saturating_add(
            program_topics(plan, index).saturating_mul(input::most_for_a_program(plan, workload)),
        );
        records += count;
        bytes = count
            .saturating_mul(input::record_bytes(plan, workload, 0))
            .saturating_add(bytes);
    }
    (records, bytes)
}
