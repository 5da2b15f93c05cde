//! Hidden settings in the home folder. A program that finds none uses its defaults, and says nothing.

use std::path::{Path, PathBuf};

use super::Evidence;
use crate::host::look::{Host, Machine};
use crate::output::terminal::escape;
use crate::policy::Access;
use crate::report::denial::{Denial, interpreter};
use crate::sandbox::Status;
use crate::scan::ProgramCall;
use crate::secrets::is_credential;
use crate::settings::tools;

const MOST_PROGRAMS: usize = 32;
const MOST_ENTRIES: usize = 64;
const MOST_BYTES: u64 = 256 << 10;

const SHELLS: &[&str] = &["sh", "bash", "dash", "ksh", "zsh"];
/// Their settings are for a person at the keys or for the way to a server, or the file of that name
/// is not theirs.
#[rustfmt::skip]
const PASSED_OVER: &[&str] = &[
    "fish", "csh", "tcsh", "python", "node", "make", "vi", "vim", "nvim", "nano", "emacs", "less",
    "man", "top", "htop", "tmux", "screen", "ssh", "curl", "env", "test", "local", "history", "sbx",
];
/// What follows a program's name in that of its settings.
const ENDINGS: &[&str] =
    &["rc", "", ".toml", ".yaml", ".yml", ".json", ".conf", ".cfg", ".ini", "config"];
/// The names of settings in a program's folder, without their endings.
const STEMS: &[&str] = &["config", "settings", "init", "rc"];
/// After one of these, a script reads a file or asks whether it is there.
const READERS: &[&str] = &[".", "source", "cat", "<", "-e", "-f", "-r", "-s"];

impl Evidence<'_> {
    /// Each with its line.
    pub(super) fn hidden_settings(&self) -> Vec<(Denial, String)> {
        let mut found = Vec::new();
        if matches!(self.ending.status, Status::NotExecuted(_)) {
            return found;
        }
        let mut add = |denial: Denial, start: String| {
            let (path, cure) = (denial.path.display(), denial.cure(self.plan));
            let line = format!("{start} {path}, which the sandbox hides; {cure}");
            let line = escape(&line).into();
            found.push((denial, line));
        };
        let first = self.command.iter().take(1).filter_map(|word| word.to_str());
        let programs = first.chain(self.programs.iter().map(String::as_str));
        let mut names: Vec<_> = programs.filter_map(|path| path.rsplit('/').next()).collect();
        names.sort_unstable();
        names.dedup();
        for name in names.into_iter().take(MOST_PROGRAMS) {
            if let Some(denial) = self.settings_of(name) {
                add(denial, format!("{name} ran without your settings in"));
            }
        }
        for call in self.calls.iter().take(MOST_PROGRAMS) {
            let Some(script) = self.script_of(call) else { continue };
            let bytes = Machine::default().read(&script, MOST_BYTES).ok().flatten();
            let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
            let paths = read_in_home(&text).into_iter().map(|rest| self.plan.home.join(rest));
            let mut files = paths.take(MOST_ENTRIES).filter(|path| is_filled(path));
            if let Some(denial) = files.find_map(|path| self.hidden(&path)) {
                let name = script.file_name().unwrap_or_default();
                add(denial, format!("{} looks for", name.display()));
            }
        }
        found
    }

    fn settings_of(&self, program: &str) -> Option<Denial> {
        let plain = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_copied =
            plain == "git" || tools::ALL.iter().any(|tool| tool.programs.contains(&plain));
        if plain.is_empty() || is_copied || SHELLS.contains(&plain) || PASSED_OVER.contains(&plain)
        {
            return None;
        }
        let home = &self.plan.home;
        let config = self.plan.options.variables.path("XDG_CONFIG_HOME");
        let config = config.map_or(home.join(".config"), Into::into);
        let mut found = Vec::new();
        for name in [program].into_iter().chain((plain != program).then_some(plain)) {
            for ending in ENDINGS {
                found.push(home.join(format!(".{name}{ending}")));
                found.push(config.join(format!("{name}{ending}")));
            }
            // The rest of such a folder may be history, a cache or a login.
            found.extend(settings_in(&config.join(name), name));
            found.extend(settings_in(&home.join(format!(".{name}")), name));
        }
        found.retain(|path| is_filled(path) && !is_credential(path, Some(home)));
        found.iter().find_map(|path| self.hidden(path))
    }

    /// A home that lasts has settings of its own, and a rule that hides a file is meant.
    fn hidden(&self, path: &Path) -> Option<Denial> {
        let is_copied = self.plan.copied_files.iter().any(|file| file.path == path);
        if is_copied || self.plan.is_in_lasting_home(path) {
            return None;
        }
        Denial::of(self.plan, path, false).filter(|denial| denial.remedy().is_ok())
    }

    /// The shell script that `call` runs, if the sandbox shows it.
    fn script_of(&self, call: &ProgramCall) -> Option<PathBuf> {
        let is_given = SHELLS.contains(&call.name()) || [".", "source"].contains(&call.name());
        let script = if is_given {
            let takes_text = |word: &String| word.starts_with('-') && word.contains(['c', 'n']);
            let mut words = call.args.iter().take_while(|word| !takes_text(word));
            call.path_of(words.find(|word| !word.starts_with('-'))?)?
        } else {
            which::which_in(&call.program, self.variables.get("PATH"), &call.cwd).ok()?
        };
        if self.plan.reach(&script).access == Access::None {
            return None;
        }
        (is_given || is_for_a_shell(&script)).then_some(script)
    }
}

