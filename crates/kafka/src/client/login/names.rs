//! The settings that say where tokens come from. The first six are librdkafka's own, so a program
//! that is built on it can use them as they are.

use crate::client::settings::Properties;

pub const METHOD: &str = "sasl.oauthbearer.method";
pub const URL: &str = "sasl.oauthbearer.token.endpoint.url";
pub const CLIENT_ID: &str = "sasl.oauthbearer.client.id";
pub const CLIENT_SECRET: &str = "sasl.oauthbearer.client.secret";
pub const SCOPE: &str = "sasl.oauthbearer.scope";
/// `name=value` pairs with commas between, which go to the broker beside the token.
pub const EXTENSIONS: &str = "sasl.oauthbearer.extensions";
/// Only `--token-command` sets this, so that no settings file can run a command.
pub const COMMAND: &str = "sasl.oauthbearer.token.command";
/// The profile to sign with, or an empty text for the usual search.
pub const IAM_PROFILE: &str = "sasl.oauthbearer.iam.profile";
pub const IAM_ROLE: &str = "sasl.oauthbearer.iam.role";

pub fn is_for_tokens(key: &str) -> bool {
    key.starts_with("sasl.oauthbearer.") || key.starts_with("https.")
}

pub fn has_source(settings: &Properties) -> bool {
    [URL, COMMAND, IAM_PROFILE]
        .iter()
        .any(|name| settings.contains_key(*name))
}

pub fn extensions(settings: &Properties) -> impl Iterator<Item = (&str, &str)> {
    let pairs = settings
        .get(EXTENSIONS)
        .into_iter()
        .flat_map(|list| list.split(','));
    pairs
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.trim(), value.trim()))
}
