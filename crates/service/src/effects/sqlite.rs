//! A service's SQLite file. It is neither made nor changed here.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::definition::Step;
use super::rows::{Answer, Database};

/// A busy writer leaves only short gaps, which SQLite's own back-off would sleep through.
const RETRY: Duration = Duration::from_micros(100);
const LEAST_PATIENCE: Duration = Duration::from_millis(50);
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Sqlite {
    path: PathBuf,
    connection: Option<Connection>,
}

impl Sqlite {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.into(),
            connection: None,
        }
    }
}

/// `None` if the file stayed locked.
fn when_free<T>(
    patience: Duration,
    mut attempt: impl FnMut() -> rusqlite::Result<T>,
) -> Option<rusqlite::Result<T>> {
    let deadline = Instant::now() + patience.max(LEAST_PATIENCE);
    while Instant::now() < deadline {
        match attempt() {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                std::thread::sleep(RETRY)
            }
            result => return Some(result),
        }
    }
    None
}

fn text(value: ValueRef) -> Vec<u8> {
    match value {
        ValueRef::Null => Vec::new(),
        ValueRef::Integer(number) => number.to_string().into(),
        ValueRef::Real(number) => number.to_string().into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.into(),
    }
}

impl Database for Sqlite {
    const TABLES: &str =
        r#"SELECT name, printf('"%w"', name) FROM sqlite_master WHERE type = 'table'"#;

    fn query(
        &mut self,
        sql: &str,
        patience: Duration,
        row: &mut dyn FnMut(&[&[u8]]),
    ) -> Result<Answer> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            None if !self.path.exists() => {
                return Ok(Answer::Missing(format!(
                    "there is no file {}",
                    self.path.display()
                )));
            }
            // For writing too, since a reader must roll back what a killed writer left.
            none => none.insert(Connection::open_with_flags(
                &self.path,
                OpenFlags::SQLITE_OPEN_READ_WRITE,
            )?),
        };
        connection.busy_timeout(Duration::ZERO)?;
        let mut statement = match when_free(patience, || connection.prepare(sql)) {
            None => return Ok(Answer::Locked),
            Some(Err(error)) if error.to_string().contains("no such table") => {
                return Ok(Answer::Missing(error.to_string()));
            }
            Some(statement) => statement?,
        };
        ensure!(statement.readonly(), "it must only read");
        let columns = 0..statement.column_count();
        // The rows are copied first, so that the service's writes are held up for as little as can be.
        let rows = when_free(patience, || {
            let rows = statement.query_map([], |row| {
                columns
                    .clone()
                    .map(|column| row.get_ref(column).map(text))
                    .collect()
            })?;
            rows.collect::<rusqlite::Result<Vec<Vec<Vec<u8>>>>>()
        });
        let Some(rows) = rows.transpose()? else {
            return Ok(Answer::Locked);
        };
        rows.iter()
            .for_each(|columns| row(&Vec::from_iter(columns.iter().map(Vec::as_slice))));
        Ok(Answer::Whole)
    }

    /// With a write-ahead log, no lock can come between a write and its commit.
    fn steps(&self) -> Vec<Step> {
        let mode = |connection: &Connection| {
            when_free(LOCK_PATIENCE, || {
                connection.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))
            })
        };
        match self.connection.as_ref().and_then(mode) {
            Some(Ok(mode)) if mode != "wal" => vec![Step::Write, Step::Commit],
            _ => vec![Step::Write],
        }
    }

    /// A reader lets a write through, and holds up its commit. A writer that kept out only other
    /// writers would fail at once any transaction that has read first.
    fn lock(&mut self, step: &Step) -> bool {
        let begin = |connection: &Connection| {
            when_free(LOCK_PATIENCE, || match step {
                Step::Commit => {
                    if connection.is_autocommit() {
                        connection.execute_batch("BEGIN")?;
                    }
                    connection.query_row("SELECT count(*) FROM sqlite_master", [], |_| Ok(()))
                }
                _ => connection.execute_batch("BEGIN EXCLUSIVE"),
            })
        };
        matches!(self.connection.as_ref().and_then(begin), Some(Ok(())))
    }

    fn unlock(&mut self) -> Result<()> {
        match &self.connection {
            Some(connection) if !connection.is_autocommit() => {
                Ok(connection.execute_batch("ROLLBACK")?)
            }
            _ => Ok(()),
        }
    }
}
