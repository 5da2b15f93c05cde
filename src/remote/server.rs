//! `sbx serve`: the target's half. It carries out one order, which comes on stdin.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io::{self, BufReader, PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::link::{Link, Stream};
use super::protocol::{Delivery, GREETING, Order, Run, ToClient, ToServer, VERSION, Work};
use super::pty::{self, Pty};
use super::sync::Mirror;
use crate::host::{Dirs, Place};
use crate::policy::Policy;
use crate::report::findings;
use crate::service::check::{self, Approval, Ask, Judged, Refusal};
use crate::service::doctor;
use crate::service::run::{self, Control, Input, Output, Report, Request, Wiring};
use crate::verdict::{ApprovedBy, Decision};

/// How long the order may take to come, and the client to leave after one that made no sense.
const UNWATCHED: Duration = Duration::from_secs(120);

struct Session {
    link: Link,
    /// `None` says that the client is gone.
    messages: Receiver<Option<serde_json::Result<ToServer>>>,
    is_alone: Cell<bool>,
    terminal: Arc<OnceLock<File>>,
    /// It serves files until the client leaves.
    mirror: OnceCell<Mirror>,
}

/// The side of a session that hears the client.
#[derive(Clone)]
struct Ear {
    link: Link,
    post: Sender<Option<serde_json::Result<ToServer>>>,
    control: Arc<PipeWriter>,
    terminal: Arc<OnceLock<File>>,
}

pub fn serve(version: u32) -> Result<()> {
    let (input, mut output) = take_wire().context("cannot take over stdin and stdout")?;
    output.write_all(format!("{GREETING}{VERSION}\n").as_bytes())?;
    if version != VERSION {
        return Ok(());
    }
    pty::block_terminal_signals();
    let link = Link::new(output);
    let (post, messages) = mpsc::channel();
    let (signals, control) = io::pipe()?;
    let terminal = Arc::new(OnceLock::new());
    let ear = Ear { link: link.clone(), post, control: control.into(), terminal: terminal.clone() };
    thread::spawn({
        let ear = ear.clone();
        move || ear.listen(input)
    });
    let session =
        Session { link, messages, is_alone: false.into(), terminal, mirror: OnceCell::new() };
    let order = session.order();
    session.link.watch(order.as_ref().map_or(UNWATCHED, |order| order.lost_after), move || {
        ear.hang_up();
        false
    });
    let reply = match order {
        Ok(order) => session.carry_out(order, signals),
        Err(error) => Ok(ToClient::NotUnderstood(error.to_string())),
    };
    session.link.send(&reply.unwrap_or_else(|error| ToClient::Failed(format!("{error:#}"))));
    // The client leaves once it has everything.
    while !session.is_alone.get() {
        session.next();
    }
    Ok(())
}

/// Moves the wire to descriptors that no backend inherits.
fn take_wire() -> io::Result<(File, File)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok((input.into(), output.into()))
}

impl Ear {
    fn listen(&self, wire: File) {
        let mut wire = BufReader::new(wire);
        while let Ok(bytes) = self.link.receive(&mut wire) {
            match serde_json::from_slice(&bytes) {
                Ok(ToServer::Signal(signal)) => self.interrupt(signal),
                Ok(ToServer::Resize(window)) => {
                    let _ = self.terminal.get().map(|master| pty::resize(master, window));
                }
                other => drop(self.post.send(Some(other))),
            }
        }
        self.hang_up();
    }

    /// Ends the run as a timeout would.
    fn hang_up(&self) {
        self.interrupt(0);
        self.link.close_streams();
        let _ = self.post.send(None);
    }

    fn interrupt(&self, signal: u8) {
        let _ = (&*self.control).write_all(&[signal]);
    }
}

impl Session {
    fn order(&self) -> Result<Order> {
        match self.messages.recv_timeout(UNWATCHED) {
            Ok(Some(Ok(ToServer::Order(order)))) => Ok(*order),
            Ok(Some(Err(error))) => Err(error.into()),
            _ => {
                self.is_alone.set(true);
                bail!("no request came")
            }
        }
    }

