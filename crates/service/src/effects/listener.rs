//! Reads the lines that a program writes, and stamps each as it arrives. What has been written is
//! the kernel's, and so survives SIGKILL.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};

use super::meter::{self, BufferDetector};
use commitbench_core::os::locked;
use commitbench_core::os::tree::Tree;

/// All that a pipe holds. It is enough for `assigned` and every partition that a run may have.
pub const PIPE_BYTES: usize = 65_536;
/// Fills a pipe, and is no part of any line.
pub const PADDING: u8 = 0;

/// One worker's terminal or pipe.
pub trait Channel: Send {
    /// Gives every whole line that has been written to the sink. Gives the number of lines so
    /// far that have reported a record.
    fn drain(&mut self) -> u64;

    /// Starts or ends a stall. It may begin in a later `drain`.
    fn set_stalled(&mut self, stalled: bool);

    fn is_stalled(&self) -> bool;

    /// The first thing that the program did wrong. `must_be_whole` once it has ended, if it had
    /// no reason to leave part of a line.
    fn error(&self, _must_be_whole: bool) -> Option<String> {
        None
    }
}

/// A channel, with the path that the program writes to and the side that is read.
pub type Opened = (Box<dyn Channel>, PathBuf, File);

/// Cuts what is read into lines.
pub struct Lines {
    pub source: File,
    /// The start of a line whose end has not come yet.
    pub unfinished: Vec<u8>,
}

impl Lines {
    /// `source` never blocks.
    pub fn new(source: &File) -> Result<Self> {
        Ok(Self {
            source: source.try_clone()?,
            unfinished: Vec::new(),
        })
    }

    /// Gives each whole line to `hear`, and returns the bytes that are new.
    pub fn read(&mut self, mut hear: impl FnMut(&str)) -> Vec<u8> {
        let mut new = Vec::new();
        // Having nothing more to read is an error here, which leaves what was read before it.
        let _ = (&self.source)
            .take(2 * PIPE_BYTES as u64)
            .read_to_end(&mut new);
        new.retain(|&byte| byte != PADDING);
        for part in new.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend(part);
            if part.ends_with(b"\n") || self.unfinished.len() > 16 * PIPE_BYTES {
                hear(&String::from_utf8_lossy(&self.unfinished));
                self.unfinished.clear();
            }
        }
        new
    }
}

pub struct Listener {
    /// For the program to write to.
    pub path: PathBuf,
    channel: Mutex<Box<dyn Channel>>,
    meter: Mutex<BufferDetector>,
}

impl Listener {
    /// The thread ends once the listener has been dropped.
    pub fn start((channel, path, source): Opened) -> Arc<Self> {
        let listener = Arc::new(Self {
            path,
            channel: Mutex::new(channel),
            meter: Mutex::default(),
        });
        let (weak, pause) = (Arc::downgrade(&listener), meter::INTERVAL.try_into().ok());
        std::thread::spawn(move || {
            while let Some(listener) = weak.upgrade() {
                // A stalled pipe is full, and so always ready.
                if listener.is_stalled() {
                    std::thread::sleep(Duration::from_millis(1));
                }
                let _ = poll(&mut [PollFd::new(&source, PollFlags::IN)], pause.as_ref());
                locked(&listener.meter).around(|| listener.drain());
            }
        });
        listener
    }

    /// Looks out for buffering in these processes.
    pub fn watch(&self, tree: Option<Tree>) {
        locked(&self.meter).tree = tree;
    }

    /// As [`Channel::drain`].
    pub fn drain(&self) -> u64 {
        locked(&self.channel).drain()
    }

    pub fn set_stalled(&self, stalled: bool) {
        let mut channel = locked(&self.channel);
        channel.set_stalled(stalled);
        channel.drain();
    }

    pub fn is_stalled(&self) -> bool {
        locked(&self.channel).is_stalled()
    }

    /// Whether more lines have come than the program made write calls, which takes a buffer.
    pub fn joins_lines(&self) -> bool {
        locked(&self.meter).joins_lines
    }

    /// The first thing that the program did wrong. Once it has ended, all its lines are read first.
    pub fn error(&self, ended: Option<ExitStatus>) -> Option<String> {
        if ended.is_some() {
            self.set_stalled(false);
        }
        // A program that writes each line in pieces may be killed between two of them.
        let must_be_whole = ended.is_some_and(|status| status.success() || self.joins_lines());
        locked(&self.channel).error(must_be_whole)
    }
}
