//! Text files as people save them.

use std::io::{Error, Read, Result};
use std::path::Path;

use encoding_rs::UTF_8;

const LARGEST_BYTES: u64 = 1 << 20;

/// Reads a settings file, which is UTF-8 unless a byte-order mark says UTF-16.
pub fn read(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?)
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(LARGEST_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_BYTES {
        return Err(Error::other("it is over 1 MiB"));
    }
    Ok(bytes)
}

pub fn decode(bytes: &[u8]) -> Result<String> {
    match UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(Error::other("it is not UTF-8, so save it as that")),
    }
}
