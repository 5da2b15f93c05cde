//! One ssh session with `sbx serve`, from its start to what went wrong with it.

use std::io::{self, BufRead, BufReader, Read};
use std::process::Child;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::link::Link;
use super::protocol::{self, Order, ToClient, ToServer, Work};
use super::signals::{self, Relay};
use super::{Target, ssh, variables};
use crate::host::Place;
use crate::output::terminal::say;
use crate::policy::units::format_duration;
use crate::policy::{Origin, Policy};

/// A login that takes longer than this may be waiting for the user to act on what it printed.
const SLOW_LOGIN: Duration = Duration::from_secs(3);
/// How long ssh may take to exit, and to finish its last words.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// A run with a short timeout waits only this much longer on a silent target.
const PAST_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_LINES: usize = 10;
const MAX_LINE: u64 = 1024;

pub enum Event {
    Message(ToClient),
    Signal(u8),
    Answer(Option<bool>),
    /// An output stream has been written out to its end.
    Drained,
    /// The task of [`Connection::wait_for`] has ended.
    Finished,
    Wire(Wire),
}

pub enum Wire {
    Greeting(String),
    /// A line of ssh's stderr, or its end.
    Said(Option<String>),
    Broken(io::Error),
    Silent,
}

pub struct Connection<'a> {
    pub link: Link,
    pub post: Sender<Event>,
    events: Receiver<Event>,
    target: &'a Target,
    place: &'a Place,
    ssh: Child,
    patience: Duration,
    is_greeted: bool,
    /// The last lines of ssh's stderr, which matter only if something goes wrong.
    said: Vec<String>,
    has_said_all: bool,
}

/// The order for `work`, with the policy as the target gets it.
pub fn order(target: &Target, policy: &Policy, work: Work) -> Result<Order> {
    ensure!(
        !matches!(&policy.routing.bwrap, Some(named) if matches!(named.origin, Origin::Flag(_))),
        "--bwrap names a program of this machine; with --target, use --backend bwrap"
    );
    let mut policy = policy.clone();
    policy.routing.target = Some(target.name.clone());
    variables::carry(&mut policy.env, &std::env::vars_os().collect::<Vec<_>>());
    let timeout = policy.limits.timeout.as_ref().and_then(|timeout| timeout.value);
    let most = timeout.map_or(Duration::MAX, |timeout| timeout.saturating_add(PAST_TIMEOUT));
    let (folder, lost_after) = (target.folder.clone().into(), target.lost_after.min(most));
    Ok(Order { policy, folder, lost_after, work, onto: target.onto.clone(), copy: None })
}

impl<'a> Connection<'a> {
    /// Nothing is asked of the target until [`Self::send_order`].
    pub fn open(
        target: &'a Target,
        place: &'a Place,
        patience: Duration,
        relay: Option<Relay>,
    ) -> Result<Self> {
        let mut command = ssh::command(target, place, &ssh::serving(target))?;
        let mut ssh = command.spawn().context("cannot start ssh")?;
        let pipes = ssh.stdin.take().zip(ssh.stdout.take()).zip(ssh.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("ssh has no pipes")?;
        let (post, events) = mpsc::channel();
        if let Some(relay) = relay {
            let post = post.clone();
            relay.start(move |signal| drop(post.send(Event::Signal(signal))));
        }
        let link = Link::new(stdin);
        thread::spawn({
            let (link, post) = (link.clone(), post.clone());
            move || {
                let Err(error) = listen(&link, BufReader::new(stdout), &post);
                let _ = post.send(Event::Wire(Wire::Broken(error)));
            }
        });
        let [for_lines, for_silence] = [post.clone(), post.clone()];
        thread::spawn(move || overhear(BufReader::new(stderr), &for_lines));
        link.watch(patience, move || for_silence.send(Event::Wire(Wire::Silent)).is_ok());
        let (is_greeted, said, has_said_all) = Default::default();
        Ok(Self {
            link,
            post,
            events,
            target,
            place,
            ssh,
            patience,
            is_greeted,
            said,
            has_said_all,
        })
    }

    pub fn send_order(&self, order: Order) -> Result<()> {
        let mut message = serde_json::to_value(ToServer::Order(order.into()))?;
        if cfg!(windows) {
            protocol::respell_windows_strings(&mut message);
        }
        self.link.send(&message);
        Ok(())
    }

    /// The next event that is not the wire's own. After an error the connection is of no more use.
    pub fn next(&mut self) -> Result<Event> {
        let name = &self.target.name;
        loop {
            let wire = match self.events.recv_timeout(SLOW_LOGIN) {
                Ok(Event::Message(ToClient::Failed(cause))) => bail!("on {name}: {cause}"),
                Ok(Event::Message(ToClient::NotUnderstood(cause))) => {
                    bail!("sbx on {name} cannot read the request ({cause}); {}", install_cure(name))
                }
                Ok(Event::Wire(wire)) => wire,
                Ok(event) => return Ok(event),
                Err(_) if self.is_greeted || !ssh::is_attended() => continue,
                Err(_) => {
                    self.said.drain(..).for_each(say);
                    continue;
                }
            };
            match wire {
                Wire::Greeting(version) => {
                    let ours = protocol::VERSION.to_string();
                    ensure!(
                        version == ours,
                        "sbx on {name} speaks protocol {version}, and this one {ours}; {}",
                        install_cure(name)
                    );
                    self.is_greeted = true;
                    self.said.clear();
                }
                Wire::Said(line) => self.note(line),
                // Someone may be typing a password.
                Wire::Silent if !self.is_greeted && ssh::is_attended() => {}
                Wire::Silent => {
                    let silence = format!("no answer for {}", format_duration(self.patience));
                    self.said.push(silence);
                    return Err(self.failure(Some(ssh::FAILED)));
                }
                Wire::Broken(error) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(anyhow!(
                        "cannot read what {name} sent ({error}); keep its login scripts from \
                         printing in the background, or {}",
                        install_cure(name)
                    ));
                }
                Wire::Broken(_) => {
                    let status = self.hear_out();
                    return Err(self.failure(status));
                }
            }
        }
    }

