//! The files in which frameworks keep a consumer's settings. Each reader takes Kafka's settings,
//! and says what it left.

pub mod connect;
pub mod lookup;
mod profiles;
pub mod quarkus;
pub mod spring;
#[cfg(test)]
mod tests;
mod yaml;

/// A framework commits in its own way, which its settings do not fully tell.
pub const NOT_ITS_COMMITS: &str = "The file does not choose a strategy. To learn how your application commits, and whether it can lose a record, run it under `commitbench verify`.";
