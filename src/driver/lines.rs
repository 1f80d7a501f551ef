//! Turns the lines of a `--worker-cmd` program into ledger entries.
//!
//! The program writes to a named pipe. What it has written is the kernel's, and so survives
//! SIGKILL. A thread here stamps each line as it arrives.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::error::RDKafkaErrorCode;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::ledger::Ledger;
use crate::ledger::control::Control;
use crate::model::event::{Event, TIMER_COMMIT};
use crate::model::job::Job;
use crate::model::record::RecordId;
use crate::model::workload::CrashPoint;
use crate::os::locked;

/// All that a pipe holds. It is enough for `assigned` and every partition that a run may have.
const PIPE_BYTES: usize = 65_536;
const PADDING: u8 = 0;
const HOLD_ATTEMPTS: u32 = 20;

pub fn pipe_path(job: &Job) -> PathBuf {
    job.ledger.with_extension("pipe")
}

pub struct Listener {
    pipe: File,
    translator: Mutex<Translator>,
}

impl Listener {
    /// The thread ends once the listener has been dropped.
    pub fn start(job: &Job, ledger: Arc<Ledger>) -> Result<Arc<Self>> {
        let path = pipe_path(job);
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).context("cannot make a pipe in TMPDIR")?;
        // Open both ways, so that neither side waits for the other and the program may reopen it.
        let pipe = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        let translator = Mutex::new(Translator::new(job, ledger)?);
        let listener = Arc::new(Self { pipe, translator });
        let (weak, pause) = (
            Arc::downgrade(&listener),
            Duration::from_millis(200).try_into().ok(),
        );
        std::thread::spawn(move || {
            while let Some(listener) = weak.upgrade() {
                let _ = poll(
                    &mut [PollFd::new(&listener.pipe, PollFlags::IN)],
                    pause.as_ref(),
                );
                listener.drain();
                if locked(&listener.translator).is_held {
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
        });
        Ok(listener)
    }

    /// Returns once every whole line that the program has written is in the ledger.
    pub fn drain(&self) {
        self.read(&mut locked(&self.translator));
    }

    /// Fills the pipe, so that the program waits in its next report until it is let go.
    pub fn hold(&self, on: bool) {
        let mut translator = locked(&self.translator);
        translator.is_held = false;
        for _ in 0..HOLD_ATTEMPTS {
            self.read(&mut translator);
            if !on {
                return;
            }
            // A report that got in ahead of the padding must not lie there unread.
            let padding = (&self.pipe).write(&[PADDING; PIPE_BYTES]).unwrap_or(0) as u64;
            let is_full = (&self.pipe).write(&[PADDING]).is_err();
            if is_full && rustix::io::ioctl_fionread(&self.pipe) == Ok(padding) {
                translator.is_held = true;
                return;
            }
        }
    }

    fn read(&self, translator: &mut Translator) {
        if translator.is_held {
            return;
        }
        let mut text = std::mem::take(&mut translator.unfinished);
        // An empty pipe is an error here, which leaves what was read before it.
        let _ = (&self.pipe)
            .take(2 * PIPE_BYTES as u64)
            .read_to_end(&mut text);
        text.retain(|&byte| byte != PADDING);
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if line.ends_with(b"\n") || line.len() > PIPE_BYTES {
                translator.hear(line);
            } else {
                translator.unfinished = line.into();
            }
        }
    }

    /// The first thing that the program did wrong.
    pub fn protocol_error(&self, has_ended: bool) -> Option<String> {
        if has_ended {
            self.hold(false);
        }
        let translator = locked(&self.translator);
        let torn =
            "its last line was cut short, so it is buffering its reports. Flush after every line";
        let torn = (has_ended && !translator.unfinished.is_empty()).then(|| torn.into());
        translator.error.clone().or(torn)
    }
}

struct Translator {
    job: Job,
    fault_at: Vec<u64>,
    ledger: Arc<Ledger>,
    control: Control,
    /// The start of a line whose end has not come yet.
    unfinished: Vec<u8>,
    /// Whether the pipe is full of padding, and must stay so.
    is_held: bool,
    error: Option<String>,
    has_assignment: bool,
    started: bool,
    /// The handler call after which it last said `fault`.
    faulted_after: u64,
    commits: u64,
    unanswered: VecDeque<u64>,
}

