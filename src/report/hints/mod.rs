//! After a failed run without `--explain`: what the sandbox seems to have denied, by which rule,
//! and what would allow it.

mod build_files;
pub mod complaints;
mod container;
mod desktop;
mod done_without;
mod git_login;
mod installation;
mod left_earlier;
mod left_running;
mod logins;
mod neighbours;
mod network;
mod oddities;
mod outside_processes;
mod own_settings;
mod removals;
mod staged;
pub mod traffic;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::denial::{Denial, interpreter};
use super::denied::Remedy;
use crate::plan::{Plan, Reason, Variables};
use crate::policy::Access;
use crate::sandbox::{Ending, Status};
use crate::scan::{PathUse, ProgramCall};
use complaints::{READ_ONLY, WRITING, WRITING_CALLS, has_any, is_about_a_file, paths_in};

pub const SHIM_TAKES_NO_OPTION: &str = "a shim hands every option to its tool; put sbx's in the \
    project's profile, or start the tool with `sbx run OPTION --`";

const MAX_PATH_HINTS: usize = 2;
/// Each candidate costs a few system calls.
const MAX_CANDIDATES: usize = 256;
/// The path after one of these is to be written.
const OUTPUT_OPTIONS: &[&str] =
    &["-o", "--out", "--output", "--outdir", "--out-dir", "--output-dir", "--target-dir"];

/// A line for the user, and the grant that it names, which `sbx allow --last` then offers.
pub struct Hint {
    pub line: String,
    pub remedy: Option<Remedy>,
}

impl Hint {
    /// `line` ends with the cure of `denial`.
    pub(super) fn curing(denial: &Denial, line: String) -> Self {
        Self { line, remedy: denial.remedy().ok() }
    }
}

impl From<String> for Hint {
    fn from(line: String) -> Self {
        Self { line, remedy: None }
    }
}

pub struct Evidence<'a> {
    pub plan: &'a Plan,
    /// The walls were mounts and namespaces, and not only refusals.
    pub has_mounts: bool,
    /// Without namespaces: the monitor gave the command sockets.
    pub has_sockets: bool,
    pub ending: &'a Ending,
    pub command: &'a [OsString],
    /// Those that the command got.
    pub variables: &'a Variables,
    /// What the sanitizer saw the command name.
    pub paths: &'a [PathUse],
    pub programs: &'a [String],
    pub calls: &'a [ProgramCall],
    /// Of each script that it runs, the lines that name a secret variable.
    pub scripts: &'a [String],
    /// The end of it, where sbx could see that. It may have stdout's lines among its own.
    pub stderr: Option<&'a str>,
    pub traffic: &'a crate::net::Traffic,
}

