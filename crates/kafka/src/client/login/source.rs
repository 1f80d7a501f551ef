//! Fetches tokens. The clients of a process share one until half of its life has passed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::fs::{CWD, Mode, mkfifoat};
use ureq::tls::{Certificate, RootCerts, TlsConfig, TlsProvider};

use super::iam;
use super::names::*;
use super::token::Token;
use crate::client::settings::Properties;
use crate::client::tls;
use commitbench_core::error::Interrupted;
use commitbench_core::os::locked;
use commitbench_core::os::process::Process;
use commitbench_core::os::scratch::Scratch;
use commitbench_core::secret::mask_output;

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Source {
    pub settings: Properties,
    latest: Mutex<Option<Token>>,
}

impl Source {
    /// `None` unless these settings log in with a token.
    pub fn of(settings: &Properties) -> Option<Arc<Self>> {
        static SOURCES: Mutex<BTreeMap<Properties, Arc<Source>>> = Mutex::new(BTreeMap::new());
        let mut own = has_source(settings).then(|| settings.clone())?;
        // Amazon's region is in the brokers' names.
        own.retain(|key, _| {
            is_for_tokens(key) || key == "bootstrap.servers" && settings.contains_key(IAM_PROFILE)
        });
        let new = |own: &Properties| {
            Arc::new(Self {
                settings: own.clone(),
                latest: Mutex::default(),
            })
        };
        Some(Arc::clone(
            locked(&SOURCES).entry(own).or_insert_with_key(new),
        ))
    }

    pub fn token(&self) -> Result<Token> {
        let mut latest = locked(&self.latest);
        if let Some(token) = latest
            .as_ref()
            .filter(|token| SystemTime::now() < token.stale)
        {
            return Ok(token.clone());
        }
        match (self.fetch(), latest.as_ref()) {
            (Ok(token), _) => Ok(latest.insert(token).clone()),
            (Err(_), Some(old)) if !old.time_left().is_zero() => Ok(old.clone()),
            (Err(error), _) if error.is::<Interrupted>() => Err(error),
            (Err(error), _) => Err(anyhow!(mask_output(&format!("{error:#}")))),
        }
    }

    fn fetch(&self) -> Result<Token> {
        match (self.settings.get(COMMAND), self.settings.get(URL)) {
            (Some(line), _) => from_command(line).context("--token-command failed"),
            (_, Some(url)) => match url.strip_prefix("file:") {
                Some(path) => std::fs::read_to_string(path)
                    .map_err(Into::into)
                    .and_then(|text| Token::parse(&text)),
                None => from_endpoint(url, &self.settings),
            }
            .with_context(|| format!("cannot get a token from `{URL}`")),
            _ => iam::token(&self.settings),
        }
    }
}

fn from_command(line: &str) -> Result<Token> {
    // Through a pipe, so that the token never reaches the disk.
    let scratch = Scratch::new()?;
    let path = scratch.path().join("token");
    mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
    let mut pipe = File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(&path)?;
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", &format!("exec >\"$1\"\n{line}"), "sh"])
        .arg(&path);
    Process::spawn_tree(&command, &scratch.path().join("log"))?.succeed(COMMAND_TIMEOUT)?;
    let mut text = Vec::new();
    // Having nothing more to read is an error here, which leaves what was read before it.
    let _ = pipe.read_to_end(&mut text);
    Token::parse(&String::from_utf8_lossy(&text))
}

/// OAuth's client credentials grant.
fn from_endpoint(url: &str, settings: &Properties) -> Result<Token> {
    let roots = match tls::authorities(settings, "https.ca")? {
        Some(own) => {
            let each = own
                .iter()
                .map(|one| Ok(Certificate::from_der(&one.to_der()?).to_owned()));
            RootCerts::new_with_certs(&each.collect::<Result<Vec<_>>>()?)
        }
        None => RootCerts::PlatformVerifier,
    };
    let agent = ureq::Agent::config_builder()
        .tls_config(
            TlsConfig::builder()
                .provider(TlsProvider::NativeTls)
                .root_certs(roots)
                .build(),
        )
        .proxy(ureq::Proxy::try_from_env().filter(|_| !url.contains("://127.0.0.1:")))
        .timeout_global(Some(ENDPOINT_TIMEOUT))
        .http_status_as_error(false)
        // The secret goes only where the user has sent it.
        .max_redirects(0)
        .build()
        .new_agent();
    let scope = settings.get(SCOPE).map(|scope| ("scope", scope.as_str()));
    let mut answer = agent
        .post(url)
        .header("Authorization", basic(settings))
        .header("Accept", "application/json")
        .send_form(
            [("grant_type", "client_credentials")]
                .into_iter()
                .chain(scope),
        )?;
    let text = answer.body_mut().read_to_string()?;
    if !answer.status().is_success() {
        let said: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
        let cause = said["error_description"]
            .as_str()
            .or(said["error"].as_str());
        bail!(
            "it answered {} ({}). Check the URL, the client's id and secret, and the scope",
            answer.status(),
            String::from_iter(
                cause
                    .unwrap_or("no reason given")
                    .chars()
                    .filter(|letter| !letter.is_control())
            )
        );
    }
    Token::parse(&text)
}

/// The value of the `Authorization` header.
pub fn basic(settings: &Properties) -> String {
    let [id, secret] =
        [CLIENT_ID, CLIENT_SECRET].map(|name| settings.get(name).map_or("", String::as_str));
    format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}")))
}
