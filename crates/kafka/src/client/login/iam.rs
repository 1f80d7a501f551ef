//! Amazon MSK's IAM login, whose token is a signed request.

use anyhow::Result;

use super::names::IAM_PROFILE;
use super::token::Token;
use crate::client::settings::Properties;
use commitbench_core::error::refuse;

/// From a broker's name, such as `b-1.orders.x1.c2.kafka.eu-west-1.amazonaws.com`, or the environment.
fn region(settings: &Properties) -> Option<String> {
    let in_name = || {
        let (start, _) = settings
            .get("bootstrap.servers")?
            .split_once(".amazonaws.com")?;
        start.rsplit('.').next().map(String::from)
    };
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let region = in_name()
        .or_else(|| variable("AWS_REGION"))
        .or_else(|| variable("AWS_DEFAULT_REGION"));
    region.filter(|name| {
        name.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
    })
}

/// Refuses an IAM login that cannot work. Fetches nothing.
pub fn check(settings: &Properties) -> Result<()> {
    match (settings.contains_key(IAM_PROFILE), region(settings)) {
        (true, region) if !cfg!(feature = "msk-iam") => refuse!("{}", without_signer(region)),
        (true, None) => refuse!(
            "IAM needs the cluster's region, and the brokers' names do not give it. Set AWS_REGION."
        ),
        _ => Ok(()),
    }
}

fn without_signer(region: Option<String>) -> String {
    format!(
        "this build has no signer for Amazon MSK's IAM. Install one that has, from the checkout:\n  \
         cargo install --locked --path . --features msk-iam\n\
         or, after `pip install aws-msk-iam-sasl-signer-python`, add:\n  \
         --token-command \"python3 -c 'from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as p; \
         print(p.generate_auth_token(\\\"{}\\\")[0])'\"",
        region.as_deref().unwrap_or("$AWS_REGION")
    )
}

#[cfg(not(feature = "msk-iam"))]
pub fn token(settings: &Properties) -> Result<Token> {
    anyhow::bail!(without_signer(region(settings)))
}

#[cfg(feature = "msk-iam")]
pub fn token(settings: &Properties) -> Result<Token> {
    use anyhow::Context;
    use aws_msk_iam_sasl_signer as signer;

    let region = aws_types::region::Region::new(region(settings).context("set AWS_REGION")?);
    let signed = commitbench_core::os::runtime::runtime()?.block_on(async {
        match (
            settings.get(super::names::IAM_ROLE),
            settings[IAM_PROFILE].as_str(),
        ) {
            (Some(role), _) => {
                signer::generate_auth_token_from_role(region, role.clone(), "commitbench".into())
                    .await
            }
            (None, "") => signer::generate_auth_token(region).await,
            (None, profile) => {
                signer::generate_auth_token_from_profile(region, profile.into()).await
            }
        }
    });
    let (value, expires_ms) = signed.context("cannot sign in to Amazon MSK. Check the AWS credentials, as with `aws sts get-caller-identity`")?;
    Token::new(
        &value,
        Some((expires_ms - jiff::Timestamp::now().as_millisecond()) as f64 / 1e3),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::settings::properties;

    #[test]
    fn a_build_without_the_signer_gives_both_lines_for_the_clusters_region() {
        let settings = properties([(
            "bootstrap.servers",
            "b-1.a.kafka.eu-west-1.amazonaws.com:9098,b-2:9098",
        )]);
        let message = without_signer(region(&settings));
        assert!(message.contains("--features msk-iam\n"));
        let words = shlex::split(message.lines().last().unwrap()).unwrap();
        assert!(
            words[0] == "--token-command"
                && words[1].ends_with(r#"generate_auth_token("eu-west-1")[0])'"#)
        );
    }
}
