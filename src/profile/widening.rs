//! The rules for trust: in what ways one value of a key allows more than another.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::files;
use crate::host::Place;
use crate::policy::{
    Access, Grant, Inherit, Origin, PathSpec, Policy, Route, Sourced, UNATTENDED_TIMEOUT,
};

const NEVER_SECRET: &[&str] = &[
    "CI",
    "COLORTERM",
    "EDITOR",
    "LANG",
    "LC_ALL",
    "NO_COLOR",
    "PATH",
    "TERM",
    "TZ",
    "USER",
    "VIRTUAL_ENV",
];

/// One key in a policy, and in the `base` that needs no trust. `None` is a key that is not set.
pub struct Comparison<'a, T> {
    pub new: Option<&'a [Sourced<T>]>,
    pub old: Option<&'a [Sourced<T>]>,
    pub show: fn(&T) -> String,
    pub base: &'a Policy,
    pub place: &'a Place,
}

/// The values that allow more, in words.
pub type Wider = Vec<Sourced<String>>;

impl<T> Comparison<'_, T> {
    /// The new values for which `is_wider` holds.
    pub fn those(&self, is_wider: impl Fn(&T) -> bool) -> Wider {
        let wider = self.new.into_iter().flatten().filter(|one| is_wider(&one.value));
        wider.map(|one| one.with((self.show)(&one.value))).collect()
    }

    pub fn had(&self, is_it: impl Fn(&T) -> bool) -> bool {
        self.old.into_iter().flatten().any(|one| is_it(&one.value))
    }
}

/// A switch that is turned on, or a choice that is higher.
pub fn raised<T: Ord>(key: &Comparison<T>) -> Wider {
    key.those(|new| !key.had(|old| new <= old))
}

pub fn lowered<T: Ord>(key: &Comparison<T>) -> Wider {
    key.those(|new| !key.had(|old| new >= old))
}

/// For a key whose every value is a grant.
pub fn added<T: PartialEq>(key: &Comparison<T>) -> Wider {
    key.those(|new| !key.had(|old| old == new))
}

/// For a key whose every value is a restriction, so that adding one needs no trust.
pub fn dropped<T: PartialEq>(key: &Comparison<T>) -> Wider {
    let lost = added(&Comparison { new: key.old, old: key.new, ..*key });
    lost.iter().map(|one| one.with(format!("drops {}", one.value))).collect()
}

pub fn changed<T: PartialEq>(key: &Comparison<T>) -> Wider {
    [added(key), dropped(key)].concat()
}

pub fn looser<T: Copy + Ord>(key: &Comparison<Option<T>>) -> Wider {
    looser_limit(key, None)
}

pub fn longer_timeout(key: &Comparison<Option<Duration>>) -> Wider {
    looser_limit(key, Some(UNATTENDED_TIMEOUT))
}

fn looser_limit<T: Copy + Ord>(key: &Comparison<Option<T>>, unset: Option<T>) -> Wider {
    let Some(most) = key.old.map_or(unset, |old| old[0].value) else { return Vec::new() };
    let unset = [Sourced::new(unset, Origin::Unset)];
    let key = Comparison { new: key.new.or(Some(&unset)), ..*key };
    key.those(|limit| limit.is_none_or(|limit| limit > most))
}

/// For a list whose absence allows everything.
pub fn longer_allowlist<T: PartialEq>(key: &Comparison<T>) -> Wider {
    match (key.new, key.old) {
        (_, None) => Vec::new(),
        (Some(_), Some(_)) => added(key),
        (None, Some(_)) => vec![Sourced::new("any".into(), Origin::Unset)],
    }
}

/// Backends are listed strongest first, so only cutting the list short narrows it.
pub fn other_route(key: &Comparison<Route>) -> Wider {
    key.those(|new| !key.had(|old| old.starts_with(new)))
}

pub fn read_outside_workspace(key: &Comparison<Grant>) -> Wider {
    key.those(|Grant { source, target, optional: _ }| {
        let in_workspace = || {
            key.base.filesystem.workspace.value >= Access::Read
                && target.is_none()
                && is_plainly_in_workspace(source, key.place)
        };
        !key.had(|old| old.source == *source && old.target == *target) && !in_workspace()
    })
}

pub fn revealing_hide(key: &Comparison<PathSpec>) -> Wider {
    let reveals = |path: &PathSpec| reveals_a_variable(path) || may_list_outside(path, key.place);
    [dropped(key), key.those(|new| !key.had(|old| old == new) && reveals(new))].concat()
}

