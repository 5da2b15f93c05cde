//! Which of the caller's descriptors reach the command.

use std::fs::FileType;
use std::os::fd::{AsFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileTypeExt;

use anyhow::{Context, Result, ensure};

use crate::sandbox::channel::Channel;
use crate::sandbox::protocol::Spec;
use crate::sys::{adopt, inherited_descriptors};

pub fn install_streams(streams: [RawFd; 3]) -> Result<()> {
    // The supervisor learns of our end when our first stderr closes.
    std::mem::forget(std::io::stderr().as_fd().try_clone_to_owned()?);
    let installers =
        [rustix::stdio::dup2_stdin, rustix::stdio::dup2_stdout, rustix::stdio::dup2_stderr];
    for (fd, install) in streams.into_iter().zip(installers).filter(|(fd, _)| *fd > 2) {
        install(adopt(fd)?)?;
    }
    Ok(())
}

/// If the command is to have a terminal of its own, makes that this session's, and its streams.
pub fn take_terminal(spec: &mut Spec, channel: &mut Channel) -> Result<Option<OwnedFd>> {
    if !spec.has_terminal {
        return Ok(None);
    }
    let terminal = channel.take_descriptor().context("the command's terminal is missing")?;
    // This fails if init leads a session already. For any other cause, so does the next call.
    let _ = rustix::process::setsid();
    rustix::process::ioctl_tiocsctty(&terminal).context("cannot take the terminal")?;
    for (stream, number) in spec.streams.iter_mut().zip(0..) {
        if spec.on_terminal.contains(&number) {
            drop(adopt(*stream)?);
            *stream = terminal.try_clone()?.into_raw_fd();
        }
    }
    Ok(Some(terminal))
}

/// What the supervisor sent to take the place of the inherited descriptors with these `numbers`.
pub fn take_replacements(
    numbers: &[RawFd],
    channel: &mut Channel,
) -> Result<Vec<(OwnedFd, RawFd)>> {
    let mut replacements = Vec::new();
    for number in numbers {
        let fd = channel.take_descriptor().context("a descriptor of the command's is missing")?;
        replacements.push((fd, *number));
    }
    Ok(replacements)
}

/// Closes the descriptors that would lead past the walls, and returns the rest. A folder's opens
/// all that lies around it, and a socket's reaches the host.
pub fn close_unsafe(keep: &[RawFd]) -> Result<Vec<RawFd>> {
    let mut kept = Vec::new();
    for fd in inherited_descriptors().context("cannot list descriptors; is /proc mounted?")? {
        let kind =
            std::fs::metadata(format!("/proc/self/fd/{fd}")).ok().map(|found| found.file_type());
        if keep.contains(&fd) || kind.is_some_and(is_stream) {
            kept.push(fd);
        } else if fd > 2 {
            drop(adopt(fd));
        } else {
            ensure!(
                !kind.is_some_and(|kind| kind.is_dir()),
                "descriptor {fd} is a folder; --keep-fd {fd} lets it in"
            );
        }
    }
    Ok(kept)
}

/// In a named sandbox each command brings its own, and gets none of the keeper's.
pub fn withhold_all() -> Result<()> {
    for fd in inherited_descriptors()?.into_iter().filter(|fd| *fd > 2) {
        std::mem::forget(adopt(fd)?);
    }
    Ok(())
}

fn is_stream(kind: FileType) -> bool {
    kind.is_file() || kind.is_fifo() || kind.is_char_device()
}
