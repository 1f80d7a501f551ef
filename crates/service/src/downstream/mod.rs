//! Stands between a service and its dependencies. Each of a worker's requests goes through its
//! [`Valve`], whether it is in HTTP, in PostgreSQL's protocol, a write to a topic or only bytes.

pub mod bulk;
mod failure;
mod faults;
pub mod http;
pub mod http_body;
mod postgres;
mod shapes;
mod statement;
mod tcp;
pub mod topics;
mod valve;

pub use failure::{Failure, Skipped};
pub use faults::{Briefly, Faults};
pub use shapes::Shape;
pub use tcp::Downstream;
pub use valve::{Request, Ticket, Valve};
