//! A deploy during a rebalance. Only a strategy that commits again gets its last offsets in.

use super::{Definition, Fault};

pub static DEFINITION: Definition = Definition {
    name: "restart-commit-rejected",
    summary: "As restart, but the first commit after the signal is rejected",
    fault: Some(Fault {
        noun: "restart",
        kills: false,
        inject: |stage, victim| {
            stage.reject_next_commit(victim)?;
            stage.stop(victim)?;
            stage.replace(victim)
        },
    }),
    needs_proxy: true,
    ..Definition::BASE
};
