//! The parent of a user's command. Linux hands it every descendant that loses its own parent, so
//! none can get away, whatever session or environment it takes. It ends when the last of them has.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{sleep, spawn};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::say;
use super::tree::Tree;

/// For the likes of `> >(tee log)` to finish, once the command itself has ended.
const GRACE: Duration = Duration::from_millis(100);
const LEFT_BEHIND: &str = "The command ended and left processes in the background, as a daemon does. \
    They were killed. Have the service stay in the foreground.";

static BINARY: OnceLock<PathBuf> = OnceLock::new();
/// Set by a byte on standard input. A wrapper may then end before the program in it has closed.
static IS_CLOSING: AtomicBool = AtomicBool::new(false);

/// For a process that is not `commitbench` itself.
pub fn use_binary(path: &Path) {
    BINARY.get_or_init(|| path.into());
}

/// The keeper that will run `command` in the process group `group`. It writes a line once it has
/// started the command. Closing its standard input, as the death of this process does, kills all that it keeps.
pub(super) fn around(command: &Command, group: u32) -> Result<Command> {
    let binary = BINARY
        .get()
        .cloned()
        .map_or_else(std::env::current_exe, Ok)?;
    let mut keeper = Command::new(binary);
    keeper
        .args(["keep", &group.to_string(), "--"])
        .arg(command.get_program())
        .args(command.get_args())
        .envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .stdout(Stdio::piped())
        .process_group(0);
    Ok(keeper)
}

/// Ends as the command did.
pub fn main(group: i32, command: &[OsString]) -> Result<Infallible> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // It must outlive `killall commitbench`.
    rustix::thread::set_name(c"keeper")?;
    // Unlike ignoring these, handling them is not passed on to the command.
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)))?;
    }
    let own = Command::new(&command[0])
        .args(&command[1..])
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .process_group(group)
        .spawn()
        .map(|child| Pid::from_child(&child))?;
    let _ = writeln!(std::io::stdout());
    spawn(|| {
        while std::io::stdin().read_exact(&mut [0]).is_ok() {
            IS_CLOSING.store(true, Ordering::Relaxed);
        }
        kill_all()
    });
    let mut ended = None;
    while let Ok(Some((pid, status))) = wait(WaitOptions::empty()) {
        if pid == own {
            ended = Some(status);
            spawn(move || kill_what_is_left(status.exit_status() == Some(0)));
        }
    }
    let ended = ended.context("the command was lost")?;
    if let Some(signal) = ended.terminating_signal() {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    std::process::exit(ended.exit_status().unwrap_or(1))
}

fn kill_what_is_left(has_succeeded: bool) {
    sleep(GRACE);
    if !IS_CLOSING.load(Ordering::Relaxed) {
        if has_succeeded {
            say(LEFT_BEHIND);
        }
        kill_all()
    }
}

/// Goes on until the keeper ends, since a process may start another as it is killed.
fn kill_all() -> ! {
    loop {
        let members = Tree::below(std::process::id()).members();
        for pid in members.into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process(pid, Signal::KILL);
        }
        sleep(Duration::from_millis(10));
    }
}
