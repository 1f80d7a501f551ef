//! What happens to the consumers during a trial. Each kind of fault is one file, which also holds
//! the scenarios that use it, and each scenario is one line in [`ALL`].

mod add_partitions;
mod aim;
mod crash;
mod cut;
mod definition;
mod expire;
mod freeze;
mod inject;
mod new_group;
mod none;
mod outage;
mod rebalance;
mod reject_commit;
mod reset;
mod restart;
mod seek;
mod slow_record;
mod trigger;

pub use add_partitions::{PARTITIONS as ADDED_PARTITIONS, RECORDS as ADDED_RECORDS};
pub use aim::WINDOW_SEARCH;
pub use crash::{AIMED, CRASH};
pub use definition::{Need, Scenario};
pub use inject::inject_all;
pub use none::{BURST, STEADY};
pub use restart::ROLLING_RESTART;
pub use trigger::RUN_UP;

pub static ALL: &[&Scenario] = &[
    &STEADY,
    &none::PACED,
    &BURST,
    &crash::CRASH,
    &AIMED,
    &restart::RESTART,
    &reject_commit::RESTART_COMMIT_REJECTED,
    &cut::DISCONNECT,
    &rebalance::REBALANCE,
    &ROLLING_RESTART,
    &crash::TAKEOVER,
    &freeze::FREEZE,
    &slow_record::SLOW_HANDLER,
    &crash::COMMIT_ERRORS,
    &outage::BROKER_OUTAGE,
    &cut::RESTART_DURING_OUTAGE,
    &reset::RESET,
    &seek::SEEK,
    &new_group::NEW_GROUP_ID,
    &crash::BEFORE_FIRST_COMMIT,
    &add_partitions::ADD_PARTITIONS,
    &expire::EXPIRED,
    &none::TRANSACTIONAL_INPUT,
];
