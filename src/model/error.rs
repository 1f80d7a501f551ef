//! The errors that have an exit status of their own.

use std::fmt;

/// The user's flags or files are wrong. The text names the cause and the remedy.
#[derive(Debug)]
pub struct BadInput(pub String);

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

/// Returns a [`BadInput`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::model::error::BadInput(format!($($message)*)).into())
    };
}
pub(crate) use refuse;

#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}
