//! The worker protocol of docs/services.md. A program reports to a named pipe, which a stall
//! fills so that its next write waits.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};
use rdkafka::error::RDKafkaErrorCode;
use rustix::fs::{CWD, Mode, mkfifoat};

use super::listener::{Channel, Lines, Opened, PADDING, PIPE_BYTES, Rhythm};
use super::recorder::Recorder;
use crate::model::job::Job;
use commitbench_core::event::{Event, TIMER_COMMIT};
use commitbench_core::ids::Ids;
use commitbench_core::record::RecordId;
use commitbench_core::secret::excerpt;

const TORN: &str =
    "its last line was cut short, so it is buffering its reports. Flush after every line";

struct Pipe {
    lines: Lines,
    translator: Translator,
    must_stall: bool,
    /// Whether it is full of padding, and must stay so.
    is_padded: bool,
}

pub fn open(job: &Job, recorder: Recorder) -> Result<Opened> {
    let path = job.ledger.with_extension("pipe");
    mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).context("cannot make a pipe in TMPDIR")?;
    // Open both ways, so that neither side waits for the other and the program may reopen it.
    let source = File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(&path)?;
    let pipe = Pipe {
        lines: Lines::new(&source)?,
        translator: Translator::new(job.spec.program.ids, recorder),
        must_stall: false,
        is_padded: false,
    };
    Ok((Box::new(pipe), path, source))
}

impl Channel for Pipe {
    fn drain(&mut self) -> u64 {
        if !self.is_padded {
            self.lines.read(|line| self.translator.hear(line));
        }
        if self.must_stall && !self.is_padded {
            let mut pipe = &self.lines.source;
            let padding = pipe.write(&[PADDING; PIPE_BYTES]).unwrap_or(0) as u64;
            // A report that got in ahead of the padding must not lie there unread.
            self.is_padded =
                pipe.write(&[PADDING]).is_err() && rustix::io::ioctl_fionread(pipe) == Ok(padding);
            match self.is_padded {
                true => self.translator.rhythm.stall_began(),
                false => _ = self.lines.read(|line| self.translator.hear(line)),
            }
        }
        self.translator.reports
    }

    fn set_stalled(&mut self, stalled: bool) {
        (self.must_stall, self.is_padded) = (stalled, false);
    }

    fn is_stalled(&self) -> bool {
        self.is_padded
    }

    fn was_stalled_in_vain(&self) -> bool {
        self.translator.rhythm.was_in_vain
    }

    fn error(&self, must_be_whole: bool) -> Option<String> {
        let is_torn = must_be_whole && !self.lines.unfinished.is_empty();
        self.translator
            .error
            .clone()
            .or(is_torn.then(|| TORN.into()))
    }
}

/// Turns the protocol's lines into ledger entries.
pub struct Translator {
    ids: Ids,
    recorder: Recorder,
    /// Lines that have reported a record.
    reports: u64,
    rhythm: Rhythm,
    error: Option<String>,
    commits: u64,
    unanswered: VecDeque<u64>,
}

impl Translator {
    pub fn new(ids: Ids, recorder: Recorder) -> Self {
        Self {
            ids,
            recorder,
            reports: 0,
            rhythm: Rhythm::default(),
            error: None,
            commits: 0,
            unanswered: VecDeque::new(),
        }
    }

    pub fn hear(&mut self, line: &str) {
        self.rhythm.hear(line.trim_start().starts_with("handled"));
        if self.translate(line).is_none() && self.error.is_none() {
            let start = excerpt(line, 60);
            self.error = Some(format!(
                "it reported {start:?}, which is not in the worker protocol"
            ));
        }
    }

    fn translate(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_ascii_whitespace();
        match words.next() {
            None => {}
            Some("handled") => {
                let (word, ids) = (words.next()?.as_bytes(), self.ids);
                self.recorder
                    .effect(RecordId::from_key(word).or_else(|| ids.find([word]).pop())?);
                self.reports += 1;
            }
            Some(verb @ ("assigned" | "revoked")) => {
                self.recorder.unreported_partitions = 0;
                for word in words.by_ref() {
                    let partition = word.parse::<u16>().ok()?.into();
                    self.recorder.ledger.append(if verb == "assigned" {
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
                self.recorder.ledger.append(Event::CommitRequested {
                    commit: self.commits,
                });
            }
            Some(verb @ ("commit-ok" | "commit-failed")) => {
                let error = if verb == "commit-ok" {
                    0
                } else {
                    RDKafkaErrorCode::Fail as i16
                };
                self.recorder.ledger.append(Event::CommitAnswered {
                    commit: self.unanswered.pop_front().unwrap_or(TIMER_COMMIT),
                    error,
                });
            }
            Some("fault") => self.recorder.at_fault(),
            Some(_) => return None,
        }
        words.next().is_none().then_some(())
    }
}

#[cfg(test)]
mod tests {
    use std::process::ExitStatus;
    use std::sync::Arc;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::control::Control;
    use crate::effects::listener::Listener;
    use commitbench_core::ledger::Ledger;

    fn listen(bytes: &[u8]) -> (Vec<Event>, Option<String>) {
        let dir = tempfile::tempdir().unwrap();
        let job = Job::new(crate::model::spec::TrialSpec::example(), dir.path());
        Control::create(&job.control).unwrap();
        let ledger = Arc::new(Ledger::create(&job.ledger, 1000).unwrap());
        let listener = Listener::start(
            open(
                &job,
                Recorder::new(&job, Arc::clone(&ledger), Default::default()).unwrap(),
            )
            .unwrap(),
        );
        std::fs::write(&listener.path, bytes).unwrap();
        let error = listener.error(Some(ExitStatus::default()));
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
    fn a_stalled_pipe_takes_no_report_and_loses_none() {
        let dir = tempfile::tempdir().unwrap();
        let job = Job::new(crate::model::spec::TrialSpec::example(), dir.path());
        Control::create(&job.control).unwrap();
        let ledger = Arc::new(Ledger::create(&job.ledger, 1000).unwrap());
        let listener = Listener::start(
            open(
                &job,
                Recorder::new(&job, Arc::clone(&ledger), Default::default()).unwrap(),
            )
            .unwrap(),
        );
        let pipe = File::options()
            .write(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(&listener.path)
            .unwrap();
        let report = |text: &str| (&pipe).write(text.as_bytes()).is_ok();
        assert!(report("handled 0:"));
        listener.set_stalled(true);
        listener.drain();
        assert!(!report("1\n"));
        listener.set_stalled(false);
        assert!(report("2\n"));
        assert_eq!(listener.error(Some(ExitStatus::default())), None);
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
