//! Decides what to do about a protected path that has changed. It has no effects.
//!
//! A change is taken back only if a command may have made it, and it could run a program or
//! redirect a push. How the file was saved proves nothing beside a command that runs: that can
//! write the editor's temporary file, or write through a hard link that it removes again.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::events::Change;
use super::version::Version;
use crate::git::allowed::is_allowed;
use crate::git::config::Config;
use crate::git::merge::rewrite;
use crate::git::risk;
use crate::git::settings::{Key, Settings, Values};

/// What a command could gain by writing a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A repository's config, which is judged key by key.
    GitConfig,
    /// `config.worktree`. A command may set there what it may bring out of its private config.
    WorkTreeConfig,
    /// `commondir`, which sends git to another folder for its hooks, its config and its commits.
    CommonDir,
    /// A `.git` folder. A file or a link in its place sends git to another.
    GitFolder,
    /// A hook, a folder of hooks, or another file that makes version control run a program.
    Hooks,
    /// A profile, an agent's settings, or a program that sbx would run.
    Program,
    /// A hidden or read-only path that runs nothing. It is never taken back.
    Data,
    /// Nothing: no command can write it even with its mount off, or it is writable anyway.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Running,
    /// A command has ended, or is about to start. Other processes may live.
    BetweenCommands,
    /// No process is left.
    Last,
}

/// The versions of a path that are known to be the user's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Known {
    pub latest: Version,
    /// What may come back, as it does when a checkout returns: the last version that was not
    /// absent, file by file. For git's config it is the first version.
    returning: Version,
    /// The hooks that a command may have removed from git's own folder. They come back only when
    /// it has ended, since it may be removing the whole repository.
    pub removed: Vec<(OsString, Version)>,
}

/// What inotify has said of a path since it was last judged. It can show a gap, or that the user
/// removed the path, and can cost or spare a line. It never shows that a write was the user's.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    last: Option<Change>,
    /// How often the name was removed, made or replaced.
    steps: u32,
    /// Something happened that is no part of an ordinary save.
    is_odd: bool,
}

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub role: Role,
    pub known: &'a Known,
    pub now: &'a Version,
    pub history: History,
    /// A command could reach the path, and has run, since it was last judged.
    pub is_suspect: bool,
    /// Somebody seems to be writing it, and has not been waited for long.
    pub is_unfinished: bool,
    /// No mount ever keeps a command from it.
    pub is_guard: bool,
    /// Its folder has gone too, or git itself removes such a file.
    pub may_go: bool,
    pub moment: Moment,
    /// Whether a command can write the repository at a path that a config names.
    pub can_write: &'a dyn Fn(&Path) -> bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Accept,
    /// Accept it, and say that a push now goes to these addresses.
    AcceptDestinations(Vec<Vec<u8>>),
    /// Accept it, and say that a command may have written it.
    Tell,
    /// Judge it again later.
    Wait,
    PutBack(Version),
    /// Put back these entries of a folder, and accept the others.
    PutBackEntries(Vec<(OsString, Version)>),
    /// Write `text`, which lacks only the `changes`.
    TakeBackKeys {
        text: Vec<u8>,
        changes: Vec<(Key, Values)>,
    },
}

impl Role {
    pub fn is_remembered(self) -> bool {
        !matches!(self, Self::Data | Self::None)
    }
}

impl Known {
    pub fn new(version: Version) -> Self {
        Self { returning: version.clone(), latest: version, removed: Vec::new() }
    }

    /// The entries of the folder, also earlier ones, whose content is not known.
    pub fn unread(&self) -> impl Iterator<Item = &OsString> {
        let entries = self.returning.entries().iter();
        entries.filter(|(_, entry)| *entry == Version::Unknown).map(|(name, _)| name)
    }

    /// Call it before `version` is accepted.
    pub fn note_removals(&mut self, version: &Version) {
        for (name, entry) in self.latest.entries() {
            if *version.entry(name) == Version::Absent && *entry != Version::Unknown {
                self.removed.push((name.clone(), entry.copy()));
            }
        }
    }

    pub fn accept(&mut self, role: Role, version: Version) {
        self.removed.retain(|(name, _)| *version.entry(name) == Version::Absent);
        match (&mut self.returning, &version) {
            (_, Version::Absent) => {}
            (Version::File { .. }, _) if role == Role::GitConfig => {}
            (Version::Folder(old), Version::Folder(new)) => {
                old.retain(|(name, _)| *version.entry(name) == Version::Absent);
                old.extend(new.iter().cloned());
            }
            _ => self.returning = version.clone(),
        }
        self.latest = version;
    }
}

