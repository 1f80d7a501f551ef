//! Decides where each connection of a program goes. seccomp pauses every call that names an address, and the
//! address is rewritten in the caller's memory. That needs no privileges. It guards against mistakes, and is no
//! defence against a hostile program.

mod address;
mod caller;
mod calls;
mod dns;
mod flags;
mod protocol;
mod router;
mod seccomp;
mod unnamed;

use std::io::Read;
use std::net::UdpSocket;
use std::process::{Command, Stdio};
use std::sync::mpsc;

use anyhow::{Context, Result};

pub use address::{Address, Allowed};
pub use flags::NetworkFlags;
pub use router::{Route, Router, Routes};
pub use unnamed::Unnamed;

use caller::Caller;
use calls::Calls;
use commitbench_core::error::refuse;
use seccomp::{Listener, Reply};

/// Has `start` start a process whose calls, and those of all its descendants, go by `router`.
pub fn confine<T: Send>(router: Router, start: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let mut calls = Calls::new(router);
    let answer_all = move |listener: Listener| {
        // It ends with the last of the processes. Should it end sooner, their calls fail.
        while let Ok(Some(call)) = listener.next() {
            let _ = listener.reply(&call, calls.decide(&call));
        }
    };
    under_filter(answer_all, start)
}

/// A filter stays with its thread for good, and is inherited from it, so `start` gets a thread of its own.
fn under_filter<T: Send>(
    listen: impl FnOnce(Listener) + Send + 'static,
    start: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let (give, take) = mpsc::channel();
    std::thread::spawn(move || take.recv().map(listen));
    let filtered = move || {
        let _ = give.send(Listener::install().context("seccomp refuses a filter with a listener")?);
        start()
    };
    let joined = std::thread::scope(|scope| scope.spawn(filtered).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Refuses a machine on which [`confine`] would not work.
pub fn check_kernel() -> Result<()> {
    let let_pass = |listener: Listener| {
        while let Ok(Some(call)) = listener.next()
            && listener.reply(&call, Reply::Continue).is_ok()
        {}
    };
    let tried = under_filter(let_pass, || {
        UdpSocket::bind("127.0.0.1:0")
            .context("seccomp cannot let a paused call go on, which takes Linux 5.5")?;
        let mut child = Command::new("/bin/sh")
            .args(["-c", "echo; read -r line"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        // It has no stack until `exec` is over.
        (child.stdout.take())
            .map(|mut started| started.read_exact(&mut [0]))
            .transpose()?;
        let reached = Caller::new(child.id()).and_then(|caller| caller.check_access());
        child.wait()?;
        reached.context(
            "a child's memory cannot be read and written, as under kernel.yama.ptrace_scope=2",
        )
    });
    if let Err(cause) = tried {
        refuse!(
            "on this machine commitbench cannot control where the service connects, so it was not started: {cause:#}.\n\
             Use another machine, or add --unrestricted-network. The service can then send the run's made-up records to any \
             address in its configuration, and must be given {{bootstrap}}, {{http}} and {{store}}."
        );
    }
    Ok(())
}
