//! Turns the lines of a `--worker-cmd` program into ledger entries.
//!
//! The program writes to a named pipe. What it has written is the kernel's, and so survives
//! SIGKILL. A thread here stamps each line as it arrives.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use anyhow::{Result, ensure};
use rdkafka::error::RDKafkaErrorCode;

use crate::ledger::Ledger;
use crate::ledger::control::Control;
use crate::model::event::{Event, TIMER_COMMIT};
use crate::model::job::Job;
use crate::model::record::RecordId;
use crate::model::workload::CrashPoint;

/// Enough for `assigned` and every partition that a run may have.
const LONGEST_LINE: u64 = 65_536;
/// Written by the supervisor once the program has ended, behind all that it wrote.
const END: &[u8] = b"\0end\n";

pub fn pipe_path(job: &Job) -> PathBuf {
    job.ledger.with_extension("pipe")
}

#[derive(Default)]
struct Heard {
    protocol_error: OnceLock<String>,
    /// It ran past a fault's handler call without saying `fault`.
    overran: AtomicBool,
}

pub struct Listener {
    pipe: File,
    heard: Arc<Heard>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn start(job: &Job, ledger: Arc<Ledger>) -> Result<Self> {
        let path = pipe_path(job);
        ensure!(
            Command::new("mkfifo").arg(&path).status()?.success(),
            "cannot make a pipe in TMPDIR"
        );
        // Open both ways, so that neither side waits for the other and the program may reopen it.
        let pipe = File::options().read(true).write(true).open(path)?;
        let (mut lines, heard) = (
            BufReader::new(pipe.try_clone()?),
            Arc::new(Heard::default()),
        );
        let mut translator = Translator::new(job, ledger, Arc::clone(&heard))?;
        let thread = std::thread::spawn(move || {
            let mut line = Vec::new();
            while (&mut lines)
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)
                .is_ok()
                && !line.ends_with(END)
            {
                translator.hear(&line);
                line.clear();
            }
            if line.len() > END.len() {
                translator.complain("its last line was cut short, so it is buffering its reports. Flush after every line".into());
            }
        });
        Ok(Self {
            pipe,
            heard,
            thread: Some(thread),
        })
    }

    /// Returns once all that the program wrote is in the ledger.
    pub fn finish(&mut self) {
        if let Some(thread) = self.thread.take()
            && self.pipe.write_all(END).is_ok()
        {
            let _ = thread.join();
        }
    }

    pub fn protocol_error(&self) -> Option<&String> {
        self.heard.protocol_error.get()
    }

    pub fn overran(&self) -> bool {
        self.heard.overran.load(Ordering::Relaxed)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.finish();
    }
}

struct Translator {
    job: Job,
    ledger: Arc<Ledger>,
    control: Control,
    heard: Arc<Heard>,
    has_assignment: bool,
    started: bool,
    /// The handler call after which it last said `fault`.
    faulted_after: Option<u64>,
    commits: u64,
    unanswered: VecDeque<u64>,
}

impl Translator {
    fn new(job: &Job, ledger: Arc<Ledger>, heard: Arc<Heard>) -> Result<Self> {
        let control = Control::open(&job.control)?;
        // The fault that ended the worker before is not this one's to report.
        let faulted_after = Some(control.calls());
        Ok(Self {
            job: job.clone(),
            ledger,
            control,
            heard,
            has_assignment: false,
            started: false,
            faulted_after,
            commits: 0,
            unanswered: VecDeque::new(),
        })
    }

    fn complain(&self, cause: String) {
        let _ = self.heard.protocol_error.set(cause);
    }

    fn hear(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        if self.translate(&text).is_none() {
            let start: String = text.trim().chars().take(60).collect();
            self.complain(format!(
                "it reported {start:?}, which is not in the worker protocol"
            ));
        }
    }

