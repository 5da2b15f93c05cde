//! A program that has just been started.
//!
//! `execve` itself is not watched, since a signal's handler could fail it with EINTR while it waits.
//! The monitor takes the call by which the new program sets its first thread up. No handler outlives
//! an exec, so nothing can interrupt that one.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::sandbox::monitor::paths::read_path;
use crate::sandbox::tree::{self, Process};

/// Of all the arguments. It is more than Linux allows for one, so a shell's text is read whole.
const MOST_ARGUMENT_BYTES: u64 = 160 << 10;
const MOST_ENVIRONMENT_BYTES: u64 = 1 << 20;
const MOST_VARIABLE_BYTES: usize = 512;
/// Linux follows this many `#!` lines, and each adds a program and at most one option.
const MOST_INTERPRETER_WORDS: usize = 2 * 5;

pub struct Exec {
    pub process: Process,
    /// Absolute, as the sandbox sees it, with its links left as they are.
    pub program: PathBuf,
    /// What the kernel told it at its start. The addresses in it differ from one start to the next.
    pub auxiliary_vector: Vec<u8>,
    /// As it was given to `execve`.
    given: PathBuf,
}

impl Exec {
    /// `None` for a thread or a fork that sets itself up, and for one that has been killed. It is an
    /// error if the program lets nobody read it.
    pub fn of(thread: i32) -> io::Result<Option<Self>> {
        let Some(process) = tree::read_stat(thread).filter(|process| process.has_called_exec)
        else {
            return Ok(None);
        };
        let auxiliary_vector = read(thread, "auxv", 4096)?;
        let (words, _) = auxiliary_vector.as_chunks();
        let entry = words.chunks_exact(2).find(|it| u64::from_ne_bytes(it[0]) == libc::AT_EXECFN);
        let Some(entry) = entry else { return Ok(None) };
        let Some(given) = read_path(thread, u64::from_ne_bytes(entry[1]))? else { return Ok(None) };
        let link = |name: &str| std::fs::read_link(format!("/proc/{thread}/{name}"));
        let program = match &given {
            // A path such as `/proc/self/fd/3` would tell a reader nothing.
            path if path.starts_with("/proc") || path.starts_with("/dev/fd") => link("exe")?,
            path if path.is_absolute() => path.components().collect(),
            path => link("cwd")?.join(path).components().collect(),
        };
        Ok(Some(Self { process, program, auxiliary_vector, given }))
    }

    pub fn name(&self) -> &str {
        self.program.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn arguments(&self) -> Vec<OsString> {
        arguments_in(&self.file("cmdline", MOST_ARGUMENT_BYTES), &self.given)
    }

    pub fn environment(&self) -> Vec<u8> {
        self.file("environ", MOST_ENVIRONMENT_BYTES)
    }

    /// The process was readable a moment ago, so a failure means that it has been killed.
    fn file(&self, name: &str, limit: u64) -> Vec<u8> {
        read(self.process.pid, name, limit).unwrap_or_default()
    }
}

/// Without the interpreter that the kernel puts before a script. `given` is what `execve` got.
pub fn arguments_in(command_line: &[u8], given: &Path) -> Vec<OsString> {
    let mut words: Vec<OsString> =
        strings(command_line).map(|it| OsStr::from_bytes(it).into()).collect();
    let first = Path::new(words.first().map_or(OsStr::new(""), OsString::as_os_str));
    let may_be_interpreter = first.is_absolute() && first.file_name() != given.file_name();
    let script = words.iter().take(MOST_INTERPRETER_WORDS + 1).position(|it| it == given);
    words.split_off(script.filter(|_| may_be_interpreter).unwrap_or(0))
}

/// The names and values of the variables whose names begin with one of `starts`.
pub fn variables_in(environment: &[u8], starts: &[&str]) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for setting in strings(environment) {
        let setting = &setting[..setting.len().min(MOST_VARIABLE_BYTES)];
        if starts.iter().any(|start| setting.starts_with(start.as_bytes()))
            && let Some((name, value)) = String::from_utf8_lossy(setting).split_once('=')
        {
            variables.push((name.into(), value.into()));
        }
    }
    variables
}

fn strings(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == 0).map(|it| it.strip_suffix(b"\0").unwrap_or(it))
}

fn read(thread: i32, file: &str, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(limit.min(16 << 10) as usize);
    File::open(format!("/proc/{thread}/{file}"))?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
