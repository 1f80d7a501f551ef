//! Reads what a program writes, to a named pipe or to its terminal, and stamps each line as it
//! arrives. What has been written is the kernel's, and so survives SIGKILL.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, Mode, mkfifoat};

use super::lines::Translator;
use super::meter::{self, Meter};
use crate::ledger::Ledger;
use crate::model::job::Job;
use crate::model::record::RecordId;
use crate::os::locked;
use crate::os::terminal::Terminal;
use crate::os::tree::Tree;

/// All that a pipe holds. It is enough for `assigned` and every partition that a run may have.
const PIPE_BYTES: usize = 65_536;
const PADDING: u8 = 0;
const HOLD_ATTEMPTS: u32 = 20;

pub struct Listener {
    /// For the program to write to.
    pub path: PathBuf,
    source: File,
    /// With the log that gets a copy of it.
    terminal: Option<(Terminal, File)>,
    lines: Mutex<Lines>,
    meter: Mutex<Meter>,
}

struct Lines {
    translator: Translator,
    /// The start of a line whose end has not come yet.
    unfinished: Vec<u8>,
    /// Whether the pipe is full of padding, and must stay so.
    is_padded: bool,
    /// Whether the first line since the latest hold began has reported a record.
    held_a_record: Option<bool>,
}

impl Listener {
    /// The thread ends once the listener has been dropped.
    pub fn start(job: &Job, ledger: Arc<Ledger>) -> Result<Arc<Self>> {
        let (path, source, terminal) = if job.spec.program.reads_log() {
            let (terminal, source) = Terminal::open().context("cannot open a pseudo-terminal")?;
            let log = File::options().create(true).append(true).open(job.log())?;
            (terminal.path.clone(), source, Some((terminal, log)))
        } else {
            let path = job.ledger.with_extension("pipe");
            mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)
                .context("cannot make a pipe in TMPDIR")?;
            // Open both ways, so that neither side waits for the other and the program may reopen it.
            let pipe = File::options()
                .read(true)
                .write(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(&path)?;
            (path, pipe, None)
        };
        let lines = Mutex::new(Lines {
            translator: Translator::new(job, ledger)?,
            unfinished: Vec::new(),
            is_padded: false,
            held_a_record: None,
        });
        let listener = Arc::new(Self {
            path,
            source,
            terminal,
            lines,
            meter: Mutex::default(),
        });
        let (weak, pause) = (Arc::downgrade(&listener), meter::INTERVAL.try_into().ok());
        std::thread::spawn(move || {
            while let Some(listener) = weak.upgrade() {
                let _ = poll(
                    &mut [PollFd::new(&listener.source, PollFlags::IN)],
                    pause.as_ref(),
                );
                locked(&listener.meter).around(|| listener.drain());
                if locked(&listener.lines).is_padded {
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
        });
        Ok(listener)
    }

    /// Looks out for buffering in these processes.
    pub fn watch(&self, tree: Option<Arc<Tree>>) {
        locked(&self.meter).tree = tree;
    }

    /// Returns once every whole line that the program has written is in the ledger, with the
    /// number of lines that have reported a record.
    pub fn drain(&self) -> u64 {
        let mut lines = locked(&self.lines);
        self.read(&mut lines);
        lines.translator.reports
    }

    /// Notes an effect that was found elsewhere.
    pub fn credit(&self, id: RecordId) {
        locked(&self.lines).translator.handled(id);
    }

    /// Makes the program wait in its next write until it is let go.
    pub fn hold(&self, on: bool) {
        let mut lines = locked(&self.lines);
        if let Some((terminal, _)) = &self.terminal {
            terminal.hold(on);
            self.read(&mut lines);
        } else {
            self.pad(&mut lines, on);
        }
        if on {
            lines.held_a_record = None;
        }
    }

    /// Whether the write that was held up was a record's, once that write has gone through.
    pub fn held_a_record(&self) -> Option<bool> {
        locked(&self.lines).held_a_record
    }

    fn pad(&self, lines: &mut Lines, on: bool) {
        lines.is_padded = false;
        for _ in 0..HOLD_ATTEMPTS {
            self.read(lines);
            if !on {
                return;
            }
            // A report that got in ahead of the padding must not lie there unread.
            let padding = (&self.source).write(&[PADDING; PIPE_BYTES]).unwrap_or(0) as u64;
            let is_full = (&self.source).write(&[PADDING]).is_err();
            if is_full && rustix::io::ioctl_fionread(&self.source) == Ok(padding) {
                lines.is_padded = true;
                return;
            }
        }
    }

    fn read(&self, lines: &mut Lines) {
        if lines.is_padded {
            return;
        }
        let mut text = std::mem::take(&mut lines.unfinished);
        let known = text.len();
        // Having nothing more to read is an error here, which leaves what was read before it.
        let _ = (&self.source)
            .take(2 * PIPE_BYTES as u64)
            .read_to_end(&mut text);
        if let Some(mut log) = self.terminal.as_ref().map(|(_, log)| log) {
            let _ = log.write_all(&text[known..]);
        }
        text.retain(|&byte| byte != PADDING);
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if line.ends_with(b"\n") || line.len() > 16 * PIPE_BYTES {
                let before = lines.translator.reports;
                lines.translator.hear(line);
                lines
                    .held_a_record
                    .get_or_insert(lines.translator.reports > before);
            } else {
                lines.unfinished = line.into();
            }
        }
    }

    /// Why lines of its log may die with it, if they may.
    pub fn buffering(&self) -> Option<&'static str> {
        let meter = locked(&self.meter);
        let cause = match (meter.joins_lines, meter.pipes_output) {
            (_, true) => "its output goes through a pipe to another of its processes",
            (true, _) => "it writes several lines of its output at once",
            _ => return None,
        };
        self.terminal.as_ref().map(|_| cause)
    }

