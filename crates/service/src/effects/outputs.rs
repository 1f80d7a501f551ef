//! All that a trial's workers write to: their effects and their downstreams.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rdkafka::Offset;
use regex::Regex;

use super::command::Listing;
use super::definition::{Attached, Effects, WorkerSetup};
use super::file::Followed;
use super::http::Api;
use super::lines::Listeners;
use super::postgres::Postgres;
use super::rows::Rows;
use super::sqlite::Sqlite;
use super::{log, protocol, topic};
use crate::database::{self, Database};
use crate::downstream::{Downstream, topics};
use crate::network::{Allowed, Route, Routes, Unnamed};
use crate::placeholder::{self, DIR, STORE};
use crate::programs::Programs;
use crate::source::EffectSource;
use crate::view::View;
use commitbench_core::ids::Ids;
use commitbench_core::os::server::Server;
use commitbench_core::shell::quote;
use commitbench_kafka::broker::{Broker, Tail};

/// The trial whose outputs these are.
pub struct Setting<'a> {
    pub programs: &'a Programs,
    pub broker: &'a Arc<Broker>,
    pub view: &'a View,
    /// The trial's scratch folder, which holds `{dir}`.
    pub folder: &'a Path,
    pub ids: Ids,
    /// The run's, or the trial's copy of it.
    pub store: Option<&'a Database>,
    /// Whether the tables of a query are watched for rows that change.
    pub watches_rows: bool,
    /// Whether writes to any topic can be stalled and failed, and not only those that are effects.
    pub watches_all_topics: bool,
}

/// Short ids can come again, and a table may hold them from an earlier run.
#[derive(Debug, thiserror::Error)]
#[error(
    "--effects keeps finding ids of {{{{id32}}}} that earlier runs have left. Empty the table, or whatever holds them"
)]
pub struct IdsTaken;

impl IdsTaken {
    /// A trial draws new ids so often before it gives up.
    pub const MOST_DRAWS: u32 = 20;
}

pub struct Outputs {
    pub effects: Box<dyn Effects>,
    downstreams: Vec<Downstream>,
    addresses: BTreeMap<String, String>,
    routes: Routes,
    unnamed: Arc<Unnamed>,
    proxies: Vec<Server>,
    topics: Option<Topics>,
}