impl History {
    pub fn add(&mut self, change: Change) {
        match change {
            // A write before the first step went to a file that was still covered.
            Change::Written => self.is_odd |= self.steps > 0 && self.last != Some(Change::Created),
            Change::FolderCreated | Change::Unknown => self.is_odd = true,
            Change::Replaced | Change::Removed | Change::Created => {}
            Change::Attributes => return,
        }
        if change.is_of_the_name() {
            self.steps = self.steps.saturating_add(1);
        }
        self.last = Some(change);
    }

    pub fn clear(&mut self) {
        *self = Self { last: self.last, ..Self::default() };
    }

    /// Whether the name has led to another file, which took its mount off.
    pub fn has_gap(self) -> bool {
        self.steps > 0
    }

    /// No command can remove a mount point, so a path that was only removed was removed by the user.
    fn is_one_removal(self) -> bool {
        self.steps == 1 && self.last == Some(Change::Removed)
    }
}

pub fn judge(facts: Facts) -> Verdict {
    let Facts { role, known, now, .. } = facts;
    if role == Role::None || (role != Role::Data && *now == known.latest) {
        return Verdict::Accept;
    }
    // Each moment with a planted `commondir` can send a commit astray.
    let is_urgent = role == Role::CommonDir && facts.is_suspect && !now.is_blank();
    if facts.is_unfinished && facts.moment != Moment::Last && !is_urgent {
        return Verdict::Wait;
    }
    if !facts.is_suspect {
        return Verdict::Accept;
    }
    match role {
        _ if *now == Version::Absent => judge_removal(facts),
        Role::Data if facts.history.is_odd => Verdict::Tell,
        Role::Data | Role::None => Verdict::Accept,
        Role::GitConfig | Role::WorkTreeConfig => judge_config(facts),
        Role::CommonDir | Role::GitFolder | Role::Hooks | Role::Program => judge_program(facts),
    }
}

fn judge_removal(facts: Facts) -> Verdict {
    let Facts { role, known, moment, .. } = facts;
    let is_users = !facts.is_guard && facts.history.is_one_removal();
    // Hooks that are gone run nothing, and `Known::removed` has those that are to come back.
    if is_users || facts.may_go || matches!(known.latest, Version::Folder(_)) {
        return Verdict::Accept;
    }
    match role {
        Role::Data if facts.history.steps == 0 => Verdict::Accept,
        Role::Data => Verdict::Tell,
        // An editor may be about to write it, and `git worktree remove` to remove its folder.
        Role::GitConfig if moment != Moment::Last => Verdict::Wait,
        _ if facts.is_guard && moment == Moment::Running => Verdict::Wait,
        _ => put_back(&known.latest),
    }
}

fn judge_program(Facts { role, known, now, .. }: Facts) -> Verdict {
    if *now == known.returning {
        return Verdict::Accept;
    }
    let is_by_entry = match known.latest {
        Version::Folder(_) => true,
        // A checkout that is filling the folder would fail without it.
        Version::Absent => role == Role::Hooks,
        _ => false,
    };
    let (Version::Folder(entries), true) = (now, is_by_entry) else {
        return put_back(&known.latest);
    };
    let mut unknown = Vec::new();
    for (name, entry) in entries {
        if entry != known.returning.entry(name) {
            unknown.push((name.clone(), known.latest.entry(name).copy()));
        }
    }
    if unknown.is_empty() { Verdict::Accept } else { Verdict::PutBackEntries(unknown) }
}

fn judge_config(facts: Facts) -> Verdict {
    let Facts { role, known, now, can_write, .. } = facts;
    if role == Role::GitConfig && now.is_blank() && facts.moment != Moment::Last {
        return Verdict::Wait;
    }
    let Some(text) = now.text() else { return put_back(&known.latest) };
    let config = Config::parse(text);
    let Some(after) = Settings::of(&config) else { return put_back(&known.latest) };
    // A repository that was moved away and has come back still has the user's settings.
    let has_returned = role == Role::GitConfig && known.latest == Version::Absent;
    let before = settings_of(if has_returned { &known.returning } else { &known.latest });
    let first = settings_of(&known.returning);
    let change = risk::Change { first: &first, before: &before, after: &after, can_write };
    let risks = match role {
        Role::GitConfig => change.risks(),
        _ => not_allowed(&before, &after),
    };
    if !risks.is_empty() {
        let text = rewrite(text, &config, risks.iter().collect());
        let changes = risks.keys().map(|key| (key.clone(), after.get(key).clone())).collect();
        return Verdict::TakeBackKeys { text, changes };
    }
    if now.has_hard_links() && !known.latest.has_hard_links() {
        return Verdict::PutBack(Version::of_text(text));
    }
    let addresses: Vec<_> = change.new_destinations().iter().map(|(_, url)| url.to_vec()).collect();
    if addresses.is_empty() { Verdict::Accept } else { Verdict::AcceptDestinations(addresses) }
}

