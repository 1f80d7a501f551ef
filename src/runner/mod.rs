//! Runs one trial's workers, bounds every wait, and writes the history. It judges nothing.

mod effects;
mod feed;
mod lifecycle;
mod silence;
mod state;
mod supervise;
#[cfg(test)]
mod tests;

pub use feed::Feed;
pub use state::GroupState;
pub use supervise::Runner;
