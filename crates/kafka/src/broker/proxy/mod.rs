//! Stands on the workers' link to any broker. It adds a round trip, puts faults on requests, cuts
//! connections, and writes what it sees into each worker's ledger.

mod connection;
mod coordinator;
mod extra_member;
mod frames;
#[doc(hidden)]
pub mod fuzz;
mod like_kafka;
mod link;
mod membership;
mod namespace;
mod rejection;
pub mod request_fault;
mod routes;
mod rules;
mod settlement;
mod share;
mod shift;
mod tap;
#[cfg(test)]
mod tests;
mod translate;
mod upstream;

pub use link::{Link, Proxy};
pub use namespace::{Namespace, Reading, Readings};
pub use rules::ProxyRules;
pub use tap::{Admission, CommitHook, ConsumerRequest, Hook, Seen};
