//! Logging in with a token (SASL OAUTHBEARER): where tokens come from, and how clients get them.

pub mod iam;
pub mod names;
mod refresh;
mod source;
mod token;
mod token_endpoint;

pub use refresh::{LoggedIn, Open, without_source};
pub use token_endpoint::TokenEndpoint;
