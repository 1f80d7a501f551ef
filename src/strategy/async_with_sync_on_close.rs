//! Differs from `async` only when the last commit before a clean shutdown fails.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "async-with-sync-on-close",
    summary: "Like async, plus one blocking commit on close",
    role: Role::Core,
    commits_async: true,
    commits_on_close: true,
    build: |_| Ok(Box::new(AsyncWithSyncOnClose)),
    is_in_java_worker: true,
    ..Definition::BASE
};

struct AsyncWithSyncOnClose;

impl Strategy for AsyncWithSyncOnClose {
    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        consumer.commit_async(handled.iter());
        Ok(())
    }

    fn on_close(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        consumer.commit_sync(handled.iter());
        Ok(())
    }
}
