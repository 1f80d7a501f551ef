//! A rebalance that meets a slow record. A consumer with one thread sees it only once the stall has ended.

use super::{BASE, Scenario};
use crate::history::Event;
use commitbench_kafka::broker::info::BrokerKind;

pub static STALL_REBALANCE: Scenario = Scenario {
    name: "stall-rebalance",
    summary: "Rebalance while processing hangs",
    trials: |plan, profile| match plan.target.kind() {
        BrokerKind::Embedded => {
            Err("the embedded broker rejects commits as soon as a rebalance starts")
        }
        _ if profile.subscription.is_share => Err("a share group's members own no partitions"),
        _ if !profile.joins_group => Err("it joins no group, so nothing rebalances"),
        _ => (BASE.trials)(plan, profile),
    },
    script: |trial| {
        let time = trial.plan.stall / 2;
        trial.begin_stall()?;
        let member = trial.join_group(time)?;
        trial.keep_stall(time)?;
        trial.heal()?;
        trial.await_departure(member)
    },
    struck: |event| {
        *event
            == Event::MemberLeft {
                had_partitions: true,
            }
    },
    why_not_injected: "the member that joined was given no partition. Raise --partitions",
    ..BASE
};
