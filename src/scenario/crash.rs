//! An out-of-memory kill or a lost machine: nothing gets to run on the way down.

use super::{Definition, Fault};

pub static DEFINITION: Definition = Definition {
    name: "crash",
    summary: "SIGKILL a consumer, then start it again",
    fault: Some(Fault {
        noun: "crash",
        kills: true,
        inject: |stage, victim| {
            stage.kill(victim)?;
            stage.replace(victim)
        },
    }),
    ..Definition::BASE
};