impl Evidence<'_> {
    pub fn hints(&self) -> Vec<Hint> {
        let mut denials: Vec<Denial> = Vec::new();
        let paths = self.missing_programs().chain(self.complained_of()).chain(self.named());
        let pushes = self.git_subcommands() == ["push"];
        for PathUse { path, write } in paths.take(MAX_CANDIDATES) {
            let write = write || (pushes && path.join("objects").is_dir());
            let Some(mut denial) = self.denial(&path, write) else { continue };
            self.widen_for_a_removal(&mut denial);
            let write = denial.write;
            if !write
                && let Some(folder) = installation::of(&denial.grant, &self.plan.home)
                && !self.plan.place.base().starts_with(folder)
                && denial.reach.cause.reason != Reason::EnvFile
            {
                denial.grant = folder.into();
            }
            match denials.iter_mut().find(|earlier| denial.grant.starts_with(&earlier.grant)) {
                Some(earlier) if write && !earlier.write => *earlier = denial,
                Some(_) => {}
                None => {
                    // Its grant cures the narrower ones too.
                    denials.retain(|earlier| {
                        !earlier.grant.starts_with(&denial.grant) || (earlier.write && !write)
                    });
                    denials.push(denial);
                }
            }
        }
        // A grant of the one file that was missed would only lead to the next.
        let neighbours = self.neighbours();
        denials.retain(|it| it.write || !neighbours.iter().any(|one| one.covers(&it.grant)));
        let desktop = self.desktop();
        let paths = denials
            .iter()
            .filter(|denial| desktop.is_none() || !super::denial::is_socket(&denial.grant))
            .take(MAX_PATH_HINTS)
            .map(|denial| Hint::curing(denial, denial.hint(self.plan)));
        // Their own lines have a better cure than a grant of these paths.
        let is_told = self.repository_out_of_reach().is_some() || self.says(complaints::SIGNING);
        let paths = paths.filter(|_| !is_told);
        let mut hints: Vec<_> = neighbours.iter().map(|one| one.hint(self.plan)).collect();
        hints.extend(paths.chain(self.network()));
        hints.extend(
            [self.git_login(), self.netrc_login(), self.oddity(), self.container(), desktop]
                .into_iter()
                .flatten()
                .map(Hint::from),
        );
        if hints.is_empty() && !is_told {
            hints.extend(self.named_by_build_files());
        }
        hints
    }

    /// Landlock also refuses the folders on the way to the workspace, which bwrap has as empty ones.
    fn denial(&self, path: &Path, write: bool) -> Option<Denial> {
        let is_on_the_way = !self.has_mounts
            && self.says(&["permission denied", "eacces"])
            && self.is_near(&self.plan.reach(path).path);
        // It cannot grant a write to all of the home folder, which holds sbx's own.
        let can_be_granted = |it: &Denial| !write || !self.plan.home.starts_with(&it.grant);
        let refused = || Denial::without_mounts(self.plan, path, write).filter(can_be_granted);
        Denial::of(self.plan, path, write).or_else(|| refused().filter(|_| is_on_the_way))
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.ending.status == Status::Exited(0)
    }

    pub(super) fn says(&self, phrases: &[&str]) -> bool {
        self.stderr.is_some_and(|stderr| has_any(stderr, phrases))
    }

    fn missing_programs(&self) -> impl Iterator<Item = PathUse> {
        let mut named: Vec<&OsStr> = match self.ending.status {
            Status::NotExecuted(_) => self.command.iter().take(1).map(AsRef::as_ref).collect(),
            Status::Exited(126 | 127) => self.programs.iter().map(AsRef::as_ref).collect(),
            _ => Vec::new(),
        };
        // As in "sh: 1: tool: not found", from a script or a makefile.
        let lines = self.stderr.unwrap_or_default().lines();
        let missing = lines.filter(|line| has_any(line, &["not found", "make: "]));
        named.extend(missing.filter_map(|line| line.rsplit(": ").nth(1)).map(OsStr::new));
        let outside = |name| {
            which::which_in(name, self.plan.options.variables.get("PATH"), &self.plan.place.cwd)
                .ok()
        };
        let found = named.into_iter().filter_map(outside);
        found
            .flat_map(|path| [interpreter(&path), Some(path)])
            .flatten()
            .map(|path| PathUse { path, write: false })
    }

    /// The paths on each line of stderr that reports a denial, the last line first.
    fn complained_of(&self) -> impl Iterator<Item = PathUse> {
        let lines = self.stderr.unwrap_or_default().lines().rev();
        lines.filter(|line| is_about_a_file(line)).flat_map(move |line| {
            // Landlock denies a write with the same words as a read.
            let is_ambiguous = !self.has_mounts && has_any(line, &["permission denied"]);
            let says_write = has_any(line, READ_ONLY)
                || has_any(line, WRITING)
                || (line.starts_with("FileNotFoundError") && self.says(WRITING_CALLS));
            // A relative path may start elsewhere, as a link's target does.
            let is_plausible = move |path: &&str| {
                !path.starts_with("..")
                    || (is_ambiguous && says_write)
                    || self.plan.place.cwd.join(path).parent().is_some_and(Path::exists)
            };
            paths_in(line).filter(is_plausible).map(move |path| {
                let path = self.plan.place.cwd.join(path);
                let is_no_read = || self.plan.reach(&path).access == Access::Read || !path.exists();
                let is_written = self.paths.iter().any(|used| used.write && used.path == path);
                PathUse { write: says_write || is_written || (is_ambiguous && is_no_read()), path }
            })
        })
    }

    /// The paths in the command itself, unless its stderr shows that it failed for another reason.
    fn named(&self) -> impl Iterator<Item = PathUse> {
        let stderr = self.stderr.filter(|stderr| !stderr.trim().is_empty());
        let is_about_a_file = stderr.is_none_or(is_about_a_file);
        let is_blamed = move |used: &PathUse| {
            let mentions = |path: &Path| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                stderr.is_none_or(|stderr| stderr.contains(&*name))
            };
            is_about_a_file && (mentions(&used.path) || self.holds_what_is_missed(&used.path))
        };
        self.paths.iter().cloned().chain(self.arguments()).filter(is_blamed)
    }

    /// A compiler names the header that it lacks, and not the folder that holds it.
    fn holds_what_is_missed(&self, folder: &Path) -> bool {
        let lines = self.stderr.unwrap_or_default().lines();
        let names = lines.filter(|line| is_about_a_file(line)).flat_map(paths_in);
        let mut names = names.take(MAX_CANDIDATES).filter(|name| !name.starts_with(['/', '.']));
        names.any(|name| folder.join(name).exists())
    }

    /// The arguments of the command, and of each call in it, as paths.
    fn arguments(&self) -> impl Iterator<Item = PathUse> {
        // A call's words are text, and the command's own may be any bytes.
        let mut paths = as_paths(self.command, &self.plan.place.cwd);
        let calls = self.calls.iter().filter(|call| !matches!(call.name(), "echo" | "printf"));
        for call in calls {
            paths.extend(as_paths(&call.words().collect::<Vec<_>>(), call.cwd.as_ref()));
        }
        paths.into_iter().take(MAX_CANDIDATES)
    }
}

/// Each word after the program as a path: `PATH`, `--option=PATH` or `-IPATH`.
fn as_paths(words: &[impl AsRef<OsStr>], cwd: &Path) -> Vec<PathUse> {
    let mut paths = Vec::new();
    for pair in words.windows(2).take(MAX_CANDIDATES) {
        let argument = pair[1].as_ref().as_bytes();
        let (option, value) = match (argument, argument.iter().position(|byte| *byte == b'=')) {
            (_, Some(equals)) => (&argument[..equals], &argument[equals + 1..]),
            ([b'-', _, b'/' | b'.', ..], _) => argument.split_at(2),
            _ => (pair[0].as_ref().as_bytes(), argument),
        };
        let write = OUTPUT_OPTIONS.iter().any(|known| known.as_bytes() == option);
        paths.push(PathUse { path: cwd.join(OsStr::from_bytes(value)), write });
    }
    paths
}
