//! The group evicts a consumer that does not poll. Its commit then fails, and whoever gets the
//! partition meets the same record.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "slow-handler",
    summary: "One record takes longer than max.poll.interval.ms, every time",
    fault: Fault::new("slow record", |stage, _| stage.poison_next_record()),
    needs: &[Need::Poison, Need::OneFault, Need::Stalls],

    ..Definition::BASE
};
