//! A control: even a clean restart repeats one record of each partition.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "off-by-one",
    summary: "Commits the last processed offset, instead of the next one",
    role: Role::Control,
    build: |_| Ok(Box::new(OffByOne)),
    ..Definition::BASE
};

struct OffByOne;

impl Strategy for OffByOne {
    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        consumer.commit_sync(handled.iter().map(|next| Position {
            offset: next.offset - 1,
            ..next
        }));
        Ok(())
    }
}
