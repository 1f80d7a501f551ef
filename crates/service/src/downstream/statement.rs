//! What kind of statement some SQL is.

use std::sync::LazyLock;

use regex::Regex;

use super::failure::Failure::{self, Cancelled, ReadOnly, Reset, Serialization};

/// Comments and strings are matched only to be passed over.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)--[^\n]*|/\*.*?\*/|'[^']*'|\$\d+|(?<word>[\pL_"][\w."]*)|\d[\w.]*"#)
        .expect("the pattern is fixed")
});
const WRITES: [&str; 6] = ["insert", "update", "delete", "merge", "copy", "call"];
const BEGINS: [&str; 2] = ["begin", "start"];
const COMMITS: [&str; 2] = ["commit", "end"];
/// These set up or clear up a session or a schema.
const UPKEEP: [&str; 20] = [
    "",
    "abort",
    "alter",
    "close",
    "comment",
    "create",
    "deallocate",
    "discard",
    "drop",
    "grant",
    "listen",
    "prepare",
    "release",
    "reset",
    "rollback",
    "savepoint",
    "set",
    "show",
    "truncate",
    "unlisten",
];

#[derive(Clone, Debug)]
pub struct Statement {
    verb: String,
    table: String,
    /// Each once, in order, so that a longer list of values is the same statement.
    words: Vec<String>,
    has_parameters: bool,
}

impl Statement {
    pub fn of(sql: &str) -> Self {
        let (mut all, mut has_parameters) = (Vec::new(), false);
        for token in TOKEN.captures_iter(sql) {
            has_parameters |= token[0].starts_with('$');
            all.extend(
                token
                    .name("word")
                    .map(|word| without_numbers(&word.as_str().to_lowercase())),
            );
        }
        let is_one_of = |at: usize, verbs: &[&str]| verbs.contains(&all[at].as_str());
        // `FOR UPDATE` only locks, and `FOR NO KEY UPDATE` too.
        let is_write = |&at: &usize| {
            is_one_of(at, &WRITES) && (at == 0 || !is_one_of(at - 1, &["for", "key"]))
        };
        let is_schema = !all.is_empty() && is_one_of(0, &["create", "alter", "grant", "prepare"]);
        let at = (0..all.len())
            .find(is_write)
            .filter(|_| !is_schema)
            .unwrap_or(0);
        let table = (at..all.len())
            .find(|&at| is_one_of(at, &["into", "from", "update", "copy", "call", "execute"]));
        let mut words = Vec::new();
        for word in all
            .iter()
            .filter(|word| !["null", "true", "false"].contains(&word.as_str()))
        {
            words.extend((!words.contains(word)).then(|| word.clone()));
        }
        Self {
            verb: all.get(at).cloned().unwrap_or_default(),
            table: table
                .and_then(|at| all.get(at + 1))
                .cloned()
                .unwrap_or_default(),
            words,
            has_parameters,
        }
    }

    /// Such as `INSERT orders`.
    pub fn name(&self) -> String {
        format!("{} {}", self.verb.to_uppercase(), self.table)
            .trim_end()
            .into()
    }

    pub fn marks(&self) -> Vec<String> {
        vec![self.verb.clone(), self.table.clone(), self.words.join(" ")]
    }

    pub fn is_write(&self) -> bool {
        WRITES.contains(&self.verb.as_str())
    }

    pub fn is_begin(&self) -> bool {
        BEGINS.contains(&self.verb.as_str())
    }

    pub fn is_commit(&self) -> bool {
        COMMITS.contains(&self.verb.as_str())
    }

    /// Whether a driver, a pool or a migration sends it for its own sake, as it does `SET`, `SELECT 1` or a look at the catalog.
    pub fn is_housekeeping(&self) -> bool {
        let is_catalog =
            |word: &String| word.starts_with("pg_") || word.starts_with("information_schema");
        let is_constant = self.table.is_empty()
            && !self.has_parameters
            && !self.words.contains(&"nextval".into());
        UPKEEP.contains(&self.verb.as_str())
            || ["select", "with"].contains(&self.verb.as_str())
                && (is_constant || self.words.iter().any(is_catalog))
    }

    /// The errors that PostgreSQL can really give for it.
    pub fn failures(&self) -> &'static [Failure] {
        match self {
            _ if self.is_begin() => &[Reset],
            _ if self.is_commit() => &[Serialization, Reset],
            _ if self.is_write() => &[ReadOnly, Serialization, Cancelled, Reset],
            _ => &[Serialization, Cancelled, Reset],
        }
    }
}

/// A long number in a name is a date or a counter.
fn without_numbers(word: &str) -> String {
    let word = word.replace('"', "");
    match word.bytes().filter(u8::is_ascii_digit).count() > 2 {
        true => format!(
            "{}*",
            word.split(|c: char| c.is_ascii_digit())
                .next()
                .unwrap_or_default()
        ),
        false => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_is_named_by_its_verb_and_its_table() {
        for (sql, name, is_write, is_housekeeping) in [
            (
                "insert into orders (id) values ($1)",
                "INSERT orders",
                true,
                false,
            ),
            (
                "/* from web */ SELECT o1_0.id FROM \"orders\" o1_0 FOR UPDATE",
                "SELECT orders",
                false,
                false,
            ),
            (
                "WITH new AS (SELECT 1 FROM a) UPDATE stock SET n = 1",
                "UPDATE stock",
                true,
                false,
            ),
            (
                "BEGIN; DELETE FROM events_20270103; COMMIT",
                "DELETE events_*",
                true,
                false,
            ),
            ("SELECT ship($1)", "SELECT", false, false),
            ("SELECT 1", "SELECT", false, true),
            (
                "select * from pg_catalog.pg_type where oid = $1",
                "SELECT pg_catalog.pg_type",
                false,
                true,
            ),
            (
                "CREATE TABLE a (b int REFERENCES c ON DELETE CASCADE)",
                "CREATE",
                false,
                true,
            ),
            ("-- ping", "", false, true),
        ] {
            let statement = Statement::of(sql);
            assert_eq!(
                (
                    &*statement.name(),
                    statement.is_write(),
                    statement.is_housekeeping()
                ),
                (name, is_write, is_housekeeping),
                "{sql}"
            );
        }
    }

    #[test]
    fn values_do_not_tell_statements_apart_and_columns_do() {
        let marks = |sql| Statement::of(sql).marks();
        assert_eq!(
            marks("INSERT INTO t VALUES (1, 'it''s')"),
            marks("INSERT INTO t VALUES ($1, NULL), (2e5, 'from x')")
        );
        assert_ne!(
            marks("UPDATE t SET paid = true"),
            marks("UPDATE t SET shipped = true")
        );
    }
}
