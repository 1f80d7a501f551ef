//! Turns a refusal into the permission that is missing.

use anyhow::anyhow;
use rdkafka::error::RDKafkaErrorCode as Code;

/// An error for failing to do `what`, which takes `operation` on a resource of the run's.
pub fn explain(code: Code, what: &str, operation: &str, prefix: &str) -> anyhow::Error {
    let resource = match code {
        Code::TopicAuthorizationFailed => "topic",
        Code::GroupAuthorizationFailed => "group",
        Code::TransactionalIdAuthorizationFailed => "transactional-id",
        _ => return anyhow!("cannot {what}: {code}"),
    };
    anyhow!(
        "not allowed to {what}: this needs the {operation} ACL on each {resource} that starts with `{prefix}`. Grant it with\n  \
         kafka-acls.sh --add --allow-principal User:NAME --operation {operation} --{resource} {prefix} --resource-pattern-type prefixed\n\
         or choose a --prefix that you have rights to."
    )
}