/// The changes that a command may not make, each with the values that it had.
fn not_allowed(before: &Settings, after: &Settings) -> BTreeMap<Key, Values> {
    let changed = before.changed_keys(after).into_iter();
    let refused = changed.filter(|key| key.section == "remote" || !is_allowed(key, before, after));
    refused.map(|key| (key.clone(), before.get(key).clone())).collect()
}

fn settings_of(version: &Version) -> Settings {
    Settings::readable_part(&Config::parse(version.text().unwrap_or_default()))
}

fn put_back(version: &Version) -> Verdict {
    match version {
        Version::Unknown => Verdict::Tell,
        _ => Verdict::PutBack(version.copy()),
    }
}

#[cfg(test)]
mod tests {
    use super::Change::*;
    use super::Version::Absent;
    use super::*;

    const CONFIG: &str = "[core]\n\tpager = less\n";

    fn file(text: &str) -> Version {
        Version::of_text(text)
    }

    fn linked(text: &str) -> Version {
        let mode = super::super::version::WidestMode(0o644);
        Version::File { bytes: text.into(), is_executable: false, mode, has_hard_links: true }
    }

    fn folder(entries: &[(&str, &str)]) -> Version {
        Version::Folder(entries.iter().map(|(name, text)| (name.into(), file(text))).collect())
    }

    fn history(changes: &[Change]) -> History {
        let mut history = History::default();
        for change in changes {
            history.add(*change);
        }
        history
    }

    /// Beside a command that runs.
    fn busy<'a>(role: Role, known: &'a Known, now: &'a Version) -> Facts<'a> {
        Facts {
            role,
            known,
            now,
            history: history(&[Replaced]),
            is_suspect: true,
            is_unfinished: false,
            is_guard: false,
            may_go: false,
            moment: Moment::Running,
            can_write: &|_| true,
        }
    }

    #[test]
    fn what_no_command_can_have_done_stands() {
        use Role::*;
        let known = Known::new(file(CONFIG));
        for role in [GitConfig, WorkTreeConfig, CommonDir, Hooks, Program, Data, None] {
            for now in [file("[core]\nfsmonitor = x"), file("["), Absent, Version::Unknown] {
                let history = history(&[Unknown]);
                let facts = Facts { is_suspect: false, history, ..busy(role, &known, &now) };
                assert_eq!(judge(facts), Verdict::Accept, "{role:?} {now:?}");
            }
        }
    }

    #[test]
    fn of_a_config_only_the_risky_keys_are_taken_back() {
        let known = Known::new(file(CONFIG));
        let now = file("# mine\n[core]\n\tpager = x\n\tabbrev = 9\n");
        let Verdict::TakeBackKeys { text, changes } = judge(busy(Role::GitConfig, &known, &now))
        else {
            panic!("it stood");
        };
        assert_eq!(text, b"# mine\n[core]\n\tpager = less\n\tabbrev = 9\n");
        assert_eq!(changes.len(), 1);
        assert_eq!(changes[0].1, [Some(b"x".to_vec())]);
    }

    #[test]
    fn a_config_that_cannot_be_read_or_has_a_second_name_is_replaced() {
        let known = Known::new(file(CONFIG));
        let linked = linked(CONFIG);
        for now in [file("[core\n"), Version::Link("x".into()), Version::Unknown, linked] {
            assert_eq!(judge(busy(Role::GitConfig, &known, &now)), Verdict::PutBack(file(CONFIG)));
        }
    }

    #[test]
    fn what_is_put_back_is_expected_to_have_one_name() {
        let linked = linked("a");
        let verdict = judge(busy(Role::Program, &Known::new(linked), &file("b")));
        assert_eq!(verdict, Verdict::PutBack(file("a")));
    }

