//! Runs `true` on each backend, and asks bwrap about itself.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow};
use wait_timeout::ChildExt;

use super::{Bubblewrap, Enforcement, Examination, Status};
use crate::host::Place;
use crate::plan::{Limits, Plan};
use crate::policy::{Backend, Policy};
use crate::sandbox;
use crate::sandbox::backend::{self, Cure, Fault, FaultKind, bwrap};
use crate::sandbox::cgroup::Cgroup;
use crate::sandbox::kernel::Landlock;
use crate::sandbox::supervisor::{Interrupts, Job, Launch, Streams};
use crate::service::run::Report;
use crate::service::run::session::{self, Session, Unopened};
use crate::verdict::matrix::{Capability, enforces};

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_OUTPUT: usize = 32 << 10;

const CANNOT_JOIN: &str = "sbx cannot mount in its namespaces: git's config is read-only, and a \
                           protected file that is replaced from outside stays open until the run ends";

/// The options that came after bubblewrap 0.6.1, the oldest that sbx takes.
const FEATURES: [&str; 5] = ["size", "disable-userns", "argv0", "bind-fd", "overlay"];

pub fn try_backends(examination: &mut Examination, policy: &Policy, place: &Place) {
    let plan = crate::service::plan::plain(policy, place).map_err(Fault::from);
    let program = bwrap::find(policy, place).ok();
    examination.bwrap = program.as_deref().map(about_bwrap);
    examination.landlock_abi = Some(Landlock::of_kernel().abi);
    examination.limits = Some(match Cgroup::try_out() {
        Ok(path) => Enforcement::Cgroup { path: path.display().to_string() },
        Err(error) => Enforcement::Watchdog { cause: format!("{error:#}") },
    });

    for trial in &mut examination.backends {
        let Some(backend) = Backend::ALL.into_iter().find(|one| one.name() == trial.name) else {
            continue;
        };
        let fault = match plan.as_ref().map_err(Fault::clone).and_then(|plan| run(plan, backend)) {
            Ok(from_outside) => {
                trial.status = Status::Works;
                trial.weaker =
                    weaker(backend, examination.bwrap.as_ref().filter(|_| !from_outside));
                trial.weaker.extend((!from_outside).then(|| CANNOT_JOIN.into()));
                continue;
            }
            Err(fault) => fault,
        };
        if matches!(fault.cure, Cure::AppArmorProfile) {
            examination.apparmor_profile = program.as_deref().map(apparmor_profile);
        }
        let is_unfit = fault.kind == FaultKind::CannotEnforce;
        trial.status = if is_unfit { Status::Unfit } else { Status::Fails };
        // A run's cure for the unknown is to come here.
        trial.cure = match fault.cure {
            Cure::Doctor => Some("reinstall bubblewrap, or name another with --bwrap PATH".into()),
            cure => cure.words().map(Into::into),
        };
        trial.cause = Some(fault.cause);
    }
}

/// Says whether sbx could make mounts from outside, where it had any to make.
fn run(plan: &Plan, backend: Backend) -> Result<bool, Fault> {
    let streams =
        File::open("/dev/null").and_then(|null| Streams::captured(Some(null.into()), MAX_OUTPUT));
    let mut streams = streams.context("cannot set the streams up")?;
    let limits = Limits { timeout: Some(PATIENCE), ..Limits::of(&plan.policy, true) };
    let launch = Launch {
        explains: false,
        backend,
        detached: true,
        from_outside: true,
        lasting: None,
        streams: streams.for_command(),
    };
    let last =
        |mut faults: Vec<Fault>| faults.pop().unwrap_or(anyhow!("it was interrupted").into());
    let mut session = Session::trial(plan.clone(), launch).map_err(last)?;
    let command = session::Command { argv: vec!["true".into()], limits, ..Default::default() };
    let mut running = session.admit(command, None)?;
    let mut interrupts = Interrupts::None;
    session.wait_until_open(&mut interrupts).map_err(|reason| match reason {
        Unopened::Faults(faults) => last(faults),
        Unopened::Interrupted(_) => last(Vec::new()),
    })?;
    let spec = session.spec(&mut running)?;
    let network = &plan.policy.network;
    let mut job = Job::new(spec, &[], true, &mut streams, &mut interrupts, network, &drop);
    let ending = session.run(&mut job, &mut running, &mut drop)?;
    drop(job);
    session.settle(running, ending.clone(), None);
    let from_outside = session.launched().from_outside;
    session.close(&mut Report::default());
    let how = match ending.status {
        sandbox::Status::Exited(0) => return Ok(from_outside),
        sandbox::Status::Exited(code) => format!("exited with {code}"),
        sandbox::Status::Signaled(signal) => format!("died of signal {signal}"),
        sandbox::Status::NotExecuted(errno) => {
            format!("did not start: {}", std::io::Error::from_raw_os_error(errno))
        }
    };
    let cause = format!("in {backend}, `true` {how} {}", streams.evidence().unwrap_or_default());
    let cure = "check the profile's grants and limits, or compare with `-p default`";
    Err(Fault::new(FaultKind::Request, cause.trim_end(), cure))
}

/// `program` is given if it must mount the overlays itself.
fn weaker(backend: Backend, program: Option<&Bubblewrap>) -> Vec<String> {
    let lacks_overlay = program.is_some_and(|about| !about.features.iter().any(|f| f == "overlay"));
    let cannot_stage = lacks_overlay && enforces(backend, Capability::Stage);
    let sandboxer = backend::sandboxer(backend);
    let gaps = sandboxer
        .gaps()
        .into_iter()
        .chain(cannot_stage.then_some("--stage takes bubblewrap 0.11 or later"));
    sandboxer.weaker().into_iter().chain(gaps.map(Into::into)).collect()
}

/// Features are read from the help, since distributions backport them.
fn about_bwrap(program: &Path) -> Bubblewrap {
    let version = output(program, "--version")
        .and_then(|text| Some(text.trim().strip_prefix("bubblewrap ")?.to_owned()));
    let help = version.as_ref().and_then(|_| output(program, "--help")).unwrap_or_default();
    let is_listed =
        |name: &&str| help.split_whitespace().any(|word| word.strip_prefix("--") == Some(name));
    let features = FEATURES.into_iter().filter(is_listed).map(Into::into).collect();
    Bubblewrap { path: program.display().to_string(), version, features }
}

fn output(program: &Path, option: &str) -> Option<String> {
    let mut command = Command::new(program);
    command.arg(option).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child =
        std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn().ok()?;
    if child.wait_timeout(PATIENCE).ok().flatten().is_none() {
        crate::sys::signals::send(-(child.id() as i32), libc::SIGKILL);
        let _ = child.wait();
    }
    let (pipe, mut bytes) = (child.stdout.take()?, Vec::new());
    rustix::io::ioctl_fionbio(&pipe, true).ok()?;
    let _ = pipe.take(MAX_OUTPUT as u64).read_to_end(&mut bytes);
    String::from_utf8(bytes).ok()
}

/// It confines nothing, and only lets this one program make user namespaces.
fn apparmor_profile(program: &Path) -> String {
    let real = program.canonicalize().unwrap_or(program.into());
    format!(
        "abi <abi/4.0>,\ninclude <tunables/global>\n\
         profile sbx-bwrap {real:?} flags=(unconfined) {{\n  userns,\n}}\n"
    )
}
