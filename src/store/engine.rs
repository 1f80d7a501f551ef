//! The little that SQLite and PostgreSQL need done differently.

use std::time::Duration;

use anyhow::Result;
use postgres::fallible_iterator::FallibleIterator;

use crate::model::job::StoreAddress;
use commitbench_service::database::connect;

pub enum Engine {
    Sqlite(rusqlite::Connection),
    Postgres(Box<postgres::Client>),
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
