//! Ways to commit offsets: one file each, and one line in [`ALL`].

mod r#async;
mod async_per_interval;
mod async_per_message;
mod async_with_sync_on_close;
mod at_most_once;
mod auto;
mod auto_plain_drop;
mod auto_store_after_handle;
mod commit_before_handle;
mod commit_on_revoke;
mod definition;
mod external_store;
mod external_store_non_atomic;
mod none;
mod off_by_one;
mod pool_commit_on_completion;
mod pool_watermark;
mod program;
mod share;
mod sync_per_batch;
mod sync_per_interval;
mod sync_per_message;
mod transactional;

pub use definition::{Definition, Role, Strategy, Threads};
pub use program::named;

/// A strategy's place here fixes its colour in charts, and the first seven have a colour each. Add at the end.
pub static ALL: &[&Definition] = &[
    &auto::DEFINITION,
    &sync_per_message::DEFINITION,
    &sync_per_batch::DEFINITION,
    &r#async::DEFINITION,
    &async_with_sync_on_close::DEFINITION,
    &auto_store_after_handle::DEFINITION,
    &commit_on_revoke::DEFINITION,
    &sync_per_interval::DEFINITION,
    &async_per_interval::DEFINITION,
    &none::DEFINITION,
    &async_per_message::DEFINITION,
    &external_store::DEFINITION,
    &external_store_non_atomic::DEFINITION,
    &transactional::DEFINITION,
    &pool_watermark::DEFINITION,
    &pool_commit_on_completion::DEFINITION,
    &commit_before_handle::DEFINITION,
    &off_by_one::DEFINITION,
    &auto_plain_drop::DEFINITION,
    &at_most_once::DEFINITION,
    &share::IMPLICIT,
    &share::EXPLICIT,
];

pub fn find(name: &str) -> Option<&'static Definition> {
    ALL.iter().copied().find(|strategy| strategy.name == name)
}
