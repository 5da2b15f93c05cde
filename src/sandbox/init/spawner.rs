//! The process that starts the runners of a named sandbox without namespaces.
//!
//! Commands can signal each other only if they share a Landlock domain, and a process gets that
//! from its parent alone. Init must stay outside the domain, or a command could kill it and so
//! outlive the sandbox. So the spawner enters it in init's place.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::landlock;
use crate::sandbox::channel::Channel;
use crate::sandbox::protocol::{Order, Setup};
use crate::sys::process::{exit_at_once, fork};
use crate::sys::signals::send;

/// A command can stop the spawner, and init must not wait for it for ever.
const PATIENCE: Duration = Duration::from_secs(5);

/// The runner's process id, or why there is none.
type Reply = Result<i32, String>;

pub struct Spawner {
    pub pid: i32,
    channel: Channel,
}

pub enum Forked {
    Init(Spawner),
    /// This process is a new runner, for the client at the other end.
    Runner(Channel),
}

impl Spawner {
    /// Returns once in init, and once in each runner.
    pub fn start(setup: &Setup, supervisor: &mut Channel) -> Result<Forked> {
        let (ours, theirs) = UnixStream::pair().context("cannot make a socket")?;
        let pid = fork().context("cannot start a process")?;
        if pid != 0 {
            return Ok(Forked::Init(Self { pid, channel: Channel::new(ours) }));
        }
        drop(ours);
        // The supervisor learns of init's end when its socket closes, so no other process holds that.
        *supervisor = Channel::new(theirs);
        let init = supervisor;
        if let Err(error) = confine(setup) {
            let _ = init.send(&Reply::Err(format!("{error:#}")));
            exit_at_once();
        }
        Ok(Forked::Runner(serve(init)))
    }

    /// Has a runner started for `client`, as a child of init, and returns its process id.
    pub fn spawn(&mut self, client: &Channel) -> Result<i32> {
        // If it has gone, the wait for its reply says so.
        let _ = self.channel.send_with(&Order::Enter, &[client.as_fd()]);
        send(self.pid, libc::SIGCONT);
        let has_answered = self.channel.wait_until(Instant::now() + PATIENCE);
        let reply: Option<Reply> = if has_answered { self.channel.receive() } else { None };
        let reply =
            reply.context("a command has stopped or killed the process that starts them")?;
        reply.map_err(anyhow::Error::msg)
    }
}

fn confine(setup: &Setup) -> Result<()> {
    landlock::enter_shared_domain(setup)?;
    Ok(rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?)
}

/// Returns only in a runner.
fn serve(init: &mut Channel) -> Channel {
    while init.receive::<Order>().is_some() {
        let Some(socket) = init.take_descriptor() else { break };
        // The process in between ends at once, which makes init the runner's parent.
        match fork() {
            Ok(0) => {
                let runner = fork().map_err(cannot_fork);
                if runner == Ok(0) {
                    return Channel::new(socket.into());
                }
                let _ = init.send(&runner);
                exit_at_once();
            }
            Ok(between) => drop(crate::sys::spawn::wait(between)),
            Err(error) => drop(init.send(&Reply::Err(cannot_fork(error)))),
        }
    }
    exit_at_once()
}

fn cannot_fork(error: std::io::Error) -> String {
    format!("cannot start a process: {error}")
}
