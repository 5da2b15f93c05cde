//! The end of a command, and of the session: what was left is put right, kept and reported.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::launches::Parts;
use super::{Running, Session, conclude, offers, workspace};
use crate::audit::{Activity, Trail};
use crate::changes::{RunsLater, Watch};
use crate::folders::Summary;
use crate::net::Traffic;
use crate::notice::Notice;
use crate::plan::Plan;
use crate::protection::Occupied;
use crate::report::denied;
use crate::sandbox::Ending;
use crate::sandbox::attempt::Attempt;
use crate::service::run::Report;
use crate::verdict::matrix::{Capability, enforces};

impl Session {
    /// Deals with what a command has left. `stderr` is the end of that, where sbx could see it.
    pub fn settle(
        &mut self,
        mut running: Running,
        ending: Ending,
        stderr: Option<&str>,
    ) -> (Report, Traffic, Activity) {
        let attempts = self.observer.as_ref().and_then(|it| it.close_journal(running.number));
        if let Some(trails) = &mut self.trails {
            // Saving what the command left may take long.
            trails.write(Trail::has_unwritten_hosts);
        }
        if !ending.killed.is_empty() {
            self.notices.push(Notice::Killed(ending.killed.clone()));
        }
        self.occupancy.leave(ending.left_nothing);
        if self.occupancy.is_deserted() {
            self.notices.extend(self.profile.release());
        }
        let is_last = self.launched().lasting.is_none();
        if self.follow_grants() {
            running.plan = Arc::clone(&self.plan);
        }
        if is_last {
            self.grants = None;
        }
        self.settle_protection(is_last);
        let folders = &mut self.parts.folders;
        let outcome = match is_last {
            true => folders.save(&running.words()),
            false => folders.settle(&running.words(), !self.occupancy.has_commands()),
        };
        self.notices.extend(outcome.notices);
        let seen = self.observer.as_ref().map(|it| it.take_seen()).unwrap_or_default();
        if let Some(cause) = seen.missed {
            self.tell_unwatched(cause);
        }
        let mut traffic = self.parts.supervisor.take_traffic(is_last);
        let live_on = !is_last && !ending.left_nothing;
        let activity = self.trails.as_mut().map(|it| it.end(running.number, &traffic, live_on));
        let offered = conclude::groups_to_offer(&running, &ending, &traffic);
        offered.add_to_traffic(&mut traffic, &self.plan.place);
        let (mut report, mut shown) =
            conclude::report(&running, self.backend(), &ending, stderr, &traffic);
        if let Some(mut attempts) = attempts {
            if report.success {
                // It has done without them, as a resolver does that only wanted to sort addresses.
                attempts.seen.remove(&Attempt::Datagrams);
            }
            let denials = conclude::denials(&running, &attempts, &traffic);
            report.denials =
                Some(denials.into_iter().map(|it| offered.add_to_denial(it)).collect());
            self.notices.extend(attempts.is_partial.then_some(Notice::ExplainIsPartial));
            self.notices.extend(attempts.unread.map(Notice::ExplainCannotRead));
        }
        let denials = report.denials.iter().flatten().take(denied::MOST_LINES);
        shown.extend(denials.filter_map(|denied| denied.remedy.clone()));
        // A state folder that cannot be written has had its line, for the audit log.
        let _ = offers::keep(&self.plan.place, &shown, &traffic);
        report.leftovers = outcome.summary.map(to_json);
        let protected = self.protected_files(&running.plan);
        if !is_last && !self.occupancy.has_commands() && !self.occupancy.is_deserted() {
            self.background_watch =
                self.workspace.watch(&running.plan).zip(Some(protected.clone()));
        }
        if let Some(watch) = &running.runs_later {
            report.runs_later = self.tell_what_runs_later(watch, &protected);
        }
        (report, traffic, activity.unwrap_or_default())
    }

    /// Ends the sandbox, and adds its stage to `report`. No process may be left in it.
    pub fn close(mut self, report: &mut Report) -> Vec<Notice> {
        self.grants = None;
        if let Some(mut trails) = self.trails.take() {
            trails.drop_ended();
        }
        // The last command of a named sandbox may have left processes that wrote on.
        if self.launched().lasting.is_some() {
            self.settle_protection(true);
            self.end_background_watch();
            self.notices.extend(self.parts.folders.save(&[]).notices);
        }
        let Self { plan, parts, mut profile, workspace, observer, mut notices, .. } = self;
        let Parts { supervisor, protection, folders } = parts;
        // They hold the sandbox's mounts, whose mount points are about to be removed.
        drop((protection, observer));
        supervisor.close();
        notices.extend(profile.release());
        let outcome = folders.close();
        notices.extend(outcome.notices);
        report.leftovers = report.leftovers.take().or(outcome.summary.map(to_json));
        if let Some(saved) = workspace.close(&plan) {
            notices.extend(report.add_stage(saved));
        }
        notices
    }

    /// For a session in which no command has run.
    pub fn abandon(self) {
        let Parts { supervisor, mut folders, .. } = self.parts;
        drop(supervisor);
        folders.abandon();
        self.workspace.discard();
    }

    /// The paths for which a change gets a line of the protection's.
    fn protected_files(&self, plan: &Plan) -> Vec<PathBuf> {
        let mut files = self.parts.protection.kept_files();
        if enforces(self.backend(), Capability::Files) {
            files.extend(plan.guards.iter().map(|guard| guard.path.clone()));
        }
        files
    }

    fn tell_what_runs_later(&mut self, watch: &Watch, protected: &[PathBuf]) -> Vec<RunsLater> {
        let mut changed = watch.changed();
        changed.retain(|file| !workspace::is_from_a_template(&self.plan, file.path.as_ref()));
        let untold = watch.untold(&changed, protected.iter().map(AsRef::as_ref));
        if !untold.is_empty() {
            self.notices.push(Notice::RunsLater(untold));
        }
        changed
    }

    pub(super) fn end_background_watch(&mut self) {
        if let Some((watch, protected)) = self.background_watch.take() {
            self.tell_what_runs_later(&watch, &protected);
        }
    }

    pub(super) fn settle_protection(&mut self, is_over: bool) {
        self.notices.extend(self.parts.protection.settle(is_over));
        self.notices.extend(self.parts.protection.put_back_hooks());
        self.settle_git_config(is_over);
    }

    pub(super) fn settle_git_config(&mut self, is_over: bool) {
        let occupied = match self.occupancy.has_processes() {
            _ if is_over => Occupied::NeverAgain,
            true => Occupied::Maybe,
            false => Occupied::No,
        };
        let keep = |edit| self.workspace.keep_git_config(edit);
        self.notices.extend(self.parts.protection.settle_git_config(occupied, keep));
    }
}

/// The report's `leftovers`.
fn to_json(Summary { id, paths, files, bytes }: Summary) -> Value {
    let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    json!({ "id": id, "paths": paths, "files": files, "bytes": bytes })
}
