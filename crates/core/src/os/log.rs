//! A child's output, as it may be shown or kept.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::secret::mask_output;

/// Is read before the part that is wanted, so that the cut cannot leave half of a secret. No
/// variable or argument is longer.
const MARGIN: usize = 128 << 10;

/// The end of the output, without colours and secrets.
pub fn log_tail(log: &Path, bytes: usize) -> String {
    let (mut tail, wanted) = (Vec::new(), bytes + MARGIN);
    if let Ok(mut file) = File::open(log) {
        // Fails, harmlessly, on a log shorter than this.
        let _ = file.seek(SeekFrom::End(-(wanted as i64)));
        let _ = file.take(wanted as u64).read_to_end(&mut tail);
    }
    let mut text = mask_output(&console::strip_ansi_codes(&String::from_utf8_lossy(&tail)));
    text.split_off(text.ceil_char_boundary(text.len().saturating_sub(bytes)))
}

pub fn last_lines(log: &Path) -> String {
    let text = log_tail(log, 4000).replace(|c: char| c.is_control() && c != '\n', " ");
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    lines[lines.len().saturating_sub(5)..].join("\n")
}

/// Why a Java program failed: the first errors in its output, without their stack traces.
pub fn first_errors(log: &Path) -> String {
    let text = log_tail(log, 1 << 20);
    let errors = text.lines().filter(|line| {
        (line.contains("Exception") || line.contains("ERROR")) && !line.starts_with('\t')
    });
    let errors: Vec<String> = errors
        .take(2)
        .map(|line| line.chars().take(400).collect())
        .collect();
    if errors.is_empty() {
        last_lines(log)
    } else {
        errors.join("\n")
    }
}
