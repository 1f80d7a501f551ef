//! Bytes in which `{{id}}`, `{{id32}}`, `{{uuid}}` and `{{partition}}` stand for a record's own.

use std::sync::LazyLock;

use regex::bytes::Regex;

use commitbench_core::ids::as_uuid;

pub(super) static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\{\{ *(id|id32|uuid|partition) *\}\}").expect("the pattern is fixed")
});

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Bytes(Vec<u8>),
    Id,
    /// Makes all of a run's ids short.
    Id32,
    Uuid,
    Partition,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Template(Vec<Part>);

impl Template {
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        let text = text.as_ref();
        let fields = FIELD
            .captures_iter(text)
            .map(|field| match &*field[1].to_ascii_lowercase() {
                b"id" => Part::Id,
                b"id32" => Part::Id32,
                b"uuid" => Part::Uuid,
                _ => Part::Partition,
            });
        let texts = FIELD.split(text).map(|text| Part::Bytes(text.into()));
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
            .any(|part| matches!(part, Part::Id | Part::Id32 | Part::Uuid))
    }

    pub fn has_short_id(&self) -> bool {
        self.0.contains(&Part::Id32)
    }

    pub fn write(&self, number: u64, partition: u32, out: &mut Vec<u8>) {
        for part in &self.0 {
            match part {
                Part::Bytes(bytes) => out.extend(bytes),
                Part::Id | Part::Id32 => out.extend(number.to_string().bytes()),
                Part::Uuid => out.extend(as_uuid(number).bytes()),
                Part::Partition => out.extend(partition.to_string().bytes()),
            }
        }
    }
}
