//! Finds the values in a payload file. No value is decoded, trimmed or changed.

use std::sync::LazyLock;

use clap::ValueEnum;
use regex::bytes::Regex;
use serde::de::IgnoredAny;

use super::template::{FIELD, Template};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// A line that is one XML element, with the names of its first tag and its last.
static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^(?:<\?.*?\?>)?<([\w:.-]+)(?:[^<]*/>|.*</([\w:.-]+)>)\s*$")
        .expect("the pattern is fixed")
});

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Layout {
    /// The file is one value, to its last byte
    Whole,
    /// Each line is a value, without its line ending
    Lines,
}

/// An error is a sentence about the file, which names the remedy.
pub fn samples(file: &[u8], layout: Option<Layout>) -> Result<Vec<Template>, &'static str> {
    // The mark is an editor's, and JSON does not allow it.
    let text = file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file);
    let lines = text.split(|&byte| byte == b'\n');
    let lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let lines = Vec::from_iter(lines.filter(|line| !line.trim_ascii().is_empty()));
    let values = match layout {
        _ if lines.is_empty() => {
            return Err("is empty. Write a record's value in it, with {{id}} for its id");
        }
        None if file.starts_with(b"\xff\xfe") || file.starts_with(b"\xfe\xff") => {
            return Err(
                "is UTF-16, in which {{id}} cannot be replaced. Save it as UTF-8, or send it as it is with --payload-as whole",
            );
        }
        None if lines.len() > 1 && is_json(text) => vec![text],
        _ => match layout.map_or_else(|| evident_layout(text, &lines), Ok)? {
            Layout::Whole => vec![file],
            Layout::Lines => lines,
        },
    };
    Ok(values.into_iter().map(Template::new).collect())
}

/// Asks, where the file could be meant either way.
fn evident_layout(text: &[u8], lines: &[&[u8]]) -> Result<Layout, &'static str> {
    let has_id = |line: &&[u8]| Template::new(line).has_id();
    // Binary data has line feeds by chance, and HL7 ends its segments with a carriage return.
    let is_binary = lines
        .concat()
        .iter()
        .any(|&byte| byte < b' ' && byte != b'\t');
    let is_xml = text.trim_ascii().starts_with(b"<") && text.trim_ascii().ends_with(b">");
    if lines.iter().all(|line| is_json(line)) {
        Ok(Layout::Lines)
    } else if is_binary || text.starts_with(b"\n") && lines.len() == 1 {
        Ok(Layout::Whole)
    } else if let [line] = lines {
        // Only in text is a last line feed sure to be an editor's.
        Ok(str::from_utf8(line).map_or(Layout::Whole, |_| Layout::Lines))
    } else if lines.iter().all(|line| is_element(line)) {
        Ok(Layout::Lines)
    } else if is_xml {
        Ok(Layout::Whole)
    } else if lines.iter().all(has_id) && !text.starts_with(b"\n") {
        Ok(Layout::Lines)
    } else {
        match lines.iter().find(|line| has_id(line)) {
            Some(row) if !has_id(&lines[0]) && have_same_fields(lines[0], row) => Err(
                "looks like a table under a header. Is each row a record? Then remove the header. If the whole file is one record, add --payload-as whole",
            ),
            Some(_) if !lines.last().is_some_and(has_id) => Ok(Layout::Whole),
            _ => Err(
                "has several lines. Is each a record? Then remove any heading, and add --payload-as lines. If the whole file is one record, add --payload-as whole",
            ),
        }
    }
}

fn is_json(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(&FIELD.replace_all(text, b"1")).is_ok()
}

fn is_element(line: &[u8]) -> bool {
    ELEMENT
        .captures(line)
        .is_some_and(|tags| tags.get(2).is_none_or(|last| last.as_bytes() == &tags[1]))
}

fn have_same_fields(first: &[u8], second: &[u8]) -> bool {
    let count = |line: &[u8], separator: u8| line.split(|&byte| byte == separator).count();
    b",;\t|".iter().any(|&separator| {
        count(first, separator) > 1 && count(first, separator) == count(second, separator)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(file: &[u8], layout: Option<Layout>) -> Result<Vec<Vec<u8>>, &'static str> {
        let value = |template: &Template| {
            let mut out = Vec::new();
            template.write(7, 2, &mut out);
            out
        };
        Ok(samples(file, layout)?.iter().map(value).collect())
    }

    #[test]
    fn one_value_keeps_every_byte() {
        for file in [
            &b"\x0a\x04book\x10\x96\x01"[..],
            b"\x0a\x20an-id-of-thirty-two-letters-----",
            b"\x81\xa1a\x0a",
            b"\x92\x8d\x95\xb6 \x83{{{id}}\n",
            b"<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<a>\xe9{{id}}</a>\r\n",
            b"MSH|^~\\&|{{id}}\rPID|1|{{id}}\r",
            b"MSH|^~\\&|{{id}}\r\nPID|1\r\n",
            b"  {{id}}WIDGET    ",
            b"<a>\n  <b>1</b>\n</a>\n",
            b"<a n='{{id}}'>\n<b>{{id}}</b></a>",
            b"{\r\n \"id\": \"o-{{id}}\"\r\n}\r\n",
            b"{\n\"a\": 1\n}",
            b"type: order\nid: {{id}}\namount: 5\n",
        ] {
            let expected = FIELD.replace_all(file, b"7").to_vec();
            assert_eq!(
                values(file, None),
                Ok(vec![expected]),
                "{}",
                file.escape_ascii()
            );
        }
    }

    #[test]
    fn a_sample_on_each_line_loses_only_its_line_ending() {
        for (file, expected) in [
            (
                &b"{\"a\":{\"id\":{{ ID }}}}\n"[..],
                &[&br#"{"a":{"id":7}}"#[..]][..],
            ),
            (
                b"\xef\xbb\xbf\n{\"id\":{{id}}}\r\n{\"b\":2}",
                &[br#"{"id":7}"#, br#"{"b":2}"#],
            ),
            (
                b" {{id}},\xe9  \n\n{{id}},{{partition}},{{x}}\n",
                &[b" 7,\xe9  ", b"7,2,{{x}}"],
            ),
            (b"<a>1</a>\n<b n='2'/>\n", &[b"<a>1</a>", b"<b n='2'/>"]),
        ] {
            assert_eq!(values(file, None).unwrap(), expected);
        }
    }

    #[test]
    fn a_file_that_could_mean_two_things_gets_a_question_that_a_flag_answers() {
        for (file, cause) in [
            (&b"id,amount\n{{id}},5\n{{id}},6\nsum,11\n"[..], "header"),
            (b"Orders\n{{id}},5\n", "heading"),
            (b"id,amount\n1,5\n", "several lines"),
            (b"\xff\xfe{\0}\0", "UTF-16"),
            (b" \n", "is empty"),
        ] {
            assert!(values(file, None).unwrap_err().contains(cause), "{cause}");
        }
        let file = b"red\ngreen\n";
        assert_eq!(values(file, Some(Layout::Whole)).unwrap(), [file]);
        assert_eq!(
            values(file, Some(Layout::Lines)).unwrap(),
            [&b"red"[..], b"green"]
        );
    }
}
