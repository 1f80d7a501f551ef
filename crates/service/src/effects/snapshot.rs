//! Effects that are read all at once, again and again. What is new in a reading is found by
//! comparing it with the one before.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::definition::{Found, excerpt};
use crate::sink::Kind;
use commitbench_core::ids::Ids;
use commitbench_core::record::RecordId;

/// The rows that name one record.
#[derive(Default)]
struct Named {
    /// The kind of each.
    rows: Vec<Kind>,
    /// Of their columns, in any order of the rows.
    hash: u64,
}

#[derive(Default)]
pub struct Snapshot {
    records: BTreeMap<RecordId, Named>,
    /// For a user who expected an id in it.
    pub first_row: Option<String>,
}

impl Snapshot {
    pub fn add(&mut self, ids: Ids, columns: &[&[u8]]) {
        self.first_row
            .get_or_insert_with(|| excerpt(&columns.join(&b", "[..])));
        let ids = ids.find(columns.iter().copied());
        // A row that lists several records changes as it gains more.
        let hash = match ids.len() {
            1 => BuildHasherDefault::<DefaultHasher>::new().hash_one(columns),
            _ => 0,
        };
        let kind = Kind::of("", columns.iter().copied());
        for id in ids {
            let named = self.records.entry(id).or_default();
            named.rows.push(kind.clone());
            named.hash = named.hash.wrapping_add(hash);
        }
    }

    pub fn names_no_record(&self) -> bool {
        self.records.is_empty()
    }

    /// Rows are effects only if `is_selected`. Otherwise they are watched for changes alone.
    pub fn update(&mut self, later: Self, is_selected: bool, found: &mut dyn FnMut(Found)) {
        self.first_row = later.first_row;
        for (id, now) in later.records {
            let before = self.records.entry(id).or_default();
            let (had, has) = (before.rows.len(), now.rows.len());
            if is_selected && has > had {
                let mut new = now.rows.clone();
                for old in &before.rows {
                    // A row that has changed is no longer there to be matched.
                    new.remove(new.iter().position(|kind| kind == old).unwrap_or(0));
                }
                new.into_iter()
                    .for_each(|kind| found(Found::Effect(id, kind)));
            }
            if has == had && now.hash != before.hash {
                found(Found::Change { id, is_selected });
            }
            if has >= had {
                *before = now;
            }
        }
    }
}
