//! All that a trial's workers write to: their effects and their downstreams.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use regex::Regex;

use super::command::Listing;
use super::definition::{Attached, Effects, Wiring};
use super::file::Followed;
use super::http::Api;
use super::lines::Listeners;
use super::postgres::Postgres;
use super::rows::Rows;
use super::sqlite::Sqlite;
use super::{log, protocol, topic};
use crate::database::{self, Database};
use crate::downstream::{Downstream, topics};
use crate::placeholder::{self, STORE};
use crate::programs::Programs;
use crate::source::EffectSource;
use commitbench_core::ids::Ids;
use commitbench_core::os::server::Server;
use commitbench_core::shell::quote;
use commitbench_kafka::broker::Broker;

/// The trial whose outputs these are.
pub struct Setting<'a> {
    pub programs: &'a Programs,
    pub broker: &'a Arc<Broker>,
    pub topic: &'a str,
    /// As the program is given it.
    pub group: &'a str,
    pub partitions: u32,
    pub ids: Ids,
    /// The run's, or the trial's copy of it.
    pub store: Option<&'a Database>,
    /// Whether the tables of a query are watched for rows that change.
    pub watches_rows: bool,
    /// Whether writes to any topic can be stalled and failed, and not only those that are effects.
    pub watches_all_topics: bool,
}

pub struct Outputs {
    pub effects: Box<dyn Effects>,
    downstreams: Vec<Downstream>,
    addresses: BTreeMap<String, String>,
    proxies: Vec<Server>,
    topics: Option<Topics>,
}

/// The topics whose writes go through a worker's valve.
#[derive(Clone)]
struct Topics {
    /// Without one, all.
    only: Option<String>,
    names: [(&'static str, String); 2],
}

impl Setting<'_> {
    /// The placeholders that are the same for all of the trial's workers.
    pub fn names(&self) -> [(&'static str, String); 2] {
        [("topic", self.topic.into()), ("group", self.group.into())]
    }

    /// By placeholder: where things really are.
    fn addresses(&self) -> BTreeMap<String, String> {
        let store = self.store.map(|store| match store {
            Database::Sqlite(path) => (STORE.into(), path.to_string_lossy().into()),
            Database::Postgres(url) => (STORE.into(), url.expose().into()),
        });
        let downstreams = self.programs.downstreams.iter();
        let own = downstreams.flat_map(|to| to.placeholders(&to.address));
        store.into_iter().chain(own).collect()
    }

    pub fn open(&self, source: &EffectSource) -> Result<Box<dyn Effects>> {
        let (fill, ids) = (|text: &str| placeholder::fill(text, self.names()), self.ids);
        Ok(match source {
            EffectSource::Stdout(pattern) => {
                let pattern = Regex::new(pattern)?;
                Box::new(Listeners::new(move |worker| {
                    log::open(&pattern, ids, worker)
                }))
            }
            EffectSource::Topic(name) => Box::new(topic::Output::new(&fill(name), self)?),
            EffectSource::Sql(query) => match self.store.context("no --store was given")? {
                Database::Sqlite(path) => Box::new(Rows::new(Sqlite::new(path), fill(query), self)),
                Database::Postgres(url) => {
                    let database = Postgres(database::connect(url.expose())?);
                    Box::new(Rows::new(database, fill(query), self))
                }
            },
            EffectSource::Http(url) => Box::new(Api::new(url.clone().map(|url| url.whole))),
            EffectSource::File(path) => Box::new(Followed::new(fill(path).into(), ids)?),
            EffectSource::Command(line) => {
                let quoted = self
                    .addresses()
                    .into_iter()
                    .map(|(name, value)| (name, quote(&value)));
                let line = placeholder::fill(&fill(line.whole.expose()), quoted);
                Box::new(Listing::new(&line, ids)?)
            }
        })
    }
}

impl Outputs {
    pub fn open(trial: &Setting) -> Result<Self> {
        let ids = trial.ids;
        let effects = match &trial.programs.effects {
            Some(source) => trial.open(source)?,
            None => Box::new(Listeners::new(move |worker| protocol::open(ids, worker))),
        };
        let only = match &trial.programs.effects {
            _ if trial.watches_all_topics => Some(None),
            Some(EffectSource::Topic(name)) => Some(Some(placeholder::fill(name, trial.names()))),
            _ => None,
        };
        Ok(Self {
            topics: only.map(|only| Topics {
                only,
                names: trial.names(),
            }),
            downstreams: trial.programs.downstreams.clone(),
            addresses: trial.addresses(),
            ..Self::of(effects)
        })
    }

    /// For workers that have no downstreams.
    pub fn of(effects: Box<dyn Effects>) -> Self {
        Self {
            effects,
            downstreams: Vec::new(),
            addresses: BTreeMap::new(),
            proxies: Vec::new(),
            topics: None,
        }
    }

    /// Gives the worker its own way to each downstream.
    pub fn attach(&mut self, worker: Wiring) -> Result<Attached> {
        let mut attached = Attached {
            addresses: self.addresses.clone(),
            listener: None,
        };
        for downstream in &self.downstreams {
            let proxy = self.proxies.push_mut(downstream.proxy(worker.valve)?);
            attached
                .addresses
                .extend(downstream.placeholders(&proxy.address.to_string()));
        }
        if let Some((link, Topics { only, names })) = worker.link.zip(self.topics.clone()) {
            topics::watch(link, worker.valve, move |topic| {
                let is_watched = only.as_ref().is_none_or(|only| only == topic);
                is_watched.then(|| topics::place(&placeholder::put_back(topic, names.clone())))
            });
        }
        self.effects.attach(worker, &mut attached).and(Ok(attached))
    }
}