    /// The first thing that the program did wrong.
    pub fn protocol_error(&self, ended: Option<ExitStatus>) -> Option<String> {
        let mut is_torn = false;
        if let Some(status) = ended {
            self.hold(false);
            // A program that writes each line in pieces may be killed between two of them.
            let has_no_excuse = status.success() || locked(&self.meter).joins_lines;
            is_torn = has_no_excuse
                && self.terminal.is_none()
                && !locked(&self.lines).unfinished.is_empty();
        }
        let torn =
            "its last line was cut short, so it is buffering its reports. Flush after every line";
        locked(&self.lines)
            .translator
            .error
            .clone()
            .or(is_torn.then(|| torn.into()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::ledger::control::Control;
    use crate::model::event::Event;

    fn listen(bytes: &[u8]) -> (Vec<Event>, Option<String>) {
        let dir = tempfile::tempdir().unwrap();
        let job = Job::new(crate::model::spec::TrialSpec::example(), dir.path());
        Control::create(&job.control).unwrap();
        let ledger = Arc::new(Ledger::create(&job.ledger, 1000).unwrap());
        let listener = Listener::start(&job, Arc::clone(&ledger)).unwrap();
        std::fs::write(&listener.path, bytes).unwrap();
        let error = listener.protocol_error(Some(ExitStatus::default()));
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
        let report = |text: &str| (&listener.source).write(text.as_bytes()).is_ok();
        assert!(report("handled 0:"));
        listener.hold(true);
        listener.drain();
        assert!(!report("1\n"));
        listener.hold(false);
        assert!(report("2\n"));
        assert_eq!(listener.protocol_error(Some(ExitStatus::default())), None);
        let last = ledger.entries().last().unwrap().event;
        assert_eq!(
            last,
            Event::Handled(RecordId {
                partition: 0,
                sequence: 2
            })
        );
    }

    #[test]
    fn a_hold_tells_whether_it_caught_a_record() {
        let dir = tempfile::tempdir().unwrap();
        let job = Job::new(crate::model::spec::TrialSpec::example(), dir.path());
        Control::create(&job.control).unwrap();
        let ledger = Arc::new(Ledger::create(&job.ledger, 1000).unwrap());
        let listener = Listener::start(&job, ledger).unwrap();
        for (text, caught) in [
            ("commit\nhandled 0:1\n", false),
            ("handled 0:2\ncommit-ok\n", true),
        ] {
            listener.hold(true);
            listener.hold(false);
            assert_eq!(listener.held_a_record(), None);
            std::fs::write(&listener.path, text).unwrap();
            listener.drain();
            assert_eq!(listener.held_a_record(), Some(caught));
        }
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
