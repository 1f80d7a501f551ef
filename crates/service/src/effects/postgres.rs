//! A service's tables in PostgreSQL. They are only read.

use std::time::Duration;

use anyhow::Result;
use postgres::error::SqlState;
use postgres::{Client, SimpleQueryMessage};

use super::rows::{Answer, Database};

/// A pooler hands the session on to others, so no setting may outlive the transaction.
const BEGIN: &str =
    "BEGIN READ ONLY; SET LOCAL statement_timeout = '30s'; SET LOCAL lock_timeout = '1s'";

pub struct Postgres(pub Client);

impl Database for Postgres {
    const TABLES: &str = "SELECT relname, oid::regclass FROM pg_class
        WHERE relkind IN ('r', 'p') AND has_table_privilege(oid, 'SELECT')";

    fn query(&mut self, sql: &str, _: Duration, row: &mut dyn FnMut(&[&[u8]])) -> Result<Answer> {
        self.0.batch_execute(BEGIN)?;
        let answer = self.0.simple_query(sql);
        self.0.batch_execute("ROLLBACK")?;
        let messages = match answer {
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
}
