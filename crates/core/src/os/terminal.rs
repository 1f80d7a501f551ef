//! A pseudo-terminal. Most runtimes buffer what they print to a file or a pipe, but not to this.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Result;
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{
    Action, OptionalActions, Winsize, tcflow, tcgetattr, tcsetattr, tcsetwinsize,
};

/// Wide, since some loggers wrap their lines to fit.
const SIZE: Winsize = Winsize {
    ws_row: 50,
    ws_col: 500,
    ws_xpixel: 0,
    ws_ypixel: 0,
};

pub struct Terminal {
    /// For the program to write to.
    pub path: PathBuf,
    program_side: File,
}

impl Terminal {
    /// Also gives the side to read, which never blocks.
    pub fn open() -> Result<(Self, File)> {
        let reader = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&reader, rustix::io::FdFlags::CLOEXEC)?;
        fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        grantpt(&reader).and_then(|()| unlockpt(&reader))?;
        let path = PathBuf::from(ptsname(&reader, Vec::new())?.into_string()?);
        let program_side = File::options()
            .write(true)
            .custom_flags(libc::O_NOCTTY)
            .open(&path)?;
        let mut modes = tcgetattr(&program_side)?;
        modes.make_raw();
        tcsetattr(&program_side, OptionalActions::Now, &modes)?;
        tcsetwinsize(&program_side, SIZE)?;
        Ok((Self { path, program_side }, reader.into()))
    }

    /// While this is on, the program waits in its next write.
    pub fn hold(&self, on: bool) {
        let _ = tcflow(
            &self.program_side,
            if on { Action::OOff } else { Action::OOn },
        );
    }
}
