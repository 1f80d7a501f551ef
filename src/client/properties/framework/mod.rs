//! The files in which frameworks keep a consumer's settings. Each reader takes Kafka's settings,
//! and says which flags match the file's own way of committing.

mod advice;
pub mod connect;
pub mod lookup;
mod profiles;
pub mod quarkus;
pub mod spring;
#[cfg(test)]
mod tests;
mod yaml;
