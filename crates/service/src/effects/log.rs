//! The lines of a service's output that match a pattern. It writes to a terminal, where a stall
//! makes it wait in its next write.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use regex::Regex;

use super::definition::WorkerSetup;
use super::listener::{Channel, Lines, Opened};
use crate::sink::{EventSink, Kind};
use commitbench_core::ids::Ids;
use commitbench_core::os::terminal::Terminal;
use commitbench_core::record::RecordId;

struct Log {
    terminal: Terminal,
    lines: Lines,
    copy: File,
    pattern: Regex,
    ids: Ids,
    sink: Arc<dyn EventSink>,
    reports: u64,
    is_stalled: bool,
}

pub(super) fn open(pattern: &Regex, ids: Ids, worker: WorkerSetup) -> Result<Opened> {
    let (terminal, source) = Terminal::open().context("cannot open a pseudo-terminal")?;
    let (path, copy) = (terminal.path.clone(), worker.files.with_extension("log"));
    let log = Log {
        terminal,
        lines: Lines::new(&source)?,
        copy: File::options().create(true).append(true).open(copy)?,
        pattern: pattern.clone(),
        ids,
        sink: Arc::clone(worker.sink),
        reports: 0,
        is_stalled: false,
    };
    Ok((Box::new(log), path, source))
}

impl Channel for Log {
    fn drain(&mut self) -> u64 {
        let new = self.lines.read(|line| {
            let records = matches(&self.pattern, self.ids, line);
            self.reports += u64::from(!records.is_empty());
            for record in records {
                self.sink.effect(record, Kind::of("", [line.as_bytes()]));
            }
        });
        let _ = self.copy.write_all(&new);
        self.reports
    }

    fn set_stalled(&mut self, stalled: bool) {
        self.terminal.hold(stalled);
        self.is_stalled = stalled;
    }

    fn is_stalled(&self) -> bool {
        self.is_stalled
    }
}

/// The records that a line of the log says were handled.
pub fn matches(pattern: &Regex, ids: Ids, line: &str) -> Vec<RecordId> {
    let line = console::strip_ansi_codes(line);
    let line = line.trim_end_matches(['\r', '\n']);
    let mut records = Vec::new();
    for groups in pattern.captures_iter(line) {
        let number = |name| groups.name(name)?.as_str().trim().parse::<u32>().ok();
        let parts = groups
            .iter()
            .skip(1)
            .flatten()
            .map(|group| group.as_str().as_bytes());
        match (number("partition"), number("offset")) {
            // Without transactions, a record's offset is its slot.
            (Some(partition), Some(offset)) => records.push(RecordId {
                partition,
                sequence: offset.into(),
            }),
            _ => records.extend(ids.find(parts)),
        }
    }
    // The groups may be there for another purpose.
    if records.is_empty() && pattern.is_match(line) {
        records = ids.find([line.as_bytes()]);
    }
    records.dedup();
    records
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matching_line_names_its_records_by_id_or_by_offset() {
        let ids = Ids::new(0, 1, 10);
        let [a, b] = [3, 4].map(|index| ids.number(RecordId::nth(index, 1)));
        let found = |pattern, line: &str| {
            let records = matches(&Regex::new(pattern).unwrap(), ids, line);
            Vec::from_iter(records.iter().map(|id| id.sequence))
        };
        assert_eq!(
            found(
                r"INFO done (\S+)$",
                &format!("\x1b[32mINFO\x1b[0m done {a}\r\n")
            ),
            [3]
        );
        assert_eq!(found(r"done (\d+)", &format!("done {a}, next is {b}")), [3]);
        assert_eq!(found("(done|saved)", &format!("saved [{a}, {b}]")), [3, 4]);
        assert_eq!(found("done", &format!("received {a}")), [0; 0]);
        assert_eq!(found(r"at (?<partition>\d+)@(?<offset>\d+)", "at 0@7"), [7]);
    }
}
