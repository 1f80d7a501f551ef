//! Turns a Java properties file and `-X` words into entries.

use std::path::Path;

use anyhow::Result;
use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use super::entry::{Entry, Origin};
use commitbench_core::error::refuse;

pub fn parse(path: &Path, text: &str) -> Result<Vec<Entry>> {
    // The parser would drop a last line that ends in a backslash.
    let text = text.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    if text.contains('\0') {
        refuse!(
            "{} is not a text file. Save it as UTF-8, one `key=value` a line.",
            path.display()
        );
    }
    let mut entries = Vec::new();
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
        match line {
            Ok(line) => {
                if let LineContent::KVPair(key, value) = line.content() {
                    let origin = Origin::Line(path.into(), line.line_number());
                    entries.push(trimmed(key, value, origin));
                }
            }
            Err(error) => {
                let number = error.line_number().unwrap_or(1);
                // Unlike Java, the parser also unescapes comments, and trips on `# C:\users`.
                if !is_comment(&text, number) {
                    refuse!(
                        "{}: a `\\u` escape is not a character. Write `\\\\` for a backslash, \
                         and other characters as plain UTF-8.",
                        Origin::Line(path.into(), number)
                    );
                }
            }
        }
    }
    Ok(entries)
}

pub fn words(words: &[String]) -> Result<Vec<Entry>> {
    let entry = |(word, position): (&String, usize)| {
        let origin = Origin::Flag(position);
        match word.split_once('=') {
            Some((key, value)) => Ok(trimmed(key, value, origin)),
            None => refuse!("{origin} has no `=`. Write it as -X key=value."),
        }
    };
    words.iter().zip(1..).map(entry).collect()
}

fn is_comment(text: &str, number: usize) -> bool {
    text.lines()
        .nth(number.saturating_sub(1))
        .is_some_and(|line| line.trim_start().starts_with(['#', '!']))
}

pub fn trimmed(key: &str, value: &str, origin: Origin) -> Entry {
    Entry {
        key: key.trim().into(),
        value: value.trim().into(),
        origin,
    }
}
