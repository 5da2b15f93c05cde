//! The checkpoints around one command. They are taken by the process that asks for the command, so
//! they are the same for each backend and in a named sandbox.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::caller::Messages;
use super::{Record, Report, Request, Staging};
use crate::audit::Outcome;
use crate::checkpoints::{LeftOut, Recorder, Why};
use crate::host::{Place, is_in_sandbox};
use crate::notice::{Checkpoint, Notice};
use crate::policy::{Access, Checkpoints, Policy};
use crate::scan::{ProgramCall, Rule, Source, Subject};
use crate::secrets::Redactor;
use crate::service::check::Judged;
use crate::service::rewind;
use crate::verdict::ApprovedBy;

/// Whether the command could change the user's own files in the workspace.
fn can_do_harm(policy: &Policy, place: &Place, staging: Staging) -> bool {
    let files = &policy.filesystem;
    staging == Staging::Off
        && place.workspace.is_some()
        && !place.caller.is_copy
        && (files.workspace.value == Access::Write || !files.write.is_empty())
}

/// The rules of the findings that ask about a loss of files or history.
fn losses(judged: &Judged) -> impl Iterator<Item = &Rule> {
    let findings = judged.verdict.findings.iter().zip(&judged.hits);
    let asked = findings.filter(|(finding, _)| finding.asks()).map(|(_, hit)| hit.rule);
    asked.filter(|rule| rule.is_loss_in_workspace())
}

fn is_taken_for_a_loss(judged: &Judged, policy: &Policy) -> bool {
    losses(judged).next().is_some()
        && policy.filesystem.checkpoint.value() != Some(Checkpoints::Off)
        && !is_in_sandbox()
}

/// Whether a finding asks about a loss, and the checkpoint that is taken for it would cover that.
pub fn covers_a_loss(judged: &Judged, policy: &Policy, place: &Place, staging: Staging) -> bool {
    is_taken_for_a_loss(judged, policy)
        && can_do_harm(policy, place, staging)
        && stays_in_own_work_tree(judged, place.base())
}

/// Whether each folder that the command works in or names is the workspace's own. One in another
/// repository or work tree below it may not be covered. In doubt it is not.
fn stays_in_own_work_tree(judged: &Judged, workspace: &Path) -> bool {
    let is_own = |folder: &Path| {
        let Ok(real) = folder.canonicalize() else { return false };
        let mut between = real.ancestors().take_while(|it| *it != workspace);
        real.starts_with(workspace) && !between.any(|it| it.join(".git").symlink_metadata().is_ok())
    };
    let stays = |call: &ProgramCall| {
        let Some(folder) = call.folder() else { return false };
        let mut named = call.args.iter().map(|word| folder.join(word)).filter(|it| it.is_dir());
        is_own(&folder) && named.all(|it| is_own(&it))
    };
    let redirects_git = |source: &Source| {
        ["GIT_DIR", "GIT_WORK_TREE"].iter().any(|variable| source.text.contains(variable))
    };
    judged.calls.iter().all(stays) && !judged.sources.iter().any(redirects_git)
}

/// Runs `execute` between the checkpoints that the policy or the verdict asks for, if any.
pub fn around(
    request: Request,
    judged: &Judged,
    record: &mut Record,
    messages: &Messages,
    execute: impl FnOnce(Request, &mut Record) -> Report,
) -> Report {
    let Record { policy, place, .. } = *record;
    let interval = match policy.filesystem.checkpoint.value() {
        _ if !can_do_harm(policy, place, request.staging) => return execute(request, record),
        Some(Checkpoints::Every(interval)) => Some(interval),
        Some(Checkpoints::Once) => None,
        _ if is_taken_for_a_loss(judged, policy) => None,
        _ => return execute(request, record),
    };
    let tell = |event| messages.tell(Notice::Checkpoint(event));
    // Whoever answered the question was told that this can be taken back.
    let was_promised = judged.can_be_rewound && record.approved_by == Some(ApprovedBy::Prompt);
    let refuse = || {
        let id = &judged.verdict.scan_id;
        Report::refused(format!(
            "nothing ran, since it could not all be taken back; to run it anyway, add --approve {id}"
        ))
    };
    let mut redactor = Redactor::seeking(&record.secrets);
    let label = match &request.subject {
        Subject::Argv(argv) => redactor.argv(argv),
        Subject::Shell(text) => redactor.command(&text.to_string_lossy()),
        _ => String::new(),
    };
    let mut recorder = match rewind::begin_recording(policy, place, label) {
        Ok(Some(recorder)) => recorder,
        Ok(None) => return execute(request, record),
        Err(error) => {
            tell(Checkpoint::NotMade(format!("{error:#}")));
            return if was_promised { refuse() } else { execute(request, record) };
        }
    };
    let left_out = surprises(&recorder);
    if !left_out.is_empty() {
        tell(Checkpoint::LeftOut(left_out.clone()));
        let may_be_lost =
            |why: &Why| why.is_surprising() || losses(judged).any(Rule::is_loss_of_all);
        if was_promised && left_out.keys().any(may_be_lost) {
            let _ = recorder.withdraw();
            return refuse();
        }
    }

    let (mut report, meanwhile) =
        at_intervals(&mut recorder, interval, || execute(request, record));
    let ended = recorder.end();
    let has_not_started = matches!(report.outcome, Outcome::Refused | Outcome::Error);
    if has_not_started && ended.as_ref().is_ok_and(|changed| *changed == Default::default()) {
        // If it stays, it is one more run that changed nothing.
        let _ = recorder.withdraw();
        return report;
    }
    report.checkpoint = Some(recorder.id().into());
    if let Some(error) = meanwhile.as_ref().err().or(ended.as_ref().err()) {
        tell(Checkpoint::LaterFailed(format!("{error:#}")));
    }
    let mut more = surprises(&recorder);
    for (why, paths) in &mut more {
        paths.retain(|path| left_out.get(why).is_none_or(|told| !told.contains(path)));
    }
    // What the command made unreadable, it may have meant to. A full store is news, and so is a new work tree.
    more.retain(|why, paths| matches!(why, Why::NoRoom | Why::OtherWorkTree) && !paths.is_empty());
    if !more.is_empty() {
        tell(Checkpoint::LeftOut(more));
    }
    if let Ok(changed) = ended
        && changed.files() > 0
        && policy.process.agent.is_some()
    {
        tell(Checkpoint::Changed(changed.files()));
    }
    report
}

fn surprises(recorder: &Recorder) -> LeftOut {
    let mut left_out = recorder.left_out();
    left_out.retain(|why, _| why.is_surprising() || *why == Why::OtherWorkTree);
    left_out
}

/// Calls `work`, and meanwhile takes a checkpoint at each `interval`. Returns the first failure too.
fn at_intervals<T>(
    recorder: &mut Recorder,
    interval: Option<Duration>,
    work: impl FnOnce() -> T,
) -> (T, Result<()>) {
    let Some(interval) = interval else { return (work(), Ok(())) };
    let (stop, stopped) = mpsc::channel::<()>();
    let record = move || {
        // Signals are for the command.
        crate::sys::signals::Mask::of(1..32).block();
        let mut result = Ok(());
        while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            result = result.and(recorder.take_another());
        }
        result
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, record);
        let done = work();
        drop(stop);
        let result = match thread.map(|thread| thread.join()) {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(anyhow!("its thread failed")),
            Err(error) => Err(error).context("cannot start a thread"),
        };
        (done, result)
    })
}
