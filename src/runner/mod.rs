//! Runs one trial's workers, bounds every wait, and writes the history. It judges nothing.

mod disturb;
mod done;
mod effects;
mod feed;
mod habits;
mod lifecycle;
mod recovery;
mod silence;
mod state;
mod supervise;
#[cfg(test)]
mod tests;
mod tripwire;
mod window;

pub use feed::Feed;
pub use state::GroupState;
pub use supervise::Runner;
