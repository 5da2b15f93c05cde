//! The files that the policy hides, with the copies that editors leave beside them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::glob;
use super::inputs::{Inputs, cannot_read};
use super::protector::{Found, Protector};
use crate::host::look::FileKind;
use crate::host::resolve::resolve;
use crate::notice::Notice;
use crate::plan::{Cause, Reason};
use crate::policy::{Access, Agent, Excess, Origin, PathSpec, SecretSource, Sourced};

/// What is hidden by name, whether it exists or not.
type Named = BTreeMap<PathBuf, Cause>;

/// What editors put before and after a file's name: vim, Emacs, nano, Kate, JetBrains, and
/// `sed -i` and `patch` by custom.
#[rustfmt::skip]
const AROUND_A_COPY: &[(&str, &str)] = &[
    ("", "~"), ("#", "#"), ("", ".save"), (".", ".un~"), (".", ".kate-swp"), (".", ".swp"),
    ("", ".swp"), ("", "___jb_tmp___"), ("", "___jb_old___"), ("", ".bak"), ("", ".orig"),
];

pub fn all(protector: &mut Protector) -> Result<()> {
    let mut named = Named::new();
    hide_secret_files(protector, &mut named)?;
    hide_what_the_policy_names(protector, &mut named)?;
    hide_editors_copies(protector, &named)?;
    hide_env_files(protector, &named)
}

fn hide_secret_files(protector: &mut Protector, named: &mut Named) -> Result<()> {
    let inputs = protector.inputs;
    for Sourced { value: secret, origin } in &inputs.policy.network.secrets {
        if let SecretSource::File(file) = &secret.source {
            let rule = format!("the file of the secret {} is hidden", secret.name);
            let cause = Cause::asked(Reason::Hidden, rule, origin);
            let path = inputs.absolute(file).context(cause.clone())?;
            protector.hide(&path, cause.clone(), false)?;
            named.insert(path, cause);
        }
    }
    Ok(())
}

fn hide_what_the_policy_names(protector: &mut Protector, all: &mut Named) -> Result<()> {
    let inputs = protector.inputs;
    let secret_files = all.clone();
    for Sourced { value: spec, origin } in &inputs.policy.filesystem.hide {
        let cause = |reason| Cause::asked(reason, format!("hide {spec}"), origin);
        let named = inputs.absolute(spec).with_context(|| cause(Reason::Hidden))?;
        let matched = glob::matches(inputs, spec).with_context(|| cause(Reason::Hidden))?;
        let cause = cause(if matched.is_some() { Reason::HiddenByGlob } else { Reason::Hidden });
        // A file may come and go, but a flag that names a missing folder is more likely a slip.
        if matched.is_none()
            && matches!(origin, Origin::Flag(_))
            && let Some(Ok(folder)) = named.parent().map(|folder| resolve(inputs.host, folder))
            && folder.kind.is_none()
        {
            let notice = Notice::HidesNothing { rule: cause.to_string(), folder: folder.path };
            protector.added.notices.push(notice);
        }
        for path in matched.into_iter().flatten().chain([named]) {
            if origin.is_admin() {
                refuse_secrets_in(&path, &cause, &secret_files, inputs)?;
            }
            protector.hide(&path, cause.clone(), false).with_context(|| cause.clone())?;
            all.insert(path, cause.clone());
        }
    }
    Ok(())
}

/// The proxy would send such a file to a host that a profile chooses.
fn refuse_secrets_in(
    hidden: &Path,
    by: &Cause,
    secret_files: &Named,
    inputs: &Inputs,
) -> Result<()> {
    for (file, cause) in secret_files {
        let real_hidden = resolve(inputs.host, hidden).map_or(hidden.into(), |found| found.path);
        if resolve(inputs.host, file)?.path.starts_with(real_hidden) {
            let asked = format!("{} as a secret", file.display());
            return Err(Excess::new(asked, &cause.origin, "hides it", &by.origin).into());
        }
    }
    Ok(())
}

fn hide_editors_copies(protector: &mut Protector, named: &Named) -> Result<()> {
    let mut by_folder: BTreeMap<PathBuf, BTreeMap<OsString, &Cause>> = BTreeMap::new();
    for (path, cause) in named {
        let Found::Path(found) = protector.find(path)? else { continue };
        // An editor that follows a link writes beside its target.
        for path in [path, &found.path].into_iter().filter(|_| !found.is_folder()) {
            if let (Some(folder), Some(name)) = (path.parent(), path.file_name()) {
                by_folder.entry(folder.into()).or_default().insert(name.into(), cause);
            }
        }
    }
    for (folder, hidden) in by_folder {
        let names = match protector.inputs.host.list(&folder) {
            Ok(names) => names.into_iter().map(|(name, _)| name).collect(),
            // In a folder that can be entered but not listed, a command could guess these too.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Vec::from_iter(hidden.keys().flat_map(|name| usual_copies(name)))
            }
            Err(error) => return Err(error).with_context(|| cannot_read(&folder)),
        };
        for name in names.iter().filter(|name| !hidden.contains_key(*name)) {
            if let Some(cause) = originals(name).iter().find_map(|it| hidden.get(it)) {
                let cause = Cause { reason: Reason::EditorsCopy, ..(*cause).clone() };
                protector.hide(&folder.join(name), cause, false)?;
            }
        }
    }
    Ok(())
}

