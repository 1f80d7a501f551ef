//! A load balancer or a broker restart drops the connections. A commit in flight gets no answer,
//! whether or not it was applied.

use std::time::Duration;

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "disconnect",
    summary: "Cut a consumer's connections, which it may open again at once",
    fault: Fault::new("cut", |stage, victim| {
        stage.cut(&[victim], Duration::ZERO)?;
        stage.await_commit()
    }),
    needs: &[Need::Proxy, Need::Stalls],

    ..Definition::BASE
};
