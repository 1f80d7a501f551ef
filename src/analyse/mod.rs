//! Turns a trial's history into its result. Nothing here does I/O or knows a strategy.

mod counts;
mod exposure;
mod findings;
mod ownership;
mod records;
mod timeline;
mod timings;
mod trial;
mod wire;

pub use trial::analyse;
