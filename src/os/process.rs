//! A child and all its descendants, which cannot outlive this process.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};

use super::tree::{self, Tree};
use super::{interrupt, usage, watcher};

pub struct Process {
    child: Child,
    /// Leads the child's process group, and kills it if this process dies.
    watcher: Child,
    log: PathBuf,
    ended: Option<(ExitStatus, Option<Duration>)>,
    tree_ended: bool,
    /// For a program that may leave its process group.
    tree: Option<Arc<Tree>>,
}

impl Process {
    /// Starts `command` with `input` on its standard input and its output going to `log`.
    pub fn spawn(command: &mut Command, input: &[u8], log: &Path) -> Result<Self> {
        let output =
            File::create(log).with_context(|| format!("cannot write {}", log.display()))?;
        // Every descendant inherits this lock with its output, so it is free only when all have ended.
        let _ = output.lock();
        command
            .stdin(Stdio::piped())
            .stdout(output.try_clone()?)
            .stderr(output);
        let is_marked = command.get_envs().any(|(name, _)| name == tree::MARK);
        let tidy = format!(
            "{}\nkill -s KILL 0",
            if is_marked { tree::KILL_MARKED } else { "" }
        );
        let mut watcher = watcher::spawn(&tidy, log.as_os_str())?;
        let spawned = command.process_group(watcher.id() as i32).spawn();
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = match spawned {
            Ok(child) => child,
            Err(error) => {
                let _ = watcher.wait();
                let program = command.get_program().display();
                return Err(error).context(format!("cannot start {program}"));
            }
        };
        if let Some(mut stdin) = child.stdin.take() {
            // A child that ends without reading is noticed by its exit status.
            let _ = stdin.write_all(input);
        }
        Ok(Self {
            tree: is_marked.then(|| Arc::new(Tree::new(watcher.id(), log.as_os_str()))),
            child,
            watcher,
            log: log.into(),
            ended: None,
            tree_ended: false,
        })
    }

    /// As [`Self::spawn`], for a program that may start others in any way.
    pub fn spawn_tree(command: &mut Command, log: &Path) -> Result<Self> {
        Self::spawn(command.env(tree::MARK, log), b"", log)
    }

    pub fn tree(&self) -> Option<Arc<Tree>> {
        self.tree.clone()
    }

    /// Signals the whole tree. The watcher is reaped only on drop, so the group id is still ours.
    pub fn signal(&self, signal: Signal) {
        self.signaller()(signal);
    }

    /// For another thread, which must not use it once this process has been dropped.
    pub fn signaller(&self) -> impl Fn(Signal) + use<> {
        let group = Pid::from_child(&self.watcher);
        let others = self.tree.as_ref().map_or(Vec::new(), |tree| {
            tree.members();
            tree.other_groups()
        });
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

    /// The child's exit status, once it and its descendants have ended. A wrapper such as
    /// `sh -c` dies of SIGTERM at once, while the program in it is still closing.
    pub fn status(&mut self) -> Option<ExitStatus> {
        if self.ended.is_none() {
            self.ended = usage::try_reap(self.child.id());
        }
        if self.ended.is_some() && !self.tree_ended {
            let lock = File::open(&self.log).map(|log| log.try_lock());
            self.tree_ended = !matches!(lock, Ok(Err(std::fs::TryLockError::WouldBlock)))
                && self
                    .tree
                    .as_ref()
                    .is_none_or(|tree| tree.members().is_empty());
        }
        self.ended
            .filter(|_| self.tree_ended)
            .map(|(status, _)| status)
    }

    /// Waits for a tool to do its job.
    pub fn succeed(&mut self, limit: Duration) -> Result<()> {
        match interrupt::retry(limit, || Ok(self.status()))? {
            Some(status) if status.success() => Ok(()),
            Some(_) => bail!(self.complaint()),
            None => bail!("it was still running after {} s", limit.as_secs()),
        }
    }

    /// Why a Java program failed: the first errors in its log, without their stack traces.
    pub fn complaint(&self) -> String {
        let log = std::fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let errors = log.lines().filter(|line| {
            (line.contains("Exception") || line.contains("ERROR")) && !line.starts_with('\t')
        });
        let errors: Vec<String> = errors
            .take(2)
            .map(|line| line.chars().take(400).collect())
            .collect();
        if errors.is_empty() {
            last_lines(&self.log)
        } else {
            errors.join("\n")
        }
    }

    /// Known once the child has ended.
    pub fn cpu_time(&self) -> Option<Duration> {
        self.ended.and_then(|(_, cpu)| cpu)
    }

    pub fn memory_bytes(&self) -> Option<u64> {
        self.ended
            .is_none()
            .then(|| usage::anonymous_memory(self.child.id()))?
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        if self.ended.is_none() {
            // By id as well, in case the child has left the group.
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
        let _ = self.watcher.wait();
    }
}

/// The end of a child's output.
pub fn log_tail(log: &Path, bytes: u32) -> String {
    let mut tail = Vec::new();
    if let Ok(mut file) = File::open(log) {
        // Fails, harmlessly, on a log shorter than this.
        let _ = file.seek(SeekFrom::End(-i64::from(bytes)));
        let _ = file.take(bytes.into()).read_to_end(&mut tail);
    }
    String::from_utf8_lossy(&tail).into()
}

pub fn last_lines(log: &Path) -> String {
    let text = log_tail(log, 4000).replace(|c: char| c.is_control() && c != '\n', " ");
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    lines[lines.len().saturating_sub(5)..].join("\n")
}
