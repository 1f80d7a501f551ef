//! The lines that are added to a file. Each is an effect of the records that it names.

use std::fs::File;
use std::io::{ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::definition::{Effects, Found, excerpt};
use super::listener::Lines;
use crate::sink::Kind;
use commitbench_core::ids::Ids;

pub struct Followed {
    path: PathBuf,
    ids: Ids,
    lines: Option<Lines>,
    first_line: Option<String>,
}

impl Followed {
    /// What the file already holds is passed over.
    pub fn new(path: PathBuf, ids: Ids) -> Result<Self> {
        let mut followed = Self {
            path,
            ids,
            lines: None,
            first_line: None,
        };
        followed.reopen()?;
        if let Some(lines) = &mut followed.lines {
            lines.source.seek(SeekFrom::End(0))?;
        }
        Ok(followed)
    }

    /// Starts afresh if the path has come to name a new file, or the file was emptied.
    fn reopen(&mut self) -> Result<()> {
        let now = match std::fs::metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            metadata => metadata?,
        };
        ensure!(now.is_file(), "it is not a plain file");
        if let Some(Lines { source, .. }) = &mut self.lines
            && source.metadata()?.ino() == now.ino()
            && source.stream_position()? <= now.len()
        {
            return Ok(());
        }
        self.lines = Some(Lines::new(&File::open(&self.path)?)?);
        Ok(())
    }

    pub fn each_new_line(&mut self, mut hear: impl FnMut(&str)) -> Result<()> {
        let mut drain = |lines: &mut Lines| while !lines.read(&mut hear).is_empty() {};
        // A file that was rotated away is read to its end first.
        self.lines.iter_mut().for_each(&mut drain);
        self.reopen()
            .with_context(|| format!("cannot read {}", self.path.display()))?;
        self.lines.iter_mut().for_each(drain);
        Ok(())
    }
}

impl Effects for Followed {
    fn read(&mut self, _: Duration, found: &mut dyn FnMut(Found)) -> Result<bool> {
        let (ids, mut first) = (self.ids, self.first_line.take());
        self.each_new_line(|line| {
            first.get_or_insert_with(|| excerpt(line.as_bytes()));
            ids.find([line.as_bytes()])
                .into_iter()
                .map(|id| Found::Effect(id, Kind::of("", [line.as_bytes()])))
                .for_each(&mut *found);
        })?;
        self.first_line = first;
        Ok(true)
    }

    fn describe(&self) -> String {
        let path = self.path.display();
        match (&self.lines, &self.first_line) {
            (None, _) => format!("There is no file {path}"),
            (Some(_), None) => format!("No whole line was added to {path}"),
            (Some(_), Some(line)) => format!(
                "No new line of {path} holds the id of one of its records. The first is: {line}"
            ),
        }
    }
}
