//! Where a record's effect shows. Each kind is one file, behind [`Effects`].

mod command;
mod dead_letters;
mod definition;
mod file;
mod handler;
mod http;
mod lines;
mod listener;
pub mod log;
mod meter;
mod outputs;
mod postgres;
pub mod protocol;
mod recorder;
mod rows;
mod snapshot;
mod sqlite;
mod store;
pub mod topic;

pub use definition::{Effects, Found, Wiring};
pub use listener::Listener;
pub use outputs::Outputs;
pub use recorder::Recorder;
pub use sqlite::copy as copy_sqlite;
