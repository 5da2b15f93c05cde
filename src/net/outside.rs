//! What lies outside the sandbox, as far as no sandbox can have tampered with it.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::event::{PollFd, PollFlags};

use crate::host::look::Machine;
use crate::host::resolve::resolve;
use crate::host::{Place, programs};
use crate::policy::{PathSpec, Secret, SecretSource};

const LARGEST_OUTPUT: u64 = 1 << 20;
/// Long enough to type a passphrase.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Outside<'a> {
    pub place: &'a Place,
    /// Where this sandbox can write. Another may have written in any checkout.
    pub writable: &'a [PathBuf],
    /// The files of certificate authorities that the user's settings name.
    pub authorities: &'a [PathBuf],
}

impl Outside<'_> {
    /// An empty variable is unset.
    pub(super) fn variable(&self, name: &str) -> Option<OsString> {
        std::env::var_os(name).filter(|value| !value.is_empty())
    }

    pub(super) fn locate(&self, path: &PathSpec) -> Result<PathBuf> {
        path.locate(self.place, &|name| self.variable(name))
    }

    pub(super) fn check(&self, path: &Path) -> Result<()> {
        ensure!(
            programs::is_safe(path, self.place, self.writable),
            "a sandbox can write {}; keep it elsewhere",
            path.display()
        );
        Ok(())
    }

    pub(super) fn value_of(&self, secret: &Secret) -> Result<String> {
        let text = match &secret.source {
            SecretSource::Variable => {
                let value = self.variable(&secret.name).context("that variable is not set")?;
                let value = value.into_string().map_err(|_| anyhow!("it is not UTF-8"))?;
                return Ok(value.trim().into());
            }
            SecretSource::File(path) => {
                let path = self.locate(path)?;
                self.check(&path)?;
                crate::host::read_text(&path, LARGEST_OUTPUT)?
            }
            SecretSource::Command(words) => self.output_of(words)?,
        };
        Ok(text.lines().next().unwrap_or_default().trim().into())
    }

    fn output_of(&self, words: &[String]) -> Result<String> {
        let (program, arguments) = words.split_first().context("its command is empty")?;
        for word in words {
            self.check_paths_in(word)?;
        }
        let (status, output) = self.run(self.command(program)?.args(arguments), "")?;
        ensure!(status.success(), "{program} failed ({status}); run it from / to see why");
        Ok(output)
    }

    /// It starts in `/`, since many programs load code or settings from their working folder.
    pub(super) fn command(&self, program: &str) -> Result<Command> {
        let path =
            PathSpec::Literal(program.into()).expand(self.place.dirs.home.as_deref(), &|_| None)?;
        let found = programs::find(&path.to_string_lossy(), self.place, self.writable);
        let mut command = Command::new(found.with_context(|| {
            format!("{program} was not found outside the places that a sandbox can write")
        })?);
        command.current_dir("/").env_clear().envs(self.safe_variables());
        Ok(command)
    }

    /// `input` must fit in a pipe. What is printed on stderr may hold a secret, and is dropped.
    pub(super) fn run(&self, command: &mut Command, input: &str) -> Result<(ExitStatus, String)> {
        let program = Path::new(command.get_program()).file_name().unwrap_or_default();
        let program = program.to_string_lossy().into_owned();
        let (stdin, mut writer) = std::io::pipe()?;
        writer.write_all(input.as_bytes())?;
        drop(writer);
        let started = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = started.with_context(|| format!("cannot run {program}"))?;
        let output = read_until_exit(&mut child);
        if output.is_err() {
            let _ = child.kill();
        }
        let status = child.wait()?;
        let output = output.with_context(|| format!("{program} gave no value"))?;
        Ok((status, String::from_utf8(output).map_err(|_| anyhow!("it is not UTF-8"))?))
    }

    /// For a word of a command that is to run outside.
    pub(super) fn check_paths_in(&self, word: &str) -> Result<()> {
        self.places_in(word).iter().try_for_each(|path| self.check(path))
    }

    /// For a file that the user's own git or ssh reads every day. Many keep those in a checkout, so
    /// only this sandbox counts.
    pub(super) fn check_settings(&self, file: &Path) -> Result<()> {
        let found = resolve(&Machine::default(), &Path::new("/").join(file));
        let found = found.map_err(|failure| failure.error);
        let found = found.with_context(|| format!("cannot look at {}", file.display()))?;
        let mut steps = found.links.iter().map(|(link, _)| link).chain([&found.path]);
        ensure!(
            !steps.any(|step| self.writable.iter().any(|place| step.starts_with(place))),
            "this sandbox can write {}, which can name a program to run outside; run from another \
             folder, or grant less",
            file.display()
        );
        Ok(())
    }

    /// The paths that `word` may name: as a whole, after an option, or within shell text.
    fn places_in(&self, word: &str) -> Vec<PathBuf> {
        let pieces = word.split(|c: char| c.is_whitespace() || "'\"`=:;,@<>|&()".contains(c));
        let after_option =
            |piece: &'_ str| piece.strip_prefix('-')?.find('/').map(|slash| slash + 1);
        let place = |piece: &str| {
            let piece = &piece[after_option(piece).unwrap_or(0)..];
            let spec = PathSpec::Template(piece.into());
            let path = spec.expand(self.place.dirs.home.as_deref(), &|name| self.variable(name));
            let path = path.unwrap_or_else(|_| piece.into());
            // A relative one was meant from the workspace if it is there. The rest of a URL is not.
            let meant = self.place.base().join(&path);
            let is_meant = (path.is_absolute() && !piece.starts_with("//")) || meant.is_file();
            piece.contains('/').then(|| if is_meant { meant } else { Path::new("/").join(path) })
        };
        pieces.chain([word]).filter_map(place).collect()
    }

    /// sbx's own, less the entries of `PATH` and its like that lead to what a sandbox can write.
    fn safe_variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        std::env::vars_os().filter_map(|(name, value)| {
            let is_safe = |entry: &PathBuf| match name == "PATH" {
                true => entry.is_absolute() && self.check(&entry.join("any")).is_ok(),
                false => {
                    let real = Path::new("/").join(entry).canonicalize().unwrap_or(entry.clone());
                    !self.writable.iter().any(|place| real.starts_with(place))
                }
            };
            let (safe, dropped): (Vec<_>, Vec<_>) =
                std::env::split_paths(&value).partition(is_safe);
            match (&safe[..], &dropped[..]) {
                (_, []) => Some((name, value)),
                ([], _) => None,
                _ => Some((name, std::env::join_paths(safe).ok()?)),
            }
        })
    }
}

/// A daemon that the command leaves behind, as gpg does, may keep the pipe open.
fn read_until_exit(child: &mut std::process::Child) -> Result<Vec<u8>> {
    const STEP: rustix::event::Timespec =
        rustix::event::Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
    let mut pipe = child.stdout.take().context("it has no output")?;
    rustix::io::ioctl_fionbio(&pipe, true)?;
    let (mut output, start) = (Vec::new(), Instant::now());
    loop {
        let has_exited = child.try_wait()?.is_some();
        let room = LARGEST_OUTPUT + 1 - output.len() as u64;
        let is_open = match pipe.by_ref().take(room).read_to_end(&mut output) {
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => true,
            result => result.map(|_| false)?,
        };
        ensure!(
            output.len() as u64 <= LARGEST_OUTPUT,
            "it printed over {} MiB",
            LARGEST_OUTPUT >> 20
        );
        if has_exited {
            return Ok(output);
        }
        ensure!(start.elapsed() < PATIENCE, "it took over {} seconds", PATIENCE.as_secs());
        if is_open {
            let _ = rustix::event::poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&STEP));
        } else {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
