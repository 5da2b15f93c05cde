//! A sandbox that outlives its commands, from the side of the process that keeps it.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rustix::event::{PollFd, PollFlags};

use super::interrupts::Interrupts;
use super::job::{Background, NotStarted};
use super::launch::Sandbox;
use super::streams::Streams;
use crate::net::Traffic;
use crate::plan::Plan;
use crate::sandbox::backend::Fault;
use crate::sandbox::git_config::PrivateConfig;
use crate::sandbox::mounts::{self, Cover};
use crate::sandbox::protocol::{Event, Exceeded, Order};

/// How long init may take to end the last processes.
const STOPPING: Duration = Duration::from_secs(10);

pub enum News {
    /// No process is left of the first so many commands.
    Idle(u64),
    /// It is ending every process, since they went over this limit.
    Over(Exceeded),
    Ended,
}

impl Sandbox {
    /// Waits until it takes commands.
    pub fn open(&mut self, plan: &Plan, streams: &Streams) -> Result<(), Fault> {
        let ready = self.get_ready(plan, streams, &mut Interrupts::None).and_then(|()| {
            while !self.channel.wait_with([], Some(self.ready_by)) {
                (Instant::now() < self.ready_by).then_some(()).ok_or(NotStarted::TooSlow)?;
            }
            match self.channel.receive() {
                Some(Event::Starting) => Ok(()),
                Some(Event::Failed(cause)) => Err(NotStarted::Fault(anyhow!(cause).into())),
                _ => Err(NotStarted::Gone),
            }
        });
        ready.or_else(|reason| self.give_up(reason).map(drop))
    }

    /// Has init start a monitor, to which `line` then leads.
    pub fn enter(&mut self, line: BorrowedFd) -> std::io::Result<()> {
        self.keeping.watch.wake();
        self.channel.send_with(&Order::Enter, &[line])
    }

    /// Waits for news, for one of `others` or for the time. Protected files are watched meanwhile.
    pub fn wait(&mut self, others: &[BorrowedFd], until: Option<Instant>) -> Option<News> {
        let readable = others.iter().copied().chain(self.keeping.source());
        let sources = readable.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let until = until.into_iter().chain(self.keeping.watch.next_tick).min();
        let has_news = self.channel.wait_with(sources, until);
        self.keeping.watch_files();
        match has_news.then(|| self.channel.receive())? {
            Some(Event::Idle(count)) => Some(News::Idle(count)),
            Some(Event::Over(exceeded)) => Some(News::Over(exceeded)),
            _ => Some(News::Ended),
        }
    }

    /// Call it when no process is left, once the guards are settled. Until the next command, every
    /// change is the user's, and the next [`Self::extend`] takes it as the one to keep.
    pub fn rest(&mut self) {
        self.keeping.watch.is_idle = true;
        self.keeping.guards.clear();
    }

    pub fn has_news(&mut self) -> bool {
        self.channel.wait_with([], Some(Instant::now()))
    }

    /// Ends every process in it, as a timeout would.
    pub fn stop(&mut self) {
        let (_, deadline) = (self.channel.post(&Order::Cancel), Instant::now() + STOPPING);
        while Instant::now() < deadline {
            if let Some(News::Ended) = self.wait(&[], Some(deadline)) {
                return;
            }
        }
        self.child.finish(Duration::ZERO);
    }

    /// Adds the protections that `later`, a newer plan of the same policy, has besides. With
    /// `only_masks` the rest waits: a command that is making a repository could not finish it.
    pub fn extend(&mut self, later: &Plan, only_masks: bool) -> Result<()> {
        let keeping = &mut self.keeping;
        let Some(inside) = &keeping.inside else { return Ok(()) };
        let mut covers = mounts::from_outside(&later.view);
        covers.retain(|at, cover| {
            !keeping.covered.contains(at)
                && !matches!(cover, Cover::Show(_))
                && (!only_masks || *cover == Cover::Mask)
        });
        if !only_masks && later.options.overlay.is_none() {
            let known: std::collections::HashSet<_> =
                keeping.guards.iter().map(|one| one.path.clone()).collect();
            keeping
                .guards
                .extend(later.guards.iter().filter(|one| !known.contains(&one.path)).cloned());
        }
        if covers.is_empty() {
            return Ok(());
        }
        super::launch::make_folders(later)?;
        let configs = PrivateConfig::all(later, &mut covers, keeping.configs.len());
        // Without its copy, a config is covered read-only.
        keeping.configs.extend(configs.into_iter().filter(|config| config.plant(inside).is_ok()));
        keeping.watch.add(later, &covers, |at| covers.contains_key(at));
        mounts::apply(inside, &covers).map_err(|error| {
            let first = covers
                .iter()
                .find(|(_, cover)| **cover != Cover::Pin)
                .map(|(at, _)| at.display().to_string());
            anyhow!("cannot protect {}, which is new: {error}", first.unwrap_or_default())
        })?;
        keeping.covered.extend(covers.into_keys());
        Ok(())
    }

    /// Returns what there is to say.
    pub fn mark_work_trees(&mut self, plan: &Plan) -> Option<String> {
        self.keeping.mark_work_trees(plan)
    }

    /// What has gone through the gateway since the last call.
    pub fn take_traffic(&self) -> Traffic {
        self.gateway.as_ref().map(|gateway| gateway.take_traffic()).unwrap_or_default()
    }
}
