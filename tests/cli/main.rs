//! Runs the binary as a user would.

mod bad_input;
mod counting;
mod every_crash;
mod exact;
mod histories;
mod kafka;
mod layers;
mod local;
mod measures;
mod other_clients;
mod own_faults;
mod programs;
mod rates;
mod reports;
mod request_faults;
mod secured;
mod security;
mod services;
mod settings;
mod shared_cluster;
mod support;
mod tokens;
mod troubles;
mod troubles_on_kafka;
mod verdicts;
mod verify;
