//! The network of a sandbox that has no namespace of its own. Here the monitor is a wall.
//!
//! It makes each socket itself, keeps a copy, and connects, binds and listens on that copy with its
//! own reading of the arguments. A call continues only if the kernel would refuse whatever the command
//! might swap in meanwhile: Landlock denies it every TCP `connect` and `bind` of its own, and the
//! socket is tied to the loopback. No UDP socket is handed out, since none can be confined.

pub mod address;
mod copies;
mod tcp;
mod unix;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_SEQPACKET, SOCK_STREAM};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::addr::SocketAddrArg;
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use super::Observer;
use super::grants::Grants;
use crate::sys::notify::{Answer, Listener, Notification};
use address::Address;
use copies::{Copies, Copy, inode_of};
pub use tcp::Tcp;
use unix::Unix;

pub const CALLS: [libc::c_long; 4] =
    [libc::SYS_socket, libc::SYS_connect, libc::SYS_bind, libc::SYS_listen];
const TYPE_MASK: i32 = 0xf;
/// How often a connection is tried again, while its server's queue is full.
const PAUSE: Duration = Duration::from_millis(5);

pub struct Sockets {
    copies: Copies,
    tcp: Tcp,
    /// `None` where Landlock itself guards Unix sockets.
    unix: Option<Unix>,
    /// The callers that are blocked in `connect`, and when to try again for them.
    blocked: Vec<(Arc<Listener>, Notification)>,
    next_try: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Done,
    /// It cannot be done at once. A caller that does not block gets this error.
    Waits(Errno),
}

enum Outcome {
    Answer(Answer),
    Answered,
    Blocked,
}

impl Sockets {
    /// `top` is the sandbox's init. `unix_grants` are given unless Landlock guards Unix sockets.
    pub fn new(top: i32, tcp: Tcp, unix_grants: Option<Arc<Grants>>) -> Self {
        let unix = unix_grants.map(Unix::new);
        Self { copies: Copies::new(top), tcp, unix, blocked: Vec::new(), next_try: None }
    }

    /// When one of these is readable, or the time is due, call [`tend`](Self::tend).
    pub(super) fn sources(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.tcp.network.door().into_iter().flat_map(|door| door.sources())
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.copies.due().into_iter().chain(self.next_try).min()
    }

    pub(super) fn tend(&mut self, observer: &dyn Observer) {
        if let Some(door) = self.tcp.network.door() {
            door.turn_strangers_away();
        }
        self.copies.release_addresses();
        self.next_try = None;
        for (listener, call) in std::mem::take(&mut self.blocked) {
            if listener.is_waiting(&call) {
                self.serve(&listener, call, observer);
            }
        }
    }

    /// Answers one of [`CALLS`], now or later.
    pub(super) fn serve(
        &mut self,
        listener: &Arc<Listener>,
        call: Notification,
        observer: &dyn Observer,
    ) {
        let outcome = match call.number {
            libc::SYS_socket => self.make(listener, &call),
            _ => self.act(listener, &call, observer),
        };
        let answer = match outcome {
            Ok(Outcome::Answer(answer)) => answer,
            Ok(Outcome::Answered) => return,
            Ok(Outcome::Blocked) => {
                self.next_try.get_or_insert(Instant::now() + PAUSE);
                return self.blocked.push((Arc::clone(listener), call));
            }
            Err(error) => Answer::Fail(error.raw_os_error().unwrap_or(libc::EIO)),
        };
        // This fails only if the caller has been killed.
        let _ = listener.answer(call, answer);
    }

    /// The arguments of `socket` are in registers, where the command cannot change them.
    fn make(&mut self, listener: &Listener, call: &Notification) -> io::Result<Outcome> {
        let [family, kind, protocol, ..] = call.arguments.map(|argument| argument as i32);
        let asked = SocketFlags::from_bits_retain((kind & !TYPE_MASK) as u32);
        let flags = asked | SocketFlags::CLOEXEC;
        let socket = match (family, kind & TYPE_MASK, protocol) {
            // This lists the machine's interfaces, and without a capability changes nothing.
            (AF_NETLINK, _, libc::NETLINK_ROUTE) => return Ok(Outcome::Answer(Answer::Continue)),
            (AF_UNIX, ..) if self.unix.is_none() => return Ok(Outcome::Answer(Answer::Continue)),
            (AF_UNIX, kind @ (SOCK_STREAM | SOCK_SEQPACKET), 0 | AF_UNIX) => {
                let kind = SocketType::from_raw(kind as u32);
                rustix::net::socket_with(AddressFamily::UNIX, kind, flags, None)?
            }
            (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP) => {
                tcp::make(AddressFamily::from_raw(family as u16), flags)?
            }
            _ => return Err(Errno::PROTONOSUPPORT.into()),
        };
        if !self.copies.make_room() {
            return Err(Errno::NFILE.into());
        }
        let inode = rustix::fs::fstat(&socket)?.st_ino;
        listener.answer_with(call, socket.as_fd(), asked.contains(SocketFlags::CLOEXEC))?;
        self.copies.insert(inode, Copy { socket, is_unix: family == AF_UNIX, bound_by: None });
        Ok(Outcome::Answered)
    }

