//! The user's own programs, and what the flags say about them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use crate::database::{self, Database};
use crate::downstream::Downstream;
use crate::network::{self, Address, Allowed, Unnamed};
use crate::placeholder::{self, GROUP, STORE, TOPIC};
use crate::source::EffectSource;
use commitbench_core::secret::{Secret, public};
use commitbench_core::time::HumanDuration;

#[derive(Clone, Default)]
pub struct Programs {
    /// By name.
    pub commands: BTreeMap<String, Command>,
    /// Values may hold placeholders.
    pub env: BTreeMap<String, Secret>,
    /// Without one, a program reports by the worker protocol.
    pub effects: Option<EffectSource>,
    /// Any other place that a program writes records to, and that a trial reads.
    pub other_source: Option<EffectSource>,
    /// The database that a program or a query uses, or a server that a program may use.
    pub store: Option<Database>,
    pub downstreams: Vec<Downstream>,
    pub allowed: Vec<Allowed>,
    /// The addresses of `--downstream HOST:PORT=none`.
    pub refused: Vec<Address>,
    /// Whether they connect wherever they like.
    pub is_unrestricted: bool,
    /// Of all their copies, so that one of them stops the whole run.
    pub unnamed: Arc<Unnamed>,
    /// The names of `--topic` and `--group`.
    pub topic: Option<String>,
    pub group: Option<String>,
    pub start_timeout: HumanDuration,
}

#[derive(Clone)]
pub struct Command {
    /// For `sh -c`.
    pub line: Secret,
    /// As the user wrote it, but for its secrets.
    pub shown: String,
}

impl Command {
    pub fn of_line(line: &str) -> Self {
        Self {
            line: Secret::shell_line(line),
            shown: public::shell_line(line),
        }
    }
}

impl Programs {
    pub fn polls_effects(&self) -> bool {
        self.effects.as_ref().is_some_and(EffectSource::is_polled)
    }

    pub fn reads_log(&self) -> bool {
        matches!(self.effects, Some(EffectSource::Stdout(_)))
    }

    pub fn sources(&self) -> impl Iterator<Item = &EffectSource> {
        self.effects.iter().chain(&self.other_source)
    }

    pub fn use_store(&self) -> bool {
        let is_query = |source: &EffectSource| matches!(source, EffectSource::Sql(_));
        self.mention(STORE) || self.sources().any(is_query)
    }

    /// Whether a command or a variable refers to this placeholder.
    pub fn mention(&self, name: &str) -> bool {
        let lines = self.commands.values().map(|command| &command.line);
        let mut texts = lines.chain(self.env.values());
        texts.any(|text| placeholder::is_in(text.expose(), name))
    }

    /// The placeholders that flags make the same in every trial.
    pub fn fixed_names(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let flags = [(TOPIC, self.topic.clone()), (GROUP, self.group.clone())];
        flags
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
    }

    /// Whether two trials at once would meet in a file.
    pub fn share_a_file(&self) -> bool {
        let is_one_file =
            |source: &EffectSource| matches!(source, EffectSource::File(_)) && source.is_shared();
        let can_copy = self.mention(STORE) && matches!(self.effects, Some(EffectSource::Sql(_)));
        self.sources().any(is_one_file)
            || self.store.as_ref().is_some_and(Database::is_one_file) && !can_copy
    }

    /// Where the run is lent its `input`, it may be unable to make topics. So those of `--effects` are the cluster's own too.
    pub fn lent_topics(&self, input: Option<&String>) -> Vec<String> {
        let outputs = self.sources().filter_map(|source| match source {
            EffectSource::Topic(name) if input.is_some() && !name.contains('{') => Some(name),
            _ => None,
        });
        input.into_iter().chain(outputs).cloned().collect()
    }

    /// Refuses a machine that cannot control their network, and a database or a downstream that does not answer.
    pub fn check_network(&self) -> Result<()> {
        if !self.commands.is_empty() && !self.is_unrestricted {
            network::check_kernel()?;
        }
        if let Some(Database::Postgres(url)) = &self.store
            && self.use_store()
        {
            database::connect(url.expose())?;
        }
        let mut needed = self.downstreams.iter().filter(|to| !to.is_optional);
        needed.try_for_each(Downstream::check)
    }
}
