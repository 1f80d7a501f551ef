//! The survivors get the partitions only once the dead member's session has run out.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "takeover",
    summary: "SIGKILL a consumer (of at least two) and let the others take over",
    fault: Some(Fault {
        inject: |stage, victim| stage.kill(victim),
        restore: Some(|stage, victim| stage.replace(victim)),
        ..Fault::CRASH
    }),
    needs: &[Need::Peers],

    ..Definition::BASE
};
