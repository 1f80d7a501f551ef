//! The lines of a service's output that match a pattern. It writes to a terminal, where a stall
//! makes it wait in its next write.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use regex::Regex;

use super::listener::{Channel, Lines, Opened, Rhythm};
use super::recorder::Recorder;
use crate::model::effect_source::EffectSource;
use crate::model::job::Job;
use commitbench_core::ids::Ids;
use commitbench_core::os::terminal::Terminal;
use commitbench_core::record::RecordId;

/// How long a stall looks for the instant before a record's line. It settles for earlier and
/// earlier lines meanwhile, since two lines may come too fast to get between them.
const AIMING: Duration = Duration::from_secs(2);

struct Log {
    terminal: Terminal,
    lines: Lines,
    copy: File,
    pattern: Regex,
    ids: Ids,
    recorder: Recorder,
    reports: u64,
    rhythm: Rhythm,
    stall: Stall,
}

#[derive(Clone, Copy, PartialEq)]
enum Stall {
    Off,
    AimingSince(Instant),
    On,
}

pub fn open(job: &Job, recorder: Recorder) -> Result<Opened> {
    let Some(EffectSource::Stdout(pattern)) = &job.spec.program.effects else {
        bail!("the trial has no pattern");
    };
    let (terminal, source) = Terminal::open().context("cannot open a pseudo-terminal")?;
    let path = terminal.path.clone();
    let log = Log {
        terminal,
        lines: Lines::new(&source)?,
        copy: File::options().create(true).append(true).open(job.log())?,
        pattern: Regex::new(pattern)?,
        ids: job.spec.program.ids,
        recorder,
        reports: 0,
        rhythm: Rhythm::default(),
        stall: Stall::Off,
    };
    Ok((Box::new(log), path, source))
}

impl Log {
    fn read(&mut self) {
        let new = self.lines.read(|line| {
            let records = matches(&self.pattern, self.ids, line);
            self.rhythm.hear(!records.is_empty());
            self.reports += u64::from(!records.is_empty());
            records.into_iter().for_each(|id| self.recorder.effect(id));
        });
        let _ = self.copy.write_all(&new);
    }

    /// A service that waits in a line such as "committed" has no record in hand.
    fn is_near_a_record(&self, aiming_since: Instant) -> bool {
        self.rhythm
            .is_through(1.0 - aiming_since.elapsed().div_duration_f64(AIMING))
    }
}

impl Channel for Log {
    fn drain(&mut self) -> u64 {
        self.read();
        if let Stall::AimingSince(since) = self.stall
            && self.is_near_a_record(since)
        {
            self.terminal.hold(true);
            self.read();
            match self.is_near_a_record(since) {
                true => {
                    self.rhythm.stall_began();
                    self.stall = Stall::On;
                }
                false => self.terminal.hold(false),
            }
        }
        self.reports
    }

    fn set_stalled(&mut self, stalled: bool) {
        self.terminal.hold(false);
        self.stall = if stalled {
            Stall::AimingSince(Instant::now())
        } else {
            Stall::Off
        };
    }

    fn is_stalled(&self) -> bool {
        self.stall == Stall::On
    }

    fn was_stalled_in_vain(&self) -> bool {
        self.rhythm.was_in_vain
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
    use crate::control::Control;
    use crate::model::spec::TrialSpec;
    use commitbench_core::ledger::Ledger;

    #[test]
    fn a_stall_waits_for_the_line_that_comes_before_a_records() {
        let (dir, mut spec) = (tempfile::tempdir().unwrap(), TrialSpec::example());
        spec.program.effects = Some("stdout:done (?<partition>.)@(?<offset>.)".parse().unwrap());
        let job = Job::new(spec, dir.path());
        Control::create(&job.control).unwrap();
        let ledger = Ledger::create(&job.ledger, 100).unwrap().into();
        let (mut log, path, _source) = open(
            &job,
            Recorder::new(&job, ledger, Default::default()).unwrap(),
        )
        .unwrap();
        let mut say = |text: &str, stall: bool| {
            std::fs::write(&path, text).unwrap();
            if stall {
                log.set_stalled(true);
            }
            (log.drain(), log.is_stalled())
        };
        assert_eq!(say("done 0@0\ncommitted\ndone 0@1\n", true), (2, false));
        assert_eq!(say("committed\n", false), (2, true));
        log.set_stalled(false);
        std::fs::write(&path, "reached the end\n").unwrap();
        assert_eq!((log.drain(), log.was_stalled_in_vain()), (2, true));
    }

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
