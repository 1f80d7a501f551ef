//! Stands on the workers' link to any broker. It adds a round trip, rejects chosen commits, cuts
//! connections, and writes what it sees into each worker's ledger.

mod connection;
mod frames;
mod link;
mod membership;
mod tap;

pub use link::{Link, Proxy};
pub use tap::{Aim, Hook, Output};
