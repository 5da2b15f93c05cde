//! The copy of the user's git settings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::additions::{Additions, CopiedFile};
use super::git_files::{expand_path, of_the_user};
use super::inputs::Inputs;
use super::repository::Repository;
use super::tool_settings::{self, copy_setting, is_granted, show_authority, with_context};
use crate::git::config::{self, Config, Entry, Section};
use crate::host::look::FileKind;
use crate::net::SSH_CONFIG;
use crate::notice::{Notice, Unreadable};
use crate::plan::view::{Kind, Mount};
use crate::policy::SshAgent;
use crate::policy::glob::wildcards_match;
use crate::settings::git::{self, Decision};
use crate::settings::tools::GIT;
use crate::settings::{Copied, LeftOut, Reason, Rule, Table, holds_login};

/// git's own limit.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILES: usize = 100;
const FOLDER_CONDITIONS: [&str; 4] = ["gitdir:", "gitdir/i:", "worktree:", "worktree/i:"];
const SIGNING: &[&str] =
    &["gpg.format", "user.signingkey", "commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"];
/// In the home folder. It stands for a folder of hooks that the profile does not show.
const FAILING_HOOKS: &str = ".config/git/hooks-left-out";
const WHY: &str = "what your git settings name is read-only";

/// What the user's settings ask of git in this repository, as far as a report may need it.
#[derive(Clone, Debug, Default)]
pub struct GitSettings {
    pub signs_commits: bool,
    pub signs_tags: bool,
    /// `core.hooksPath`. A relative one starts at the work tree.
    pub hooks: Option<PathBuf>,
    /// The user's own list of what to ignore. A relative one starts at the work tree.
    pub excludes: Option<PathBuf>,
}

/// One file of the user's, on the way down the includes.
#[derive(Clone, Copy)]
struct Source<'p> {
    path: &'p Path,
    depth: usize,
    /// The conditions that lead to it seem to hold now.
    applies: bool,
    /// They could hold, on another branch or with another remote. A command can change those two,
    /// so what is shown does not depend on them.
    may_apply: bool,
}

#[derive(Default)]
struct Progress {
    files: usize,
    /// The settings by which git signs, and whether they have it use ssh.
    signing: Vec<u8>,
    signs_with_ssh: bool,
    /// The filters whose command may fail only because of the sandbox.
    doubtful_filters: Vec<Vec<u8>>,
}

struct Copier<'a> {
    inputs: &'a Inputs<'a>,
    repository: Option<&'a Repository>,
    granted: &'a [(PathBuf, Mount)],
    table: Table,
    git_settings: GitSettings,
    added: Additions,
}

pub fn copy(
    inputs: &Inputs,
    repository: Option<&Repository>,
    granted: &[(PathBuf, Mount)],
) -> (GitSettings, Additions) {
    let git_settings = GitSettings::default();
    let mut copier = Copier {
        inputs,
        repository,
        granted,
        table: Table::new(GIT.rows),
        git_settings,
        added: Additions::default(),
    };
    copier.copy_all();
    (copier.git_settings, copier.added)
}

