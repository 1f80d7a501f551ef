//! The errors that have an exit status of their own.

/// The user's flags or files are wrong. The text names the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

#[derive(Debug, thiserror::Error)]
#[error("share groups need Kafka 4.2 or later.")]
pub struct NoShareGroups;

/// For an error that can only be the fault of the input.
pub fn bad_input(error: anyhow::Error) -> BadInput {
    BadInput(format!("{error:#}"))
}

/// Returns a [`BadInput`] with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::error::BadInput(format!($($message)*)).into())
    };
}
pub use refuse;
