//! The loop never waits. The next commit covers a failed one, but nothing covers the last.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "async",
    summary: "A non-blocking commit after each batch, with no retry if it fails",
    role: Role::Core,
    commits_async: true,
    build: |_| Ok(Box::new(Async)),
    is_in_java_worker: true,
    ..Definition::BASE
};

struct Async;

impl Strategy for Async {
    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        consumer.commit_async(handled.iter());
        Ok(())
    }
}
