//! With no commit to go back to, `auto.offset.reset` decides, and `latest` loses the backlog.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "crash-before-first-commit",
    summary: "SIGKILL a new group's consumer before it has committed",
    fault: Some(Fault::CRASH),
    needs: &[Need::OneFault, Need::ResetPolicy, Need::EarlyFault],

    ..Definition::BASE
};
