//! A load balancer or a broker restart drops the connections. A commit in flight gets no answer,
//! whether or not it was applied.

use std::time::Duration;

use super::{Definition, Fault};

pub static DEFINITION: Definition = Definition {
    name: "disconnect",
    summary: "Cut a consumer's connections, which it may open again at once",
    fault: Some(Fault {
        noun: "cut",
        kills: false,
        inject: |stage, victim| {
            stage.cut(victim, Duration::ZERO)?;
            stage.await_commit()
        },
    }),
    needs_proxy: true,
    ..Definition::BASE
};
