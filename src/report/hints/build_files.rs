//! For a failure whose stderr names no hidden path: those that the project's files name.

use std::path::{Path, PathBuf};

use super::complaints::is_about_a_file;
use super::{Evidence, Hint, MAX_CANDIDATES};
use crate::host::look::{Host, Machine};
use crate::output::terminal::escape;
use crate::report::denial::Denial;
use crate::report::folders::is_wide;

const MAX_BYTES: u64 = 256 << 10;
const MAX_SCRIPTS: usize = 4;

/// Programs, and the files that tell them what to read.
const READ_BY: &[(&[&str], &[&str])] = &[
    (&["make", "gmake"], &["GNUmakefile", "Makefile", "makefile"]),
    (&["just"], &["justfile", "Justfile"]),
    (&["cargo"], &["Cargo.toml", ".cargo/config.toml"]),
    (&["go"], &["go.mod", "go.work"]),
    (&["npm", "npx", "pnpm", "yarn", "bun"], &["package.json", "tsconfig.json"]),
    (&["pip", "pip3", "uv", "poetry", "tox"], &["pyproject.toml", "requirements.txt"]),
    (&["cmake"], &["CMakeLists.txt"]),
    (&["mvn"], &["pom.xml"]),
    (&["gradle", "gradlew"], &["settings.gradle", "settings.gradle.kts"]),
];
/// The first file among the arguments of one of these is code.
const INTERPRETERS: &[&str] = &["sh", "bash", "python", "python3", "node", "ruby", "perl", "make"];
/// Targets that name places outside, and that no other target needs.
const CHORES: &[&str] =
    &["install", "uninstall", "clean", "distclean", "deploy", "release", "publish"];

impl Evidence<'_> {
    pub(super) fn named_by_build_files(&self) -> Option<Hint> {
        if self.stderr.is_some() && !self.stderr.is_some_and(is_about_a_file) {
            return None;
        }
        let cwd = &self.plan.place.cwd;
        let known =
            READ_BY.iter().filter(|(programs, _)| programs.iter().any(|one| self.runs(one)));
        let known = known.flat_map(|(_, names)| *names).map(|name| cwd.join(name));
        let runs_code = INTERPRETERS.iter().any(|one| self.runs(one));
        let scripts = self.words().filter(|word| runs_code || self.runs(word)).take(MAX_CANDIDATES);
        let scripts = scripts.map(|word| cwd.join(word));
        let scripts =
            scripts.filter(|file| file.starts_with(self.plan.place.base()) && file.is_file());
        known.chain(scripts.take(MAX_SCRIPTS)).find_map(|file| {
            self.plan.view.host_path(&self.plan.reach(&file).path)?;
            let text = String::from_utf8(Machine::default().read(&file, MAX_BYTES).ok()??).ok()?;
            let lines = self.live_lines(&text);
            let paths = lines.flat_map(|line| self.paths_out(line)).take(MAX_CANDIDATES);
            let mut denials = paths.filter_map(|path| Denial::of(self.plan, &path, false));
            let denial = denials.find(|denial| {
                !is_wide(&denial.grant, &self.plan.place)
                    && (self.stderr.is_none() || self.holds_what_is_missed(&denial.path))
            })?;
            let line = format!(
                "{} names {}, which the sandbox hides; --explain tells if that was the cause; {}",
                file.strip_prefix(cwd).unwrap_or(&file).display(),
                denial.path.display(),
                denial.cure(self.plan)
            );
            Some(Hint::curing(&denial, escape(&line).into()))
        })
    }

    /// Without comments, and without the recipes of chores that were not asked for.
    fn live_lines<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let idle: Vec<_> =
            CHORES.iter().filter(|chore| !self.words().any(|word| word == **chore)).collect();
        let mut is_idle = false;
        text.lines().filter(move |line| {
            let name = line.split(':').next().unwrap_or_default().trim().trim_matches('"');
            if !line.starts_with('\t') {
                is_idle = line.contains(':') && idle.iter().any(|chore| name.starts_with(**chore));
            }
            !is_idle && !["#", "//"].iter().any(|start| line.trim_start().starts_with(start))
        })
    }

    /// The words of `line` that may be paths outside the workspace.
    fn paths_out(&self, line: &str) -> Vec<PathBuf> {
        let (home, cwd) = (&self.plan.home, &self.plan.place.cwd);
        // However the language spells it, as in `process.env.HOME + '/data'`.
        let names_home = line.contains("HOME") || line.contains("home");
        let is_part = |c: char| c.is_alphanumeric() || "/._-~+@".contains(c);
        let words = line.split(|c| !is_part(c)).filter(|word| word.contains('/'));
        let words =
            words.map(|word| word.strip_prefix("-I").or(word.strip_prefix("-L")).unwrap_or(word));
        let meanings = |word: &str| match (word.strip_prefix("~/"), word.strip_prefix('/')) {
            (Some(rest), _) => vec![home.join(rest)],
            (_, Some(rest)) if rest.starts_with("../") => vec![cwd.join(rest)],
            (_, Some(rest)) if names_home => vec![home.join(rest), word.into()],
            (_, Some(_)) if !is_private(word.as_ref()) => vec![word.into()],
            _ if word.starts_with("../") => vec![cwd.join(word)],
            _ => Vec::new(),
        };
        words.flat_map(meanings).collect()
    }
}

/// A script finds these of the sandbox's own, or does without them.
fn is_private(path: &Path) -> bool {
    ["/proc", "/sys", "/dev", "/run"].iter().any(|folder| path.starts_with(folder))
}
