//! Turns ledgers into counts and timings. Nothing here does I/O or knows a strategy.

pub mod exposure;
pub mod ownership;
pub mod records;
pub mod timings;
