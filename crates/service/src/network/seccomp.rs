//! The system calls of seccomp's user notification. See seccomp_unotify(2).

use std::io::{Error, ErrorKind, Result};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, MSG_DONTWAIT, MSG_NOSIGNAL,
    SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO, SECCOMP_RET_USER_NOTIF, c_long, sock_filter,
};
use rustix::event::{PollFd, PollFlags, poll};

/// The kernel's `AUDIT_ARCH_*`. The numbers of system calls differ between architectures.
const ARCH: Option<u32> = match () {
    () if cfg!(target_arch = "x86_64") => Some(0xC000_003E),
    () if cfg!(target_arch = "aarch64") => Some(0xC000_00B7),
    () => None,
};
/// Where the filter finds these in `seccomp_data`.
const NUMBER_AT: u32 = 0;
const ARCH_AT: u32 = 4;
const ARGUMENTS_AT: u32 = 16;

/// The calls that are paused, unless the argument with this index has this value. A filter cannot look into a
/// message for an address, so the flags with which librdkafka sends and receives on its connections are spared.
const PAUSED: [(c_long, Option<(u32, i32)>); 8] = [
    (libc::SYS_connect, None),
    (libc::SYS_bind, None),
    // It follows the `connect` of `getaddrinfo`, and is the chance to undo what that has rewritten.
    (libc::SYS_getsockname, None),
    (libc::SYS_sendmmsg, None),
    (libc::SYS_sendto, Some((5, 0))),
    (libc::SYS_recvfrom, Some((4, 0))),
    (libc::SYS_sendmsg, Some((2, MSG_NOSIGNAL | MSG_DONTWAIT))),
    (libc::SYS_recvmsg, Some((2, MSG_DONTWAIT))),
];

pub struct Listener(OwnedFd);

/// A system call that waits for its reply.
pub struct Call {
    id: u64,
    pub thread: u32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

pub enum Reply {
    Continue,
    /// With this `errno`.
    Fail(i32),
}

fn filter(arch: u32) -> Vec<sock_filter> {
    let step = |code: u32, k, skip_if_true, skip_if_false| sock_filter {
        code: code as u16,
        jt: skip_if_true,
        jf: skip_if_false,
        k,
    };
    let load = |at| step(BPF_LD | BPF_W | BPF_ABS, at, 0, 0);
    let end = |action| step(BPF_RET | BPF_K, action, 0, 0);
    let when = |value: u32, then: Vec<sock_filter>| {
        [
            vec![step(BPF_JMP | BPF_JEQ | BPF_K, value, 0, then.len() as u8)],
            then,
        ]
        .concat()
    };
    let unknown = end(SECCOMP_RET_ERRNO | libc::ENOSYS as u32);

    let mut own = vec![load(NUMBER_AT)];
    // io_uring connects without the system call. Libraries that can use it fall back when it is missing.
    own.extend(when(libc::SYS_io_uring_setup as u32, vec![unknown]));
    for (number, spared) in PAUSED {
        let mut steps = Vec::new();
        if let Some((index, value)) = spared {
            steps.push(load(ARGUMENTS_AT + 8 * index));
            steps.extend(when(value as u32, vec![end(SECCOMP_RET_ALLOW)]));
        }
        steps.push(end(SECCOMP_RET_USER_NOTIF));
        own.extend(when(number as u32, steps));
    }
    own.push(end(SECCOMP_RET_ALLOW));
    [vec![load(ARCH_AT)], when(arch, own), vec![unknown]].concat()
}

fn checked(result: c_long) -> Result<c_long> {
    match result {
        ..0 => Err(Error::last_os_error()),
        _ => Ok(result),
    }
}

impl Listener {
    /// Puts the filter on this thread, and so on whatever it starts.
    pub fn install() -> Result<Self> {
        let mut steps = filter(ARCH.ok_or(ErrorKind::Unsupported)?);
        let program = libc::sock_fprog {
            len: steps.len() as u16,
            filter: steps.as_mut_ptr(),
        };
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the kernel only reads the program, which outlives the call.
        let install = |flags: libc::c_ulong| {
            checked(unsafe {
                libc::syscall(
                    libc::SYS_seccomp,
                    libc::SECCOMP_SET_MODE_FILTER,
                    flags,
                    &program,
                )
            })
        };
        // Otherwise some kernels would slow the program down with their defence against Spectre.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // From Linux 5.19, a signal need not interrupt a call that is being decided.
        let fd = install(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
            .or_else(|_| install(flags))?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }

    /// Waits for a call. `None` once no process has the filter.
    pub fn next(&self) -> Result<Option<Call>> {
        loop {
            let mut waiting = [PollFd::new(&self.0, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
            if !waiting[0].revents().contains(PollFlags::IN) {
                return Ok(None);
            }
            // SAFETY: the notice is plain integers, which must be zero, and is of the size that this request writes.
            let (received, notice) = unsafe {
                let mut notice: libc::seccomp_notif = std::mem::zeroed();
                (
                    libc::ioctl(
                        self.0.as_raw_fd(),
                        libc::SECCOMP_IOCTL_NOTIF_RECV,
                        &mut notice,
                    ),
                    notice,
                )
            };
            match checked(received.into()) {
                Ok(_) => {
                    return Ok(Some(Call {
                        id: notice.id,
                        thread: notice.pid,
                        number: notice.data.nr.into(),
                        arguments: notice.data.args,
                    }));
                }
                // A signal has ended the call meanwhile, or has interrupted this thread.
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub fn reply(&self, call: &Call, reply: Reply) -> Result<()> {
        let (error, flags) = match reply {
            Reply::Continue => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Fail(errno) => (-errno, 0),
        };
        let response = libc::seccomp_notif_resp {
            id: call.id,
            val: 0,
            error,
            flags,
        };
        // SAFETY: the response is of the size that this request reads.
        let sent = unsafe {
            libc::ioctl(
                self.0.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &response,
            )
        };
        checked(sent.into()).map(drop)
    }
}
