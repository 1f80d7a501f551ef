//! Stands between a service and its dependencies. Each of a worker's requests goes through its
//! [`RequestGate`], whether it is in HTTP, in PostgreSQL's protocol, a write to a topic or only bytes.

pub mod bulk;
mod failure;
mod faults;
pub mod http;
pub mod http_body;
mod postgres;
mod request_gate;
mod shapes;
mod statement;
mod tcp;
pub mod topics;

pub use failure::{Failure, Skipped};
pub use faults::{BriefFaults, Faults};
pub use request_gate::{PendingRequest, Request, RequestGate};
pub use shapes::Shape;
pub use tcp::Downstream;