fn usual_copies(name: &OsStr) -> impl Iterator<Item = OsString> {
    AROUND_A_COPY.iter().map(|(before, after)| {
        OsString::from_vec([before.as_bytes(), name.as_bytes(), after.as_bytes()].concat())
    })
}

/// The names of which `name` may be an editor's copy.
fn originals(name: &OsStr) -> Vec<OsString> {
    let name = name.as_bytes();
    let mut found = Vec::new();
    for (before, after) in AROUND_A_COPY {
        let inner = name.strip_prefix(before.as_bytes());
        found.extend(inner.and_then(|it| it.strip_suffix(after.as_bytes())));
    }
    if let Some(dot) = name.iter().rposition(|byte| *byte == b'.') {
        let stem = &name[..dot];
        let is_number = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
        match &name[dot + 1..] {
            // vim counts down from `swp`, and adds no dot to a name that starts with one.
            [b's', b'w', b'a'..=b'p'] if stem.starts_with(b".") => found.extend([stem, &stem[1..]]),
            [b'~', number @ .., b'~'] if is_number(number) => found.push(stem),
            number if is_number(number) => found.extend(stem.strip_suffix(b".save")),
            _ => {}
        }
    }
    found.into_iter().map(|name| OsStr::from_bytes(name).into()).collect()
}

/// A whole agent sends what it reads to its maker, and these files mostly hold secrets.
fn hide_env_files(protector: &mut Protector, hidden: &Named) -> Result<()> {
    let inputs = protector.inputs;
    let (Some(agent), Some(workspace)) = (&inputs.policy.process.agent, &inputs.place.workspace)
    else {
        return Ok(());
    };
    if inputs.policy.filesystem.workspace.value == Access::None {
        return Ok(());
    }
    let lifted = granted_by_the_user(inputs);
    let is_copy = |name: &OsStr| originals(name).iter().any(|it| Agent::is_env_file(it));
    let is_secret = |name: &OsStr| Agent::is_env_file(name) || is_copy(name);
    let is_candidate = |path: &Path| path.file_name().is_some_and(is_secret);
    let mut told = Vec::new();
    let found = glob::expand(inputs.host, workspace, "**/{.env*,..env*,#.env*}");
    for path in found.context("cannot look for .env files")? {
        let is_open = match protector.find(&path)? {
            // A virtual environment may have this name.
            Found::Path(found) if found.kind == Some(FileKind::File) => {
                is_candidate(&path) && !lifted.contains(&found.path)
            }
            // The search returns a folder only for its name, or if it cannot be listed.
            Found::Path(found) => {
                found.is_folder()
                    && inputs.host.list(&found.path).is_err()
                    && !lifted.contains(&found.path)
            }
            Found::Locked(_) => true,
            Found::Nothing => false,
        };
        // What a package ships is no secret of the user's, and a mask would keep npm from removing it.
        let is_shipped = path
            .strip_prefix(workspace)
            .is_ok_and(|it| it.iter().any(|part| part == "node_modules"));
        if is_open && !is_shipped && !hidden.contains_key(&path) {
            let shown = path.strip_prefix(&inputs.place.cwd).unwrap_or(&path);
            let rule = format!("hide {0}, which --read {0} lifts", shown.display());
            let is_copy = path.file_name().is_some_and(is_copy);
            let reason = if is_copy { Reason::EditorsCopy } else { Reason::EnvFile };
            protector.hide(&path, Cause::asked(reason, rule, &agent.origin), false)?;
            if !is_copy {
                told.push(shown.to_owned());
            }
        }
    }
    if !told.is_empty() {
        told.sort();
        protector.added.notices.push(Notice::EnvFilesHidden(told));
    }
    Ok(())
}

/// A grant in a file of the workspace does not count, since the agent could have written it.
fn granted_by_the_user(inputs: &Inputs) -> BTreeSet<PathBuf> {
    let is_users = |origin: &Origin| match origin {
        Origin::File { path, .. } => {
            let file = inputs.optional(&inputs.place.cwd.join(path));
            file.is_some_and(|file| !file.path.starts_with(inputs.place.base()))
        }
        _ => true,
    };
    let real = |source: &PathSpec| Some(inputs.optional(&inputs.absolute(source).ok()?)?.path);
    let filesystem = &inputs.policy.filesystem;
    let grants = filesystem.read.iter().chain(&filesystem.write);
    grants.filter(|it| is_users(&it.origin)).filter_map(|it| real(&it.value.source)).collect()
}

#[test]
fn an_editors_copy_leads_to_its_original_and_another_file_does_not() {
    let is_of = |copy: &str, name: &str| originals(copy.as_ref()).iter().any(|it| it == name);
    for copy in [".env.swp", ".env.swo", ".env~", "#.env#", ".env.save.1", ".env.~2~", "..env.un~"]
    {
        assert!(is_of(copy, ".env"), "{copy}");
    }
    assert!(is_of(".key.pem.swp", "key.pem"));
    for other in [".env.example", ".envrc", "env", ".env.1", ".env.swift"] {
        assert!(!is_of(other, ".env"), "{other}");
    }
}
