//! The file system as a command sees it, laid out from resolved rules. Nothing here has an effect.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Cause, Reason};
use crate::policy::Access;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Read(PathBuf),
    Write(PathBuf),
    Device(PathBuf),
    /// The workspace, copy-on-write.
    Staged,
    /// A folder whose changes go to `upper`, as those of a staged workspace do.
    Layered {
        lower: PathBuf,
        upper: PathBuf,
        work: PathBuf,
    },
    /// Empty, writable, and gone with the sandbox.
    Private,
    Proc {
        read_only: bool,
    },
    Dev,
    Hidden {
        folder: bool,
    },
    Link(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub kind: Kind,
    pub cause: Cause,
}

/// A path of the host that is kept read-only or hidden wherever a grant would show it.
#[derive(Clone, Debug)]
pub struct Exception {
    pub path: PathBuf,
    pub folder: bool,
    pub cause: Cause,
    /// Whether a grant of this very path, or of one inside it, wins.
    pub yields: bool,
}

#[derive(Debug, Default)]
pub struct Rules {
    /// Of two at the same path, the later wins.
    pub mounts: Vec<(PathBuf, Mount)>,
    /// Symlinks to make where nothing else is shown.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Paths that are no mount points, but whose parents must stay where they are.
    pub pinned: Vec<PathBuf>,
    pub read_only: Vec<Exception>,
    pub hidden: Vec<Exception>,
}

/// Mounts by their path inside. Parents sort before their children, as mounting needs.
#[derive(Clone, Debug, Default)]
pub struct View {
    mounts: BTreeMap<PathBuf, Mount>,
    /// Those that may show a path of the host at another place. They are few, and all the others
    /// can be found by their path.
    moved: BTreeSet<PathBuf>,
}

impl Kind {
    pub fn access(&self) -> Access {
        match self {
            Self::Write(_) | Self::Device(_) | Self::Staged | Self::Private | Self::Dev => {
                Access::Write
            }
            Self::Layered { .. } => Access::Write,
            Self::Read(_) | Self::Proc { .. } | Self::Link(_) => Access::Read,
            Self::Hidden { .. } => Access::None,
        }
    }

    /// The host's path that a mount of this kind shows at `at`.
    pub fn source<'a>(&'a self, at: &'a Path) -> Option<&'a Path> {
        match self {
            Self::Read(source) | Self::Write(source) | Self::Device(source) => Some(source),
            Self::Staged => Some(at),
            Self::Layered { lower, .. } => Some(lower),
            _ => None,
        }
    }
}

/// `path` moved from under `from` to under `to`.
pub fn rebase(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    let rest = path.strip_prefix(from).ok()?;
    Some(if rest.as_os_str().is_empty() { to.into() } else { to.join(rest) })
}

impl View {
    pub fn lay_out(rules: &Rules) -> Self {
        let mut view = Self::default();
        rules.mounts.iter().cloned().for_each(|(at, mount)| view.insert(at, mount));
        view.keep_staged_changes_off_the_host();
        rules.read_only.iter().for_each(|exception| view.keep_read_only(exception));
        rules.hidden.iter().for_each(|exception| view.hide(exception));
        view.drop_needless_mounts();
        view.pin_parents(&rules.pinned);
        rules.links.iter().for_each(|(path, target)| view.link(path, target));
        view
    }

    pub fn mounts(&self) -> impl Iterator<Item = (&Path, &Mount)> {
        self.mounts.iter().map(|(path, mount)| (path.as_path(), mount))
    }

    pub fn at(&self, path: &Path) -> Option<&Mount> {
        self.mounts.get(path)
    }

