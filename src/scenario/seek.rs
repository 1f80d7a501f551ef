//! A replay or a skip from inside the application. The batch in hand is ended first.

use super::{Definition, Fault, Need};

pub static DEFINITION: Definition = Definition {
    name: "seek",
    summary: "Running consumers seek to --reset-to",
    fault: Fault::new("seek", |stage, _| stage.seek()),
    needs: &[Need::OneFault, Need::Seek],

    ..Definition::BASE
};
