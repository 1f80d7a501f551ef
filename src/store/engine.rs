//! The little that SQLite and PostgreSQL need done differently.

use std::time::Duration;

use anyhow::{Context, Result};
use postgres::config::{Host, SslMode};
use postgres::fallible_iterator::FallibleIterator;

use crate::model::job::StoreAddress;
use commitbench_core::error::refuse;

pub enum Engine {
    Sqlite(rusqlite::Connection),
    Postgres(Box<postgres::Client>),
}

/// The errors do not repeat the URL, which may hold a password.
pub fn check_url(url: &str) -> Result<postgres::Config> {
    // The parser would take the rest of the password for the host.
    if url.contains("://") && url.matches('@').count() > 1 {
        refuse!(
            "--store has more than one `@`. Put the password in PGPASSWORD, and write any other `@` as %40."
        );
    }
    let config = url.parse::<postgres::Config>().ok().filter(|config| {
        !config.get_hosts().is_empty()
            && config
                .get_password()
                .is_none_or(|_| without_password(url).is_some())
    });
    let Some(mut config) = config else {
        refuse!(
            "write --store as postgres://USER@HOST:PORT/DATABASE, with any password in PGPASSWORD"
        )
    };
    if config.get_ssl_mode() == SslMode::Require {
        refuse!(
            "--store cannot use TLS. Use a server that takes plain connections, or a tunnel to it."
        );
    }
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    config.connect_timeout(Duration::from_secs(10));
    Ok(config)
}

pub fn connect(url: &str) -> Result<postgres::Client> {
    check_url(url)?
        .connect(postgres::NoTls)
        .context("cannot connect to the PostgreSQL of --store")
}

/// The server's `host:port`.
pub fn address(url: &str) -> Result<String> {
    let config = check_url(url)?;
    let port = config.get_ports().first().unwrap_or(&5432);
    match (config.get_hosts(), url.contains("://")) {
        ([Host::Tcp(host)], true) if host.contains(':') => Ok(format!("[{host}]:{port}")),
        ([Host::Tcp(host)], true) => Ok(format!("{host}:{port}")),
        _ => refuse!(
            "{{store}} needs one server that is reached by TCP. Write --store as postgres://USER@HOST:PORT/DATABASE."
        ),
    }
}

/// The URL with another server in it.
pub fn url_at(url: &str, host: &str, port: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (login, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let database = rest.split_once('/').unwrap_or_default().1;
    let is_kept = |pair: &&str| {
        !matches!(
            pair.split('=').next(),
            Some("" | "host" | "hostaddr" | "port")
        )
    };
    let query = Vec::from_iter(query.split('&').filter(is_kept)).join("&");
    let mark = if query.is_empty() { "" } else { "?" };
    format!("{scheme}://{login}{host}:{port}/{database}{mark}{query}")
}

/// The file that `--store` names, unless it names a server.
pub fn sqlite_path(store: &str) -> Option<&str> {
    let path = store
        .strip_prefix("sqlite://")
        .or(store.strip_prefix("sqlite:"));
    path.or((!store.contains([':', '=', '@'])).then_some(store))
}

/// The URL as it may be shown. `None` if a password would still be in it.
pub fn without_password(url: &str) -> Option<String> {
    let bare = url.split_once("://").and_then(|(scheme, rest)| {
        let (login, place) = rest.rsplit_once('@')?;
        Some(format!("{scheme}://{}@{place}", login.split(':').next()?))
    });
    let bare = bare.unwrap_or_else(|| url.into());
    bare.parse::<postgres::Config>()
        .ok()?
        .get_password()
        .is_none()
        .then_some(bare)
}

impl Engine {
    pub fn connect(address: &StoreAddress) -> Result<Self> {
        match address {
            StoreAddress::Sqlite(path) => {
                let connection = rusqlite::Connection::open(path)?;
                // A frozen worker may hold the lock. The supervisor bounds the wait.
                connection.busy_timeout(Duration::from_secs(3600))?;
                connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
                Ok(Self::Sqlite(connection))
            }
            StoreAddress::Postgres { url, .. } => {
                Ok(Self::Postgres(Box::new(connect(url.expose())?)))
            }
        }
    }

    pub fn begin(&mut self) -> Result<()> {
        self.execute(if matches!(self, Self::Sqlite(_)) {
            "BEGIN IMMEDIATE"
        } else {
            "BEGIN"
        })
    }

    pub fn execute(&mut self, sql: &str) -> Result<()> {
        match self {
            Self::Sqlite(connection) => Ok(connection.execute_batch(sql)?),
            Self::Postgres(client) => Ok(client.batch_execute(sql)?),
        }
    }

    /// Runs a query of two integer columns.
    pub fn each_pair(&mut self, sql: &str, mut found: impl FnMut(i64, i64)) -> Result<()> {
        match self {
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare(sql)?;
                let mut rows = statement.query([])?;
                while let Some(row) = rows.next()? {
                    found(row.get(0)?, row.get(1)?);
                }
            }
            Self::Postgres(client) => {
                let mut rows = client
                    .query_typed_raw(sql, std::iter::empty::<(i64, postgres::types::Type)>())?;
                while let Some(row) = rows.next()? {
                    found(row.try_get(0)?, row.try_get(1)?);
                }
            }
        }
        Ok(())
    }

    pub fn pairs(&mut self, sql: &str) -> Result<Vec<(i64, i64)>> {
        let mut pairs = Vec::new();
        self.each_pair(sql, |first, second| pairs.push((first, second)))?;
        Ok(pairs)
    }
}
