//! Turns a trial's history into its result. Nothing here does I/O or knows a strategy.

mod burst;
mod counts;
mod cycles;
mod deliveries;
mod end_to_end;
mod every_crash;
mod exposure;
mod findings;
pub mod habits;
mod killed;
mod ownership;
mod program;
mod records;
mod service;
mod standing;
mod story;
mod throughput;
mod timeline;
mod timings;
mod trial;
mod window;
mod wire;
mod witness;

pub use trial::analyse;
