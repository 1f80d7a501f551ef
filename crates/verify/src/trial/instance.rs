//! One start of the service, with its own ways to Kafka and to its downstreams.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use regex::Regex;

use super::Trial;
use super::journal::Journal;
use crate::history::Event;
use commitbench_core::event::Event as Wire;
use commitbench_core::ledger::Ledger;
use commitbench_core::os::log::{last_lines, log_tail};
use commitbench_core::os::{clock, interrupt};
use commitbench_core::record::Settled;
use commitbench_core::secret::{excerpt, mask_output};
use commitbench_core::time::Nanos;
use commitbench_kafka::broker::proxy::Link;
use commitbench_kafka::client::settings::{drop_tls, protocol};
use commitbench_service::downstream::RequestGate;
use commitbench_service::effects::{Followed, WorkerSetup};
use commitbench_service::launch::{Launch, Running};
use commitbench_service::sink::EventSink;

/// The ledger's file is sparse, so it can be generous.
const LEDGER_ENTRIES: u64 = 1 << 24;
/// A connection stays open until all that was sent on it has arrived.
const LAST_REQUESTS: Duration = Duration::from_secs(5);
/// Of the errors in one reading of the output, only the last few are written down.
const ERRORS_AT_ONCE: usize = 3;
const LONGEST_LINE: usize = 400;

/// Indented lines are left out: they are the frames of a stack trace.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^\S.*(error|exception|fatal|panic|fail|refused|timed out|deadline|gave up)|^(error|exception|fatal|panic|fail|gave up)")
        .expect("the pattern is fixed")
});

pub struct Instance {
    pub number: usize,
    pub running: Running,
    pub link: Arc<Link>,
    pub request_gate: Arc<RequestGate>,
    pub started_at: Nanos,
    pub has_fetched: bool,
    /// Whether the trial has told it to end.
    pub was_signalled: bool,
    pub has_ended: bool,
    /// What the Kafka proxy writes down, and how far that has been read.
    ledger: Arc<Ledger>,
    cursor: usize,
    log: PathBuf,
    output: Followed,
}

impl Trial<'_> {
    pub(super) fn start_instance(&mut self) -> Result<()> {
        let (plan, broker, number) = (self.plan, &self.run.broker, self.instances.len());
        let files = self.setting.folder.join(format!("service-{number}"));
        let ledger = Arc::new(Ledger::create(&files, LEDGER_ENTRIES)?);
        let link = self
            .proxy
            .link(number, Arc::clone(&ledger), &self.group, broker.tls.clone());
        link.before_commits(Some(self.journal.commit_hook(number)));
        let sink: Arc<dyn EventSink> = self.journal.clone();
        let request_gate = RequestGate::new(
            self.setting.ids,
            Arc::clone(&sink),
            Arc::clone(&self.faults),
        );
        let wiring = WorkerSetup {
            sink: &sink,
            link: Some(&link),
            request_gate: &request_gate,
            files: &files,
        };
        let mut attached = self.outputs.attach(wiring)?;
        self.dead_letters.attach(wiring, &mut attached)?;

        let mut settings = self.run.service_settings.clone();
        settings.insert(
            "bootstrap.servers".into(),
            link.bootstrap(broker.address())?,
        );
        drop_tls(&mut settings);
        let log = files.with_extension("log");
        let output = Followed::new(log.clone(), self.setting.ids)?;
        let started_at = self.journal.write(Event::Started(number));
        let running = Launch {
            programs: &plan.programs,
            command: plan.command(),
            settings,
            written: &plan.written,
            is_share_group: self.profile.subscription.is_share,
            files: &files,
            attached,
            // A program of the worker protocol may follow these.
            variables: vec![
                ("COMMITBENCH_BATCH_SIZE", "100".into()),
                ("COMMITBENCH_HANDLER_SECONDS", "0.001".into()),
            ],
            // Each copy lives for seconds, and a JVM's optimising compiler would take most of that time.
            java_option: Some("-XX:TieredStopAtLevel=1"),
        }
        .start()?;
        let freezer = running.process.stopper();
        self.journal.lock().freezers.insert(number, freezer);
        self.instances.push(Instance {
            number,
            running,
            link,
            request_gate,
            started_at,
            has_fetched: false,
            was_signalled: false,
            has_ended: false,
            ledger,
            cursor: 0,
            log,
            output,
        });
        Ok(())
    }

    /// Takes an instance that has ended out of its group, so that nobody waits for its session to end.
    pub(super) fn remove_from_group(&self, instance: &Instance) -> Result<()> {
        let is_quiet = interrupt::retry(LAST_REQUESTS, || {
            Ok((!instance.link.has_connections()).then_some(()))
        })?;
        ensure!(
            is_quiet.is_some(),
            "its connections stayed open after its processes had ended, so the consumer runs elsewhere, as under `docker run`. \
             Stop it yourself, and run commitbench inside the container"
        );
        if !protocol(&self.run.service_settings).starts_with("sasl") {
            instance.link.leave_group();
        }
        Ok(())
    }
}

