//! The words for each notice.

use std::collections::BTreeSet;
use std::path::Path;

#[cfg(unix)]
use super::git_config;
use super::leftovers;
use crate::changes::RunsLater;
use crate::host::Dirs;
use crate::notice::{Cache, Home, Named, Notice, Protected};
use crate::output::message;
use crate::policy::units::format_duration;
use crate::policy::{ASK_PATIENCE, PortMap, UserGrant};
use crate::profile::{LeftOut, Outer, Overruled, Resolved};
use crate::registries::{PassedOver, Remark};
use crate::secrets::Redactor;

pub fn line(notice: &Notice, dirs: &Dirs) -> String {
    let words = words(notice, dirs);
    match notice {
        // It is a list, and has quoted its own names.
        Notice::Staged(Some(_)) => message::lines(&words),
        _ => message::line(&words),
    }
}

fn words(notice: &Notice, dirs: &Dirs) -> String {
    let clause = |weaker: &Option<String>| match weaker {
        Some(what) => format!(", where {what}"),
        None => String::new(),
    };
    match notice {
        Notice::FellBack { fault, backend, weaker } => {
            format!("{fault}. Using {backend}{}", clause(weaker))
        }
        Notice::UsesLandlock if crate::host::is_in_sandbox() => {
            "this run is inside another sbx. Using landlock, which is weaker".into()
        }
        Notice::UsesLandlock => {
            "bwrap does not work here. Using landlock, which is weaker; see `sbx doctor`".into()
        }
        Notice::LevelOne { origin, weaker } => format!("level 1 ({origin}){}", clause(weaker)),
        Notice::NoWorkspace { cwd } => format!(
            "no workspace: {} is too wide to be one; run from a project's folder, or pass -C DIR",
            cwd.display()
        ),
        Notice::Registry(remark) => of_registry(remark),
        Notice::KeepsTrying(refusal) => refusal.clone(),
        Notice::Asks { question, grantee } => format!(
            "a connection to {question} waits {} for your answer; in another terminal, allow it \
             with `{}`, and add --once for this run alone",
            format_duration(ASK_PATIENCE),
            grantee.command(&UserGrant::Host(question.clone())),
        ),
        Notice::CannotPublish { ports: PortMap { from, to }, cause } => format!(
            "the server on port {to} cannot be reached from outside, since port {from} of the host \
             cannot be had ({cause}); choose another with --publish PORT:{to}"
        ),
        Notice::Listens { port, shim: Some(grantee) } => format!(
            "the command listens on port {port} of the sandbox's own network; to reach it from \
             here, run `{}` in another terminal",
            grantee.command(&UserGrant::Publish(PortMap { from: *port, to: *port }))
        ),
        Notice::Listens { port, shim: None } => format!(
            "the command listens on port {port} of the sandbox's own network; to reach it from \
             here, add --publish {port}"
        ),
        Notice::PathDoesNotAnswer { folder } => format!(
            "waiting for {}, which is on PATH and does not answer; if its mount is dead, take it \
             off PATH",
            crate::output::terminal::escape(&folder.to_string_lossy())
        ),
        Notice::TypedLineUnread => {
            "a line that you typed went to the command, which did not read it; type it again".into()
        }
        Notice::ExplainCannotRead(cause) => format!(
            "--explain could not read the calls of a process, so its denials are left out: {cause}"
        ),
        Notice::ExplainIsPartial => {
            "too many calls failed for --explain to keep; the later ones are left out".into()
        }
        Notice::Named { name, event } => named(name, event),
        Notice::Protected { path, event } => protected(path, event),
        #[cfg(unix)]
        Notice::GitConfig { path, event } => git_config::line(path, event),
        Notice::HooksNotSet { folder, command } => format!(
            "git's hooks in {} are protected, so the command's change to them is not kept; if you \
             trust the project's packages, set them outside the sandbox with: {command}",
            folder.display()
        ),
        Notice::Cache { path, event: Cache::NotKept(error) } => format!(
            "cannot keep the downloads of the stage in {}: {error}; the next install fetches them again",
            path.display()
        ),
        Notice::GitLoginReadable { path, backend } => format!(
            "{} holds a login, and the command can read it: {backend} cannot put a copy in that \
             file's place here; move the login to a credential helper",
            path.display()
        ),
        Notice::WorkTreeNotMarked { error } => format!(
            "a new work tree is hidden ({error}); do not run `git worktree prune` in the sandbox"
        ),
        Notice::Home { name, path, event } => home(name, path, event),
        Notice::Cache { path, event: Cache::Emptied { limit } } => format!(
            "this workspace's cache passed its limit of {} GiB, so {} was emptied",
            limit >> 30,
            path.display()
        ),
        Notice::Cache { path, event: Cache::NotTrimmed(error) } => {
            format!("cannot trim the cache {}: {error}", path.display())
        }
        Notice::Leftovers(event) => leftovers::line(event, dirs),
        Notice::IdsNotApart(cause) => format!(
            "sbx cannot choose the sandbox's process ids ({cause}), so a lock file of a process \
             outside looks stale inside; sbx says this once for each workspace"
        ),
        Notice::Unwatched(cause) => format!(
            "sbx cannot watch this command's system calls ({cause}). So it keeps no original of a \
             file that is moved to a private folder, git may fail to save its config, and a process \
             outside looks dead; sbx says this once for each workspace"
        ),
        Notice::Staged(Some(summary)) => summary.to_string(),
        #[cfg(target_os = "linux")]
        Notice::Checkpoint(event) => super::checkpoints::line(event),
        Notice::Staged(None) => "nothing changed, so nothing is staged".into(),
        Notice::RunsLater(files) => runs_later(files),
        Notice::AgentFileLeftOut { path, is_too_large: true } => {
            format!("{} is not copied in: there is too much", path.display())
        }
        Notice::AgentFileLeftOut { path, .. } => {
            format!("cannot read {}, so it is not copied in", path.display())
        }
        Notice::SettingsUnreadable { path, why, keeps_scripts_off } => {
            let why = match why {
                crate::notice::Unreadable::Syntax => "its syntax is wrong",
                crate::notice::Unreadable::UntrustedLink => {
                    "it is a symlink that a command could have made"
                }
                crate::notice::Unreadable::Failed(error) => error,
            };
            let scripts = if *keeps_scripts_off { ", and install scripts are off" } else { "" };
            format!(
                "cannot read {}: {why}; its settings are not copied in{scripts}",
                path.display()
            )
        }
        Notice::AuthorityHoldsKey(path) => format!(
            "{} holds a private key, so the sandbox hides it and TLS may fail; keep the \
             certificates in a file of their own",
            path.display()
        ),
        Notice::ProfileOverruled(overruled) => overruled.line(),
        Notice::Killed(names) => format!(
            "{} did not end in time after TERM, so sbx sent KILL; what was being saved may be \
             incomplete",
            Vec::from_iter(BTreeSet::from_iter(names.iter().map(String::as_str))).join(", ")
        ),
        Notice::ProfileUnsettled(error) => {
            format!("{error}; an edit that loosens the profile may need `sbx profile trust`")
        }
        Notice::RepositoryUnknown(path) => format!(
            "sbx cannot read all that says whether {} holds a git repository and what that runs, \
             so it is read-only; `chmod -R u+rwX` on it may cure that",
            path.display()
        ),
        Notice::RepositoriesUnsearched(path) => format!(
            "the workspace is too large for sbx to find and protect every git repository in it, \
             and it stopped in {}; run from one project's folder, or pass --read PATH",
            path.display()
        ),
        Notice::HooksUnknown(path) => format!(
            "{} cannot be read, so sbx cannot tell where git's hooks are and keeps everything \
             read-only; `chmod u+rwX` on it cures that",
            path.display()
        ),
        Notice::EnvFilesHidden(paths) => {
            let home = dirs.home.as_deref().unwrap_or("/".as_ref());
            format!(
                "hidden from the agent: {}; to show one, add --read {}",
                leftovers::some_of(paths, home),
                leftovers::some_of(&paths[..paths.len().min(1)], home)
            )
        }
        Notice::HiddenFromNow { path, rule } => {
            format!("{} is new, and is hidden from now on: {rule}", path.display())
        }
        Notice::NotHidden { path } => format!(
            "{} is new and must be hidden, which landlock cannot do during a run, so sbx has ended \
             all that ran in the sandbox",
            path.display()
        ),
        Notice::CannotHide(error) => format!("cannot look for new files to hide: {error}"),
        Notice::HidesNothing { rule, folder } => {
            format!("{rule} hides nothing: there is no folder {}", folder.display())
        }
        Notice::SocketsUnknown { error } => format!(
            "cannot read /proc/net/unix ({error}), so a socket of the host that lies in a granted \
             folder is not hidden; --hide PATH hides one"
        ),
    }
}