    #[test]
    fn a_work_trees_config_takes_only_what_a_command_may_set() {
        let known = Known::new(Absent);
        let verdict = |text| judge(busy(Role::WorkTreeConfig, &known, &file(text)));
        assert_eq!(verdict("[core]\nsparseCheckout = true"), Verdict::Accept);
        assert!(matches!(verdict("[gc]\nauto = 1"), Verdict::TakeBackKeys { .. }));
    }

    #[test]
    fn a_save_is_waited_for_until_no_process_is_left() {
        let known = Known::new(file(CONFIG));
        for now in [Absent, file("")] {
            let history = history(&[Replaced, Removed]);
            let facts = Facts { history, ..busy(Role::GitConfig, &known, &now) };
            assert_eq!(judge(facts), Verdict::Wait);
            assert_eq!(
                judge(Facts { is_suspect: false, is_unfinished: true, ..facts }),
                Verdict::Wait
            );
            assert_ne!(judge(Facts { moment: Moment::Last, ..facts }), Verdict::Wait);
        }
    }

    #[test]
    fn a_planted_commondir_is_not_waited_for_and_a_work_trees_own_may_return() {
        let mut known = Known::new(file("../..\n"));
        known.accept(Role::CommonDir, Absent);
        assert_eq!(judge(busy(Role::CommonDir, &known, &file("../..\n"))), Verdict::Accept);
        let planted = file("../other");
        let facts = Facts { is_unfinished: true, ..busy(Role::CommonDir, &known, &planted) };
        assert_eq!(judge(facts), Verdict::PutBack(Absent));
    }

    #[test]
    fn hooks_may_go_and_come_back_and_only_an_unknown_one_is_set_aside() {
        let mut known = Known::new(folder(&[("pre-commit", "a"), ("pre-push", "b")]));
        assert_eq!(judge(busy(Role::Hooks, &known, &Absent)), Verdict::Accept);
        known.accept(Role::Hooks, Absent);
        known.accept(Role::Hooks, folder(&[("pre-commit", "a")]));
        let back = folder(&[("pre-commit", "a"), ("pre-push", "b")]);
        assert_eq!(judge(busy(Role::Hooks, &known, &back)), Verdict::Accept);
        let mixed = folder(&[("post-merge", "x"), ("pre-commit", "x"), ("pre-push", "b")]);
        let expected = vec![("post-merge".into(), Absent), ("pre-commit".into(), file("a"))];
        assert_eq!(judge(busy(Role::Hooks, &known, &mixed)), Verdict::PutBackEntries(expected));
    }

    #[test]
    fn a_version_that_the_user_has_replaced_cannot_be_brought_back() {
        let mut known = Known::new(file("wide"));
        known.accept(Role::Program, file("narrow"));
        let verdict = judge(busy(Role::Program, &known, &file("wide")));
        assert_eq!(verdict, Verdict::PutBack(file("narrow")));
    }

    #[test]
    fn a_removal_stands_if_only_the_user_can_have_made_it() {
        let known = Known::new(file("a"));
        let facts = Facts { history: history(&[Removed]), ..busy(Role::Program, &known, &Absent) };
        assert_eq!(judge(facts), Verdict::Accept);
        let put_back = Verdict::PutBack(file("a"));
        assert_eq!(judge(Facts { history: history(&[Replaced, Removed]), ..facts }), put_back);
        let guard = Facts { is_guard: true, ..facts };
        assert_eq!(judge(guard), Verdict::Wait);
        assert_eq!(judge(Facts { moment: Moment::BetweenCommands, ..guard }), put_back);
        assert_eq!(judge(Facts { may_go: true, ..guard }), Verdict::Accept);
    }

    #[test]
    fn a_hidden_file_is_never_taken_back_and_only_an_odd_save_gets_a_line() {
        let known = Known::new(Version::Unknown);
        for (changes, expected) in [
            (&[Replaced, Replaced][..], Verdict::Accept),
            (&[Written, Replaced], Verdict::Accept),
            (&[Removed, Created, Written, Removed, Created, Written], Verdict::Accept),
            (&[Replaced, Written], Verdict::Tell),
            (&[Unknown], Verdict::Tell),
        ] {
            let facts = busy(Role::Data, &known, &Version::Unknown);
            assert_eq!(
                judge(Facts { history: history(changes), ..facts }),
                expected,
                "{changes:?}"
            );
        }
    }
}
