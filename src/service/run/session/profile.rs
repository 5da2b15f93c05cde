//! Keeps the workspace's own profile on record for as long as a process could write it.

use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result};

use crate::host::Place;
use crate::notice::Notice;
use crate::policy::{Access, Backend, Policy};
use crate::profile::Recording;
use crate::verdict::matrix::{Capability, enforces};

#[derive(Default)]
pub struct OwnProfile {
    /// Commands can write the real file. A stage is put on record when it is applied.
    is_writable: bool,
    recording: Option<Recording>,
    /// It could not be put on record, so the plan must protect it.
    pub must_be_kept: bool,
}

impl OwnProfile {
    /// Call it before the plan is made.
    pub fn open(policy: &Policy, place: &Place, route: &[Backend], is_staged: bool) -> Self {
        let files = &policy.filesystem;
        // A command with no walls could write the record too.
        let is_writable = (files.workspace.value == Access::Write || !files.write.is_empty())
            && route.iter().any(|backend| enforces(*backend, Capability::Files));
        let mut profile = Self::default();
        if is_staged {
            profile.must_be_kept = !Recording::is_possible(place);
        } else if is_writable && !place.caller.is_copy {
            match Recording::begin(place) {
                Ok(recording) => profile.recording = recording,
                Err(_) => profile.must_be_kept = true,
            }
            profile.is_writable = !profile.must_be_kept;
        }
        profile
    }

    /// Call it before each command that joins. The user may have edited the profile since the last.
    pub fn renew(&mut self, place: &Place) -> Result<()> {
        if self.is_writable {
            let recording = Recording::begin(place);
            self.recording = recording.context("cannot record the workspace's profile")?;
        }
        Ok(())
    }

    /// For init to hold, since after a KILL of sbx the command lives for a moment longer.
    pub fn lock(&self) -> Option<BorrowedFd<'_>> {
        self.recording.as_ref().map(|recording| recording.lock().as_fd())
    }

    /// Call it when no process is left. From then on every edit is the user's.
    pub fn release(&mut self) -> Option<Notice> {
        match self.recording.take()?.release() {
            Ok(overruled) => overruled.map(Notice::ProfileOverruled),
            Err(error) => Some(Notice::ProfileUnsettled(format!("{error:#}"))),
        }
    }
}

/// A run that never started must not leave a record that looks like a killed run's. Whoever drops
/// this has ended every process first.
impl Drop for OwnProfile {
    fn drop(&mut self) {
        self.release();
    }
}
