//! The database of `--store`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use postgres::config::{Host, SslMode};

use crate::network::Address;
use commitbench_core::error::refuse;
use commitbench_core::secret::Secret;

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    /// With its URL.
    Postgres(Secret),
}

impl Database {
    pub fn parse(store: &str) -> Result<Self> {
        match sqlite_path(store) {
            Some(path) => Ok(Self::Sqlite(path.into())),
            None => check_url(store).map(|_| Self::Postgres(Secret::address(store))),
        }
    }

    /// Whether it is an SQLite file whose path holds no placeholder.
    pub fn is_one_file(&self) -> bool {
        matches!(self, Self::Sqlite(path) if !path.to_string_lossy().contains('{'))
    }

    /// For a trial that runs beside others. A stall locks all of an SQLite file, so it gets a copy
    /// in `folder`, with any journal. A missing file is left for the service to make.
    pub fn for_one_trial(&self, folder: &Path) -> Result<Self> {
        let (Self::Sqlite(path), true) = (self, self.is_one_file()) else {
            return Ok(self.clone());
        };
        let copy = folder.join("store.db");
        for ending in ["", "-wal", "-journal"] {
            let [from, to] =
                [path, &copy].map(|path| PathBuf::from(format!("{}{ending}", path.display())));
            if from.exists() {
                std::fs::copy(from, to).context("cannot copy the file of --store")?;
            }
        }
        Ok(Self::Sqlite(copy))
    }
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

/// How many more connections the server takes.
pub fn free_connections(url: &str) -> Result<usize> {
    let query = "SELECT current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int \
        - (SELECT sum(numbackends)::int FROM pg_stat_database)";
    let rows = connect(url)?.simple_query(query)?;
    let free = rows.iter().find_map(|row| match row {
        postgres::SimpleQueryMessage::Row(row) => row.get(0)?.parse().ok(),
        _ => None,
    });
    Ok(free.unwrap_or(0))
}

/// `None` unless it is one server that is reached by TCP.
pub fn address(url: &str) -> Option<Address> {
    let config = check_url(url).ok()?;
    let port = config.get_ports().first().unwrap_or(&5432);
    match config.get_hosts() {
        [Host::Tcp(host)] => format!("{host}:{port}").parse().ok(),
        _ => None,
    }
}

/// PostgreSQL takes the user's name for the database's, if it is given none.
pub fn name(url: &str) -> Option<String> {
    let config = check_url(url).ok()?;
    let name = config.get_dbname().or(config.get_user()).map(String::from);
    name.or_else(|| std::env::var("USER").ok())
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
