//! Records that come ready-made from the user's command. It reads an id on each line, and writes
//! a line of base64 for each: the value, or the key and the value.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use commitbench_core::os::file::write_file;
use commitbench_core::os::process::Process;
use commitbench_core::os::scratch::Scratch;

/// The command runs once for each block. Blocks grow, so that neither a short trial nor a command
/// that starts slowly costs much.
const BLOCK: std::ops::Range<usize> = 256..65_536;
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Record {
    pub key: Option<Vec<u8>>,
    pub value: Vec<u8>,
}

/// The latest two blocks, by their first id. Partitions do not keep in step, so one is too few.
#[derive(Default)]
pub struct GeneratedRecords([(u64, Vec<Record>); 2]);

impl GeneratedRecords {
    pub fn get(&mut self, line: &str, number: u64) -> Result<&Record> {
        let holds = |(first, block): &(u64, Vec<Record>)| {
            (*first..first + block.len() as u64).contains(&number)
        };
        if !self.0.iter().any(holds) {
            let count = (4 * self.0[0].1.len()).clamp(BLOCK.start, BLOCK.end);
            self.0.swap(0, 1);
            self.0[0] = (
                number,
                run(line, number, count).context("--payload-cmd failed")?,
            );
        }
        let (first, block) = &self.0[usize::from(!holds(&self.0[0]))];
        Ok(&block[(number - first) as usize])
    }
}

fn run(line: &str, first: u64, count: usize) -> Result<Vec<Record>> {
    let scratch = Scratch::new()?;
    let [ids, records, log] = ["ids", "records", "log"].map(|name| scratch.path().join(name));
    write_file(
        &ids,
        String::from_iter((first..).take(count).map(|id| format!("{id}\n"))).as_bytes(),
    )?;
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", &format!("exec <\"$1\" >\"$2\"\n{line}"), "sh"])
        .args([&ids, &records]);
    Process::spawn_tree(&command, &log)?.succeed(TIMEOUT)?;
    let text = std::fs::read(records)?;
    let records: Option<Vec<Record>> = String::from_utf8_lossy(&text).lines().map(parse).collect();
    let records = records.context(
        "it must write base64 on each line: the value, or the key, a space and the value",
    )?;
    ensure!(
        records.len() == count,
        "it was given {count} ids and wrote {} lines. It must write one line for each",
        records.len()
    );
    Ok(records)
}

fn parse(line: &str) -> Option<Record> {
    let decode = |word: &str| BASE64_STANDARD.decode(word.trim()).ok();
    Some(match line.trim().split_once([' ', '\t']) {
        Some((key, value)) => Record {
            key: Some(decode(key)?),
            value: decode(value)?,
        },
        None => Record {
            key: None,
            value: decode(line)?,
        },
    })
}
