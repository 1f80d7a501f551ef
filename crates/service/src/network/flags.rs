//! The flags that say where a program's connections go.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::{Address, Allowed, Unnamed};
use crate::database::{self, Database};
use crate::downstream::Downstream;
use crate::flags::pair;
use crate::placeholder::STORE;
use crate::programs::Programs;
use crate::source::EffectSource;
use commitbench_core::error::refuse;

const NETWORK: &str = "Which addresses your service may reach";

#[derive(Args, Clone)]
pub struct NetworkFlags {
    /// Redirect an address that the service uses to your test server, as in db:5432=localhost:5432
    ///
    /// db:5432=none refuses those connections instead. You can also name the dependency, as in --downstream db=localhost:5432. Then --env DB_ADDRESS={db} gives the service the address to use.
    #[arg(long, help_heading = NETWORK, value_name = "HOST:PORT=TARGET", value_parser = downstream)]
    downstream: Vec<Rule>,
    /// Let the service reach this address or Unix socket directly, such as a metrics collector. No failures are injected there
    #[arg(long, help_heading = NETWORK, value_name = "HOST:PORT")]
    allow: Vec<Allowed>,
    /// Let the service also use this database on the --store server
    #[arg(long, help_heading = NETWORK, value_name = "NAME")]
    allow_database: Vec<String>,
    /// Let the service connect to any address. Use this only on a machine where commitbench cannot intercept connections
    #[arg(long, help_heading = NETWORK)]
    unrestricted_network: bool,
}

#[derive(Clone)]
enum Rule {
    Proxy(Downstream),
    Refuse(Address),
}

fn downstream(text: &str) -> Result<Rule, &'static str> {
    const FORM: &str = "write HOST:PORT=TARGET, as in db:5432=localhost:5432 or metrics:4318=none. \
        For a placeholder, write NAME=HOST:PORT, with a name of letters, digits, `_` or `-`";
    let (left, target) = pair(text).map_err(|_| FORM)?;
    let is_name = left
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match (left.parse(), target.parse()) {
        (Ok(used), _) if target.trim() == "none" => Ok(Rule::Refuse(used)),
        (used, Ok(server)) if used.is_ok() || is_name => Ok(Rule::Proxy(Downstream {
            name: is_name.then_some(left),
            used: used.ok(),
            ..Downstream::new(server)
        })),
        _ => Err(FORM),
    }
}

impl NetworkFlags {
    /// Those of the placeholders that they make.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.downstream.iter().filter_map(|rule| match rule {
            Rule::Proxy(downstream) => downstream.name.as_deref(),
            Rule::Refuse(_) => None,
        })
    }

    /// `programs` has all else by now.
    pub fn add_to(&self, programs: &mut Programs) -> Result<()> {
        (programs.allowed, programs.is_unrestricted) =
            (self.allow.clone(), self.unrestricted_network);
        for rule in self.downstream.iter().cloned() {
            match rule {
                Rule::Proxy(downstream) => programs.downstreams.push(downstream),
                Rule::Refuse(address) => programs.refused.push(address),
            }
        }
        self.add_store(programs)?;
        check_addresses(programs)
    }

    fn add_store(&self, programs: &mut Programs) -> Result<()> {
        let Some(Database::Postgres(url)) = programs.store.clone() else {
            return Ok(());
        };
        let is_mentioned = programs.mention(STORE);
        let is_url = url.expose().contains("://");
        let Some(server) = database::address(url.expose()).filter(|_| is_url || !is_mentioned)
        else {
            if is_mentioned {
                refuse!(
                    "{{store}} needs one server that is reached by TCP. Write --store as postgres://USER@HOST:PORT/DATABASE."
                );
            }
            return Ok(());
        };
        let is_store = |downstream: &Downstream| downstream.server.is_same_server(&server);
        if is_mentioned || !programs.is_unrestricted && !programs.downstreams.iter().any(is_store) {
            let own = Downstream {
                name: is_mentioned.then(|| STORE.into()),
                url: Some(url.clone()),
                is_optional: !programs.use_store(),
                ..Downstream::new(server.clone())
            };
            programs.downstreams.push(own);
        }
        let databases = Vec::from_iter(
            database::name(url.expose())
                .into_iter()
                .chain(self.allow_database.clone()),
        );
        for downstream in programs
            .downstreams
            .iter_mut()
            .filter(|downstream| is_store(downstream))
        {
            downstream.databases = Some(databases.clone());
        }
        programs.unnamed = Arc::new(Unnamed::new(Some(server)));
        Ok(())
    }
}

fn check_addresses(programs: &Programs) -> Result<()> {
    let served = programs.sources().filter_map(|source| match source {
        EffectSource::HttpAt(address) => Some(address),
        _ => None,
    });
    let used = programs
        .downstreams
        .iter()
        .filter_map(|downstream| downstream.used.as_ref());
    let mut named = Vec::from_iter(served.chain(used).chain(&programs.refused));
    if let (true, Some(address)) = (programs.is_unrestricted, named.first()) {
        refuse!(
            "with --unrestricted-network, a connection to {address} goes straight there. \
             Use --effects http or --downstream NAME=HOST:PORT, and give the service {{http}} or {{NAME}}."
        );
    }
    named.extend(programs.allowed.iter().filter_map(|allowed| match allowed {
        Allowed::Address(address) => Some(address),
        Allowed::Socket(_) => None,
    }));
    for downstream in &programs.downstreams {
        if programs.allowed.iter().any(|allowed| matches!(allowed, Allowed::Address(address) if address.is_same(&downstream.server))) {
            refuse!("{} is a server of --store or --downstream, which the service can reach already. Drop its --allow.", downstream.server);
        }
    }
    for (index, address) in named.iter().enumerate() {
        if named[..index]
            .iter()
            .any(|earlier| earlier.is_same(address))
        {
            refuse!(
                "{address} is named twice by --effects, --downstream or --allow. Keep one of them."
            );
        }
    }
    Ok(())
}