fn is_for_a_shell(script: &Path) -> bool {
    if interpreter(script).is_none() {
        return false;
    }
    let bytes = Machine::default().read(script, MOST_BYTES).ok().flatten().unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.lines().next().unwrap_or_default().split(['/', ' ']).any(|word| SHELLS.contains(&word))
}

fn is_filled(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.is_file() && about.len() > 0)
}

fn settings_in(folder: &Path, program: &str) -> Vec<PathBuf> {
    let is_settings = |name: &str| {
        let mut rests = STEMS.iter().chain([&program]).filter_map(|stem| name.strip_prefix(stem));
        rests.any(|rest| ENDINGS.contains(&rest) || [".sh", ".lua", ".py", ".js"].contains(&rest))
    };
    let entries = folder.read_dir().into_iter().flatten().flatten().take(MOST_ENTRIES);
    let entries = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_settings));
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The paths from the home folder that a shell script reads or tests, itself or by a variable.
fn read_in_home(script: &str) -> Vec<String> {
    let text = script.replace(['"', '\'', '{', '}'], "").replace("$HOME/", "~/");
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split([' ', '\t', ';', '(', ')', '&', '|']));
    let mut variables = std::collections::HashMap::new();
    let mut found = Vec::new();
    let mut is_read = false;
    for word in words.filter(|word| !word.is_empty()) {
        // A default, as in `${CONFIG:-~/.toolrc}`, counts too.
        let rest = word.rsplit_once("~/").map(|(_, rest)| rest);
        if let Some((name, _)) = word.split_once('=') {
            variables.extend(rest.map(|rest| (name, rest)));
        } else if is_read {
            let (name, below) = word.split_at(word.find('/').unwrap_or(word.len()));
            let known = name.strip_prefix('$').and_then(|name| variables.get(name));
            found.extend(rest.map(String::from).or(known.map(|start| format!("{start}{below}"))));
        }
        is_read = READERS.contains(&word);
    }
    found
}

#[test]
fn a_script_names_only_what_it_reads() {
    let script = r#"# . ~/.commented
        [ -f ~/.a ] && echo see ~/.said; source "${HOME}/.b"
        dir="${XDG_CONFIG_HOME:-$HOME/.config}/tool"
        if test -r "$dir/c"; then :; fi"#;
    assert_eq!(read_in_home(script), [".a", ".b", ".config/tool/c"]);
}
