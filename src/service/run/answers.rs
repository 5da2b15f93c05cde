//! `--ask` on the caller's terminal: whether sbx may ask there, and what it does with an answer.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::process::{Command, Stdio};
use std::thread::JoinHandle;

use anyhow::{Result, ensure};

use super::caller::Messages;
use super::control;
use crate::host::{Grantee, Place};
use crate::notice::Notice;
use crate::policy::{HostRule, Policy};
use crate::report::notices;
use crate::sandbox::supervisor::{Asker, Choice};

/// Drop it after the sandbox has closed. It then waits for the answers that are still on their way.
pub struct Answers<'a> {
    place: &'a Place,
    grantee: &'a Grantee,
    messages: &'a Messages<'a>,
    pub owns_terminal: bool,
    on_their_way: RefCell<Vec<JoinHandle<()>>>,
}

impl<'a> Answers<'a> {
    /// `None` if this run puts no questions.
    pub fn new(policy: &Policy, place: &'a Place, messages: &'a Messages<'a>) -> Option<Self> {
        let grantee = place.caller.grantee.as_ref().filter(|_| policy.network.ask.value)?;
        let owns_terminal = can_own_terminal(policy, place);
        Some(Self { place, grantee, messages, owns_terminal, on_their_way: RefCell::default() })
    }
}

/// Whether a relay would be the command's only way to the caller's terminal.
fn can_own_terminal(policy: &Policy, place: &Place) -> bool {
    let Ok(name) = rustix::termios::ttyname(io::stderr(), Vec::new()) else { return false };
    // The next program in a pipeline would draw what the command sends it.
    let stdout = std::fs::metadata("/proc/self/fd/1").map(|about| about.file_type());
    let is_piped = stdout.map_or(true, |kind| kind.is_fifo() || kind.is_socket());
    let is_terminal = |fd| fd > 2 && crate::sys::duplicate(fd).is_ok_and(|it| it.is_terminal());
    let has_no_other =
        crate::sys::inherited_descriptors().is_ok_and(|all| !all.into_iter().any(is_terminal));
    let is_hidden = || {
        let plan = crate::service::plan::plain(policy, place);
        plan.is_ok_and(|it| {
            it.view.host_path(OsStr::from_bytes(name.as_bytes()).as_ref()).is_none()
        })
    };
    !is_piped
        && has_no_other
        && !policy.process.container.value
        && !crate::host::is_in_sandbox()
        && is_hidden()
}

impl Asker for Answers<'_> {
    fn words(&self, about: &HostRule) -> String {
        notices::question(about)
    }

    fn drop_line(&self, about: &HostRule) {
        self.messages
            .withdraw(Notice::Asks { question: about.clone(), grantee: self.grantee.clone() });
    }

    fn carry_out(&self, about: HostRule, choice: Choice) {
        let (place, grantee) = (self.place.clone(), self.grantee.clone());
        let work = move || {
            if let Err(error) = carry_out(&place, &grantee, about, choice) {
                crate::output::terminal::say(format_args!("{error:#}"));
            }
        };
        match std::thread::Builder::new().spawn(work) {
            Ok(thread) => self.on_their_way.borrow_mut().push(thread),
            Err(error) => self.messages.pass_on(format!("cannot start a thread: {error}")),
        }
    }
}

impl Drop for Answers<'_> {
    fn drop(&mut self) {
        for thread in self.on_their_way.take() {
            let _ = thread.join();
        }
    }
}

/// A yes is `sbx allow` itself, with its checks and its audit record.
fn carry_out(place: &Place, grantee: &Grantee, about: HostRule, choice: Choice) -> Result<()> {
    if choice == Choice::No {
        let request = control::Request { decline: vec![about], ..Default::default() };
        return control::ask_all(&place.dirs, grantee, &request).map(drop);
    }
    let mut allow = Command::new("/proc/self/exe");
    allow.arg("allow").arg(format!("--host={about}")).arg("-C").arg(&place.cwd);
    allow.args(grantee.option.iter().map(|name| format!("--profile={name}")));
    allow.args((choice == Choice::Once).then_some("--once"));
    let ran = allow.stdin(Stdio::null()).output()?;
    let said = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "{}", said.replace("sbx: ", "").trim_end());
    Ok(())
}
