//! What a record holds: its key, its value and its headers.

mod command;
mod file;
mod template;

use std::io::Write;

use anyhow::Result;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use command::GeneratedRecords;
use commitbench_core::ids::{Ids, MALFORMED};
use commitbench_core::record::RecordId;
use commitbench_core::secret::Secret;
use commitbench_core::yields::{Yields, sample_of};
pub use file::{Layout, samples};
pub use template::Template;

/// Random values are windows on this much seeded noise.
const NOISE_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Payload {
    pub values: Values,
    /// Without one, the key is `partition:sequence`.
    pub key: Option<Template>,
    pub headers: Vec<(String, Template)>,
}

#[derive(Clone, Default)]
pub enum Values {
    #[default]
    Noise,
    /// Each partition takes them in turn.
    Samples(Vec<Template>),
    /// A shell command that makes them.
    Command(Secret),
}

impl Payload {
    /// Whether every record carries its id. A command is trusted to put it in.
    pub fn has_id(&self) -> bool {
        let in_value = match &self.values {
            Values::Noise => false,
            Values::Samples(samples) => samples.iter().all(Template::has_id),
            Values::Command(_) => true,
        };
        in_value
            || self.key.as_ref().is_none_or(Template::has_id)
            || self.headers.iter().any(|(_, header)| header.has_id())
    }

    pub fn has_short_ids(&self) -> bool {
        let samples = match &self.values {
            Values::Samples(samples) => &samples[..],
            Values::Noise | Values::Command(_) => &[],
        };
        let headers = self.headers.iter().map(|(_, value)| value);
        (samples.iter().chain(&self.key).chain(headers)).any(Template::has_short_id)
    }

    /// As [`Ids::new`], or short ones if the payload asks for them.
    pub fn ids(&self, salt: u64, partitions: u32, each: u64) -> Ids {
        match self.has_short_ids() {
            true => Ids::short(partitions, each),
            false => Ids::new(salt, partitions, each),
        }
    }

    /// At most, for a key and headers that the user has given.
    pub fn key_and_header_bytes(&self) -> u64 {
        let mut text = Vec::new();
        for template in self
            .key
            .iter()
            .chain(self.headers.iter().map(|(_, value)| value))
        {
            template.write(
                Ids::new(0, 1, 1).number(RecordId::nth(0, 1)),
                9999,
                &mut text,
            );
        }
        // A header's two lengths take up to 3 bytes each.
        let names: usize = self.headers.iter().map(|(name, _)| name.len() + 6).sum();
        (text.len() + names) as u64
    }

    pub fn samples(&self) -> usize {
        match &self.values {
            Values::Samples(samples) => samples.len(),
            Values::Noise | Values::Command(_) => 1,
        }
    }

    /// The size of the largest value, unless they are noise. This runs a command once.
    pub fn largest(&self) -> Result<Option<u32>> {
        let count = match &self.values {
            Values::Noise => return Ok(None),
            Values::Samples(samples) => samples.len() as u64,
            Values::Command(_) => 10,
        };
        let mut records = Records::new(self, Ids::new(0, 1, count), 0, 0);
        let mut size = |index| Ok(records.make(RecordId::nth(index, 1))?.value.len() as u32);
        (0..count).try_fold(None, |largest, index| {
            anyhow::Result::<_>::map(size(index), |size| largest.max(Some(size)))
        })
    }
}

/// Makes one topic's records.
pub struct Records<'a> {
    payload: &'a Payload,
    ids: Ids,
    pub yields: Yields,
    /// Whether keys are `partition:sequence` whatever the payload says, as the built-in loop needs.
    has_plain_keys: bool,
    pub size: u32,
    noise: Vec<u8>,
    random: ChaCha8Rng,
    made: GeneratedRecords,
    key: Vec<u8>,
    value: Vec<u8>,
}

pub struct Content<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub headers: Vec<(&'a str, Vec<u8>)>,
}

impl<'a> Records<'a> {
    /// `size` and `seed` are for noise.
    pub fn new(payload: &'a Payload, ids: Ids, size: u32, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut noise = vec![0; NOISE_BYTES + size as usize];
        random.fill_bytes(&mut noise);
        Self {
            payload,
            ids,
            yields: Yields::default(),
            has_plain_keys: false,
            size,
            noise,
            random,
            made: GeneratedRecords::default(),
            key: Vec::new(),
            value: Vec::new(),
        }
    }

    pub fn with_yields(self, yields: Yields) -> Self {
        Self { yields, ..self }
    }

    pub fn with_plain_keys(self, has_plain_keys: bool) -> Self {
        Self {
            has_plain_keys,
            ..self
        }
    }

    /// The record in this slot.
    pub fn make(&mut self, id: RecordId) -> Result<Content<'_>> {
        let (payload, number) = (self.payload, self.ids.number(id));
        let write =
            |template: &Template, out: &mut Vec<u8>| template.write(number, id.partition, out);
        self.key.clear();
        self.value.clear();
        match payload.key.as_ref().filter(|_| !self.has_plain_keys) {
            Some(key) => write(key, &mut self.key),
            None => write!(self.key, "{id}")?,
        }
        let (key, value): (Option<&[u8]>, &[u8]) = match &payload.values {
            _ if id == MALFORMED => {
                write!(self.value, "<cannot be parsed {number}")?;
                (None, &self.value)
            }
            Values::Noise => (
                None,
                &self.noise[self.random.random_range(0..NOISE_BYTES)..][..self.size as usize],
            ),
            Values::Samples(samples) => {
                write(&samples[sample_of(id, samples.len())], &mut self.value);
                (None, &self.value)
            }
            Values::Command(line) => {
                let record = self.made.get(line.expose(), number)?;
                (
                    record.key.as_deref().filter(|_| !self.has_plain_keys),
                    &record.value,
                )
            }
        };
        let header = |(name, template): &'a (String, Template)| {
            let mut text = Vec::new();
            write(template, &mut text);
            (name.as_str(), text)
        };
        Ok(Content {
            key: key.unwrap_or(&self.key),
            value,
            headers: payload.headers.iter().map(header).collect(),
        })
    }
}
