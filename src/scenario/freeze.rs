//! A long pause, as from a collector or a suspended machine. The worker wakes believing that it
//! still owns partitions which others have been handling.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "freeze",
    summary: "SIGSTOP a consumer (of at least two) past its session, then SIGCONT",
    fault: Fault::new("freeze", |stage, victim| {
        stage.freeze_until_replaced(victim)
    }),
    needs: &[Need::Peers, Need::Stalls],

    ..Definition::BASE
};
