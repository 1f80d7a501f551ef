//! The consumer always has work, so its rate is the strategy's throughput.

use super::{Definition, Need};

pub static DEFINITION: Definition = Definition {
    name: "steady",
    summary: "Drain a backlog, with no fault",
    needs: &[Need::Exposure],

    ..Definition::BASE
};
