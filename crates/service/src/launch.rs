//! Starts one copy of a program, with its placeholders filled in.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::effects::{Attached, Listener};
use crate::network::{self, Address, Allowed, Route, Router, Unnamed};
use crate::placeholder::{self, DIR, GROUP, PROPERTIES};
use crate::programs::{self, Programs};
use commitbench_core::os::file::write_file;
use commitbench_core::os::process::Process;
use commitbench_core::shell::quote;
use commitbench_kafka::client::secrets::hidden;
use commitbench_kafka::client::settings::{Properties, as_file};
use commitbench_kafka::client::{java, login};

/// A variable holds at most 128 KiB on Linux, and a JDK's whole trust store is larger.
const LONGEST_VALUE: usize = 64 << 10;
const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

pub struct Launch<'a> {
    pub programs: &'a Programs,
    pub command: &'a programs::Command,
    /// In librdkafka's names, with this worker's own `bootstrap.servers`.
    pub settings: Properties,
    /// The user's settings as they were written.
    pub written: &'a Properties,
    pub is_share_group: bool,
    /// The worker's files have this path, each with an extension. Its output is in `.log`.
    pub files: &'a Path,
    pub attached: Attached,
    /// Further environment variables.
    pub variables: Vec<(&'static str, String)>,
    /// For a JVM, before the user's own.
    pub java_option: Option<&'static str>,
}

pub struct Running {
    pub process: Process,
    listener: Option<Arc<Listener>>,
    unnamed: Arc<Unnamed>,
}

impl Running {
    /// How it ended, once all that it reported has been heard. Fails if it broke the worker protocol,
    /// or if any of the run's programs has tried an address that no flag names.
    pub fn exit(&mut self) -> Result<Option<ExitStatus>> {
        let status = self.process.status();
        self.unnamed.check(status.is_some())?;
        match (self.listener.as_ref()).and_then(|listener| listener.error(status)) {
            Some(cause) => bail!("the service's results cannot be trusted: {cause}"),
            None => Ok(status),
        }
    }

    /// Whether it writes several lines at once, so that some may die with it.
    pub fn buffers_reports(&self) -> bool {
        (self.listener.as_ref()).is_some_and(|listener| listener.joins_lines())
    }
}

impl Launch<'_> {
    pub fn start(mut self) -> Result<Running> {
        (self.settings).insert("group.id".into(), self.attached.addresses[GROUP].clone());
        let (shell, log) = (self.shell()?, self.files.with_extension("log"));
        let spawn = || Process::spawn_tree(&shell, &log);
        let process = match self.programs.is_unrestricted {
            true => spawn()?,
            false => network::confine(self.router(), spawn)?,
        };
        let listener = self.attached.listener;
        if let Some(listener) = &listener {
            listener.watch(process.tree());
        }
        Ok(Running {
            process,
            listener,
            unnamed: Arc::clone(&self.programs.unnamed),
        })
    }

    fn router(&self) -> Router {
        let (programs, mut routes) = (self.programs, self.attached.routes.clone());
        // The user has named it, in the settings for logging in.
        let tokens = (self.settings.get(login::names::URL)).and_then(|url| Address::of_url(url));
        let allowed = programs.allowed.iter().cloned();
        (tokens.map(Allowed::Address).into_iter().chain(allowed))
            .for_each(|allowed| routes.allow(allowed));
        (programs.refused.iter()).for_each(|address| routes.add(address.clone(), Route::Refused));
        Router::new(routes, Arc::clone(&programs.unnamed))
    }

    fn shell(&self) -> Result<Command> {
        let (programs, values) = (self.programs, self.placeholders()?);
        let fill = |text: &str, escape: fn(&str) -> String| {
            placeholder::fill(
                text,
                values.iter().map(|(name, value)| (name, escape(value))),
            )
        };
        // The pipe for its reports, or the terminal for its output.
        let nowhere = Path::new("/dev/null");
        let channel = (self.attached.listener.as_ref()).map_or(nowhere, |listener| &listener.path);
        // The trap has the shell wait for the program and pass on how it ended.
        let mut script = String::from("trap 'exit $?' TERM\n");
        let mut command = Command::new("/bin/sh");
        if programs.reads_log() {
            script += &format!("exec >{} 2>&1\n", quote(&channel.to_string_lossy()));
            command.envs([
                ("TERM", "dumb"),
                ("NO_COLOR", "1"),
                ("PYTHONUNBUFFERED", "1"),
            ]);
        }
        script += &fill(self.command.line.expose(), quote);
        let own =
            (programs.env.iter()).map(|(name, value)| (name, fill(value.expose(), str::to_owned)));
        command
            .args(["-c", &script])
            .env(
                "COMMITBENCH_REPORT",
                programs.effects.as_ref().map_or(channel, |_| nowhere),
            )
            .env("COMMITBENCH_SETTINGS", self.settings_as_json()?)
            .envs(
                values
                    .iter()
                    .map(|(name, value)| (placeholder::variable(name), value)),
            )
            .envs(self.variables.iter().cloned())
            .envs(own);

        // From 4.0, Java's client calls no token endpoint that is not listed.
        let allowed = (self.settings.get(login::names::URL))
            .map(|url| format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={url}"));
        // Kafka Streams keeps its state there, and locks it under the application's id.
        let folder = format!("\"-Djava.io.tmpdir={}\"", values[DIR]);
        let given =
            (programs.env.get(JAVA_OPTIONS)).map(|value| fill(value.expose(), str::to_owned));
        let given = given.or(std::env::var(JAVA_OPTIONS).ok());
        let options = [
            allowed.as_deref(),
            self.java_option,
            Some(&folder),
            given.as_deref(),
        ];
        command.env(
            JAVA_OPTIONS,
            Vec::from_iter(options.into_iter().flatten()).join(" "),
        );
        Ok(command)
    }

    fn placeholders(&self) -> Result<BTreeMap<String, String>> {
        let properties = self.files.with_extension("properties");
        write_file(&properties, &self.java_properties()?)?;
        let basic = [
            ("bootstrap", self.settings["bootstrap.servers"].as_str()),
            (PROPERTIES, &properties.to_string_lossy()),
        ];
        let mut values = self.attached.addresses.clone();
        values.extend(basic.map(|(name, value)| (name.into(), value.into())));
        Ok(values)
    }

    fn settings_as_json(&self) -> Result<String> {
        let mut settings = self.settings.clone();
        if let Some(text) =
            (self.settings.get("ssl.ca.pem")).filter(|text| text.len() > LONGEST_VALUE)
        {
            let file = self.files.with_extension("pem");
            write_file(&file, text.as_bytes())?;
            settings.remove("ssl.ca.pem");
            settings.insert("ssl.ca.location".into(), file.to_string_lossy().into());
        }
        Ok(serde_json::to_string(&settings)?)
    }

    fn java_properties(&self) -> Result<Vec<u8>> {
        let mut all = java::settings(self.settings.clone(), self.written, self.is_share_group);
        // These are the program's own business, unless the user has set them.
        for key in java::OF_THE_APPLICATION
            .into_iter()
            .chain(["max.poll.records"])
        {
            all.remove(key);
            all.extend(
                self.written
                    .get(key)
                    .map(|value| (key.into(), value.clone())),
            );
        }
        // Secrets reach the disk only for a program that is known to read the file.
        let (shown, with_secrets) = (hidden(&all), self.programs.mention(PROPERTIES));
        all.retain(|key, value| {
            with_secrets || shown[key] == *value || key == "ssl.truststore.certificates"
        });
        as_file(&all)
    }
}
