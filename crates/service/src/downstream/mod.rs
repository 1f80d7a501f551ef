//! Stands between a service and what it writes to. Each of a worker's requests goes through its
//! [`Valve`], whether it comes by the byte proxy, the HTTP server or the Kafka proxy.

mod shapes;
mod tcp;
mod valve;

pub use shapes::Shape;
pub use tcp::Downstream;
pub use valve::{Order, Request, Ticket, Valve};
