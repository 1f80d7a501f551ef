//! A group with no offsets shows where `auto.offset.reset` sends it. The same happens in a
//! partition that is added, and when an offset expires.

use super::definition::*;

pub static NO_OFFSETS: Scenario = Scenario {
    name: "no-offsets",
    summary: "Start with no committed offsets, and see where it reads",
    in_default_gate: true,
    fault: Fault::new("start", |_, _, _| Ok(Outcome::NoWindow)),
    needs: &[
        Need::Gate(0),
        Need::Proxy,
        Need::ResetPolicy,
        Need::NoVerdict,
    ],
    ..Scenario::BASE
};