    fn translate(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_ascii_whitespace();
        match words.next() {
            None => {}
            Some("handled") => self.handled(RecordId::from_key(words.next()?.as_bytes())?),
            Some(verb @ ("assigned" | "revoked")) => {
                self.has_assignment = true;
                for word in words.by_ref() {
                    let partition = word.parse::<u16>().ok()?.into();
                    self.ledger.append(if verb == "assigned" {
                        Event::Assigned { partition }
                    } else {
                        Event::Revoked {
                            partition,
                            lost: false,
                        }
                    });
                }
            }
            Some("commit") => {
                self.commits += 1;
                self.unanswered.push_back(self.commits);
                self.ledger.append(Event::CommitRequested {
                    commit: self.commits,
                });
            }
            Some(verb @ ("commit-ok" | "commit-failed")) => {
                let error = if verb == "commit-ok" {
                    0
                } else {
                    RDKafkaErrorCode::Fail as i16
                };
                self.ledger.append(Event::CommitAnswered {
                    commit: self.unanswered.pop_front().unwrap_or(TIMER_COMMIT),
                    error,
                });
            }
            Some("fault") => {
                let is_before = self.job.workload.crash_point == CrashPoint::BeforeHandle;
                self.faulted_after = Some(if is_before {
                    self.control.next_call()
                } else {
                    self.control.calls()
                });
                self.ledger.append(Event::AtFault);
            }
            Some(_) => return None,
        }
        words.next().is_none().then_some(())
    }

    fn handled(&mut self, id: RecordId) {
        // A lone consumer need not say what it owns.
        if !std::mem::replace(&mut self.has_assignment, true) && self.job.workload.consumers == 1 {
            (0..self.job.workload.partitions)
                .for_each(|partition| _ = self.ledger.append(Event::Assigned { partition }));
        }
        if !std::mem::replace(&mut self.started, true) {
            self.ledger.append(Event::FirstRecord);
        }
        self.ledger.append(Event::Handled(id));
        let previous = self.control.next_call() - 1;
        if self.job.fault_at.contains(&previous) && self.faulted_after != Some(previous) {
            self.heard.overran.store(true, Ordering::Relaxed);
            self.ledger.append(Event::AtFault);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn listen(bytes: &[u8]) -> (Vec<Event>, Option<String>) {
        let dir = tempfile::tempdir().unwrap();
        let job = Job {
            ledger: dir.path().join("ledger"),
            control: dir.path().join("control"),
            ..Job::example()
        };
        Control::create(&job.control).unwrap();
        let ledger = Arc::new(Ledger::create(&job.ledger, 1000).unwrap());
        let mut listener = Listener::start(&job, Arc::clone(&ledger)).unwrap();
        std::fs::write(pipe_path(&job), bytes).unwrap();
        listener.finish();
        (
            ledger.entries().map(|entry| entry.event).collect(),
            listener.protocol_error().cloned(),
        )
    }

    #[test]
    fn lines_become_entries() {
        let (events, protocol_error) = listen(b"assigned 2\r\n\nhandled 2:7\ncommit\ncommit-ok\n");
        let handled = Event::Handled(RecordId {
            partition: 2,
            sequence: 7,
        });
        let commit = [
            Event::CommitRequested { commit: 1 },
            Event::CommitAnswered {
                commit: 1,
                error: 0,
            },
        ];
        assert_eq!(
            (events, protocol_error),
            (
                vec![
                    Event::Assigned { partition: 2 },
                    Event::FirstRecord,
                    handled,
                    commit[0],
                    commit[1]
                ],
                None
            )
        );
    }

    #[test]
    fn a_torn_line_is_never_taken_for_a_shorter_key() {
        let (events, protocol_error) = listen(b"handled 0:12");
        assert!(events.is_empty() && protocol_error.unwrap().contains("buffering"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(150) })]

        #[test]
        fn only_a_whole_report_counts_as_a_record(text in r"((handled|assigned|commit|fault)? ?([0-9]{1,14}:?){0,3}[\t é-]?\n){0,4}") {
            let (events, _) = listen(text.as_bytes());
            let is_report = |line: &&str| line.split_ascii_whitespace().next() == Some("handled");
            let handled = events.iter().filter(|event| matches!(event, Event::Handled(_))).count();
            prop_assert!(handled <= text.lines().filter(is_report).count());
        }
    }
}
