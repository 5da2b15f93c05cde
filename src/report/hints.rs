//! After a failed run: what the sandbox denied, by which rule, and what would allow it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::policy::{Access, Backend, NetworkMode};
use crate::sandbox::view::Kind;
use crate::sandbox::{Ending, GIT_CONTROL, NEVER_GRANTED, Plan, Reach, Status};
use crate::scan::PathUse;
use crate::secrets::is_credential;

const MAX_PATH_HINTS: usize = 2;
/// Each candidate costs a few system calls.
const MAX_CANDIDATES: usize = 256;

const READ_ONLY: &[&str] = &["read-only file system", "device or resource busy", "erofs"];
const UNREADABLE: &[&str] = &[
    "no such file",
    "not found",
    "permission denied",
    "not exist",
    "cannot open",
    "can't open",
    "can't cd",
    "cannot find",
    "enoent",
    "eacces",
    "nonexistent",
    "unable to",
];
const NO_NETWORK: &[&str] = &[
    "network is unreachable",
    "could not resolve",
    "failure in name resolution",
    "name or service not known",
    "eai_again",
    "enetunreach",
    "unknownhostexception",
];
const REFUSED: &[&str] =
    &["connection refused", "econnrefused", "couldn't connect", "failed to connect"];

pub struct Evidence<'a> {
    pub plan: &'a Plan<'a>,
    pub backend: Backend,
    pub ending: &'a Ending,
    pub command: &'a [OsString],
    /// What the sanitizer saw the command name.
    pub paths: &'a [PathUse],
    pub programs: &'a [String],
    /// The end of it, unless it went to a terminal.
    pub stderr: Option<&'a str>,
}

impl Evidence<'_> {
    pub fn hints(&self) -> Vec<String> {
        let mut hints: Vec<String> = Vec::new();
        let paths = self.missing_programs().chain(self.complained_of()).chain(self.named());
        let mut seen = Vec::new();
        for PathUse { path, write } in paths.take(MAX_CANDIDATES) {
            let Some(denial) = Denial::of(self.plan, &path, write) else { continue };
            if hints.len() < MAX_PATH_HINTS && !seen.contains(&denial.grant) {
                hints.push(denial.hint(self.plan));
                seen.push(denial.grant);
            }
        }
        hints.extend(self.network());
        hints
    }

    fn says(&self, phrases: &[&str]) -> bool {
        self.stderr.is_some_and(|stderr| has_any(stderr, phrases))
    }

    fn missing_programs(&self) -> impl Iterator<Item = PathUse> {
        let named: Vec<&OsStr> = match self.ending.status {
            Status::NotExecuted(_) => self.command.iter().take(1).map(AsRef::as_ref).collect(),
            Status::Exited(126 | 127) => self.programs.iter().map(AsRef::as_ref).collect(),
            _ => Vec::new(),
        };
        let outside =
            |name| which::which_in(name, self.plan.outside.get("PATH"), &self.plan.place.cwd).ok();
        let found = named.into_iter().filter_map(outside);
        found
            .flat_map(|path| [interpreter(&path), Some(path)])
            .flatten()
            .map(|path| PathUse { path, write: false })
    }

    /// The paths on each line of stderr that reports a denial, the last line first.
    fn complained_of(&self) -> impl Iterator<Item = PathUse> {
        let lines = self.stderr.unwrap_or_default().lines().rev();
        lines.filter(|line| has_any(line, READ_ONLY) || has_any(line, UNREADABLE)).flat_map(
            move |line| {
                // Landlock denies a write with the same words as a read.
                let is_denied =
                    self.backend == Backend::Landlock && has_any(line, &["permission denied"]);
                let write =
                    has_any(line, READ_ONLY) || has_any(line, &["cannot create", "cannot touch"]);
                paths_in(line).map(move |path| {
                    let path = self.plan.place.cwd.join(path);
                    let is_readable = || self.plan.reach(&path).access == Access::Read;
                    let is_written = self.paths.iter().any(|used| used.write && used.path == path);
                    PathUse {
                        write: write
                            || is_written
                            || (is_denied && (is_readable() || !path.exists())),
                        path,
                    }
                })
            },
        )
    }

    /// The paths in the command itself, unless its stderr shows that it failed for another reason.
    fn named(&self) -> impl Iterator<Item = PathUse> {
        let arguments = self.command.iter().skip(1).take(MAX_CANDIDATES).filter_map(|argument| {
            let value = argument.as_bytes().splitn(2, |byte| *byte == b'=').last()?;
            Some(PathUse { path: self.plan.place.cwd.join(OsStr::from_bytes(value)), write: false })
        });
        let is_blamed =
            |used: &PathUse| match self.stderr.filter(|stderr| !stderr.trim().is_empty()) {
                Some(stderr) => {
                    let name = used.path.file_name().unwrap_or_default().to_string_lossy();
                    stderr.contains(&*name) && (self.says(READ_ONLY) || self.says(UNREADABLE))
                }
                None => true,
            };
        self.paths.iter().cloned().chain(arguments).filter(is_blamed)
    }

    fn network(&self) -> Option<String> {
        let network = &self.plan.policy.network;
        if network.mode.value == NetworkMode::Host {
            return None;
        }
        let rule = &network.mode.origin;
        if self.backend == Backend::Landlock {
            let is_socket = self.says(REFUSED)
                || (self.says(&["socket", "connect"]) && self.says(&["not permitted", "eperm"]));
            let hint = format!(
                "the network is off ({rule}), under landlock even loopback; allow it with --net"
            );
            return (self.says(NO_NETWORK) || is_socket).then_some(hint);
        }
        if self.ending.tried_network || self.says(&["network is unreachable", "enetunreach"]) {
            return Some(match network.allow.is_empty() {
                true => format!("the command tried the network, which is off ({rule}); allow one host with --allow-host HOST, or all with --net"),
                false => "the command tried the network without the proxy in $HTTPS_PROXY, the only way out; --net allows all".into(),
            });
        }
        let port = self.host_port().filter(|_| self.ending.was_refused)?;
        Some(format!(
            "port {port} is open on the host, but the sandbox has its own network ({rule}); reach it with --connect {port}"
        ))
    }

    /// A port that the command or its complaint names, and on which the host listens.
    fn host_port(&self) -> Option<u16> {
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
            .map(|table| std::fs::read_to_string(table).unwrap_or_default());
        let listens = |port: &u16| {
            let (suffix, mut rows) =
                (format!(":{port:04X}"), tables.iter().flat_map(|table| table.lines()));
            rows.any(|row| matches!(row.split_whitespace().collect::<Vec<_>>()[..], [_, local, _, "0A", ..] if local.ends_with(&suffix)))
        };
        let texts = self.command.iter().filter_map(|argument| argument.to_str()).chain(self.stderr);
        let numbers =
            texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.'));
        numbers.filter_map(|number| number.parse().ok()).take(MAX_CANDIDATES).find(listens)
    }
}

