//! A command's flags, from its command line and from a TOML file of the same keys.

pub mod config;
mod given;
pub mod help;
pub mod values;

pub use given::{Flag, Flags, Form, Given, key_of, without_secrets};
