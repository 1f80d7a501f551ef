//! What a source of effects can do, and how the rows of a query become effects.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::model::ids::Ids;
use crate::model::record::RecordId;

#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    /// New effects wait, as they would for a slow server.
    On,
    Off,
    /// As `Off`, after a kill. What was waiting is dropped, as if it had not yet been sent.
    Cancel,
}

pub trait Reader {
    /// Adds the effects that are new, and says whether that is all that there are. An open
    /// transaction or a lock may hide some for longer than `patience`.
    fn read(&mut self, patience: Duration, found: &mut Vec<RecordId>) -> Result<bool>;

    /// Says whether effects now wait. Those bound for a topic wait in the proxy.
    fn hold(&mut self, hold: Hold) -> Result<bool> {
        Ok(hold == Hold::On)
    }

    /// What it holds in place of effects, for a user who expected some.
    fn describe(&self) -> String;
}

pub enum Answer {
    Whole,
    Locked,
    /// The service may be yet to make the table or the file.
    Missing(String),
}

pub trait Database {
    fn query(
        &mut self,
        sql: &str,
        patience: Duration,
        row: &mut dyn FnMut(&[&[u8]]),
    ) -> Result<Answer>;
    fn hold(&mut self, sql: &str, hold: Hold) -> Result<bool>;
}

/// Each row is an effect of the records that it names.
pub struct Rows<D> {
    database: D,
    sql: String,
    ids: Ids,
    known: BTreeMap<RecordId, usize>,
    description: String,
}

impl<D> Rows<D> {
    pub fn new(database: D, sql: String, ids: Ids) -> Self {
        Self {
            database,
            sql,
            ids,
            known: BTreeMap::new(),
            description: String::new(),
        }
    }
}

impl<D: Database> Reader for Rows<D> {
    fn read(&mut self, patience: Duration, found: &mut Vec<RecordId>) -> Result<bool> {
        let (mut counts, mut sample) = (BTreeMap::<RecordId, usize>::new(), None);
        let answer = self.database.query(&self.sql, patience, &mut |columns| {
            sample.get_or_insert_with(|| columns.join(&b", "[..]));
            for id in self.ids.find(columns.iter().copied()) {
                *counts.entry(id).or_default() += 1;
            }
        });
        self.description = match (answer.context("the query of --effects failed")?, sample) {
            (Answer::Locked, _) => return Ok(false),
            (Answer::Missing(cause), _) => format!("The query fails: {cause}"),
            (Answer::Whole, None) => "The query returns no rows".into(),
            (Answer::Whole, Some(row)) => format!(
                "No row holds the id of one of its records. The first is: {}",
                excerpt(&row)
            ),
        };
        for (id, count) in counts {
            let known = self.known.entry(id).or_default();
            found.extend(std::iter::repeat_n(id, count.saturating_sub(*known)));
            *known = count.max(*known);
        }
        Ok(true)
    }

    fn hold(&mut self, hold: Hold) -> Result<bool> {
        self.database.hold(&self.sql, hold)
    }

    fn describe(&self) -> String {
        self.description.clone()
    }
}

pub fn excerpt(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .replace(char::is_control, " ")
        .chars()
        .take(200)
        .collect()
}
