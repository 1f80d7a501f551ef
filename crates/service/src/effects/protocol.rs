//! The worker protocol of docs/services.md. A program reports to a named pipe, which a stall
//! fills so that its next write waits.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::fs::{CWD, Mode, mkfifoat};

use super::definition::WorkerSetup;
use super::listener::{Channel, Lines, Opened, PADDING, PIPE_BYTES};
use crate::sink::{EventSink, Kind, Report};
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

pub(super) fn open(ids: Ids, worker: WorkerSetup) -> Result<Opened> {
    open_at(worker.files, Translator::new(ids, Arc::clone(worker.sink)))
}

fn open_at(files: &Path, translator: Translator) -> Result<Opened> {
    let path = files.with_extension("pipe");
    mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).context("cannot make a pipe in TMPDIR")?;
    // Open both ways, so that neither side waits for the other and the program may reopen it.
    let source = File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(&path)?;
    let pipe = Pipe {
        lines: Lines::new(&source)?,
        translator,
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
            if !self.is_padded {
                self.lines.read(|line| self.translator.hear(line));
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

    fn error(&self, must_be_whole: bool) -> Option<String> {
        let is_torn = must_be_whole && !self.lines.unfinished.is_empty();
        self.translator
            .error
            .clone()
            .or(is_torn.then(|| TORN.into()))
    }
}

/// Reads the protocol's lines for a sink.
pub struct Translator {
    ids: Ids,
    sink: Arc<dyn EventSink>,
    /// Lines that have reported a record.
    reports: u64,
    error: Option<String>,
}

impl Translator {
    pub fn new(ids: Ids, sink: Arc<dyn EventSink>) -> Self {
        Self {
            ids,
            sink,
            reports: 0,
            error: None,
        }
    }

    pub fn hear(&mut self, line: &str) {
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
                let word = words.next()?.as_bytes();
                let record = RecordId::from_key(word).or_else(|| self.ids.find([word]).pop())?;
                self.sink.effect(record, Kind::default());
                self.reports += 1;
            }
            Some(verb) => self.sink.report(match verb {
                "assigned" => Report::Assigned(partitions(&mut words)?),
                "revoked" => Report::Revoked(partitions(&mut words)?),
                "commit" => Report::Commit,
                "commit-ok" => Report::CommitAnswered { is_ok: true },
                "commit-failed" => Report::CommitAnswered { is_ok: false },
                "fault" => Report::Fault,
                _ => return None,
            }),
        }
        words.next().is_none().then_some(())
    }
}

fn partitions<'a>(words: impl Iterator<Item = &'a str>) -> Option<Vec<u32>> {
    words
        .map(|word| word.parse::<u16>().ok().map(u32::from))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::process::ExitStatus;
    use std::sync::Mutex;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::effects::listener::Listener;

    #[derive(Default)]
    struct Heard(Mutex<(Vec<String>, Vec<Report>)>);

    impl EventSink for Heard {
        fn effect(&self, record: RecordId, _: Kind) {
            self.0.lock().unwrap().0.push(record.to_string());
        }

        fn report(&self, report: Report) {
            self.0.lock().unwrap().1.push(report);
        }
    }

    /// The records, the other reports, and the error.
    fn listen(write: impl FnOnce(&Listener)) -> (Vec<String>, Vec<Report>, Option<String>) {
        let (dir, heard) = (tempfile::tempdir().unwrap(), Arc::new(Heard::default()));
        let translator = Translator::new(Ids::new(0, 1, 1), heard.clone());
        let listener = Listener::start(open_at(&dir.path().join("worker"), translator).unwrap());
        write(&listener);
        let error = listener.error(Some(ExitStatus::default()));
        let (records, reports) = std::mem::take(&mut *heard.0.lock().unwrap());
        (records, reports, error)
    }

    fn hear(text: &str) -> (Vec<String>, Vec<Report>, Option<String>) {
        listen(|listener| std::fs::write(&listener.path, text).unwrap())
    }

    #[test]
    fn lines_become_effects_and_reports() {
        let reports = vec![
            Report::Assigned(vec![2]),
            Report::Commit,
            Report::CommitAnswered { is_ok: true },
        ];
        assert_eq!(
            hear("assigned 2\r\n\nhandled 2:7\ncommit\ncommit-ok\n"),
            (vec!["2:7".into()], reports, None)
        );
    }

    #[test]
    fn a_torn_line_is_never_taken_for_a_shorter_key() {
        let (records, _, error) = hear("handled 0:12");
        assert!(records.is_empty() && error.unwrap().contains("buffering"));
    }

    #[test]
    fn a_stalled_pipe_takes_no_report_and_loses_none() {
        let heard = listen(|listener| {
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
        });
        assert_eq!(heard, (vec!["0:2".into()], vec![], None));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(150) })]

        #[test]
        fn exactly_the_whole_reports_count_as_records(
            lines in prop::collection::vec((0..9u32, 0..99_999u64, r"(handled|commit|fault)? ?[0-9]{0,14}:?[\t é-]?"), 1..6),
        ) {
            let text = lines.iter().map(|(partition, sequence, junk)| format!("handled {partition}:{sequence}\n{junk}\n"));
            let (records, ..) = hear(&text.collect::<String>());
            let expected = lines.iter().map(|(partition, sequence, _)| format!("{partition}:{sequence}"));
            prop_assert!(records.into_iter().eq(expected));
        }
    }
}