fn of_registry(remark: &Remark) -> String {
    match remark {
        Remark::Empty(group) => format!(
            "{group} has no host: none of your own settings that sbx can read names a registry, and \
             no tool outside this sandbox's reach tells its default; allow the host by its name"
        ),
        Remark::LoginWithheld(group, host) => format!(
            "your login for {host} is not used: no tool of {group} outside this sandbox's reach \
             tells whether that is its public registry; use --secret NAME@{host}"
        ),
        Remark::PassedOver(group, PassedOver::File(path)) => format!(
            "{group} takes no registry or login from {}, since this sandbox can write that file; \
             allow the host by its name",
            crate::output::terminal::escape(&path.to_string_lossy())
        ),
        Remark::PassedOver(group, PassedOver::Variable(name)) => format!(
            "{group} does not use ${name}, which your settings name, since a package manager's \
             script may have it from the checkout; start sbx outside the script"
        ),
        Remark::Bypassed(group, port) => format!(
            "--connect {port} leads straight to your registry, so {group} neither adds your login \
             nor stops an upload there; the group alone reaches it"
        ),
        Remark::OfCheckout(group, named) => format!(
            "the checkout names the registry {host} ({}), and {group} takes only those of your own \
             settings; if you trust it, allow it with --allow-host {host}",
            named.source,
            host = named.url.rule()
        ),
    }
}

