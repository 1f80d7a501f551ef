//! When to fetch effects from a database or a topic.

use std::time::Duration;

use anyhow::Result;

use super::reader::Reader;
use crate::model::record::RecordId;
use crate::model::time::Nanos;
use crate::os::clock;

const SHORTEST_PAUSE: Nanos = 50_000_000;

pub struct Polling {
    pub reader: Box<dyn Reader>,
    due: Nanos,
}

pub struct Polled {
    pub found: Vec<RecordId>,
    pub is_whole: bool,
}

impl Polling {
    pub fn new(reader: Box<dyn Reader>) -> Self {
        Self { reader, due: 0 }
    }

    pub fn is_due(&self) -> bool {
        clock::now() >= self.due
    }

    pub fn poll(&mut self, patience: Duration) -> Result<Polled> {
        let (started, mut found) = (clock::now(), Vec::new());
        let is_whole = self.reader.read(patience, &mut found)?;
        // A slow query must leave the database to the service for most of the time.
        let now = clock::now();
        self.due = now
            + if patience.is_zero() {
                SHORTEST_PAUSE.max(4 * (now - started))
            } else {
                SHORTEST_PAUSE
            };
        Ok(Polled { found, is_whole })
    }
}