    /// The mounts strictly below `path`.
    pub fn below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Mount)> {
        use std::ops::Bound::{Excluded, Unbounded};
        let later = self.mounts.range::<Path, _>((Excluded(path), Unbounded));
        later
            .map(|(at, mount)| (at.as_path(), mount))
            .take_while(move |(at, _)| at.starts_with(path))
    }

    /// The mounts and links that lie in the mount at `top`, with no other mount between.
    pub fn directly_in<'a>(&'a self, top: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Mount)> {
        self.below(top).filter(move |(at, _)| self.above(at).is_some_and(|(it, _)| it == top))
    }

    /// The most specific mount at or above `path`.
    pub fn governing(&self, path: &Path) -> Option<(&Path, &Mount)> {
        let (at, mount) = path.ancestors().find_map(|path| self.mounts.get_key_value(path))?;
        Some((at, mount))
    }

    /// The mount that a mount at `path` lies in.
    pub fn above(&self, path: &Path) -> Option<(&Path, &Mount)> {
        self.governing(path.parent()?)
    }

    /// The host's path that `path` shows, if it shows one.
    pub fn host_path(&self, path: &Path) -> Option<PathBuf> {
        let (at, mount) = self.governing(path)?;
        rebase(path, at, mount.kind.source(at)?)
    }

    pub fn access(&self, path: &Path) -> Access {
        self.governing(path).map_or(Access::None, |(_, mount)| mount.kind.access())
    }

    pub fn is_private(&self, path: &Path) -> bool {
        self.governing(path).is_some_and(|(_, mount)| mount.kind == Kind::Private)
    }

    /// Makes sure that the command can start in `path`, if only as an empty folder.
    pub fn ensure_folder(&mut self, path: &Path, cause: Cause) {
        let is_missing = self
            .governing(path)
            .is_none_or(|(at, mount)| at != path && mount.kind == Kind::Private);
        if is_missing && self.below(path).next().is_none() {
            self.insert(path.into(), Mount { kind: Kind::Hidden { folder: true }, cause });
        }
    }

    /// Makes a file in a read-only folder a mount of its own, so that a copy can take its place.
    pub fn mount_apart(&mut self, file: &Path, cause: Cause) {
        let is_in_read_only = self
            .governing(file)
            .is_some_and(|(at, it)| at != file && matches!(it.kind, Kind::Read(_)));
        if is_in_read_only && self.host_path(file).as_deref() == Some(file) {
            self.insert(file.into(), Mount { kind: Kind::Read(file.into()), cause });
        }
    }

    /// Each path inside at which the host's `path` shows.
    pub fn sightings(&self, path: &Path) -> Vec<PathBuf> {
        let seen_through = |at: &PathBuf| rebase(path, self.at(at)?.kind.source(at)?, at);
        let mut places: Vec<_> = self.moved.iter().filter_map(seen_through).collect();
        places.push(path.into());
        places.retain(|inside| self.host_path(inside).as_deref() == Some(path));
        places.sort();
        places.dedup();
        places
    }

    /// Whether a command can change the host's `path`, if only in a stage.
    pub fn can_write(&self, path: &Path) -> bool {
        self.sightings(path).iter().any(|inside| self.access(inside) == Access::Write)
    }

    /// Whether what a command writes there reaches the host's `path` itself, and no stage.
    pub fn writes_through(&self, path: &Path) -> bool {
        let is_bound = |inside: &PathBuf| {
            self.governing(inside).is_some_and(|(_, mount)| matches!(mount.kind, Kind::Write(_)))
        };
        self.sightings(path).iter().any(is_bound)
    }

    /// Whether a profile or a flag names this very path.
    pub fn grants(&self, path: &Path) -> bool {
        self.at(path).is_some_and(|mount| mount.cause.is_asked())
    }

    fn insert(&mut self, at: PathBuf, mount: Mount) {
        if mount.kind.source(&at).is_some_and(|source| source != at) {
            self.moved.insert(at.clone());
        }
        self.mounts.insert(at, mount);
    }

    /// The mounts that show `path` itself, or something in it.
    fn mounts_of(&self, path: &Path) -> Vec<PathBuf> {
        let in_place = self.below(path).map(|(at, _)| at).chain([path]);
        let shows_it = |at: &&Path| {
            self.at(at).and_then(|mount| mount.kind.source(at)).is_some_and(|s| s.starts_with(path))
        };
        in_place
            .chain(self.moved.iter().map(AsRef::as_ref))
            .filter(shows_it)
            .map(Into::into)
            .collect()
    }

    fn keep_staged_changes_off_the_host(&mut self) {
        let staged = self.mounts().find(|(_, mount)| mount.kind == Kind::Staged);
        let Some(workspace) = staged.map(|(at, _)| at.to_owned()) else { return };
        self.mounts.retain(|at, mount| {
            let Kind::Write(source) = &mount.kind else { return true };
            let is_own_path = source == at;
            if !source.starts_with(&workspace) {
                return true;
            }
            mount.kind = Kind::Read(source.clone());
            !is_own_path
        });
    }

    fn keep_read_only(&mut self, exception: &Exception) {
        let Exception { path, cause, yields, .. } = exception;
        for at in if *yields { Vec::new() } else { self.mounts_of(path) } {
            if let Some(mount) = self.mounts.get_mut(&at)
                && let Kind::Write(source) = &mount.kind
            {
                *mount = Mount { kind: Kind::Read(source.clone()), cause: cause.clone() };
            }
        }
        for inside in self.sightings(path) {
            if self.access(&inside) == Access::Write
                && !(*yields && self.mounts.contains_key(&inside))
            {
                self.insert(inside, Mount { kind: Kind::Read(path.clone()), cause: cause.clone() });
            }
        }
    }

    fn hide(&mut self, exception: &Exception) {
        let Exception { path, folder, cause, yields } = exception;
        let mut places = self.sightings(path);
        if *yields {
            // Only a private folder can hold the mount point of a grant further in.
            let (opened, closed): (Vec<_>, _) = (places.into_iter())
                .filter(|inside| !self.mounts.contains_key(inside))
                .partition(|inside| self.below(inside).next().is_some());
            let private = Mount { kind: Kind::Private, cause: cause.clone() };
            self.mounts.extend(opened.into_iter().map(|inside| (inside, private.clone())));
            places = closed;
        } else {
            self.mounts_of(path).iter().for_each(|at| _ = self.mounts.remove(at));
            // In a private folder a write to it would seem to succeed, and vanish. But the name
            // that a glob found must not show where its folder does not.
            if cause.reason == Reason::Hidden && self.host_path(path).is_none() {
                places.push(path.clone());
            }
        }
        for inside in places {
            let covered: Vec<PathBuf> = self.below(&inside).map(|(at, _)| at.into()).collect();
            covered.iter().for_each(|at| _ = self.mounts.remove(at));
            self.insert(
                inside,
                Mount { kind: Kind::Hidden { folder: *folder }, cause: cause.clone() },
            );
        }
    }

    /// Each mount costs time at every start.
    fn drop_needless_mounts(&mut self) {
        let is_needless = |(at, mount): &(&Path, &Mount)| match (&mount.kind, self.above(at)) {
            (_, Some((_, Mount { kind: Kind::Hidden { .. }, .. }))) => true,
            (Kind::Read(source), Some((top, Mount { kind: Kind::Read(outer), .. })))
            | (Kind::Write(source), Some((top, Mount { kind: Kind::Write(outer), .. }))) => {
                rebase(at, top, outer).as_ref() == Some(source)
            }
            _ => false,
        };
        let needless: Vec<_> =
            self.mounts().filter(is_needless).map(|(at, _)| at.to_owned()).collect();
        for at in needless {
            self.mounts.remove(&at);
        }
    }

    /// A mount point cannot be renamed, but its parents can, and a new folder could then take the
    /// protected one's place. So they become mount points too.
    fn pin_parents(&mut self, others: &[PathBuf]) {
        let mut pins = BTreeMap::new();
        for at in self.mounts.keys().chain(others) {
            let Some((top, Mount { kind: Kind::Write(source), cause })) = self.above(at) else {
                continue;
            };
            for parent in at.ancestors().skip(1).take_while(|parent| *parent != top) {
                let kind = rebase(parent, top, source).map(Kind::Write);
                pins.extend(
                    kind.map(|kind| (parent.to_owned(), Mount { kind, cause: cause.clone() })),
                );
            }
        }
        pins.into_iter().for_each(|(at, mount)| self.insert(at, mount));
    }

    fn link(&mut self, path: &Path, target: &Path) {
        let is_free = match self.governing(path) {
            Some((at, mount)) => mount.kind == Kind::Private && at != path,
            None => true,
        };
        if is_free && self.below(path).next().is_none() {
            let link = Mount {
                kind: Kind::Link(target.into()),
                cause: Cause::own(Reason::Shown, "a symlink"),
            };
            self.insert(path.into(), link);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Origin;

    fn asked() -> Cause {
        Cause::asked(Reason::Granted, "rule".into(), &Origin::Flag("--flag".into()))
    }

    fn bind(at: &str, kind: fn(PathBuf) -> Kind, source: &str) -> (PathBuf, Mount) {
        (at.into(), Mount { kind: kind(source.into()), cause: asked() })
    }

    fn except(path: &str, yields: bool) -> Exception {
        Exception { path: path.into(), folder: true, cause: asked(), yields }
    }

    #[test]
    fn the_more_specific_rule_wins_in_either_order() {
        let mut mounts = vec![bind("/a/b", Kind::Write, "/a/b"), bind("/a", Kind::Read, "/a")];
        for _ in 0..2 {
            let view = View::lay_out(&Rules { mounts: mounts.clone(), ..Default::default() });
            assert_eq!(view.access("/a/b/c".as_ref()), Access::Write);
            assert_eq!(view.access("/a/bc".as_ref()), Access::Read);
            mounts.reverse();
        }
    }

    #[test]
    fn hiding_beats_a_deeper_grant_and_follows_a_moved_one() {
        let mounts = vec![bind("/m", Kind::Read, "/a"), bind("/n", Kind::Write, "/a/s/t")];
        let hidden = vec![except("/a/s", false)];
        let view = View::lay_out(&Rules { mounts, hidden, ..Default::default() });
        assert_eq!(view.access("/m/x".as_ref()), Access::Read);
        assert_eq!(view.access("/m/s/t".as_ref()), Access::None);
        assert_eq!(view.access("/n".as_ref()), Access::None);
    }

    #[test]
    fn the_parents_of_a_protected_path_are_mount_points() {
        let mounts = vec![bind("/w", Kind::Write, "/w")];
        let read_only = vec![except("/w/.git/hooks", true)];
        let view = View::lay_out(&Rules { mounts, read_only, ..Default::default() });
        let paths: Vec<_> = view.mounts().map(|(at, _)| at).collect();
        assert_eq!(paths, ["/w", "/w/.git", "/w/.git/hooks"].map(Path::new));
    }

    #[test]
    fn only_a_yielding_exception_gives_way_to_a_grant_of_itself() {
        for (yields, expected) in [(true, Access::Write), (false, Access::Read)] {
            let mounts = vec![bind("/w", Kind::Write, "/w"), bind("/w/x", Kind::Write, "/w/x")];
            let read_only = vec![except("/w/x", yields)];
            let view = View::lay_out(&Rules { mounts, read_only, ..Default::default() });
            assert_eq!(view.access("/w/x".as_ref()), expected);
        }
    }
}
