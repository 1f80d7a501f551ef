//! Without the second commit, each rebalance repeats the part of a batch that was in hand.

use super::definition::*;

pub static DEFINITION: Definition = Definition {
    name: "commit-on-revoke",
    summary: "Like sync-per-batch, plus a commit when partitions are revoked",
    role: Role::CoreInAGroup,
    commits_on_revoke: true,
    build: |_| Ok(Box::new(CommitOnRevoke)),
    is_in_java_worker: true,
    ..Definition::BASE
};

struct CommitOnRevoke;

impl Strategy for CommitOnRevoke {
    fn end_of_batch(&mut self, consumer: &Consumer, handled: &Positions) -> Result<()> {
        consumer.commit_sync(handled.iter());
        Ok(())
    }

    fn on_revoke(
        &mut self,
        consumer: &Consumer,
        handled: &Positions,
        _: &[u32],
        lost: bool,
    ) -> Result<()> {
        if !lost {
            consumer.commit_sync(handled.iter());
        }
        Ok(())
    }
}
