//! The rows of a query. Each is an effect of the records that it names.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use anyhow::{Context, Result};

use super::definition::{Effects, Found, excerpt};
use crate::history::WorkerId;
use crate::model::ids::Ids;
use crate::model::record::RecordId;
use crate::model::spec::TrialSpec;

pub enum Answer {
    Whole,
    Locked,
    /// The service may be yet to make the table or the file.
    Missing(String),
}

pub trait Database {
    /// Gives each table's name, and how a query refers to it.
    const TABLES: &str;

    fn query(
        &mut self,
        sql: &str,
        patience: Duration,
        row: &mut dyn FnMut(&[&[u8]]),
    ) -> Result<Answer>;

    /// Makes writes to what `sql` reads wait, and says whether it could.
    fn lock(&mut self, sql: &str) -> Result<bool>;

    /// With `drops_waiting`, the writes that were waiting never land.
    fn unlock(&mut self, drops_waiting: bool) -> Result<()>;
}

/// The rows that name one record.
#[derive(Clone, Copy, Default)]
struct Named {
    rows: usize,
    /// Of their columns, in any order of the rows.
    hash: u64,
}

/// A query, and what it gave before.
struct View {
    sql: String,
    /// Whether it is the user's own.
    is_selected: bool,
    known: BTreeMap<RecordId, Named>,
}

pub struct Rows<D> {
    database: D,
    ids: Ids,
    /// The user's query, and then each whole table that is watched.
    views: Vec<View>,
    /// An update that is applied twice leaves one row, and may change a column that the query leaves out.
    must_find_tables: bool,
    description: String,
}

impl View {
    fn new(sql: String, is_selected: bool) -> Self {
        Self {
            sql,
            is_selected,
            known: BTreeMap::new(),
        }
    }

    fn update(&mut self, rows: BTreeMap<RecordId, Named>, found: &mut dyn FnMut(Found)) {
        let is_selected = self.is_selected;
        for (id, now) in rows {
            let before = self.known.entry(id).or_default();
            if is_selected {
                (before.rows..now.rows).for_each(|_| found(Found::Effect(id)));
            }
            if now.rows == before.rows && now.hash != before.hash {
                found(Found::Change { id, is_selected });
            }
            if now.rows >= before.rows {
                *before = now;
            }
        }
    }
}

impl<D: Database> Rows<D> {
    pub fn new(database: D, sql: String, spec: &TrialSpec) -> Self {
        Self {
            database,
            ids: spec.program.ids,
            views: vec![View::new(sql, true)],
            must_find_tables: spec.claims.forbids_repeats(),
            description: String::new(),
        }
    }

    /// Watches each table that the query names.
    fn find_tables(&mut self, patience: Duration) -> Result<()> {
        let (sql, views) = (self.views[0].sql.to_lowercase(), &mut self.views);
        let words = Vec::from_iter(sql.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let answer = self.database.query(D::TABLES, patience, &mut |columns| {
            let [name, table] = [0, 1].map(|column| String::from_utf8_lossy(columns[column]));
            if words.contains(&name.to_lowercase().as_str()) {
                views.push(View::new(format!("SELECT * FROM {table}"), false));
            }
        })?;
        self.must_find_tables = !matches!(answer, Answer::Whole);
        Ok(())
    }

    /// Also gives the first row.
    fn read_view(
        &mut self,
        index: usize,
        patience: Duration,
        found: &mut dyn FnMut(Found),
    ) -> Result<(Answer, Option<String>)> {
        let (view, mut first) = (&mut self.views[index], None);
        let mut rows = BTreeMap::<RecordId, Named>::new();
        let answer = self.database.query(&view.sql, patience, &mut |columns| {
            first.get_or_insert_with(|| excerpt(&columns.join(&b", "[..])));
            let ids = self.ids.find(columns.iter().copied());
            // A row that lists several records changes as it gains more.
            let hash = match ids.len() {
                1 => BuildHasherDefault::<DefaultHasher>::new().hash_one(columns),
                _ => 0,
            };
            for id in ids {
                let named = rows.entry(id).or_default();
                (named.rows, named.hash) = (named.rows + 1, named.hash.wrapping_add(hash));
            }
        });
        let answer = answer.context("the query of --effects failed")?;
        view.update(rows, found);
        Ok((answer, first))
    }
}

impl<D: Database> Effects for Rows<D> {
    fn read(&mut self, patience: Duration, found: &mut dyn FnMut(Found)) -> Result<bool> {
        self.description = match self.read_view(0, patience, found)? {
            (Answer::Locked, _) => return Ok(false),
            (Answer::Missing(cause), _) => format!("The query fails: {cause}"),
            (Answer::Whole, None) => "The query returns no rows".into(),
            (Answer::Whole, Some(row)) => {
                format!("No row holds the id of one of its records. The first is: {row}")
            }
        };
        if self.must_find_tables && !self.views[0].known.is_empty() {
            self.find_tables(patience)?;
        }
        for index in 1..self.views.len() {
            self.read_view(index, patience, found)?;
        }
        Ok(true)
    }

    fn stall(&mut self, _: WorkerId) -> Result<bool> {
        self.database.lock(&self.views[0].sql)
    }

    fn release(&mut self, _: WorkerId) -> Result<()> {
        self.database.unlock(false)
    }

    fn discard(&mut self, _: WorkerId) -> Result<()> {
        self.database.unlock(true)
    }

    fn describe(&self) -> String {
        self.description.clone()
    }
}
