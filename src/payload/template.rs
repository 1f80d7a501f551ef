//! Text in which `{{id}}`, `{{uuid}}` and `{{partition}}` stand for a record's own.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use crate::model::ids::as_uuid;

static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\{\{ *(id|uuid|partition) *\}\}").expect("the pattern is fixed")
});

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Text(String),
    Id,
    Uuid,
    Partition,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Template(Vec<Part>);

impl Template {
    pub fn new(text: &str) -> Self {
        let fields = FIELD
            .captures_iter(text)
            .map(|field| match &*field[1].to_ascii_lowercase() {
                "id" => Part::Id,
                "uuid" => Part::Uuid,
                _ => Part::Partition,
            });
        let texts = FIELD.split(text).map(|text| Part::Text(text.into()));
        let pairs = texts.zip(fields.map(Some).chain([None]));
        Self(
            pairs
                .flat_map(|(text, field)| [text].into_iter().chain(field))
                .collect(),
        )
    }

    pub fn has_id(&self) -> bool {
        self.0
            .iter()
            .any(|part| matches!(part, Part::Id | Part::Uuid))
    }

    pub fn write(&self, number: u64, partition: u32, out: &mut Vec<u8>) {
        for part in &self.0 {
            match part {
                Part::Text(text) => out.extend(text.bytes()),
                Part::Id => out.extend(number.to_string().bytes()),
                Part::Uuid => out.extend(as_uuid(number).bytes()),
                Part::Partition => out.extend(partition.to_string().bytes()),
            }
        }
    }
}

/// The values in a payload file: one for each line, or one that spans the lines.
pub fn samples(file: &str) -> Vec<Template> {
    let file = file.replace("\r\n", "\n").replace('\r', "\n");
    let file = file.trim_end_matches(['\u{1a}', '\0']).trim();
    let is_json =
        |text: &str| serde_json::from_str::<IgnoredAny>(&FIELD.replace_all(text, "1")).is_ok();
    let lines = Vec::from_iter(file.lines().filter(|line| !line.trim().is_empty()));
    let with_id = lines
        .iter()
        .filter(|line| Template::new(line).has_id())
        .count();
    let is_one = is_json(file)
        || (1..lines.len()).contains(&with_id) && !lines.iter().all(|line| is_json(line));
    match is_one {
        true => vec![Template::new(file)],
        false => lines.into_iter().map(Template::new).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(file: &str) -> Vec<String> {
        let value = |template: &Template| {
            let mut out = Vec::new();
            template.write(7, 2, &mut out);
            String::from_utf8(out).unwrap()
        };
        samples(file).iter().map(value).collect()
    }

    #[test]
    fn a_file_is_one_template_or_a_sample_on_each_line() {
        assert_eq!(values("{\"a\":{\"id\":{{id}}}}\n"), [r#"{"a":{"id":7}}"#]);
        assert_eq!(
            values("{\r\n \"id\": \"o-{{ ID }}\"\r\n}\r\n"),
            ["{\n \"id\": \"o-7\"\n}"]
        );
        assert_eq!(values("{\n\"a\": 1\n}"), ["{\n\"a\": 1\n}"]);
        assert_eq!(values("<a>\n{{id}}\n</a>"), ["<a>\n7\n</a>"]);
        assert_eq!(
            values("{{id}},é\n\n{{id}},{{partition}},{{x}}\n"),
            ["7,é", "7,2,{{x}}"]
        );
        assert_eq!(
            values("{\"id\":{{id}}}\n{\"b\":2}"),
            [r#"{"id":7}"#, r#"{"b":2}"#]
        );
        assert_eq!(values("red\ngreen"), ["red", "green"]);
        assert_eq!(values(" \n"), [""; 0]);
    }
}