    fn act(
        &mut self,
        listener: &Listener,
        call: &Notification,
        observer: &dyn Observer,
    ) -> io::Result<Outcome> {
        if call.number == libc::SYS_bind {
            self.copies.release_addresses();
        }
        let inode = match inode_of(call.thread, call.arguments[0] as i32) {
            Ok(Some(inode)) => inode,
            Ok(None) => return Err(Errno::NOTSOCK.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Errno::BADF.into()),
            Err(error) => {
                observer.missed(error);
                return self.without_copy(call);
            }
        };
        let address = match call.number {
            libc::SYS_listen => Address::Other,
            _ => Address::of(call)?,
        };
        if !listener.is_waiting(call) {
            return Ok(Outcome::Answered);
        }
        let Some(mut copy) = self.copies.take(inode) else {
            // Some clients learn how a connection went by calling `connect` once more.
            if call.number == libc::SYS_connect && matches!(address, Address::Internet(_)) {
                return Err(Errno::ISCONN.into());
            }
            return self.without_copy(call);
        };
        let outcome = self.act_on(&mut copy, call, &address);
        let is_in_use = match &outcome {
            Ok(Outcome::Answer(_)) => call.number != libc::SYS_bind,
            Err(error) => error.raw_os_error() == Some(libc::EINPROGRESS),
            _ => false,
        };
        if !is_in_use {
            self.copies.insert(inode, copy);
        }
        outcome
    }

    /// For a socket that the monitor did not make, or that is in use already.
    fn without_copy(&self, call: &Notification) -> io::Result<Outcome> {
        if call.number == libc::SYS_connect && self.unix.is_some() {
            return Err(Errno::ACCESS.into());
        }
        Ok(Outcome::Answer(Answer::Continue))
    }

    fn act_on(
        &mut self,
        copy: &mut Copy,
        call: &Notification,
        address: &Address,
    ) -> io::Result<Outcome> {
        let holder = Some((call.thread, call.arguments[0] as i32));
        let backlog = call.arguments[1] as i32;
        let socket = &copy.socket;
        let progress = match (call.number, self.unix.as_mut().filter(|_| copy.is_unix), address) {
            (libc::SYS_listen, Some(unix), _) => unix.listen(socket, backlog).map(done)?,
            (libc::SYS_listen, None, _) => self.tcp.listen(socket, backlog).map(done)?,
            // Landlock says where the command may make the socket's file.
            (libc::SYS_bind, Some(_), _) => {
                copy.bound_by = holder;
                return Ok(Outcome::Answer(Answer::Continue));
            }
            (libc::SYS_bind, None, Address::Internet(address)) => {
                self.tcp.bind(socket, *address)?;
                copy.bound_by = holder;
                Progress::Done
            }
            (_, Some(unix), _) => unix.connect(socket, call.thread, address)?,
            (_, None, Address::Internet(address)) => self.tcp.connect(socket, *address)?,
            _ => return Err(Errno::AFNOSUPPORT.into()),
        };
        match progress {
            Progress::Done => Ok(Outcome::Answer(Answer::Succeed)),
            Progress::Waits(_) if blocks(socket)? => Ok(Outcome::Blocked),
            Progress::Waits(errno) => Err(errno.into()),
        }
    }
}

fn done((): ()) -> Progress {
    Progress::Done
}

fn blocks(socket: &OwnedFd) -> io::Result<bool> {
    Ok(!rustix::fs::fcntl_getfl(socket)?.contains(OFlags::NONBLOCK))
}

/// Connects as far as can be done without waiting, since the monitor serves every process.
fn start_connecting(socket: &OwnedFd, to: &impl SocketAddrArg) -> io::Result<Progress> {
    let blocks = blocks(socket)?;
    if blocks {
        rustix::io::ioctl_fionbio(socket, true)?;
    }
    let mut result = rustix::net::connect(socket, to);
    if result == Err(Errno::INPROGRESS) {
        // On the loopback it is nearly always over by now, and a second call says how it went.
        result = rustix::net::connect(socket, to);
    }
    if blocks {
        rustix::io::ioctl_fionbio(socket, false)?;
    }
    match result {
        Ok(()) => Ok(Progress::Done),
        Err(Errno::ALREADY) => Ok(Progress::Waits(Errno::INPROGRESS)),
        Err(Errno::AGAIN) => Ok(Progress::Waits(Errno::AGAIN)),
        Err(errno) => Err(errno.into()),
    }
}