/// An access that would work outside and does not inside.
pub struct Denial {
    pub path: PathBuf,
    pub write: bool,
    pub reach: Reach,
    /// What to grant: the path, or for a file that is yet to be made, the nearest folder.
    pub grant: PathBuf,
}

impl Denial {
    pub fn of(plan: &Plan, path: &Path, write: bool) -> Option<Self> {
        let reach = plan.reach(path);
        if reach.access >= if write { Access::Write } else { Access::Read } {
            return None;
        }
        let grant = path
            .ancestors()
            .take(if write { usize::MAX } else { 1 })
            .find_map(|path| path.canonicalize().ok())?;
        // The sandbox has a folder of its own there, so the command did not find it missing.
        let is_there = plan.view.below(&grant).next().is_some()
            || plan
                .view
                .governing(&grant)
                .is_some_and(|(at, mount)| at == grant && mount.kind == Kind::Private);
        if is_there && (reach.private || !write) {
            return None;
        }
        Some(Self { path: path.components().collect(), write, reach, grant })
    }

    pub fn hint(&self, plan: &Plan) -> String {
        let Self { path, write, reach, grant } = self;
        let state = if reach.access == Access::Read {
            "is read-only in the sandbox"
        } else {
            "is hidden by the sandbox"
        };
        let warning =
            if is_credential(grant, Some(&plan.home)) { " (it holds credentials)" } else { "" };
        let is_hidden = matches!(plan.view.governing(&reach.path), Some((_, mount)) if matches!(mount.kind, Kind::Hidden { .. }));
        let cure = if is_hidden && reach.cause.rule.starts_with("hide ") {
            "remove that rule to allow it".into()
        } else if NEVER_GRANTED.contains(&reach.cause) {
            "no flag allows it".into()
        } else if reach.cause == GIT_CONTROL && !grant.is_dir() {
            "run that outside the sandbox".into()
        } else {
            let grant = grant.to_string_lossy();
            let quoted = shlex::try_quote(&grant).unwrap_or_default();
            format!("allow it with --{} {quoted}{warning}", if *write { "write" } else { "read" })
        };
        format!("{} {state}: {}; {cure}", path.display(), reach.cause)
    }
}

fn has_any(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// Quoted texts, and words that have a slash or come before a colon.
fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    let quoted = line.split(['\'', '"', '‘', '’', '`']).skip(1).step_by(2);
    // A message starts with the program's name, which is not what it complains of.
    let message = line.split_once(": ").map_or(line, |(_, message)| message);
    let words = message.split_whitespace().filter(|word| word.contains('/') || word.ends_with(':'));
    let bare = words.map(|word| word.trim_matches(['\'', '"', '‘', '’', '`', '(', ')', ',', ':']));
    quoted
        .chain(bare)
        .filter(|path| !path.is_empty() && !path.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The program on a script's `#!` line.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    let length = std::io::Read::read(&mut std::fs::File::open(script).ok()?, &mut start).ok()?;
    let mut words =
        start[..length].strip_prefix(b"#!")?.trim_ascii_start().split(u8::is_ascii_whitespace);
    Some(OsStr::from_bytes(words.next()?).into())
}