impl Copier<'_> {
    fn copy_all(&mut self) {
        let (mut text, mut progress) = (Vec::new(), Progress::default());
        for path in &of_the_user(self.inputs) {
            text.extend(self.copy_git_file(
                Source { path, depth: 0, applies: true, may_apply: true },
                &mut progress,
            ));
        }
        let (home, usual) = (self.inputs.home.clone(), self.inputs.settings_folder().join("git"));
        // Attributes say which files a filter is for.
        let attributes = home.join(".config/git/attributes");
        copy_setting(self.inputs, &mut self.added, &usual.join("attributes"), attributes);
        text = with_required_filters(text, &progress.doubtful_filters);
        if self.inputs.has_user_tools() {
            let ignore = home.join(".config/git/ignore");
            copy_setting(self.inputs, &mut self.added, &usual.join("ignore"), ignore);
        } else {
            // Without the user's ignore list, `git add -A` would take in other files than outside.
            let named = self.git_settings.excludes.as_ref().map(|path| home.join(path));
            if copy_setting(
                self.inputs,
                &mut self.added,
                &named.unwrap_or(usual.join("ignore")),
                home.join(".gitignore"),
            ) {
                text.extend(b"[core]\n\texcludesfile = ~/.gitignore\n");
            }
        }
        if self.inputs.policy.process.ssh_agent.value != SshAgent::Off {
            // ssh looks for its files in the account's home folder, which `HOME` need not be.
            text.extend(format!("[core]\n\tsshCommand = ssh -F {SSH_CONFIG}\n").bytes());
            if progress.signs_with_ssh {
                text.extend(progress.signing);
                (self.git_settings.signs_commits, self.git_settings.signs_tags) = (false, false);
            }
        }
        if !text.is_empty() {
            self.added.seeds.push((home.join(".gitconfig"), text));
        }
    }

    fn copy_git_file(&mut self, source: Source, progress: &mut Progress) -> Vec<u8> {
        progress.files += 1;
        let is_in_bounds = source.depth <= MAX_INCLUDE_DEPTH && progress.files <= MAX_FILES;
        if !is_in_bounds {
            return Vec::new();
        }
        let path = source.path.to_owned();
        let config = match tool_settings::read(self.inputs, source.path) {
            Ok(None) => return Vec::new(),
            Ok(Some(bytes)) => Ok(Config::parse(crate::host::without_mark(&bytes))),
            Err(why) => Err(why),
        };
        let config = match config
            .and_then(|it| if it.is_malformed { Err(Unreadable::Syntax) } else { Ok(it) })
        {
            Ok(config) => config,
            Err(why) => {
                if source.may_apply {
                    self.added.notices.push(Notice::SettingsUnreadable {
                        path,
                        why,
                        keeps_scripts_off: false,
                    });
                }
                return Vec::new();
            }
        };
        let mut text = Vec::new();
        let mut left_out = Vec::new();
        // git passes over a key above the first section, and no header can name its place.
        for (section, entry) in config.entries().filter(|(section, _)| !section.name.is_empty()) {
            if section.includes(entry) {
                text.extend(self.copy_include(section, entry, source, progress));
                continue;
            }
            let Decision { key, subsection, rule, value, lacks } =
                with_context(self.inputs, !self.inputs.has_user_tools(), |context| {
                    git::decide(&self.table, section, entry, context)
                });
            if let Some(mut value) = value {
                if lacks.is_none() {
                    value = self.bring_along(&key, rule, entry, source.may_apply);
                }
                // A program that is named by its path may be hidden.
                let is_doubtful = lacks == Some(Reason::MadeToFail)
                    || (rule == Some(Rule::Check) && entry.text().contains(&b'/'));
                if is_doubtful && section.name == "filter" {
                    progress.doubtful_filters.extend(section.subsection.clone());
                }
                text.extend(config::header(&section.name, subsection.as_deref()));
                text.extend(config::line(&entry.name, value.as_deref()));
            }
            if lacks == Some(Reason::Proxy) && key == "http.proxy" && source.depth == 0 {
                let proxies = vec![String::from_utf8_lossy(entry.text()).into()];
                let copied = Copied { proxies, ..Copied::default() };
                tool_settings::follow_network_settings(
                    self.inputs,
                    &mut self.added,
                    &path,
                    &copied,
                );
            }
            if source.applies {
                self.note_git_setting(&key, entry, progress);
            }
            left_out.extend(lacks.map(|reason| LeftOut { key, reason }));
        }
        self.added.copied_files.push(CopiedFile { tool: &GIT, path, left_out });
        text
    }

    /// A file with a condition gets a copy of its own, and git judges the condition.
    fn copy_include(
        &mut self,
        section: &Section,
        entry: &Entry,
        from: Source,
        progress: &mut Progress,
    ) -> Vec<u8> {
        let folder = from.path.parent().unwrap_or(from.path);
        let Ok(Some(path)) = expand_path(self.inputs, entry.text(), folder) else {
            return Vec::new();
        };
        let source = Source { path: &path, depth: from.depth + 1, ..from };
        let Some(condition) = &section.subsection else {
            return self.copy_git_file(source, progress);
        };
        let condition = self.anchored(condition, from.path);
        let applies = from.applies && self.holds(&String::from_utf8_lossy(&condition));
        if holds_login(&String::from_utf8_lossy(&condition)) {
            return if applies { self.copy_git_file(source, progress) } else { Vec::new() };
        }
        let name = format!(".gitconfig.{}", progress.files);
        let is_about_a_folder =
            FOLDER_CONDITIONS.iter().any(|kind| condition.starts_with(kind.as_bytes()));
        let may_apply = from.may_apply
            && (!is_about_a_folder || self.holds(&String::from_utf8_lossy(&condition)));
        if !may_apply && !self.inputs.has_user_tools() {
            return Vec::new();
        }
        let text = self.copy_git_file(Source { applies, may_apply, ..source }, progress);
        if text.is_empty() {
            return text;
        }
        self.added.seeds.push((self.inputs.home.join(&name), text));
        let line = config::line("path", Some(name.as_bytes()));
        [config::header(&section.name, Some(&condition)), line].concat()
    }

    /// Copies or shows what `entry` names, and returns the value that leads to it inside.
    fn bring_along(
        &mut self,
        key: &str,
        rule: Option<Rule>,
        entry: &Entry,
        is_wanted: bool,
    ) -> Option<Vec<u8>> {
        let is_authority = rule == Some(Rule::Authority);
        let names_hooks = ["core.hookspath", "init.templatedir"].contains(&key);
        if !(is_authority || names_hooks || git::names_a_file(key)) {
            return entry.value.clone();
        }
        let named = expand_path(self.inputs, entry.text(), "".as_ref()).ok().flatten();
        let Some(path) = named.filter(|path| path.is_absolute()) else {
            return entry.value.clone();
        };
        if is_authority {
            if is_wanted && self.inputs.policy.network.is_open() {
                show_authority(self.inputs, &mut self.added, &path);
            }
        } else if names_hooks {
            if !self.inputs.has_user_tools() {
                return Some(self.hooks_or_stand_ins(&path));
            } else if is_wanted {
                self.show_with_linked_files(&path);
                self.show_with_linked_files(&path.join("hooks"));
            }
        } else if !path.starts_with(&self.inputs.home) {
            self.added.show_if_present(self.inputs, &path, WHY);
        } else if copy_setting(self.inputs, &mut self.added, &path, path.clone())
            && !self.inputs.is_writable(&path)
        {
            // Under landlock the copy is in another home folder.
            let rest = path.strip_prefix(&self.inputs.home).unwrap_or(&path);
            return Some([b"~/", rest.as_os_str().as_bytes()].concat());
        }
        // And there `~` would not lead to what is shown at its own path.
        Some(path.as_os_str().as_bytes().into())
    }

    /// git passes over a hook that it cannot see, so one that could refuse gets a stand-in that does.
    fn hooks_or_stand_ins(&mut self, folder: &Path) -> Vec<u8> {
        let inputs = self.inputs;
        let mut value = folder.as_os_str().as_bytes().to_vec();
        if inputs.is_writable(folder) || is_granted(self.granted, inputs, folder) {
            return value;
        }
        for name in git::REFUSING_HOOKS {
            if inputs.optional(&folder.join(name)).is_some_and(|hook| inputs.is_program(&hook)) {
                let stand_in = git::failing_hook(&folder.to_string_lossy());
                self.added.seed(inputs.home.join(FAILING_HOOKS).join(name), stand_in);
                value = format!("~/{FAILING_HOOKS}").into();
            }
        }
        value
    }

    /// git passes over a hook that is a broken link, and says nothing.
    fn show_with_linked_files(&mut self, folder: &Path) {
        if !self.added.show_if_present(self.inputs, folder, WHY) {
            return;
        }
        for (name, kind) in self.inputs.host.list(folder).unwrap_or_default() {
            let found = (kind == FileKind::Link).then(|| self.inputs.optional(&folder.join(name)));
            if let Some(found) = found.flatten().filter(|found| self.inputs.is_program(found)) {
                self.added.show(self.inputs, found, Kind::Read, WHY);
            }
        }
    }

    fn note_git_setting(&mut self, key: &str, entry: &Entry, progress: &mut Progress) {
        if let Some((section, _)) = key.split_once('.').filter(|_| SIGNING.contains(&key)) {
            progress.signing.extend(config::header(section, None));
            // Under landlock the copy of a public key is in another home folder.
            let in_home = entry.text().strip_prefix(self.inputs.home.as_os_str().as_bytes());
            let in_home = in_home.filter(|rest| key == "user.signingkey" && rest.starts_with(b"/"));
            let value = in_home.map(|rest| [b"~", rest].concat()).or(entry.value.clone());
            progress.signing.extend(config::line(&entry.name, value.as_deref()));
        }
        match key {
            "gpg.format" => progress.signs_with_ssh = entry.text() == b"ssh",
            "commit.gpgsign" => self.git_settings.signs_commits = config::is_true(entry.text()),
            "tag.gpgsign" => self.git_settings.signs_tags = config::is_true(entry.text()),
            "core.excludesfile" => {
                self.git_settings.excludes =
                    expand_path(self.inputs, entry.text(), "".as_ref()).ok().flatten();
            }
            "core.hookspath" => {
                self.git_settings.hooks =
                    expand_path(self.inputs, entry.text(), "".as_ref()).ok().flatten();
            }
            _ => {}
        }
    }

    /// `condition` without `./` and `~/`, which would mean other folders in the copy.
    fn anchored(&self, condition: &[u8], file: &Path) -> Vec<u8> {
        let real = || self.inputs.optional(file).map_or(file.into(), |found| found.path);
        let starts = FOLDER_CONDITIONS.map(str::as_bytes).into_iter();
        let mut patterns = starts.filter_map(|kind| Some((kind, condition.strip_prefix(kind)?)));
        let (kind, folder, rest) = match patterns.next() {
            Some((kind, [b'.', b'/', rest @ ..])) => (kind, real().with_file_name(""), rest),
            Some((kind, [b'~', b'/', rest @ ..])) => (kind, self.inputs.home.join(""), rest),
            _ => return condition.into(),
        };
        let literal =
            folder.as_os_str().as_bytes().iter().flat_map(|byte| {
                b"*?[\\".contains(byte).then_some(b'\\').into_iter().chain([*byte])
            });
        [kind, &literal.collect::<Vec<_>>(), rest].concat()
    }

    /// Close to git's own judgement: here `*` also matches a slash.
    fn holds(&self, condition: &str) -> bool {
        let (Some((kind, pattern)), Some(repository)) =
            (condition.split_once(':'), self.repository)
        else {
            return false;
        };
        let end = if pattern.ends_with('/') { "*" } else { "" };
        let pattern = format!("{}{end}", pattern.replace("**/", "*").replace('\\', ""));
        let from_root = if pattern.starts_with('/') { "" } else { "*/" };
        let (folders, own) = (format!("{from_root}{pattern}"), repository.own.to_string_lossy());
        let base = self.inputs.place.base().to_string_lossy();
        let trees = [format!("{base}/"), base.into_owned()];
        let read = |file: PathBuf| self.inputs.optional_text(&file).unwrap_or_default();
        match (kind, pattern.strip_prefix("remote.*.url:")) {
            ("gitdir", _) => wildcards_match(&folders, &own),
            ("gitdir/i", _) => wildcards_match(&folders.to_lowercase(), &own.to_lowercase()),
            ("worktree", _) => trees.iter().any(|tree| wildcards_match(&folders, tree)),
            ("worktree/i", _) => trees
                .iter()
                .any(|tree| wildcards_match(&folders.to_lowercase(), &tree.to_lowercase())),
            ("onbranch", _) => read(repository.own.join("HEAD"))
                .strip_prefix("ref: refs/heads/")
                .is_some_and(|branch| wildcards_match(&pattern, branch.trim_end())),
            ("hasconfig", Some(urls)) => {
                let config = Config::parse(read(repository.common.join("config")).as_bytes());
                config.entries().any(|(section, entry)| {
                    (&*section.name, &*entry.name) == ("remote", "url")
                        && wildcards_match(urls, &OsStr::from_bytes(entry.text()).to_string_lossy())
                })
            }
            _ => false,
        }
    }
}

/// When a filter fails, git takes the file as it is, unless the filter is required. A required one
/// must have both directions, so each starts as `cat`, which the user's own then replaces.
fn with_required_filters(settings: Vec<u8>, filters: &[Vec<u8>]) -> Vec<u8> {
    let mut before = Vec::new();
    let mut after = Vec::new();
    for name in filters {
        before.extend(config::header("filter", Some(name)));
        before.extend(config::line("clean", Some(b"cat")));
        before.extend(config::line("smudge", Some(b"cat")));
        after.extend(config::header("filter", Some(name)));
        after.extend(config::line("required", Some(b"true")));
    }
    [before, settings, after].concat()
}
