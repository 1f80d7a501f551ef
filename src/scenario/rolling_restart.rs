//! A deploy across a group. One fault is the whole roll.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "rolling-restart",
    summary: "Restart each consumer in turn (at least two)",
    fault: Fault::new("rolling restart", |stage, victim| {
        let others = stage
            .workers()
            .into_iter()
            .filter(|&worker| worker != victim);
        for worker in std::iter::once(victim).chain(others) {
            stage.stop(&[worker])?;
            stage.replace(worker)?;
            stage.settle()?;
        }
        Ok(())
    }),
    needs: &[Need::Peers],

    ..Definition::BASE
};