/// What `--ask` puts on a terminal.
pub fn question(about: &crate::policy::HostRule) -> String {
    let what = if about.group().is_some() { "downloads from" } else { "a connection to" };
    message::line(&format!("allow {what} {about}? [o]nce, [a]lways here, or [n]o:"))
}

/// What every run under a profile must tell the user.
pub fn of_profile(resolved: &Resolved) -> Vec<String> {
    let Resolved { overruled, outer, left_out, beyond_outer, .. } = resolved;
    let mut lines = Vec::from_iter(overruled.as_ref().map(Overruled::line));
    lines.extend(outer.iter().map(outer_profile));
    for LeftOut { whose, keys } in left_out {
        lines.push(match keys {
            Some(keys) => {
                format!("--profile default leaves out the {} of {whose}", keys.join(", "))
            }
            None => format!("--profile default leaves out {whose}, which cannot be read"),
        });
    }
    if let Some(first) = beyond_outer.first() {
        lines.push(format!(
            "this runs inside another sbx, which may not allow {first}{}; give that to the outer run",
            if beyond_outer.len() > 1 { " and more" } else { "" }
        ));
    }
    lines.iter().map(|line| message::line(line)).collect()
}

fn outer_profile(outer: &Outer) -> String {
    match outer {
        Outer::Restricts { folder, workspace, keys } => format!(
            "the profile of {} {}, and does not apply here because {} has its own .git; repeat its \
             rules in an sbx.toml here, or choose a profile with --profile",
            folder.display(),
            keys.as_ref()
                .map_or("cannot be read".into(), |it| format!("restricts {}", it.join(", "))),
            workspace.display()
        ),
        Outer::CannotLook { above, error } => {
            format!("cannot look for a profile above {}: {error}", above.display())
        }
    }
}

fn runs_later(files: &[RunsLater]) -> String {
    const MOST_OTHERS: usize = 5;
    let Some((RunsLater { path, when }, others)) = files.split_first() else {
        return String::new();
    };
    let mut names: Vec<_> = others.iter().take(MOST_OTHERS).map(|one| one.path.clone()).collect();
    if others.len() > MOST_OTHERS {
        names.push(format!("{} more", others.len() - MOST_OTHERS));
    }
    let also =
        if names.is_empty() { String::new() } else { format!(" (and {})", names.join(", ")) };
    format!("{path}{also} changed during the run: {when}; read it first")
}

