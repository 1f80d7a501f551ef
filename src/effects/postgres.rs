//! A service's tables in PostgreSQL. The session is read-only.

use std::time::Duration;

use anyhow::Result;
use postgres::error::SqlState;
use postgres::{Client, SimpleQueryMessage};

use super::rows::{Answer, Database};
use crate::store;

const SESSION: &str = "SET default_transaction_read_only = on; SET statement_timeout = '30s'; SET lock_timeout = '1s'";
/// The tables that this transaction has read, as a list for `LOCK`.
const TABLES_READ: &str = "SELECT string_agg(relation::regclass::text, ', ') FROM pg_locks JOIN pg_class ON oid = relation
    WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p') AND relnamespace <> 'pg_catalog'::regnamespace";
/// Only sessions that were opened from this machine during the trial, and that wait for our lock.
const CANCEL_WAITING: &str = "WITH session AS (SELECT pid, backend_start, CASE WHEN client_addr <<= '127.0.0.0/8'
        OR client_addr = '::1' THEN NULL ELSE client_addr END AS host FROM pg_stat_activity)
    SELECT pg_cancel_backend(other.pid) FROM session other JOIN session own ON own.pid = pg_backend_pid()
    WHERE own.pid = ANY (pg_blocking_pids(other.pid)) AND other.host IS NOT DISTINCT FROM own.host
        AND other.backend_start > own.backend_start;
    SELECT pg_sleep(0.1)";

pub struct Postgres {
    client: Client,
    /// Among several consumers, the living ones' statements wait too, and must not fail.
    may_cancel: bool,
}

impl Postgres {
    pub fn connect(url: &str, may_cancel: bool) -> Result<Self> {
        let mut client = store::connect(url)?;
        client.batch_execute(SESSION)?;
        Ok(Self { client, may_cancel })
    }

    fn lock_tables(&mut self, sql: &str) -> Result<()> {
        self.client.batch_execute("BEGIN")?;
        self.client.batch_execute(sql)?;
        let tables: String = self.client.query_one(TABLES_READ, &[])?.try_get(0)?;
        Ok(self
            .client
            .batch_execute(&format!("LOCK {tables} IN SHARE MODE"))?)
    }
}

impl Database for Postgres {
    const TABLES: &str = "SELECT relname, oid::regclass FROM pg_class
        WHERE relkind IN ('r', 'p') AND has_table_privilege(oid, 'SELECT')";

    fn query(&mut self, sql: &str, _: Duration, row: &mut dyn FnMut(&[&[u8]])) -> Result<Answer> {
        let messages = match self.client.simple_query(sql) {
            Ok(messages) => messages,
            Err(error) => {
                return match error
                    .as_db_error()
                    .map(|cause| (cause.code(), cause.message()))
                {
                    Some((&SqlState::UNDEFINED_TABLE, cause)) => Ok(Answer::Missing(cause.into())),
                    Some((&SqlState::LOCK_NOT_AVAILABLE, _)) => Ok(Answer::Locked),
                    _ => Err(error.into()),
                };
            }
        };
        for message in messages {
            if let SimpleQueryMessage::Row(found) = message {
                row(&Vec::from_iter(
                    (0..found.len())
                        .filter_map(|column| found.get(column))
                        .map(str::as_bytes),
                ));
            }
        }
        Ok(Answer::Whole)
    }

    fn lock(&mut self, sql: &str) -> Result<bool> {
        match self.lock_tables(sql) {
            Ok(()) => Ok(true),
            Err(_) => self.unlock(false).and(Ok(false)),
        }
    }

    fn unlock(&mut self, drops_waiting: bool) -> Result<()> {
        if drops_waiting && self.may_cancel {
            // If the role may not cancel it, the statement lands and the kill loses nothing.
            let _ = self.client.batch_execute(CANCEL_WAITING);
        }
        Ok(self.client.batch_execute("ROLLBACK")?)
    }
}
