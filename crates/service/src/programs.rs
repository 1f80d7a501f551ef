//! The user's own programs, and what the flags say about them all.

use std::collections::BTreeMap;
use std::net::TcpListener;

use anyhow::Result;

use crate::database::{self, Database};
use crate::downstream::Downstream;
use crate::placeholder::{self, STORE};
use crate::source::EffectSource;
use commitbench_core::error::refuse;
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
    /// The database that a program or a query uses.
    pub store: Option<Database>,
    pub downstreams: Vec<Downstream>,
    /// Fixed names, on a broker that the run starts.
    pub topic: Option<String>,
    pub group: Option<String>,
    pub port: Option<u16>,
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

    /// Whether two trials at once would meet at a fixed name, port or file.
    pub fn must_take_turns(&self) -> bool {
        let is_one_file =
            |source: &EffectSource| matches!(source, EffectSource::File(_)) && source.is_shared();
        let can_copy = self.mention(STORE) && matches!(self.effects, Some(EffectSource::Sql(_)));
        self.topic.is_some()
            || self.group.is_some()
            || self.port.is_some()
            || self.sources().any(is_one_file)
            || matches!(self.store, Some(Database::Sqlite(_))) && !can_copy
    }

    /// The topics that the user has named, and that the run does not make: `input`, and fixed outputs.
    pub fn lent_topics(&self, input: Option<&str>) -> Vec<String> {
        let outputs = self.sources().filter_map(|source| match source {
            EffectSource::Topic(name) => Some(name.replace("{topic}", input.unwrap_or("{topic}"))),
            _ => None,
        });
        let fixed = outputs.filter(|name| !name.contains('{'));
        input.map(String::from).into_iter().chain(fixed).collect()
    }

    /// Refuses a database or a downstream that does not answer, and a port that is taken.
    pub fn check_addresses(&self) -> Result<()> {
        if let Some(Database::Postgres(url)) = &self.store {
            database::connect(url.expose())?;
        }
        self.downstreams.iter().try_for_each(Downstream::check)?;
        // The program would otherwise connect to whatever listens on that port.
        if let Some(port) = self.port
            && let Err(error) = TcpListener::bind(("127.0.0.1", port))
        {
            refuse!(
                "cannot listen on --port {port}: {error}. Stop what is using it, or pass the program {{bootstrap}}."
            );
        }
        Ok(())
    }
}
