//! The broker under test: embedded, local or the user's own.

pub mod acl;
mod admin;
mod changes;
pub mod cleanup;
mod cluster;
mod connect;
pub mod embedded;
mod groups;
pub mod info;
pub mod lent;
pub mod local;
pub mod names;
pub mod observer;
mod output;
mod probe;
pub mod proxy;
mod run_marker;
pub mod target;
pub mod timing;
mod warm;

pub use cluster::{Broker, Topic};
pub use output::Tail;