pub fn passed_secret(key: &Comparison<String>) -> Wider {
    // A glob passes no secret, so it adds nothing to "filtered".
    let is_inherited = |name: &str| {
        key.base.env.inherit.value != Inherit::None
            && (name.contains(['*', '?']) || NEVER_SECRET.contains(&name))
    };
    key.those(|name| !is_inherited(name) && !key.had(|old| old == name))
}

/// Which of its own files get hidden would tell a command the value.
fn reveals_a_variable(path: &PathSpec) -> bool {
    let folder = |name: &str| (name == "HOME" || name.starts_with("XDG_")).then(|| "/".into());
    path.expand(Some(Path::new("/")), &folder).is_err()
}

/// What is hidden keeps its name, so a glob must not match outside the workspace. Only a wildcard
/// in the last name, or `**` just before it, can follow no link.
fn may_list_outside(path: &PathSpec, place: &Place) -> bool {
    let text = path.to_string().replace("${", "$");
    let Some(wildcard) = text.find(crate::policy::glob::PATH_WILDCARDS) else { return false };
    let (folder, pattern) = text.split_at(text[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
    let name = pattern.trim_start_matches("**/").trim_end_matches("/**").trim_end_matches('/');
    name.contains(['/', '$']) || !is_plainly_in_workspace(&PathSpec::Template(folder.into()), place)
}

/// Whether the workspace already shows `path`, with no link or variable to lead elsewhere.
fn is_plainly_in_workspace(path: &PathSpec, place: &Place) -> bool {
    let (workspace, dirs) = (place.base(), &place.dirs);
    let PathSpec::Template(text) = path else { return false };
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    // Collecting drops a final `/` or `/.`, behind which a link would be followed and not seen.
    let path: PathBuf = workspace.join(text).components().collect();
    !text.starts_with('~')
        && !text.contains('$')
        && Path::new(text).components().all(is_plain)
        && !crate::secrets::is_credential(&path, dirs.home.as_deref())
        && ![&dirs.state, &dirs.cache].into_iter().flatten().any(|own| path.starts_with(own))
        // A grant of a socket lets the command connect to it.
        && path.symlink_metadata().ok().is_none_or(|found| found.is_file() || found.is_dir())
        && files::link_within(&path, workspace).is_none()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::profile::keys::widenings;
    use crate::profile::layer::Layer;

    fn policy(text: &str) -> Policy {
        let (layer, mut policy) = (Layer::parse(text, Path::new("p")), Policy::default());
        assert_eq!(layer.problems, []);
        layer.settings.into_iter().for_each(|(_, one)| one.apply(&mut policy, Origin::Unset));
        policy
    }

    /// The default profile sets none of these, so only this shows that they would be kept.
    #[test]
    fn dropping_or_loosening_a_restriction_widens() {
        let place = Place {
            cwd: "/w".into(),
            workspace: None,
            dirs: Default::default(),
            onto: None,
            caller: Default::default(),
        };
        for (narrow, wide) in [
            ("filesystem.workspace = 'read'", "filesystem.workspace = 'write'"),
            ("filesystem.toolchains = false", "filesystem.toolchains = true"),
            ("filesystem.user_tools = false", "filesystem.user_tools = true"),
            ("filesystem.leftovers = false", "level = 3"),
            ("network.ask = false", "network.ask = true"),
            ("process.userns = false", "process.userns = true"),
            ("process.container = false", "process.container = true"),
            ("filesystem.hide = 'a'", "level = 3"),
            ("network.deny = 'example.org'", "level = 3"),
            ("commands.deny = 'a'", "level = 3"),
            ("commands.allow = 'a'", "level = 3"),
            ("commands.allow = 'a'", "commands.allow = ['a', 'b']"),
            ("limits.timeout = 1", "level = 3"),
            ("limits.memory = '1G'", "limits.memory = 'none'"),
            ("limits.cpu = 1", "limits.cpu = 2"),
            ("limits.processes = 1", "level = 3"),
            ("limits.file_size = 1", "limits.file_size = 2"),
            ("limits.open_files = 1", "limits.open_files = 2"),
            ("audit.required = true", "level = 3"),
        ] {
            let found = widenings(&policy(wide), &policy(narrow), &place);
            let keys: Vec<_> = found.iter().map(|one| one.value.split(':').next()).collect();
            assert_eq!(keys, [narrow.split(' ').next()]);
            assert_eq!(widenings(&policy(narrow), &policy(wide), &place), [], "{narrow}");
        }
    }
}
