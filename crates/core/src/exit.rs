//! Exit statuses and standard output.

use std::io::Write;

use anyhow::Result;

#[derive(Clone, Copy)]
pub enum Exit {
    Ran = 0,
    Failed = 1,
    BadInput = 2,
    /// A stated limit or a comparison failed.
    Unmet = 3,
    Interrupted = 130,
}

/// Writes to standard output. A reader that has gone, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write to standard output"))
        }
        _ => Ok(()),
    }
}