fn named(name: &str, event: &Named) -> String {
    match event {
        Named::LacksGrant(grant) => format!(
            "the sandbox {name} was running when you allowed {grant}, and lacks it; `sbx stop {name}` \
             lets it start anew"
        ),
        Named::SourceReplaced(_) | Named::OtherBuild => {
            format!("{}, so it starts anew", why_outdated(name, event))
        }
        Named::WasKilled => format!(
            "the sandbox {name} was killed, or the machine shut down, so it starts with empty \
             private folders"
        ),
        Named::SaidAtItsEnd(line) => format!("when {name} last ended: {line}"),
        Named::UsesLandlock => {
            format!(
                "the sandbox {name} was started with landlock, which is weaker; see `sbx doctor`"
            )
        }
        Named::HoldsChanges => format!(
            "the changes of all commands in {name} are held, and staged by `sbx stop {name}`"
        ),
        Named::MayBeStale(error) => format!(
            "the sandbox {name} may not show what was edited outside since it started ({error}); \
             `sbx stop {name}` cures that"
        ),
        Named::LacksTool(folder) => format!(
            "{} came on PATH after the sandbox {name} started, and is not in it; `sbx stop {name}` \
             cures that",
            folder.display()
        ),
        Named::OverLimit(key) => {
            format!("the sandbox {name} went over its `{key}` limit, and was stopped")
        }
        Named::Stopped => format!("the sandbox {name} was stopped"),
        Named::Unsettled => format!(
            "the command has ended, but the sandbox {name} does not answer, so nothing is known of \
             what it left; `sbx stop {name}` says that"
        ),
        Named::Ended => format!("the sandbox {name} has ended"),
        Named::CannotProtect(error) => error.clone(),
    }
}

/// Why a named sandbox takes no more commands.
pub fn why_outdated(name: &str, event: &Named) -> String {
    match event {
        Named::SourceReplaced(path) => {
            format!("{} has been replaced since the sandbox {name} started", path.display())
        }
        _ => format!("another build of sbx started the sandbox {name}"),
    }
}

fn protected(file: &Path, event: &Protected) -> String {
    let path = file.display();
    match event {
        Protected::PutBack => {
            format!("{path} is protected and was removed during the run; it has been put back")
        }
        Protected::EntriesPutBack(names) => {
            let names: Vec<_> = names.iter().map(|name| name.to_string_lossy()).collect();
            format!(
                "{path} is protected, so what was removed from it during the run has been put back: \
                 {}; if that was you, remove it again once the sandbox has ended",
                names.join(", ")
            )
        }
        Protected::SetAside(aside) => format!(
            "{path} is protected; what was put there during the run is now {}; if that was you, \
             read it and move it back once the sandbox has ended",
            aside.display()
        ),
        #[cfg(unix)]
        Protected::KeysTakenBack { changes, aside } => format!(
            "a change to {path} is taken back, as the command may have made it and it could run a \
             program or redirect a push; the file with it is now {}; if that was you, run this \
             once the sandbox has ended: {}",
            aside.display(),
            git_config::script(file, changes)
        ),
        Protected::PushesTo(address) => format!(
            "{path} changed during the run, and `git push` now goes to {}; if that was not you, \
             change it back",
            Redactor::default().argv(&[&*String::from_utf8_lossy(address)])
        ),
        Protected::Planted(aside) => format!(
            "{path} is protected, as it gives git other hooks and another place for your commits; \
             what was put there is now {}, and sbx has ended all that ran in the sandbox",
            aside.display()
        ),
        Protected::PlantedEarlier(aside) => format!(
            "{path} gave git other hooks and another place for your commits, and an earlier run \
             may have left it; it is now {}; if it is yours, move it back and add --read {path}",
            aside.display()
        ),
        Protected::KeepsChanging => format!(
            "{path} is protected and was changed again and again, so sbx has ended all that ran in \
             the sandbox; if the command is meant to change it, add --write {path}"
        ),
        Protected::NotPutBack(error) => {
            format!("{path} is protected and changed during the run; look at it now: {error}")
        }
        Protected::Replaced => format!(
            "{path} was replaced during the run, and the command may then have written it; look at \
             it before you use it"
        ),
        Protected::LeftOpen => {
            format!("{path} was replaced from outside, and was then open to the command")
        }
        Protected::HookScriptChanged => {
            format!("{path} changed, and a git hook runs it; read it before you next use git")
        }
        Protected::Changed => format!("{path} changed during the run; read it before you use it"),
    }
}

fn home(name: &str, path: &Path, event: &Home) -> String {
    let path = path.display();
    match event {
        Home::NotLinked(error) => format!("cannot link ~/{path} in the home {name}: {error}"),
        Home::NotCopied(error) => format!("cannot copy in ~/{path} in the home {name}: {error}"),
        Home::NotUpdated(error) => format!("cannot update ~/{path} in the home {name}: {error}"),
        Home::SetAside(new) => format!(
            "~/{path} in the home {name} was in a mount's way, and is now ~/{}",
            new.display()
        ),
    }
}
