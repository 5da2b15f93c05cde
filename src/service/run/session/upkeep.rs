//! What a session does for its sandbox while it waits for a command.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::grants::LiveGrants;
use super::occupancy;
use super::trails::Trails;
use crate::folders::Bound;
use crate::host::look::Machine;
use crate::notice::Notice;
use crate::plan::Plan;
use crate::policy::HostRule;
use crate::protection::{Protection, Renewal};
use crate::sandbox::supervisor::{Background, Typed};

/// Looks after the sandbox while something else is waited for.
pub struct Upkeep<'a> {
    pub protection: &'a mut Protection,
    pub bound: Option<&'a mut Bound>,
    pub grants: Option<&'a mut LiveGrants>,
    pub trails: Option<&'a mut Trails>,
    /// For a plain run that hides files by name: when to look for new ones.
    pub next_hiding: Option<Instant>,
    /// How many of those looks have failed in a row.
    pub failures: u64,
    pub notify: &'a mut dyn FnMut(Notice),
    pub follow: &'a mut dyn FnMut(Typed, &LiveGrants) -> Vec<String>,
}

/// The plan of the same policy, for the files as they are now.
pub fn plan_again(plan: &Plan) -> Result<Plan> {
    let Plan { policy, place, options, credentials, .. } = plan;
    let mut later = Plan::new(policy, place, options.clone(), &Machine::default())?;
    later.credentials = Arc::clone(credentials);
    Ok(later)
}

impl Upkeep<'_> {
    fn hide_new_files(&mut self) {
        let start = Instant::now();
        let due = self.next_hiding.as_mut().filter(|due| **due <= start);
        let Some((due, grants)) = due.zip(self.grants.as_ref()) else { return };
        match plan_again(&grants.plan)
            .and_then(|later| self.protection.renew(&later, Renewal::OnlyMasks))
        {
            Ok(notices) => {
                self.failures = 0;
                notices.into_iter().for_each(&mut *self.notify);
            }
            Err(error) => {
                self.failures += 1;
                // One look may come in the middle of a save or a checkout.
                if self.failures == 2 {
                    (self.notify)(Notice::CannotHide(format!("{error:#}")));
                }
            }
        }
        *due = occupancy::next_look_after(start);
    }
}

impl Background for Upkeep<'_> {
    fn sources(&self) -> Vec<BorrowedFd<'_>> {
        let of_grants = self.grants.iter().flat_map(|grants| grants.sources());
        self.protection.source().into_iter().chain(of_grants).collect()
    }

    fn due(&self) -> Option<Instant> {
        self.protection
            .due()
            .into_iter()
            .chain(self.bound.as_ref().and_then(|it| it.next_look))
            .chain(self.next_hiding)
            .chain(self.grants.as_ref().and_then(|grants| grants.due()))
            .chain(self.trails.as_ref().and_then(|trails| trails.due()))
            .min()
    }

    fn tend(&mut self) {
        self.protection.tend().into_iter().for_each(&mut *self.notify);
        if let Some(grants) = &mut self.grants {
            grants.tend(self.protection).into_iter().for_each(&mut *self.notify);
            if let Some(trails) = &mut self.trails {
                trails.tend(&grants.in_force);
            }
        }
        self.hide_new_files();
        if let Some(notice) = self.bound.as_deref_mut().and_then(Bound::enforce) {
            (self.notify)(notice);
        }
    }

    fn questions(&self) -> Vec<HostRule> {
        self.grants.as_ref().map(|grants| grants.questions()).unwrap_or_default()
    }

    fn follow(&mut self, typed: Typed) -> Vec<String> {
        let Some(grants) = &self.grants else { return Vec::new() };
        (self.follow)(typed, grants)
    }

    fn while_stopped(&mut self, stop: &mut dyn FnMut()) {
        if let Some(trails) = &mut self.trails {
            trails.write(|trail| trail.has_news());
        }
        self.protection.while_stopped(stop);
        self.tend();
    }
}
