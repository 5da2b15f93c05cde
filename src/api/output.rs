//! Passing a command's output to a callback as it comes.

use std::io::{self, ErrorKind, PipeReader, Read};

use crate::output::captured::Captured;
use crate::service::run::{Output, Report};

/// One of a command's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Descriptor 1.
    Stdout,
    /// Descriptor 2.
    Stderr,
}

pub(super) type OnOutput = dyn Fn(Stream, &[u8]) + Send + Sync;

/// Calls `run` with pipes, passes on what comes out of them, and captures up to `limit` of each.
pub(super) fn stream(
    take: &OnOutput,
    limit: Option<usize>,
    run: impl FnOnce(Output) -> Report,
) -> io::Result<Report> {
    let (run_is_over, under_way) = io::pipe()?;
    std::thread::scope(|scope| {
        let start = |stream| {
            let (pipe, writer) = io::pipe()?;
            let run_is_over = &run_is_over;
            let read = move || {
                // A signal for the command must not end up at this thread.
                #[cfg(any(target_os = "linux", target_os = "macos"))]
                crate::sys::signals::Mask::ALL.block();
                let mut seen = Captured::new(limit.unwrap_or(0));
                read_all(pipe, run_is_over, |bytes| {
                    seen.push(bytes);
                    take(stream, bytes);
                })?;
                io::Result::Ok(seen)
            };
            io::Result::Ok((std::thread::Builder::new().spawn_scoped(scope, read)?, writer))
        };
        let (stdout_reader, stdout) = start(Stream::Stdout)?;
        let (stderr_reader, stderr) = start(Stream::Stderr)?;
        let mut report = run(Output::Pipes { stdout, stderr });
        drop(under_way);
        let [stdout, stderr] = [stdout_reader, stderr_reader]
            .map(|reader| reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        if limit.is_some() {
            report.add_streams(&stdout?, &stderr?);
        }
        Ok(report)
    })
}

/// Once the run is over it takes only what is waiting, in case a writer could not be killed.
#[cfg_attr(not(unix), allow(unused_variables))]
fn read_all(
    pipe: PipeReader,
    run_is_over: &PipeReader,
    mut take: impl FnMut(&[u8]),
) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    loop {
        #[cfg(unix)]
        {
            use rustix::event::{PollFd, PollFlags, poll};
            let mut sources = [&pipe, run_is_over].map(|one| PollFd::new(one, PollFlags::IN));
            rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
            if !sources[1].revents().is_empty() {
                let mut rest = Vec::new();
                (&pipe).take(rustix::io::ioctl_fionread(&pipe)?).read_to_end(&mut rest)?;
                rest.chunks(chunk.len()).for_each(take);
                return Ok(());
            }
        }
        match (&pipe).read(&mut chunk) {
            Ok(0) => return Ok(()),
            Ok(length) => take(&chunk[..length]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
