//! Hands the run's token to its workers, as an OAuth token endpoint on loopback.
//!
//! Without it each new worker would call the user's endpoint or command, and the time that takes
//! would count as recovery. It answers only those who have its random secret.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use super::names::*;
use super::source::{Source, basic};
use crate::client::settings::{Properties, properties};
use commitbench_core::secret::Secret;

const LONGEST_REQUEST: u64 = 8192;

/// The settings that lead to the token endpoint, which stays open for as long as the process runs.
pub struct TokenEndpoint(Properties);

impl TokenEndpoint {
    /// `None` unless these settings log in with a token. Fetches the first one.
    pub fn open(settings: &Properties) -> Result<Option<Self>> {
        let Some(source) = Source::of(settings) else {
            return Ok(None);
        };
        source.token()?;
        let (listener, mut secret) = (TcpListener::bind("127.0.0.1:0")?, [0; 24]);
        openssl::rand::rand_bytes(&mut secret)?;
        let own = properties([
            (METHOD, "oidc"),
            (URL, &format!("http://{}/token", listener.local_addr()?)),
            (CLIENT_ID, "commitbench-token-desk"),
            (
                CLIENT_SECRET,
                Secret::new(&BASE64_URL_SAFE_NO_PAD.encode(secret)).expose(),
            ),
        ]);
        let expected = basic(&own);
        std::thread::spawn(move || {
            std::thread::scope(|scope| {
                for caller in listener.incoming().flatten() {
                    scope.spawn(|| serve(caller, &expected, &source));
                }
            })
        });
        Ok(Some(Self(own)))
    }

    /// What a user's program gets in place of the token endpoint: the user's own client credentials, if there are any.
    pub fn bypass(given: &Properties) -> Option<Properties> {
        let own = given
            .clone()
            .into_iter()
            .filter(|(key, _)| is_for_tokens(key));
        Some(Properties::from_iter(own)).filter(|own| own.contains_key(CLIENT_SECRET))
    }

    /// Has a client with these settings ask the token endpoint.
    pub fn redirect(&self, settings: &mut Properties) {
        settings.retain(|key, _| !is_for_tokens(key) || key == EXTENSIONS);
        settings.extend(self.0.clone());
    }
}

fn serve(mut caller: TcpStream, expected: &str, source: &Source) -> Result<()> {
    caller.set_read_timeout(Some(Duration::from_secs(5)))?;
    let mut request = BufReader::new(caller.try_clone()?.take(LONGEST_REQUEST));
    let lines = (&mut request)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let head = Vec::from_iter(lines);
    let given = head
        .iter()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    let given = given.map_or("", |(_, value)| value.trim());
    let is_ours =
        given.len() == expected.len() && openssl::memcmp::eq(given.as_bytes(), expected.as_bytes());
    let (status, body) = match is_ours.then(|| source.token()) {
        Some(Ok(token)) => (
            "200 OK",
            json!({"access_token": token.value.expose(), "token_type": "Bearer", "expires_in": token.time_left().as_secs().max(1)}),
        ),
        Some(Err(error)) => ("502 Bad Gateway", json!({"error": format!("{error:#}")})),
        None => ("401 Unauthorized", json!({"error": "invalid_client"})),
    };
    let body = body.to_string();
    let answer = format!(
        "HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    caller.write_all(answer.as_bytes())?;
    // Closing with the request's body unread would reset the connection.
    Ok(std::io::copy(&mut request, &mut std::io::sink()).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_is_fetched_once_and_a_stranger_does_not_get_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "opaque-0951").unwrap();
        let mut settings = properties([(URL, &format!("file:{}", file.path().display()))]);
        let token_endpoint = TokenEndpoint::open(&settings).unwrap().unwrap();
        file.close().unwrap();
        token_endpoint.redirect(&mut settings);
        let token = Source::of(&settings).unwrap().token().unwrap();
        assert_eq!(token.value.expose(), "opaque-0951");

        settings.insert(CLIENT_SECRET.into(), "a-guess".into());
        let refusal = Source::of(&settings).unwrap().token().err().unwrap();
        assert!(refusal.to_string().contains("401"), "{refusal}");
    }
}
