//! Where a service puts the records that it gives up on, or will try again later. They are not lost.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::Offset;
use regex::Regex;

use super::journal::Journal;
use crate::history::Event;
use commitbench_core::os::locked;
use commitbench_core::record::RecordId;
use commitbench_kafka::broker::Tail;
use commitbench_kafka::payload::Records;
use commitbench_service::effects::{Attached, Effects, Found, Setting, WorkerSetup, log, parts_of};
use commitbench_service::placeholder;
use commitbench_service::sink::{self, EventSink, Kind};
use commitbench_service::source::EffectSource;

static FIELD_NAME: LazyLock<regex::bytes::Regex> =
    LazyLock::new(|| regex::bytes::Regex::new(r#""\w+"\s*:"#).expect("the pattern is fixed"));

pub struct DeadLetters<'a> {
    trial: &'a Setting<'a>,
    /// Those that get records when nothing fails.
    usual_places: &'a BTreeSet<String>,
    /// The place of `--dead-letters`, if it is read as effects are. An id is enough there.
    named: Option<Box<dyn Effects>>,
    pattern: Option<Regex>,
    arrivals: Arc<Arrivals>,
    /// The other topics that the service writes to, by name. `None` if one is not watched.
    topics: BTreeMap<String, Option<Tail>>,
    /// For the values of the trial's records.
    records: Records<'a>,
    written: HashSet<(String, RecordId)>,
}

/// The records that have come to the place of `--dead-letters`, and are not yet in the history.
#[derive(Default)]
struct Arrivals(Mutex<Vec<RecordId>>);

impl EventSink for Arrivals {
    fn effect(&self, record: RecordId, _: Kind) {
        locked(&self.0).push(record);
    }
}

/// Whether a message holds a record's value: as it is, in base64, or with most of its words, as when
/// it has been parsed and written again. An alert that only names the record does not.
fn holds(message: &[&[u8]], value: &[u8], id: u64) -> bool {
    let contains = |wanted: &[u8]| {
        message
            .iter()
            .any(|part| memchr::memmem::find(part, wanted).is_some())
    };
    // The names of JSON's fields say nothing about the record.
    let (id, values) = (id.to_string(), FIELD_NAME.replace_all(value, &b" "[..]));
    let own = BTreeSet::from_iter(sink::words(&values).filter(|word| *word != id.as_bytes()));
    let present = BTreeSet::from_iter(message.iter().flat_map(|part| sink::words(part)));
    contains(value)
        || contains(BASE64_STANDARD.encode(value).as_bytes())
        || own.is_empty()
        || 2 * own.intersection(&present).count() > own.len()
}

impl<'a> DeadLetters<'a> {
    pub fn new(
        trial: &'a Setting,
        usual_places: &'a BTreeSet<String>,
        records: Records<'a>,
    ) -> Result<Self> {
        let mut letters = Self {
            trial,
            usual_places,
            named: None,
            pattern: None,
            arrivals: Arc::default(),
            topics: BTreeMap::new(),
            records,
            written: HashSet::new(),
        };
        match &trial.programs.other_source {
            Some(EffectSource::Stdout(pattern)) => letters.pattern = Some(Regex::new(pattern)?),
            Some(source) => letters.named = Some(trial.open(source)?),
            None => {}
        }
        Ok(letters)
    }

    pub fn attach(&mut self, instance: WorkerSetup, attached: &mut Attached) -> Result<()> {
        let sink: Arc<dyn EventSink> = self.arrivals.clone();
        let own = WorkerSetup {
            sink: &sink,
            link: None,
            ..instance
        };
        self.named
            .iter_mut()
            .try_for_each(|place| place.attach(own, attached))
    }

    /// Watches a topic that the service writes to.
    pub fn notice(&mut self, topic: &str) -> Result<()> {
        let trial = self.trial;
        ensure!(
            topic != trial.view.namespace.input,
            "it writes to the topic that it reads, so its records cannot be told from the trial's. Every broker that it uses is the trial's. Have it write to a topic of another name"
        );
        let is_it = |source: &EffectSource| matches!(source, EffectSource::Topic(name) if placeholder::fill(name, trial.names()) == topic);
        if !self.topics.contains_key(topic) && !trial.programs.sources().any(is_it) {
            let is_watched = !self.usual_places.contains(&place_of(topic, trial));
            let tail = is_watched.then(|| trial.tail(topic, Offset::Beginning));
            self.topics.insert(topic.into(), tail.transpose()?);
        }
        Ok(())
    }

    /// A line of the service's output.
    pub fn hear(&self, line: &str) {
        let records = self
            .pattern
            .iter()
            .flat_map(|pattern| log::matches(pattern, self.trial.ids, line));
        locked(&self.arrivals.0).extend(records);
    }

    /// Writes each new dead letter down. Answers as [`Effects::read`] does.
    pub fn read(&mut self, patience: Duration, journal: &Journal) -> Result<bool> {
        let (trial, mut new, mut is_whole) = (self.trial, Vec::new(), true);
        if let Some(place) = &mut self.named {
            is_whole &= place.read(patience, &mut |found| {
                if let Found::Effect(record, kind) = found {
                    self.arrivals.effect(record, kind);
                }
            })?;
        }
        for source in trial.programs.other_source.iter() {
            let records = std::mem::take(&mut *locked(&self.arrivals.0));
            new.extend(records.into_iter().map(|record| {
                (
                    source.to_string(),
                    journal.resolve(record, source.goes_by_offset()),
                )
            }));
        }
        for (topic, tail) in &mut self.topics {
            let (Some(tail), place) = (tail, place_of(topic, trial)) else {
                continue;
            };
            is_whole &= tail.read(patience, |message| {
                let parts = parts_of(message);
                for record in trial.ids.find(parts.iter().copied()) {
                    let content = self.records.make(record);
                    if content
                        .is_ok_and(|content| holds(&parts, content.value, trial.ids.number(record)))
                    {
                        new.push((place.clone(), record));
                    }
                }
            })?;
        }
        for (place, record) in new {
            if !self.usual_places.contains(&place) && self.written.insert((place.clone(), record)) {
                journal.write(Event::DeadLetter { record, place });
            }
        }
        Ok(is_whole)
    }
}

/// As `--dead-letters` would name the topic, the same in every trial.
fn place_of(topic: &str, trial: &Setting) -> String {
    EffectSource::Topic(placeholder::restore_placeholders(
        topic,
        trial.view.varying(trial.programs),
    ))
    .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dead_letter_holds_the_record_and_an_alert_only_names_it() {
        let value = br#"{"id": 100000000000007, "item": "book", "quantity": 2}"#;
        let encoded = format!(r#"{{"payload":"{}"}}"#, BASE64_STANDARD.encode(value));
        let is_held =
            |message: &[u8]| holds(&[b"0:100000000000007", message], value, 100000000000007);
        assert!(is_held(value) && is_held(encoded.as_bytes()));
        assert!(is_held(
            br#"{"error":"503","order":{"quantity":2,"item":"book","id":100000000000007}}"#
        ));
        assert!(!is_held(
            br#"{"alert":"not shipped","id":100000000000007,"tries":2}"#
        ));
        let small = br#"{"id": 100000000000007, "type": "created"}"#;
        assert!(!holds(
            &[br#"{"id":100000000000007,"type":"alert"}"#],
            small,
            100000000000007
        ));
    }
}
