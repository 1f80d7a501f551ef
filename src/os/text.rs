//! Text files as people save them.

use std::io::{Error, Read, Result};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

const LARGEST_BYTES: u64 = 1 << 20;

/// Reads a settings file: UTF-8 or UTF-16 by its byte-order mark, else UTF-8, else Windows-1252.
pub fn read(path: &Path) -> Result<String> {
    read_bytes(path).map(|bytes| decode(&bytes))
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

pub fn decode(bytes: &[u8]) -> String {
    let encoding = match Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding,
        None if str::from_utf8(bytes).is_ok() => UTF_8,
        None => WINDOWS_1252,
    };
    encoding.decode(bytes).0.into_owned()
}
