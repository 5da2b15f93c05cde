//! The server's part in a transfer: the copy's folder, and the sandbox in which the far end runs.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::wire::{COPIES, ToNear, Wire};
use crate::changes::files::is_plain;
use crate::host::{self, Dirs, Place};
use crate::policy::{Backend, Grant, Level, Origin, Policy, Sourced};
use crate::profile::{self, Overrides, Setting};
use crate::remote::link::{Link, Stream};
use crate::remote::protocol::{Copy, VERSION};
use crate::scan::Subject;
use crate::service::check::Approval;
use crate::service::run::{self, Control, Input, Output, Request, Staging, Wiring};

/// Not among sbx's own folders, which sandboxes hide.
const FOLDER: &str = ".local/share/sbx-sync";
/// The last run's server may still be on its way out.
const TRIES: u32 = 60;
const PAUSE: Duration = Duration::from_millis(50);

/// Dropping it waits for the far end, which leaves when the link's streams close.
pub struct Mirror {
    root: PathBuf,
    cwd: PathBuf,
    far_end: Option<JoinHandle<()>>,
    _lock: File,
}

impl Mirror {
    /// `policy` is the command's.
    pub fn start(copy: &Copy, policy: &Policy, link: &Link) -> Result<Self> {
        let is_name = |name: &Path| is_plain(name) && name.iter().count() == 1;
        ensure!(
            is_name(copy.key.as_ref()) && is_name(copy.name.as_ref()),
            "the copy has no proper name"
        );
        let dirs = Dirs::from_env();
        let folder = dirs
            .home
            .as_ref()
            .context("there is no home folder; set HOME")?
            .join(FOLDER)
            .join(&copy.key);
        let open = || {
            host::create_private(&folder)
                .and_then(|()| Ok((File::open(&folder)?, folder.canonicalize()?)))
        };
        let (_lock, folder) =
            open().with_context(|| format!("cannot create {}", folder.display()))?;
        ensure!(
            (0..TRIES).any(|_| _lock.try_lock().inspect_err(|_| thread::sleep(PAUSE)).is_ok()),
            "another --sync run is using this workspace's copy; wait until it ends"
        );
        let root = folder.join(COPIES).join(&copy.name);
        let place = at(&folder, &folder)?;
        let far_end = Some(start_far_end(own_policy(policy, &place)?, place, link)?);
        Ok(Self { cwd: root.join(&copy.cwd), root, far_end, _lock })
    }

    /// Where the command runs, once the files are there.
    pub fn place(&self) -> Result<Place> {
        at(&self.root, &self.cwd)
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.far_end.take().map(JoinHandle::join);
    }
}

/// The workspace is `root`, whatever repository lies around it or within.
fn at(root: &Path, cwd: &Path) -> Result<Place> {
    let place = Place::find(Some(cwd))?;
    ensure!(
        place.cwd.starts_with(root),
        "cannot run in {}: it leads out of the copy",
        cwd.display()
    );
    let caller = host::Caller { is_copy: true, ..place.caller };
    Ok(Place { workspace: Some(root.into()), caller, ..place })
}

/// The default profile, in a sandbox even where the command has none.
fn own_policy(commands: &Policy, place: &Place) -> Result<Policy> {
    let settings = vec![("read", Setting::Read(Grant::literal(std::env::current_exe()?)))];
    let backend = commands.routing.backend.as_ref().map(|named| named.value);
    let backend = backend.filter(|backend| *backend != Backend::Direct);
    let overrides =
        Overrides { profile: Some("default".into()), settings, backend, ..Overrides::default() };
    let mut policy = profile::resolve(&overrides, place)?.policy;
    // An administrator's scan and timeout are for the user's commands, and this one is sbx's own.
    policy.level.value = Level::Sandbox;
    policy.commands = Default::default();
    policy.limits.timeout = Some(Sourced::new(None, Origin::Unset));
    Ok(policy)
}

fn start_far_end(policy: Policy, place: Place, link: &Link) -> Result<JoinHandle<()>> {
    let ((stdin, feed), (source, stdout)) = (io::pipe()?, io::pipe()?);
    let ((complaints, stderr), (control, never_used)) = (io::pipe()?, io::pipe()?);
    link.drain(Stream::FilesOut, feed, || {});
    link.pour(Stream::FilesBack, source);
    let mut last_word = Wire::new(io::empty(), stdout.try_clone()?);
    let program = std::env::current_exe()?.into();
    Ok(thread::spawn(move || {
        let _open = never_used;
        let request = Request {
            subject: Subject::Argv(vec![
                program,
                "serve".into(),
                "--files".into(),
                VERSION.to_string().into(),
            ]),
            task: None,
            approval: &Approval::default(),
            keep_fds: Vec::new(),
            staging: Staging::Off,
            explain: false,
            wiring: Wiring {
                input: Input::Pipe(stdin),
                output: Output::Pipes { stdout, stderr },
                control: Control::Pipe(control),
                detached: true,
            },
            notify: &|_| {},
        };
        let report = run::run(request, &policy, &place);
        if !report.success {
            let mut said = Vec::new();
            let _ = rustix::io::ioctl_fionbio(&complaints, true);
            let _ = complaints.take(4096).read_to_end(&mut said);
            let cause = report.error.unwrap_or(format!("status {}", report.exit_code));
            let cause = format!(
                "the transfer's sandbox failed: {cause}\n{}",
                String::from_utf8_lossy(&said)
            );
            let _ = last_word.send(&ToNear::Failed(cause.trim_end().into()));
        }
    }))
}