/// The topics whose writes go through a worker's request gate.
#[derive(Clone)]
struct Topics {
    /// Without one, all.
    only: Option<String>,
    varying: Vec<(&'static str, String)>,
}

impl Setting<'_> {
    /// The placeholders that are the same for all of the trial's workers.
    pub fn names(&self) -> [(&'static str, String); 3] {
        let [topic, group] = self.view.placeholders();
        [
            topic,
            group,
            (DIR, self.folder.join(DIR).to_string_lossy().into()),
        ]
    }

    fn fill(&self, text: &str) -> String {
        placeholder::fill(text, self.names())
    }

    /// By placeholder: where things really are.
    fn addresses(&self) -> BTreeMap<String, String> {
        let store = self.store.map(|store| match store {
            Database::Sqlite(path) => (STORE.into(), self.fill(&path.to_string_lossy())),
            Database::Postgres(url) => (STORE.into(), url.expose().into()),
        });
        let downstreams = self.programs.downstreams.iter();
        let own = downstreams.flat_map(|to| to.placeholders(&to.server.to_string()));
        let names = self.names().map(|(name, value)| (name.into(), value));
        store.into_iter().chain(own).chain(names).collect()
    }

    /// Reads a topic that the program writes to, which is made if it is missing.
    pub fn tail(&self, topic: &str, start: Offset) -> Result<Tail> {
        let (real, partitions) = self.view.namespace.ensure_topic(topic)?;
        Tail::new(self.broker, &real, partitions, start)
    }

    pub fn open(&self, source: &EffectSource) -> Result<Box<dyn Effects>> {
        let (fill, ids) = (|text: &str| self.fill(text), self.ids);
        Ok(match source {
            EffectSource::Stdout(pattern) => {
                let pattern = Regex::new(pattern)?;
                Box::new(Listeners::new(move |worker| {
                    log::open(&pattern, ids, worker)
                }))
            }
            EffectSource::Topic(name) => Box::new(topic::Output::new(&fill(name), self)?),
            EffectSource::Sql(query) => match self.store.context("no --store was given")? {
                Database::Sqlite(path) => {
                    let database = Sqlite::new(fill(&path.to_string_lossy()).as_ref());
                    Box::new(Rows::new(database, fill(query), self))
                }
                Database::Postgres(url) => {
                    let database = Postgres(database::connect(url.expose())?);
                    Box::new(Rows::new(database, fill(query), self))
                }
            },
            EffectSource::Http(_) | EffectSource::HttpAt(_) => Box::new(Api::new(source)),
            EffectSource::File(path) => Box::new(Followed::new(fill(path).into(), ids)?),
            EffectSource::Command(line) => {
                let quoted = self
                    .addresses()
                    .into_iter()
                    .map(|(name, value)| (name, quote(&value)));
                let line = placeholder::fill(line.whole.expose(), quoted);
                Box::new(Listing::new(&line, ids)?)
            }
        })
    }
}

impl Outputs {
    pub fn open(trial: &Setting) -> Result<Self> {
        let (ids, programs, dir) = (trial.ids, trial.programs, trial.folder.join(DIR));
        std::fs::create_dir_all(&dir)?;
        let mut effects = match &programs.effects {
            Some(source) => trial.open(source)?,
            None => Box::new(Listeners::new(move |worker| protocol::open(ids, worker))),
        };
        if ids.is_short()
            && programs
                .effects
                .as_ref()
                .is_some_and(EffectSource::is_shared)
        {
            let mut are_taken = false;
            effects.read(Duration::ZERO, &mut |_| are_taken = true)?;
            ensure!(!are_taken, IdsTaken);
        }
        let mut routes = Routes::default();
        routes.allow(Allowed::Socket(dir));
        let only = match &programs.effects {
            _ if trial.watches_all_topics => Some(None),
            Some(EffectSource::Topic(name)) => Some(Some(trial.fill(name))),
            _ => None,
        };
        Ok(Self {
            topics: only.map(|only| Topics {
                only,
                varying: trial.view.varying(programs),
            }),
            downstreams: programs.downstreams.clone(),
            routes,
            unnamed: Arc::clone(&programs.unnamed),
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
            routes: Routes::default(),
            unnamed: Arc::default(),
            proxies: Vec::new(),
            topics: None,
        }
    }

    /// Gives the worker its own way to each downstream.
    pub fn attach(&mut self, worker: WorkerSetup) -> Result<Attached> {
        let mut attached = Attached {
            addresses: self.addresses.clone(),
            routes: self.routes.clone(),
            listener: None,
        };
        attached.routes.kafka = worker.link.cloned();
        let mut used = Vec::new();
        for downstream in &self.downstreams {
            let proxy = self
                .proxies
                .push_mut(downstream.proxy(worker.request_gate, &self.unnamed)?);
            (attached.addresses).extend(downstream.placeholders(&proxy.address.to_string()));
            attached
                .routes
                .add_server(proxy, [downstream.server.clone()]);
            used.extend(
                downstream
                    .used
                    .clone()
                    .map(|address| (address, Route::To(proxy.address))),
            );
        }
        // The address that the program uses for one may be that of another's test server.
        (used.into_iter()).for_each(|(address, route)| attached.routes.add(address, route));
        if let Some((link, Topics { only, varying })) = worker.link.zip(self.topics.clone()) {
            topics::watch(link, worker.request_gate, move |topic| {
                let is_watched = only.as_ref().is_none_or(|only| only == topic);
                is_watched.then(|| {
                    topics::place(&placeholder::restore_placeholders(topic, varying.clone()))
                })
            });
        }
        self.effects.attach(worker, &mut attached).and(Ok(attached))
    }
}
