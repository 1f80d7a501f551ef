//! The rows of a query. Each is an effect of the records that it names.

use std::time::Duration;

use anyhow::{Context, Result};

use super::definition::{Effects, Found, Step};
use super::outputs::Setting;
use super::snapshot::Snapshot;
use commitbench_core::ids::Ids;

pub enum Answer {
    Whole,
    Locked,
    /// The service may be yet to make the table or the file.
    Missing(String),
}

/// The last three are for a database that no proxy can stand before.
pub trait Database {
    /// Gives each table's name, and how a query refers to it.
    const TABLES: &str;

    fn query(
        &mut self,
        sql: &str,
        patience: Duration,
        row: &mut dyn FnMut(&[&[u8]]),
    ) -> Result<Answer>;

    fn steps(&self) -> Vec<Step> {
        Vec::new()
    }

    /// Makes writers wait at that step, and says whether it could.
    fn lock(&mut self, _: &Step) -> bool {
        false
    }

    fn unlock(&mut self) -> Result<()> {
        Ok(())
    }
}

pub struct Rows<D> {
    database: D,
    ids: Ids,
    /// With what each gave before: the user's query, and then each whole table that is watched.
    queries: Vec<(String, Snapshot)>,
    /// An update that is applied twice leaves one row, and may change a column that the query leaves out.
    must_find_tables: bool,
    failure: Option<String>,
}

impl<D: Database> Rows<D> {
    pub fn new(database: D, sql: String, trial: &Setting) -> Self {
        Self {
            database,
            ids: trial.ids,
            queries: vec![(sql, Snapshot::default())],
            must_find_tables: trial.watches_rows,
            failure: None,
        }
    }

    /// Watches each table that the query names.
    fn find_tables(&mut self, patience: Duration) -> Result<()> {
        let (sql, queries) = (self.queries[0].0.to_lowercase(), &mut self.queries);
        let words = Vec::from_iter(sql.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let answer = self.database.query(D::TABLES, patience, &mut |columns| {
            let [name, table] = [0, 1].map(|column| String::from_utf8_lossy(columns[column]));
            if words.contains(&name.to_lowercase().as_str()) {
                queries.push((format!("SELECT * FROM {table}"), Snapshot::default()));
            }
        })?;
        self.must_find_tables = !matches!(answer, Answer::Whole);
        Ok(())
    }

    fn run(
        &mut self,
        index: usize,
        patience: Duration,
        found: &mut dyn FnMut(Found),
    ) -> Result<Answer> {
        let ((sql, before), mut now) = (&mut self.queries[index], Snapshot::default());
        let answer = self
            .database
            .query(sql, patience, &mut |columns| now.add(self.ids, columns));
        before.update(now, index == 0, found);
        answer.with_context(|| format!("the query `{sql}` failed"))
    }
}

impl<D: Database> Effects for Rows<D> {
    fn read(&mut self, patience: Duration, found: &mut dyn FnMut(Found)) -> Result<bool> {
        self.failure = match self.run(0, patience, found)? {
            Answer::Locked => return Ok(false),
            Answer::Missing(cause) => Some(cause),
            Answer::Whole => None,
        };
        if self.must_find_tables && !self.queries[0].1.names_no_record() {
            self.find_tables(patience)?;
        }
        for index in 1..self.queries.len() {
            self.run(index, patience, found)?;
        }
        Ok(true)
    }

    fn steps(&self) -> Vec<Step> {
        self.database.steps()
    }

    fn stall(&mut self, _: usize, step: &Step) -> Result<bool> {
        Ok(self.database.lock(step))
    }

    fn release(&mut self, _: usize) -> Result<()> {
        self.database.unlock()
    }

    fn describe(&self) -> String {
        match (&self.failure, &self.queries[0].1.first_row) {
            (Some(cause), _) => format!("The query fails: {cause}"),
            (None, None) => "The query returns no rows".into(),
            (None, Some(row)) => {
                format!("No row holds the id of one of its records. The first is: {row}")
            }
        }
    }
}
