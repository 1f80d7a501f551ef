//! The scenarios without a fault.

use super::definition::*;
use crate::model::kinds::Input;

/// The consumer always has work, so its rate is the strategy's throughput.
pub static STEADY: Scenario = Scenario {
    name: "steady",
    summary: "Work through a backlog at full speed. This measures throughput",
    in_default_run: true,
    needs: &[Need::Cycles],
    flags: &["throughput"],
    ..Scenario::BASE
};

/// The producer never waits for the consumer, so a stall shows in every record behind it.
pub static PACED: Scenario = Scenario {
    name: "paced",
    summary: "Keep up with a producer that sends at --throughput. This measures latency",
    in_default_run: true,
    input: Input::Paced,
    needs: &[Need::Cycles],
    flags: &["throughput", "arrivals"],
    ..Scenario::BASE
};

/// The usual load goes on after the burst, so only spare capacity drains the lag.
pub static BURST: Scenario = Scenario {
    name: "burst",
    summary: "Like paced, with the burst that --burst describes",
    input: Input::Paced,
    needs: &[Need::Burst],
    flags: &["throughput", "arrivals", "burst"],
    ..Scenario::BASE
};

/// Aborted records and transaction markers take up offsets, so offsets have gaps and lag never
/// reaches zero. Neither is a loss.
pub static TRANSACTIONAL_INPUT: Scenario = Scenario {
    name: "transactional-input",
    summary: "Drain a backlog written in transactions, some of them aborted",
    input: Input::Transactions,
    refusal_on_embedded: Some("it ignores transactions"),
    ..Scenario::BASE
};
