//! Looking at the host under the run's timeout. A dead network mount never answers.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::report::Report;
use crate::policy::Policy;
use crate::policy::units::format_duration;

/// A short timeout is meant for the command, and a busy machine may need this long.
const LEAST: Duration = Duration::from_secs(1);
const GLANCE: Duration = Duration::from_millis(50);
/// As a main thread has, for the sanitizer's recursion.
const STACK: usize = 8 << 20;

/// Runs `work`, unless the policy's timeout passes or `interrupt` names a signal first. The work is then left
/// behind on its thread.
pub fn bounded<T: Send + 'static>(
    policy: &Policy,
    mut interrupt: impl FnMut() -> Option<i32>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Box<Report>> {
    // A thread costs a twentieth of a start, which the hour that nobody asked for is not worth.
    let Some(timeout) = policy.limits.timeout.as_ref().and_then(|set| set.value) else {
        return Ok(work());
    };
    let ((sender, receiver), start) = (mpsc::sync_channel(1), Instant::now());
    let thread =
        std::thread::Builder::new().stack_size(STACK).spawn(move || _ = sender.send(work()));
    let thread =
        thread.map_err(|error| Report::failed(format!("cannot start a thread: {error}")))?;
    while start.elapsed() < timeout.max(LEAST) {
        match receiver.recv_timeout(GLANCE) {
            // A thread that is still there could take a signal that is meant for the command.
            Ok(result) => return Ok((result, thread.join()).0),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Report::failed("sbx failed, which is a bug").into());
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Some(signal) = interrupt() {
            return Err(Report::signaled(signal as u8).into());
        }
    }
    let hint = format!(
        "timed out after {} while sbx read the command and looked at its paths, so nothing ran; a \
         folder on PATH or in the profile may lie on a mount that does not answer, or the named \
         sandbox that it joins may be stuck",
        format_duration(timeout)
    );
    Err(Report::timed_out(hint).into())
}