    fn carry_out(&self, order: Order, signals: PipeReader) -> Result<ToClient> {
        let Order { mut policy, folder, work, onto, copy, .. } = order;
        crate::profile::admin::apply(&mut policy)?;
        let folder = Path::new(&folder);
        let home = Dirs::from_env().home.unwrap_or("/".into());
        let mut place = match copy {
            Some(copy) => {
                let mirror = Mirror::start(&copy, &policy, &self.link)?;
                let mirror = self.mirror.get_or_init(|| mirror);
                ensure!(matches!(self.next(), Some(ToServer::Synced)), "the files did not come");
                mirror.place()?
            }
            None => Place::find(Some(&home.join(folder.strip_prefix("~").unwrap_or(folder))))?,
        };
        place.onto = onto.map(|id| crate::changes::onto(&place, &id)).transpose()?;
        Ok(match work {
            Work::Run(run) => ToClient::Ran(self.run(run, &policy, &place, signals)?.into()),
            Work::Judge(subject) => {
                ToClient::Judged(Box::new(check::judge(&subject, &policy, &place)?.into()))
            }
            Work::Examine => ToClient::Examined(doctor::examine(&policy, &place).into()),
        })
    }

    fn run(&self, run: Run, policy: &Policy, place: &Place, signals: PipeReader) -> Result<Report> {
        let mut pouring = Vec::new();
        let mut pipe = |stream| {
            let (source, end) = io::pipe()?;
            pouring.push(self.link.pour(stream, source));
            io::Result::Ok(end)
        };
        let mut terminal = None;
        let output = match run.output {
            Delivery::Captured(limit) => Output::Capture(limit.try_into().unwrap_or(usize::MAX)),
            Delivery::Apart => {
                Output::Pipes { stdout: pipe(Stream::Stdout)?, stderr: pipe(Stream::Stderr)? }
            }
            Delivery::Together => {
                let stdout = pipe(Stream::Stdout)?;
                Output::Pipes { stderr: stdout.try_clone()?, stdout }
            }
            Delivery::Terminal(window) => {
                terminal = Some(Pty::take(window).context("cannot make a terminal")?);
                Output::Inherit
            }
        };
        let input = match &terminal {
            Some(Pty { master, .. }) => {
                let _ = self.terminal.set(master.try_clone()?);
                pouring.push(self.link.pour(Stream::Stdout, master.try_clone()?));
                let at_the_end = master.try_clone()?;
                self.link.drain(Stream::Stdin, master.try_clone()?, || pty::end_input(at_the_end));
                Input::Inherit
            }
            None => {
                let (stdin, feed) = io::pipe()?;
                self.link.drain(Stream::Stdin, feed, || {});
                Input::Pipe(stdin)
            }
        };
        let (control, detached) = (Control::Pipe(signals), terminal.is_none());
        let request = Request {
            subject: run.subject,
            task: run.task,
            approval: &Approval { yes: run.yes, ids: run.ids, ask: Ask::Never },
            keep_fds: Vec::new(),
            staging: run.staging,
            explain: run.explain,
            wiring: Wiring { input, output, control, detached },
            notify: &|line| self.link.send(&ToClient::Notice(line.into())),
        };
        let report = run::run_with(request, policy, place, |judged, approval| {
            self.admit(judged, approval, policy.audit_required.value)
        });
        drop(terminal);
        pouring.into_iter().for_each(|thread| drop(thread.join()));
        Ok(report)
    }

    /// The usual gate, with the client's user as the one to ask.
    fn admit(
        &self,
        judged: &Judged,
        approval: &Approval,
        needs_record: bool,
    ) -> Result<Option<ApprovedBy>, Refusal> {
        let verdict = &judged.verdict;
        let mut admission = check::admit(judged, approval);
        if admission.is_err() && verdict.decision == Decision::Ask {
            self.link.send(&ToClient::Question(verdict.clone(), findings::question(judged)));
            if let Some(ToServer::Answer(Some(answer))) = self.next() {
                let ask = Ask::Callback(Box::new(move |_| answer));
                admission = check::admit(judged, &Approval { ask, ..Approval::default() });
            }
        }
        let approved_by = admission
            .inspect_err(|refusal| self.link.send(&ToClient::Refused(refusal.reason.clone())))?;
        self.link.send(&ToClient::Admitted(verdict.clone(), approved_by));
        // Waiting costs a round trip, so only a profile that requires the record pays for it.
        if needs_record && !matches!(self.next(), Some(ToServer::Recorded)) {
            let reason = "the calling machine did not record the run".to_owned();
            return Err(Refusal { message: reason.clone(), reason });
        }
        Ok(approved_by)
    }

    fn next(&self) -> Option<ToServer> {
        let message = self.messages.recv().ok().flatten();
        self.is_alone.set(message.is_none());
        message?.ok()
    }
}
