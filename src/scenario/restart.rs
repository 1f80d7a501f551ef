//! A deploy: the worker finishes its record, ends its batch and closes.

use super::{Definition, Fault};

pub static DEFINITION: Definition = Definition {
    name: "restart",
    summary: "SIGTERM a consumer, then start it again",
    fault: Fault::new("restart", |stage, victim| {
        stage.stop(&[victim])?;
        stage.replace(victim)
    }),

    ..Definition::BASE
};
