//! Kafka for the benchmark and for `verify`: client settings and logins, brokers, the producer and
//! its records, and the proxy between a consumer and its cluster.

pub mod broker;
pub mod client;
pub mod flags;
pub mod payload;
pub mod producer;
