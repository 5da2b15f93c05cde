//! What only a session that lasts does: it takes commands in, and looks after them meanwhile.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use anyhow::{Context, Result};

use super::grants::LiveGrants;
use super::launches::Parts;
use super::occupancy::State;
use super::trails::Trails;
use super::upkeep::{Upkeep, plan_again};
use super::{Running, Session};
use crate::folders::Bound;
use crate::notice::{Named, Notice};
use crate::plan::Plan;
use crate::policy::Access;
use crate::protection::Renewal;
use crate::sandbox::Exceeded;
use crate::sandbox::supervisor::{News, Typed};

/// Why a session that lasts has no process left, and takes no more commands.
pub enum End {
    OverLimit(Exceeded),
    InitGone,
}

impl Session {
    /// Has init take a command from the other end of `socket`.
    pub fn enter(&mut self, socket: BorrowedFd) -> Result<()> {
        self.profile.renew(&self.plan.place)?;
        self.parts.protection.wake();
        self.parts.supervisor.enter(socket).context("cannot reach the sandbox's init")?;
        self.occupancy.enter();
        Ok(())
    }

    /// The hints for a command that was typed in the shell `running`.
    pub fn follow(&self, running: &mut Running, typed: Typed) -> Vec<String> {
        let Some(grants) = &self.grants else { return Vec::new() };
        running.follow(typed, self.backend(), grants)
    }

    /// Waits for one of `others` or for the time, and meanwhile looks
    /// after the sandbox.
    pub fn wait(&mut self, others: &[BorrowedFd], until: Option<Instant>) -> Option<End> {
        let Parts { supervisor, protection, .. } = &mut self.parts;
        let mut sources = [others, protection.source().as_slice()].concat();
        sources.extend(self.grants.iter().flat_map(LiveGrants::sources));
        let bound = self.bound.as_mut().filter(|_| self.occupancy.has_processes());
        let next_measure = bound.as_ref().and_then(|bound| bound.next_look);
        let due = [
            until,
            protection.due(),
            next_measure,
            self.occupancy.next_look(),
            self.trails.as_ref().and_then(Trails::due),
            self.grants.as_ref().and_then(LiveGrants::due),
        ];
        let news = supervisor.wait(&sources, due.into_iter().flatten().min());
        self.notices.extend(protection.tend());
        self.notices.extend(bound.and_then(Bound::enforce));
        if let Some(grants) = &mut self.grants {
            self.notices.extend(grants.tend(protection));
            if let Some(trails) = &mut self.trails {
                trails.tend(&grants.in_force);
            }
        }
        self.follow_grants();
        match news {
            Some(News::Ended(_)) => return Some(End::InitGone),
            Some(News::Over(exceeded)) => return Some(End::OverLimit(exceeded)),
            Some(News::Idle(count)) if self.occupancy.emptied(count, Instant::now()) => {
                self.settle_protection(false);
                self.end_background_watch();
                if let Some(trails) = &mut self.trails {
                    trails.drop_ended();
                }
                self.parts.protection.rest();
                self.notices.extend(self.profile.release());
            }
            _ => {}
        }
        let start = Instant::now();
        if self.occupancy.next_look().is_some_and(|due| due <= start) {
            if let Err(error) = self.renew(Renewal::OnlyMasks) {
                self.tell_of_name(Named::CannotProtect(format!("{error:#}")));
            }
            self.occupancy.looked(start, Instant::now());
        }
        None
    }

    /// Has a staged workspace show what was edited outside.
    pub fn show_outside_edits(&mut self) {
        if self.plan.options.overlay.is_some()
            && self.occupancy.has_been_entered()
            && let Some(inside) = self.inside()
            && let Err(error) = crate::sandbox::overlay::forget_lookups(inside, &self.plan.view)
        {
            self.tell_of_name(Named::MayBeStale(error.to_string()));
        }
    }

    /// Whether init has something to say, which [`wait`](Self::wait) would take.
    pub fn has_news(&mut self) -> bool {
        self.parts.supervisor.has_news()
    }

    /// Since when no process has lived in it.
    pub fn idle_since(&self) -> Option<Instant> {
        match self.occupancy.state() {
            State::Empty { since } => Some(since),
            State::Busy { .. } => None,
        }
    }

    /// Ends every process of a session that lasts.
    pub fn stop(&mut self) {
        self.write_trails();
        let Parts { supervisor, protection, .. } = &mut self.parts;
        let killed = supervisor.stop(&mut Upkeep {
            protection,
            bound: None,
            grants: None,
            trails: None,
            next_hiding: None,
            failures: 0,
            notify: &mut |it| self.notices.push(it),
            follow: &mut |_, _| Vec::new(),
        });
        if !killed.is_empty() {
            self.notices.push(Notice::Killed(killed));
        }
    }

    pub fn tell_of_name(&mut self, event: Named) {
        let name = self.plan.place.caller.join.clone().unwrap_or_default();
        self.notices.push(Notice::Named { name, event });
    }

    /// Puts the guarded paths right, protects those that have appeared, and returns the new plan.
    pub(super) fn renew(&mut self, renewal: Renewal) -> Result<Plan> {
        self.notices.extend(self.parts.protection.settle(false));
        let later = plan_again(&self.plan)?;
        self.notices.extend(self.parts.protection.renew(&later, renewal)?);
        Ok(later)
    }

    /// A sandbox shows the toolchains that its first command's `PATH` led to when it opened.
    pub(super) fn missing_tool(&self, now: &Plan) -> Option<Notice> {
        let first: Vec<_> = self.plan.options.variables.search_path().collect();
        let is_missing = |folder: &std::path::PathBuf| {
            let is_new = !first.contains(folder) || now.view.at(folder).is_some();
            let reach = self.plan.reach(folder);
            is_new && reach.access == Access::None && !reach.cause.is_asked() && folder.is_dir()
        };
        let mut folders = now.options.variables.search_path();
        let folder = folders.find(is_missing).filter(|_| now.policy.filesystem.toolchains.value)?;
        Some(Notice::Named {
            name: now.place.caller.join.clone()?,
            event: Named::LacksTool(folder),
        })
    }
}
