//! A deploy during a rebalance. Only a strategy that commits again gets its last offsets in.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "restart-commit-rejected",
    summary: "As restart, but the first commit after the signal is rejected",
    fault: Fault::new("restart", |stage, victim| {
        stage.reject_next_commit(victim)?;
        stage.stop(&[victim])?;
        stage.replace(victim)
    }),
    needs: &[Need::Proxy, Need::Rejection],

    ..Definition::BASE
};
