//! An out-of-memory kill or a lost machine: nothing gets to run on the way down.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "crash",
    summary: "SIGKILL a consumer, then start it again",
    fault: Some(Fault::CRASH),
    needs: &[Need::Exposure],

    ..Definition::BASE
};
