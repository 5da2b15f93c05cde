//! Keeps secrets out of the command lines that a sandbox without a PID namespace can read.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail};

use crate::net::Credentials;
use crate::sandbox::tree;

/// Where `/proc/PID/stat` has the address of the arguments, counted from the end of the name.
const ARGUMENTS_FIELD: usize = 45;
const CURE: &str = "write its variable in single quotes, so that it is expanded inside";

/// Puts the placeholders in sbx's own command line. It cannot do so for the programs that started it.
pub fn conceal(credentials: &Credentials) -> Result<()> {
    if credentials.values().next().is_none() {
        return Ok(());
    }
    if let Some(line) = concealed(credentials, tree::own_pid())? {
        overwrite_own(&line).context("cannot take a secret out of sbx's command line")?;
    }
    for pid in tree::ancestors(tree::own_pid()).filter(|pid| *pid > 0) {
        if concealed(credentials, pid)?.is_some() {
            bail!(
                "a secret is in the command line of process {pid}, which started sbx, and under \
                 landlock the command could read it there; {CURE}"
            );
        }
    }
    Ok(())
}

/// A command that joins a sandbox comes from another process, whose command line has these `words`.
pub fn check_guest<'a>(
    credentials: &Credentials,
    words: impl Iterator<Item = &'a OsString>,
) -> Result<()> {
    for word in words {
        let mut masked = word.clone();
        credentials.conceal(&mut masked);
        if masked != *word {
            bail!(
                "a secret is in this command line, which a named sandbox can read under landlock; {CURE}"
            );
        }
    }
    Ok(())
}

/// The process's command line with placeholders, if it holds a secret.
fn concealed(credentials: &Credentials, pid: i32) -> Result<Option<Vec<u8>>> {
    let line = match std::fs::read(format!("/proc/{pid}/cmdline")) {
        // What /proc hides from sbx, it hides from the command too.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => return Ok(None),
        line => line.with_context(|| format!("cannot read the command line of process {pid}"))?,
    };
    let mut masked = line.clone();
    credentials.conceal_in_file(&mut masked);
    Ok((masked != line).then_some(masked))
}

fn overwrite_own(line: &[u8]) -> Result<()> {
    let stat = std::fs::read("/proc/self/stat")?;
    let after_name = stat.rsplit(|byte| *byte == b')').next().unwrap_or_default();
    let address = str::from_utf8(after_name)?.split_ascii_whitespace().nth(ARGUMENTS_FIELD);
    let address = address.context("/proc does not say where it is")?.parse()?;
    Ok(File::options().write(true).open("/proc/self/mem")?.write_all_at(line, address)?)
}
