//! A shell that tidies up when this process ends, even by SIGKILL: it waits for end of file
//! on a pipe that only this process holds.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// Starts the watcher as the leader of a new process group. `argument` is `$1` in `tidy`.
pub fn spawn(tidy: &str, argument: &OsStr) -> Result<Child> {
    let mut watcher = Command::new("/bin/sh")
        .arg("-c")
        .arg(format!("trap '' HUP INT TERM; echo; read -r _; {tidy}"))
        .arg("watcher")
        .arg(argument)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start /bin/sh")?;
    // Until it has echoed, a signal to its group would end it.
    if let Some(mut ready) = watcher.stdout.take() {
        ready
            .read_exact(&mut [0])
            .context("/bin/sh ended at once")?;
    }
    Ok(watcher)
}
