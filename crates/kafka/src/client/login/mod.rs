//! Logging in with a token (SASL OAUTHBEARER): where tokens come from, and how clients get them.

mod desk;
pub mod iam;
pub mod names;
mod refresh;
mod source;
mod token;

pub use desk::Desk;
pub use refresh::{LoggedIn, Open, without_source};
