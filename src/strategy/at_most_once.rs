//! Nothing is ever handled twice. A crash loses what is left of the batch.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "at-most-once",
    summary: "Commits a batch, then processes it",
    claims: Guarantee::AtMostOnce,
    threads: Threads::One,
    takes_whole_batch: true,
    build: |_| Ok(Box::new(AtMostOnce::default())),
    steps: &[
        "Poll up to {batch_size} records, without waiting for more to come.",
        "Commit their offsets with a blocking commit, in up to five attempts.",
        "If that failed, seek back to the first of them. Otherwise handle them all.",
    ],
    ..Definition::BASE
};

#[derive(Default)]
struct AtMostOnce {
    /// Records that are committed and not yet handled.
    left: usize,
}

impl Strategy for AtMostOnce {
    fn admit(&mut self, consumer: &Consumer, record: Record) -> bool {
        if self.left == 0 {
            let batch = [vec![record], consumer.records_ahead()].concat();
            if !consumer.commit_sync(
                batch
                    .iter()
                    .map(|record| record.next())
                    .collect::<Positions>()
                    .iter(),
            ) {
                // Whoever reads the batch next must be the first to handle it.
                consumer.restore_placeholders(&batch);
                return false;
            }
            self.left = batch.len();
        }
        self.left -= 1;
        true
    }
}
