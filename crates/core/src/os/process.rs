//! A child and all its descendants, which cannot outlive this process.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};

use super::log::first_errors;
use super::tree::Tree;
use super::{interrupt, keeper, usage, watcher};

/// A keeper takes longer only if it may not kill what it keeps.
const KEEPER_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Process {
    /// For a user's command, its keeper.
    child: Child,
    /// Leads the program's process group, and kills it if this process dies.
    watcher: Child,
    log: PathBuf,
    ended: Option<(ExitStatus, Option<Duration>)>,
    is_kept: bool,
}

impl Process {
    /// Starts a program of our own, with `input` on its standard input and its output going to `log`.
    pub fn spawn(command: &mut Command, input: &[u8], log: &Path) -> Result<Self> {
        let output = Self::open(log)?;
        command.stdout(output.try_clone()?).stderr(output);
        let watcher = Self::new_group(log)?;
        let mut process = Self::start(command.process_group(watcher.id() as i32), watcher, log)?;
        if let Some(mut stdin) = process.child.stdin.take() {
            // A child that ends without reading is noticed by its exit status.
            let _ = stdin.write_all(input);
        }
        Ok(process)
    }

    /// Starts a user's command, which may start others in any way.
    pub fn spawn_tree(command: &Command, log: &Path) -> Result<Self> {
        let (output, watcher) = (Self::open(log)?, Self::new_group(log)?);
        let mut keeper = keeper::around(command, watcher.id())?;
        let mut process = Self::start(keeper.stderr(output), watcher, log)?;
        process.is_kept = true;
        // Until then a signal would miss the command. A keeper that fails is noticed by its exit status.
        if let Some(mut started) = process.child.stdout.take() {
            let _ = started.read_exact(&mut [0]);
        }
        Ok(process)
    }

    fn new_group(log: &Path) -> Result<Child> {
        watcher::spawn("kill -s KILL 0", log.as_os_str())
    }

    fn open(log: &Path) -> Result<File> {
        // Others add to it too.
        let opened = File::create(log).and_then(|_| File::options().append(true).open(log));
        opened.with_context(|| format!("cannot write {}", log.display()))
    }

    fn start(command: &mut Command, mut watcher: Child, log: &Path) -> Result<Self> {
        let spawned = command.stdin(Stdio::piped()).spawn();
        let spawned = spawned.inspect_err(|_| _ = watcher.wait());
        Ok(Self {
            child: spawned
                .with_context(|| format!("cannot start {}", command.get_program().display()))?,
            watcher,
            log: log.into(),
            ended: None,
            is_kept: false,
        })
    }

    /// All that a user's command has started, while any of it runs.
    pub fn tree(&self) -> Option<Tree> {
        (self.is_kept && self.ended.is_none()).then(|| Tree::below(self.child.id()))
    }

    /// Signals the whole tree. The watcher is reaped only on drop, so the group id is still ours.
    pub fn signal(&mut self, signal: Signal) {
        if let Some(keeper) = self.child.stdin.as_mut().filter(|_| signal == Signal::TERM) {
            let _ = keeper.write_all(b"\n");
        }
        self.signaller()(signal);
        // The keeper kills whatever has started since the tree was read.
        self.child.stdin.take_if(|_| signal == Signal::KILL);
    }

    /// For another thread, which must not use it once this process has been dropped.
    pub fn signaller(&self) -> impl Fn(Signal) + use<> {
        let group = Pid::from_child(&self.watcher);
        let mut others = self.tree().map_or(Vec::new(), Tree::groups);
        others.retain(|&other| other != group);
        move |signal| {
            if signal == Signal::KILL && !others.is_empty() {
                // A wrapper must not get to see its child die, and end of its own accord.
                let _ = kill_process_group(group, Signal::STOP);
            }
            for &other in &others {
                let _ = kill_process_group(other, signal);
            }
            let _ = kill_process_group(group, signal);
            if signal == Signal::STOP {
                let _ = kill_process(group, Signal::CONT);
            }
        }
    }

    /// Sends SIGSTOP, as [`Self::signaller`] would.
    pub fn stopper(&self) -> Box<dyn Fn() + Send + Sync> {
        let signal = self.signaller();
        Box::new(move || signal(Signal::STOP))
    }

    /// How the program ended. A user's command has ended once all that it started has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        if self.ended.is_none() {
            self.ended = usage::try_reap(self.child.id());
        }
        self.ended.map(|(status, _)| status)
    }

    pub fn wait(&mut self, limit: Duration) -> Result<ExitStatus> {
        let status = interrupt::retry(limit, || Ok(self.status()))?;
        status.with_context(|| format!("it was still running after {} s", limit.as_secs()))
    }

    /// Waits for a tool to do its job.
    pub fn succeed(&mut self, limit: Duration) -> Result<()> {
        ensure!(self.wait(limit)?.success(), self.complaint());
        Ok(())
    }

    pub fn complaint(&self) -> String {
        first_errors(&self.log)
    }

    /// Known once the child has ended.
    pub fn cpu_time(&self) -> Option<Duration> {
        self.ended.and_then(|(_, cpu)| cpu)
    }

    pub fn memory_bytes(&self) -> Option<u64> {
        let measure = match self.is_kept {
            true => usage::memory_below,
            false => usage::anonymous_memory,
        };
        self.ended.is_none().then(|| measure(self.child.id()))?
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let deadline = Instant::now() + KEEPER_TIMEOUT;
        while self.is_kept && self.status().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        if self.ended.is_none() {
            // By id as well, in case the child has left the group.
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
        let _ = self.watcher.wait();
    }
}
