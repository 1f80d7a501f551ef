//! All that a trial's workers write to: their effects, their dead letters and their downstreams.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use rdkafka::Offset;
use regex::Regex;

use super::command::Listing;
use super::dead_letters::DeadLetters;
use super::definition::{Effects, Wiring};
use super::file::{Followed, SavedOutput};
use super::handler::Handler;
use super::http::Api;
use super::lines::Listeners;
use super::listener::Listener;
use super::postgres::Postgres;
use super::recorder::Counts;
use super::rows::Rows;
use super::sqlite::Sqlite;
use super::{log, protocol, topic};
use crate::downstream::Downstream;
use crate::model::effect_source::EffectSource;
use crate::model::job::{Job, StoreAddress};
use crate::model::placeholder::{self, STORE};
use crate::store;
use commitbench_core::os::server::Server;
use commitbench_core::shell::quote;
use commitbench_kafka::broker::Broker;

pub struct Outputs {
    pub effects: Box<dyn Effects>,
    pub dead_letters: Option<DeadLetters>,
    pub counts: Counts,
    downstreams: Vec<Downstream>,
    /// By placeholder: where things really are.
    addresses: BTreeMap<String, String>,
    proxies: Vec<Server>,
}

impl Outputs {
    /// For workers that write to their own ledgers.
    pub fn of_built_in(job: &Job) -> Self {
        Self {
            effects: Box::new(Handler(job.control.clone())),
            dead_letters: None,
            counts: Counts::default(),
            downstreams: Vec::new(),
            addresses: BTreeMap::new(),
            proxies: Vec::new(),
        }
    }

    pub fn of_program(
        job: &Job,
        broker: &Arc<Broker>,
        database: Option<&StoreAddress>,
        downstreams: &[Downstream],
    ) -> Result<Self> {
        let (spec, mut addresses) = (&job.spec, BTreeMap::new());
        addresses.extend(database.map(|database| match database {
            StoreAddress::Sqlite(path) => (STORE.into(), path.to_string_lossy().into()),
            StoreAddress::Postgres { url, .. } => (STORE.into(), url.expose().into()),
        }));
        addresses.extend(
            downstreams
                .iter()
                .flat_map(|to| to.placeholders(&to.address)),
        );
        let fill = |text: &str| placeholder::fill(text, job.names());
        let open = |source: &EffectSource, takes_dead_letters: bool| -> Result<Box<dyn Effects>> {
            Ok(match source {
                EffectSource::Stdout(pattern) if takes_dead_letters => Box::new(SavedOutput {
                    pattern: Regex::new(pattern)?,
                    by_worker: Vec::new(),
                }),
                EffectSource::Stdout(_) => Box::new(Listeners::new(log::open)),
                EffectSource::Topic(name) => Box::new(topic::Output::of_service(
                    broker,
                    &fill(name),
                    spec,
                    Offset::End,
                )?),
                EffectSource::Sql(query) => match database.context("no --store was given")? {
                    StoreAddress::Sqlite(path) => {
                        Box::new(Rows::new(Sqlite::new(path), fill(query), spec))
                    }
                    StoreAddress::Postgres { url, .. } => {
                        let database = Postgres(store::connect(url.expose())?);
                        Box::new(Rows::new(database, fill(query), spec))
                    }
                },
                EffectSource::Http(url) => Box::new(Api::new(
                    url.clone().map(|url| url.whole),
                    takes_dead_letters,
                )),
                EffectSource::File(path) => {
                    Box::new(Followed::new(fill(path).into(), spec.program.ids)?)
                }
                EffectSource::Command(line) => {
                    let quoted = addresses.iter().map(|(name, value)| (name, quote(value)));
                    let line = placeholder::fill(&fill(line.whole.expose()), quoted);
                    Box::new(Listing::new(&line, spec.program.ids)?)
                }
            })
        };
        let mut dead_letters = DeadLetters::new(broker);
        match &spec.program.dead_letters {
            Some(EffectSource::Topic(name)) => dead_letters.notice(&fill(name), job)?,
            Some(source) => dead_letters.watch(source, open(source, true)?),
            None => {}
        }
        Ok(Self {
            effects: match &spec.program.effects {
                Some(source) => open(source, false)?,
                None => Box::new(Listeners::new(protocol::open)),
            },
            dead_letters: Some(dead_letters),
            downstreams: downstreams.into(),
            addresses,
            ..Self::of_built_in(job)
        })
    }

    /// Gives the worker its own way to each downstream, and says where it must write its lines, if anywhere.
    pub fn attach(&mut self, worker: &mut Wiring) -> Result<Option<Arc<Listener>>> {
        worker.job.addresses = self.addresses.clone();
        for downstream in &self.downstreams {
            let proxy = self.proxies.push_mut(downstream.proxy(worker.valve)?);
            let through = downstream.placeholders(&proxy.address.to_string());
            worker.job.addresses.extend(through);
        }
        let listener = self.effects.attach(worker)?;
        self.dead_letters
            .iter_mut()
            .try_for_each(|letters| letters.attach(worker))?;
        Ok(listener)
    }
}
