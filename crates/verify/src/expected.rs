//! The effects that each sample of the payload has when nothing fails.
//!
//! Effects are told apart by name, such as `POST /orders`, and within a name by their words. One
//! that nearly every record has is required. One that only some records have may take the place of
//! a required one, since a service may have several ways to finish a record.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use commitbench_core::record::RecordId;
use commitbench_core::yields::sample_of;
use commitbench_service::sink::Kind;

/// An effect is required if at most one record in this many lacks it.
const RARE: usize = 5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Expected {
    /// `None` where the warm-up did not reach the sample. Any one effect then finishes its records.
    samples: Vec<Option<Sample>>,
    /// Whether a record lacked an effect that others of its sample had, with no fault near.
    pub had_gaps: bool,
    /// How many samples had no effect, and were dead letters. Either finishes their records.
    pub set_aside_samples: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Sample {
    /// Empty for a sample that the service filters out.
    names: BTreeMap<String, Named>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Named {
    /// How many such effects a record must have, and the most that any had.
    least: usize,
    most: usize,
    /// For the words that nearly every record has, by their hash: the most that any record had.
    contents: Vec<(u64, usize)>,
}

/// The count that nearly all of `records` reach, and the highest.
fn usual(records: &[&[Kind]], is_it: impl Fn(&Kind) -> bool) -> (usize, usize) {
    let count = |effects: &&[Kind]| effects.iter().filter(|kind| is_it(kind)).count();
    let mut counts = Vec::from_iter(records.iter().map(count));
    counts.sort_unstable();
    (counts[counts.len() / RARE], counts[counts.len() - 1])
}

impl Sample {
    /// Each of `records` has an effect.
    fn learn(records: &[&[Kind]]) -> Self {
        // Words may differ in every record. A required kind is in one of any few records.
        let few = records.iter().step_by((records.len() / 20).max(1));
        let common = BTreeSet::from_iter(few.flat_map(|effects| effects.iter()));
        let names = BTreeSet::from_iter(
            records
                .iter()
                .flat_map(|effects| effects.iter().map(|kind| &kind.name)),
        );
        let named = |name: &String| {
            let (least, most) = usual(records, |kind| kind.name == *name);
            let own = common.iter().filter(|kind| kind.name == *name);
            let counted = own.map(|&known| (known.words, usual(records, |kind| kind == known)));
            let required = counted.filter(|(_, (least, _))| *least > 0);
            let contents = required.map(|(words, (_, most))| (words, most)).collect();
            (
                name.clone(),
                Named {
                    least,
                    most,
                    contents,
                },
            )
        };
        Self {
            names: names.into_iter().map(named).collect(),
        }
    }

    fn required(&self) -> usize {
        self.names.values().map(|named| named.least).sum()
    }

    /// The names of which effects are missing.
    fn lacking(&self, effects: &[Kind]) -> Vec<&str> {
        let (mut lacking, mut shortfall, mut spare) = (Vec::new(), 0, 0);
        for (name, named) in &self.names {
            let own = || effects.iter().filter(|kind| kind.name == *name);
            let count = |words| own().filter(|kind| kind.words == words).count();
            // One more with the same words is a repeat, and stands for no other.
            let contents = named.contents.iter();
            let repeats: usize = contents
                .map(|&(words, most)| count(words).saturating_sub(most))
                .sum();
            let distinct = own().count() - repeats;
            spare += if named.least == 0 { distinct } else { 0 };
            if distinct < named.least {
                shortfall += named.least - distinct;
                lacking.push(name.as_str());
            }
        }
        if spare >= shortfall {
            Vec::new()
        } else {
            lacking
        }
    }
}

impl Expected {
    /// From records that the service has finished with, in a trial without faults.
    pub fn learn<'a>(
        samples: usize,
        records: impl Iterator<Item = (RecordId, &'a [Kind])>,
    ) -> Self {
        let mut by_sample = vec![Vec::new(); samples];
        records.for_each(|(slot, effects)| by_sample[sample_of(slot, samples)].push(effects));
        let mut had_gaps = false;
        let learn = |mut records: Vec<&[Kind]>| {
            let all = records.len();
            records.retain(|effects| !effects.is_empty());
            had_gaps |= (1..all).contains(&records.len());
            let sample = (all > 0).then(|| Sample::learn(&records))?;
            had_gaps |= records
                .iter()
                .any(|effects| !sample.lacking(effects).is_empty());
            Some(sample)
        };
        let samples = by_sample.into_iter().map(learn).collect();
        Self {
            samples,
            had_gaps,
            set_aside_samples: 0,
        }
    }

    /// These records became dead letters when nothing failed, so their samples are not filtered out.
    pub fn set_aside(&mut self, records: impl Iterator<Item = RecordId>) {
        let count = self.samples.len();
        for index in BTreeSet::from_iter(records.map(|record| sample_of(record, count))) {
            self.samples[index].take_if(|sample| sample.names.is_empty());
            self.set_aside_samples += usize::from(self.samples[index].is_none());
        }
    }

    fn sample(&self, record: RecordId) -> Option<&Sample> {
        self.samples
            .get(sample_of(record, self.samples.len().max(1)))?
            .as_ref()
    }

    pub fn is_filtered(&self, record: RecordId) -> bool {
        self.sample(record)
            .is_some_and(|sample| sample.names.is_empty())
    }

    /// Whether these are all the effects that the record should have.
    pub fn are_all(&self, record: RecordId, effects: &[Kind]) -> bool {
        !effects.is_empty() && self.lacking(record, effects).is_empty()
    }

    /// The names of the effects that the record lacks.
    pub fn lacking(&self, record: RecordId, effects: &[Kind]) -> Vec<&str> {
        self.sample(record)
            .map_or(Vec::new(), |sample| sample.lacking(effects))
    }

    /// How many times the record has been handled again.
    pub fn repeats(&self, record: RecordId, effects: &[Kind]) -> u64 {
        let names = self
            .sample(record)
            .into_iter()
            .flat_map(|sample| &sample.names);
        let rounds = names.map(|(name, named)| {
            effects
                .iter()
                .filter(|kind| kind.name == *name)
                .count()
                .div_ceil(named.most)
        });
        rounds.max().unwrap_or(0).saturating_sub(1) as u64
    }

    pub fn filtered_samples(&self) -> usize {
        self.samples
            .iter()
            .flatten()
            .filter(|sample| sample.names.is_empty())
            .count()
    }

    /// Those that the warm-up did not reach.
    pub fn unseen_samples(&self) -> usize {
        self.samples
            .iter()
            .filter(|sample| sample.is_none())
            .count()
            - self.set_aside_samples
    }

    /// Whether it requires an effect that `other` had not met, in a sample that both reached.
    pub fn has_more_than(&self, other: &Self) -> bool {
        let mut pairs = self.samples.iter().zip(&other.samples);
        pairs.any(|pair| matches!(pair, (Some(own), Some(other)) if own.required() > other.names.values().map(|named| named.most).sum()))
    }

    /// The most effects that any record must have.
    pub fn most_effects(&self) -> usize {
        self.samples
            .iter()
            .flatten()
            .map(Sample::required)
            .max()
            .unwrap_or(1)
    }
}