impl Instance {
    /// Copies what the Kafka proxy has seen into the history. Commits are there already.
    pub fn read_wire(&mut self, journal: &Journal) {
        let mut from = None;
        while let Some(entry) = self.ledger.get(self.cursor) {
            // A range's two entries are written together.
            if matches!(entry.event, Wire::WireFrom(_))
                && self.ledger.get(self.cursor + 1).is_none()
            {
                break;
            }
            self.cursor += 1;
            let event = match (entry.event, from) {
                (Wire::WireFrom(at), _) => {
                    from = Some(at);
                    continue;
                }
                (Wire::WireDelivery { records, count }, Some(mut to)) => {
                    let from = Some(to.offset);
                    to.offset += records as i64;
                    Event::Delivered {
                        offsets: Settled { from, to },
                        count,
                    }
                }
                (Wire::WireStart(at), _) => Event::Fetched(at),
                (Wire::WireJoin { session_ms }, _) => Event::Joined { session_ms },
                (Wire::WireRejection { .. }, _) => Event::CommitRejected,
                (Wire::WireWithheld { .. }, _) => Event::CommitWithheld,
                _ => continue,
            };
            if matches!(event, Event::Fetched(_))
                && !std::mem::replace(&mut self.has_fetched, true)
                && !self.has_ended
            {
                // By now it has started all its processes.
                let freezer = self.running.process.stopper();
                journal.lock().freezers.insert(self.number, freezer);
            }
            journal.write_at(entry.at, event);
        }
    }

    /// Writes down its new errors, and gives each new line to `hear`.
    pub fn read_output(&mut self, journal: &Journal, mut hear: impl FnMut(&str)) -> Result<()> {
        let (mut errors, now) = (Vec::new(), clock::now());
        self.output.each_new_line(|line| {
            hear(line);
            errors.extend(as_error(line));
        })?;
        for line in &errors[errors.len().saturating_sub(ERRORS_AT_ONCE)..] {
            journal.write_at(now, Event::Logged(shown(line)));
        }
        Ok(())
    }

    /// Its output, without secrets.
    pub fn output(&self, bytes: usize) -> String {
        log_tail(&self.log, bytes)
    }

    /// With its first error, which is likelier to be the cause than what it says as it shuts down.
    pub fn error(&self, cause: &str) -> anyhow::Error {
        let (cause, output) = (cause.trim_end_matches(['.', ' ']), self.output(1 << 20));
        match (output.lines().find_map(as_error), last_lines(&self.log)) {
            (Some(line), _) => anyhow!("{cause}. The service's first error was: {}", shown(&line)),
            (None, lines) if lines.is_empty() => anyhow!("{cause}. It printed nothing"),
            (None, lines) => anyhow!("{cause}. Its last output was: {lines}"),
        }
    }
}

fn as_error(line: &str) -> Option<String> {
    let line = console::strip_ansi_codes(line);
    ERROR.is_match(&line).then(|| line.trim_end().into())
}

fn shown(line: &str) -> String {
    excerpt(&mask_output(line), LONGEST_LINE)
}
