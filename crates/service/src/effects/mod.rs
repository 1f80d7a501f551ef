//! Where a record's effect shows. Each kind is one file, behind [`Effects`].

mod command;
mod definition;
mod file;
mod http;
mod lines;
mod listener;
pub mod log;
mod meter;
mod outputs;
mod postgres;
pub mod protocol;
mod rows;
mod snapshot;
mod sqlite;
mod topic;

pub use definition::{Attached, Effects, Found, Step, WorkerSetup};
pub use file::Followed;
pub use listener::Listener;
pub use outputs::{IdsTaken, Outputs, Setting};
pub use topic::parts_of;
