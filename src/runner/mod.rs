//! Runs one trial's workers, bounds every wait, and writes the history. It judges nothing.

mod disturb;
mod done;
mod effects;
mod ending;
mod feed;
mod habits;
mod lifecycle;
mod loss_window;
mod recovery;
mod silence;
mod state;
mod supervise;
#[cfg(test)]
mod tests;
mod tripwire;
mod wait;

pub use feed::Feed;
pub use loss_window::SIGNAL_TIME;
pub use state::GroupState;
pub use supervise::Runner;
