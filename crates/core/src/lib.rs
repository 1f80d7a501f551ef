//! What the benchmark and `verify` share, apart from Kafka: records and their ids, the ledger,
//! processes, the clock, secrets, flags and pages.

pub mod chance;
pub mod error;
pub mod event;
pub mod exit;
pub mod flags;
pub mod format;
pub mod guarantee;
pub mod ids;
pub mod ledger;
pub mod os;
pub mod page;
pub mod produced;
pub mod ranges;
pub mod record;
pub mod secret;
pub mod shell;
pub mod suggest;
pub mod time;
pub mod yields;
