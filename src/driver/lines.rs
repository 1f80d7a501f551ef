//! Turns a program's lines into ledger entries: those of the worker protocol, or those of its log
//! that match a pattern.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use rdkafka::error::RDKafkaErrorCode;
use regex::Regex;

use crate::ledger::Ledger;
use crate::ledger::control::Control;
use crate::model::event::{Event, TIMER_COMMIT};
use crate::model::ids::Ids;
use crate::model::job::Job;
use crate::model::program::EffectSource;
use crate::model::record::RecordId;
use crate::model::workload::CrashPoint;

pub struct Translator {
    job: Job,
    fault_at: Vec<u64>,
    ledger: Arc<Ledger>,
    control: Control,
    pattern: Option<Regex>,
    /// Lines that have reported a record.
    pub reports: u64,
    pub error: Option<String>,
    has_assignment: bool,
    started: bool,
    /// The handler call after which it last said `fault`.
    faulted_after: u64,
    commits: u64,
    unanswered: VecDeque<u64>,
}

impl Translator {
    pub fn new(job: &Job, ledger: Arc<Ledger>) -> Result<Self> {
        let control = Control::open(&job.control)?;
        Ok(Self {
            job: job.clone(),
            fault_at: job.spec.fault_calls(),
            ledger,
            // The fault that ended the worker before is not this one's to report.
            faulted_after: control.calls(),
            control,
            pattern: match &job.spec.program.effects {
                Some(EffectSource::Stdout(pattern)) => Some(Regex::new(pattern)?),
                _ => None,
            },
            reports: 0,
            error: None,
            has_assignment: job.spec.wire_reports_assignments(),
            started: false,
            commits: 0,
            unanswered: VecDeque::new(),
        })
    }

    pub fn hear(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        if let Some(pattern) = &self.pattern {
            let records = matches(pattern, self.job.spec.program.ids, &text);
            self.reports += u64::from(!records.is_empty());
            records.into_iter().for_each(|id| self.handled(id));
        } else if self.translate(&text).is_none() && self.error.is_none() {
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
            Some("handled") => {
                let (word, ids) = (words.next()?.as_bytes(), self.job.spec.program.ids);
                self.handled(RecordId::from_key(word).or_else(|| ids.find([word]).pop())?);
                self.reports += 1;
            }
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

    pub fn handled(&mut self, id: RecordId) {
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

/// The records that a line of the log says were handled.
fn matches(pattern: &Regex, ids: Ids, line: &str) -> Vec<RecordId> {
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
            // Without transactions, a record's offset is its sequence number.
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
