//! The user's own programs, which `--worker` runs beside the built-in strategies.

use std::collections::BTreeMap;

use anyhow::Result;

use super::flags::RunFlags;
use crate::strategy;
use commitbench_core::error::refuse;
use commitbench_core::secret::Secret;
use commitbench_kafka::flags::kafka_name;
use commitbench_service::database;
use commitbench_service::flags::pair;
use commitbench_service::programs::{Command, Programs};

pub fn worker(text: &str) -> Result<(String, String), String> {
    let named = pair(text).ok().filter(|(name, line)| {
        kafka_name(name).is_ok() && name.len() <= 40 && !line.trim().is_empty()
    });
    match named {
        Some((name, _)) if strategy::find(&name).is_some() => Err(format!(
            "`{name}` is a built-in strategy. Choose another name"
        )),
        Some(named) => Ok(named),
        None => Err(
            "write NAME=COMMAND, with a name of up to 40 letters, digits, `.`, `_` or `-`".into(),
        ),
    }
}

impl RunFlags {
    pub fn programs(&self) -> Result<Programs> {
        let commands = || {
            let mut commands = BTreeMap::new();
            for (name, line) in &self.worker {
                if commands
                    .insert(name.clone(), Command::of_line(line))
                    .is_some()
                {
                    refuse!(
                        "two programs are called `{name}`. Give each --worker a name of its own."
                    );
                }
            }
            Ok(commands)
        };
        self.program.programs(commands, None, self.store.as_deref())
    }

    /// The URL of `--store`. A file is a database only to a program, as `external-store` makes its own.
    pub fn postgres(&self, programs: &Programs) -> Result<Option<Secret>> {
        match self.store.as_deref() {
            Some(path) if database::sqlite_path(path).is_some() && programs.use_store() => Ok(None),
            Some(url) => database::check_url(url).map(|_| Some(Secret::address(url))),
            None => Ok(None),
        }
    }
}
