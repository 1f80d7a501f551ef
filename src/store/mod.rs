//! The database of `external-store`: a table of effects and a table of offsets.
//!
//! Both engines run the same SQL. Only integers and our own table names ever enter it.

mod engine;

use std::collections::HashMap;

use anyhow::{Result, bail};

use crate::model::job::{Job, SinkAddress, StoreAddress};
use commitbench_core::record::{Position, Positions, Record, RecordId};
use engine::Engine;

const PAGE: usize = 50_000;

pub struct Store {
    engine: Engine,
    effects: String,
    offsets: String,
    /// The epoch at which this worker claimed each partition.
    epochs: HashMap<u32, i64>,
}

impl Store {
    pub fn open(address: &StoreAddress) -> Result<Self> {
        let prefix = match address {
            StoreAddress::Sqlite(_) => "commitbench",
            StoreAddress::Postgres { prefix, .. } => prefix,
        };
        Ok(Self {
            engine: Engine::connect(address)?,
            effects: format!("{prefix}_effects"),
            offsets: format!("{prefix}_offsets"),
            epochs: HashMap::new(),
        })
    }

    pub fn for_job(job: &Job) -> Result<Self> {
        let Some(SinkAddress::Store(address)) = &job.sink else {
            bail!("the job has no database")
        };
        Self::open(address)
    }

    /// Effects have no unique key, so that a repeated one shows.
    pub fn create_tables(&mut self) -> Result<()> {
        let Self {
            effects, offsets, ..
        } = self;
        let sql = format!(
            "CREATE TABLE {effects} (part BIGINT NOT NULL, seq BIGINT NOT NULL);
             CREATE TABLE {offsets} (part BIGINT PRIMARY KEY, epoch BIGINT NOT NULL, next_offset BIGINT)"
        );
        self.engine.execute(&sql)
    }

    pub fn drop_tables(&mut self) -> Result<()> {
        self.engine.execute(&format!(
            "DROP TABLE {}; DROP TABLE {}",
            self.effects, self.offsets
        ))
    }

    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.engine.begin()?;
        let value = work(self)?;
        self.engine.execute("COMMIT")?;
        Ok(value)
    }

    /// Takes the partitions from whoever had them, and gives their stored offsets.
    pub fn claim(&mut self, partitions: &[u32]) -> Result<Positions> {
        let mut stored = Positions::default();
        for &partition in partitions {
            let sql = format!(
                "INSERT INTO {0} VALUES ({partition}, 1, NULL) ON CONFLICT (part) DO UPDATE SET epoch = {0}.epoch + 1
                 RETURNING epoch, COALESCE(next_offset, -1)",
                self.offsets
            );
            for (epoch, offset) in self.engine.pairs(&sql)? {
                self.epochs.insert(partition, epoch);
                if offset >= 0 {
                    stored.set(Position { partition, offset });
                }
            }
        }
        Ok(stored)
    }

    /// Drops from `next` the partitions that another has claimed since, and locks the rest.
    pub fn keep_owned(&mut self, next: &mut Positions) -> Result<()> {
        for Position { partition, .. } in next.clone().iter() {
            let epoch = self.epochs.get(&partition).copied().unwrap_or(0);
            let sql = format!(
                "UPDATE {} SET epoch = epoch WHERE part = {partition} AND epoch = {epoch} RETURNING part, epoch",
                self.offsets
            );
            if self.engine.pairs(&sql)?.is_empty() {
                next.forget(partition);
            }
        }
        Ok(())
    }

    /// Writes a row for each record of a partition in `owned`.
    pub fn insert(&mut self, records: &[Record], owned: &Positions) -> Result<()> {
        let kept = records
            .iter()
            .filter(|record| owned.get(record.id.partition).is_some());
        let rows: Vec<String> = kept
            .map(|record| format!("({},{})", record.id.partition, record.id.sequence))
            .collect();
        rows.chunks(PAGE).try_for_each(|page| {
            self.engine.execute(&format!(
                "INSERT INTO {} VALUES {}",
                self.effects,
                page.join(",")
            ))
        })
    }

    pub fn save(&mut self, next: &Positions) -> Result<()> {
        next.iter().try_for_each(|Position { partition, offset }| {
            self.engine.execute(&format!(
                "UPDATE {} SET next_offset = {offset} WHERE part = {partition}",
                self.offsets
            ))
        })
    }

    pub fn offsets(&mut self) -> Result<Positions> {
        let rows = self.engine.pairs(&format!(
            "SELECT part, next_offset FROM {} WHERE next_offset IS NOT NULL",
            self.offsets
        ))?;
        Ok(rows
            .into_iter()
            .map(|(partition, offset)| Position {
                partition: partition as u32,
                offset,
            })
            .collect())
    }

    pub fn each_effect(&mut self, mut found: impl FnMut(RecordId)) -> Result<()> {
        self.engine.each_pair(
            &format!("SELECT part, seq FROM {}", self.effects),
            |partition, sequence| {
                found(RecordId {
                    partition: partition as u32,
                    sequence: sequence as u64,
                });
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_owner_writes_nothing_for_a_partition_that_was_taken() {
        let dir = tempfile::tempdir().unwrap();
        let address = StoreAddress::Sqlite(dir.path().join("db"));
        let (mut stale, mut successor) = (
            Store::open(&address).unwrap(),
            Store::open(&address).unwrap(),
        );
        stale.create_tables().unwrap();
        stale.claim(&[0, 1]).unwrap();
        successor.claim(&[1]).unwrap();

        let records = [0, 1].map(|partition| Record {
            id: RecordId {
                partition,
                sequence: 0,
            },
            offset: 0,
        });
        let mut next: Positions = records.iter().map(|record| record.next()).collect();
        stale
            .transaction(|db| {
                db.keep_owned(&mut next)
                    .and_then(|()| db.insert(&records, &next))
                    .and_then(|()| db.save(&next))
            })
            .unwrap();

        let mut effects = Vec::new();
        successor.each_effect(|id| effects.push(id)).unwrap();
        assert_eq!(effects, [records[0].id]);
        assert_eq!(
            successor.claim(&[0, 1]).unwrap().iter().collect::<Vec<_>>(),
            [records[0].next()]
        );
    }
}
