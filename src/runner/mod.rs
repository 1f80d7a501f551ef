//! Runs one trial's workers, bounds every wait, and writes the history. It judges nothing.

mod lifecycle;
mod state;
mod supervise;
#[cfg(test)]
mod tests;

pub use state::GroupState;
pub use supervise::Runner;