impl Translator {
    fn new(job: &Job, ledger: Arc<Ledger>) -> Result<Self> {
        let control = Control::open(&job.control)?;
        Ok(Self {
            job: job.clone(),
            fault_at: job.spec.fault_calls(),
            ledger,
            // The fault that ended the worker before is not this one's to report.
            faulted_after: control.calls(),
            control,
            unfinished: Vec::new(),
            is_held: false,
            error: None,
            has_assignment: false,
            started: false,
            commits: 0,
            unanswered: VecDeque::new(),
        })
    }

    fn hear(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        if self.translate(&text).is_none() && self.error.is_none() {
            let start: String = text.trim().chars().take(60).collect();
            self.error = Some(format!(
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
                let is_before = self.job.spec.workload.crash_point == CrashPoint::BeforeHandle;
                self.faulted_after = if is_before {
                    self.control.next_call()
                } else {
                    self.control.calls()
                };
                self.ledger.append(Event::AtFault);
            }
            Some(_) => return None,
        }
        words.next().is_none().then_some(())
    }

    fn handled(&mut self, id: RecordId) {
        // A lone consumer need not say what it owns.
        if !std::mem::replace(&mut self.has_assignment, true)
            && self.job.spec.workload.consumers == 1
        {
            (0..self.job.spec.workload.partitions)
                .for_each(|partition| _ = self.ledger.append(Event::Assigned { partition }));
        }
        if !std::mem::replace(&mut self.started, true) {
            self.ledger.append(Event::FirstRecord);
        }
        self.ledger.append(Event::Handled(id));
        let previous = self.control.next_call() - 1;
        if self.fault_at.contains(&previous) && self.faulted_after != previous {
            self.ledger.append(Event::Overran);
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
        let job = Job::new(crate::model::spec::TrialSpec::example(), dir.path());
        Control::create(&job.control).unwrap();
        let ledger = Arc::new(Ledger::create(&job.ledger, 1000).unwrap());
        let listener = Listener::start(&job, Arc::clone(&ledger)).unwrap();
        std::fs::write(pipe_path(&job), bytes).unwrap();
        let error = listener.protocol_error(true);
        (ledger.entries().map(|entry| entry.event).collect(), error)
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

    #[test]
    fn a_held_pipe_takes_no_report_and_loses_none() {
        let dir = tempfile::tempdir().unwrap();
        let job = Job::new(crate::model::spec::TrialSpec::example(), dir.path());
        Control::create(&job.control).unwrap();
        let ledger = Arc::new(Ledger::create(&job.ledger, 1000).unwrap());
        let listener = Listener::start(&job, Arc::clone(&ledger)).unwrap();
        let report = |text: &str| (&listener.pipe).write(text.as_bytes()).is_ok();
        assert!(report("handled 0:"));
        listener.hold(true);
        listener.drain();
        assert!(!report("1\n"));
        listener.hold(false);
        assert!(report("2\n"));
        assert_eq!(listener.protocol_error(true), None);
        let last = ledger.entries().last().unwrap().event;
        assert_eq!(
            last,
            Event::Handled(RecordId {
                partition: 0,
                sequence: 2
            })
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(150) })]

        #[test]
        fn exactly_the_whole_reports_count_as_records(
            lines in prop::collection::vec((0..9u32, 0..99_999u64, r"(handled|commit|fault)? ?[0-9]{0,14}:?[\t é-]?"), 1..6),
        ) {
            let text = lines.iter().map(|(partition, sequence, junk)| format!("handled {partition}:{sequence}\n{junk}\n"));
            let (events, _) = listen(text.collect::<String>().as_bytes());
            let handled = events.into_iter().filter(|event| matches!(event, Event::Handled(_)));
            let expected = lines.iter().map(|&(partition, sequence, _)| Event::Handled(RecordId { partition, sequence }));
            prop_assert!(handled.eq(expected));
        }
    }
}
