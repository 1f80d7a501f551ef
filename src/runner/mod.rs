//! Runs one trial's workers, bounds every wait, and writes the history. It judges nothing.

mod commit_check;
mod done;
mod effects;
mod ending;
mod feed;
mod lifecycle;
mod loss_window;
mod recorder;
mod silence;
mod stall;
mod state;
mod supervise;
#[cfg(test)]
mod tests;
mod wait;

pub use feed::Feed;
pub use loss_window::SIGNAL_TIME;
pub use stall::built_in_outputs;
pub use state::GroupState;
pub use supervise::Runner;