    /// Runs `task`, which talks over the link, and meanwhile listens for a failure of the
    /// connection, and for a signal, which is the inner error.
    pub fn wait_for<T: Send + 'static>(
        &mut self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Result<T, u8>> {
        struct Ending(Sender<Event>);
        impl Drop for Ending {
            fn drop(&mut self) {
                let _ = self.0.send(Event::Finished);
            }
        }
        let ending = Ending(self.post.clone());
        let thread = thread::spawn(move || (ending, task()).1);
        let mut others = Vec::new();
        let result = loop {
            match self.next() {
                Ok(Event::Finished) => {
                    break thread
                        .join()
                        .map(Ok)
                        .map_err(|_| anyhow!("the transfer failed, which is a bug in sbx"));
                }
                Ok(Event::Signal(signal)) => break Ok(Err(signal)),
                Ok(other) => others.push(other),
                Err(error) => break Err(error),
            }
        };
        others.into_iter().for_each(|event| drop(self.post.send(event)));
        result
    }

    /// Waits until both output streams are written out, or for a signal, which it returns.
    pub fn finish_output(&mut self, mut open_streams: usize) -> Option<u8> {
        self.link.close_streams();
        while open_streams > 0 {
            match self.events.recv().ok()? {
                Event::Drained => open_streams -= 1,
                Event::Signal(signal) => return Some(signal),
                _ => {}
            }
        }
        None
    }

    fn note(&mut self, line: Option<String>) {
        match line {
            // Such as the warning that the target's log cannot be written.
            Some(line) if self.is_greeted && line.starts_with("sbx: ") => {
                say(line.replacen("sbx:", &format!("on {}:", self.target.name), 1));
            }
            Some(line) => {
                self.said.drain(..self.said.len().saturating_sub(MAX_LINES - 1));
                self.said.push(line);
            }
            None => self.has_said_all = true,
        }
    }

    /// Takes the rest of ssh's stderr, which a jump host's process may hold open, and its status.
    fn hear_out(&mut self) -> Option<i32> {
        let deadline = Instant::now() + LAST_WORDS;
        let mut others = Vec::new();
        while !self.has_said_all
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            match self.events.recv_timeout(left) {
                Ok(Event::Wire(Wire::Said(line))) => self.note(line),
                other => others.extend(other),
            }
        }
        others.into_iter().for_each(|event| drop(self.post.send(event)));
        self.wait()?.code()
    }

    fn wait(&mut self) -> Option<std::process::ExitStatus> {
        wait_timeout::ChildExt::wait_timeout(&mut self.ssh, LAST_WORDS).ok().flatten()
    }

    fn failure(&self, status: Option<i32>) -> anyhow::Error {
        let name = &self.target.name;
        let (cause, cure) = match status {
            _ if self.is_greeted => (
                format!("the connection to {name} was lost"),
                "the command is stopped there, if it had started; that machine's `sbx audit tail` \
                 says how it ended"
                    .into(),
            ),
            Some(ssh::FAILED) => {
                (format!("ssh cannot connect to {name}"), ssh::login_cure(self.target, self.place))
            }
            Some(ssh::NOT_FOUND) => (format!("sbx is not installed on {name}"), install_cure(name)),
            _ => (format!("sbx did not start on {name}"), install_cure(name)),
        };
        let said: String = self.said.iter().map(|line| format!("\n  {line}")).collect();
        anyhow!("{cause}{said}\n{cure}")
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.link.close_streams();
        if !self.is_greeted && matches!(self.ssh.try_wait(), Ok(None)) {
            signals::terminate(&mut self.ssh);
            self.wait();
        }
        let _ = self.ssh.kill();
        let _ = self.ssh.wait();
    }
}

fn install_cure(name: &str) -> String {
    format!("copy this sbx there with `sbx doctor --target {name} --install`")
}

fn listen(
    link: &Link,
    mut wire: impl BufRead,
    post: &Sender<Event>,
) -> io::Result<std::convert::Infallible> {
    let deliver = |event| post.send(event).map_err(|_| io::ErrorKind::BrokenPipe);
    deliver(Event::Wire(Wire::Greeting(protocol::read_greeting(&mut wire)?)))?;
    loop {
        deliver(Event::Message(serde_json::from_slice(&link.receive(&mut wire)?)?))?;
    }
}

fn overhear(mut stderr: impl BufRead, post: &Sender<Event>) {
    let mut line = Vec::new();
    while stderr.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        let text = String::from_utf8_lossy(&std::mem::take(&mut line)).trim().to_owned();
        if !text.is_empty() {
            let _ = post.send(Event::Wire(Wire::Said(Some(text))));
        }
    }
    let _ = post.send(Event::Wire(Wire::Said(None)));
}
