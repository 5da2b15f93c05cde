//! Carries a list of changes out, in an order in which each can be repeated.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, Mode};
use rustix::io::Errno;

use super::change::{Change, Kind, Node, OWNER_ALL, is_folder, quoted};
use super::journal::Indexes;
use super::review::Review;
use super::swap::{Direction, Step, Swapper};
use crate::output::progress::Progress;

/// Up to so many files are flushed one by one, which does not wait for other programs' writes.
const FEW: usize = 100;

impl Review {
    pub(super) fn swapper(&self, direction: Direction) -> Swapper<'_> {
        Swapper::new(&self.stored.id, direction, [&self.workspace, &self.upper, &self.kept])
    }

    /// Returns the steps that met an edit, and were left out.
    pub(super) fn carry_out(
        &self,
        steps: &[Step],
        swapper: &mut Swapper,
        verb: &'static str,
    ) -> Result<Indexes> {
        let failed = |step: &Step| format!("cannot {verb} {}", quoted(&step.change.path));
        let mut progress = Progress::new(if verb == "undo" { "undoing" } else { "applying" });
        let total = 2 * steps.len() as u64;
        let mut edited = Indexes::new();
        swapper.flushes_each = steps.len() <= FEW;
        for (done, step) in (0..).zip(steps) {
            let Change { after, .. } = step.change;
            if step.change.takes_file()
                && (after.is_none() || is_folder(*after))
                // An interrupted attempt may have made the folder already.
                && (after.is_none() || !is_folder(self.workspace.node(&step.change.path)?))
                && !swapper.take(*step).with_context(|| failed(step))?
            {
                edited.insert(step.index);
            }
            progress.update(done, total);
        }
        swapper.release()?;
        for step in steps.iter().rev().filter(|step| step.change.removes_folder()) {
            if !self.remove_folder(&step.change.path).with_context(|| failed(step))? {
                edited.insert(step.index);
            }
        }
        for (done, step) in (total / 2..).zip(steps) {
            let placed = match step.change.after.filter(|_| !edited.contains(&step.index)) {
                None => Ok(true),
                Some(Node { kind: Kind::Folder, mode }) => self.make_folder(step.change, mode),
                Some(node) => swapper.put(*step, node),
            };
            if !placed.with_context(|| failed(step))? {
                edited.insert(step.index);
            }
            progress.update(done, total);
        }
        swapper.release()?;
        if swapper.needs_flush {
            self.workspace.flush()?;
        }
        Ok(edited)
    }

    /// False if it is not empty, or no folder.
    fn remove_folder(&self, path: &Path) -> io::Result<bool> {
        if self.workspace.stat(path)?.is_none() {
            return Ok(true);
        }
        let (parent, name) = self.workspace.parent(path)?;
        match rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR) {
            Err(Errno::NOTEMPTY | Errno::EXIST | Errno::NOTDIR) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    /// It is left open to its owner. False if something else is in its place or its parent's.
    fn make_folder(&self, Change { path, before, .. }: &Change, mode: u32) -> io::Result<bool> {
        if !is_folder(*before) && is_folder(self.workspace.node(path.parent().unwrap_or(path))?) {
            let (parent, name) = self.workspace.parent(path)?;
            super::swap::tolerate(rustix::fs::mkdirat(parent, name, Mode::RWXU), Errno::EXIST)?;
        }
        let is_made = is_folder(self.workspace.node(path)?);
        if is_made {
            self.workspace.set_mode(path, mode | OWNER_ALL)?;
        }
        Ok(is_made)
    }

    /// The stage's folders on the way to `steps` that shut their owner out, before or after.
    fn locked_folders(&self, steps: &[Step]) -> Vec<(usize, &Change)> {
        let all = self.changes.all.iter().enumerate();
        let is_locked = |node: Option<Node>| is_folder(node) && node.is_some_and(Node::is_locked);
        let mut locked: Vec<_> =
            all.filter(|(_, one)| is_locked(one.before) || is_locked(one.after)).collect();
        if !locked.is_empty() {
            let ways: HashSet<&Path> =
                steps.iter().flat_map(|step| step.change.path.ancestors()).collect();
            locked.retain(|(_, change)| ways.contains(change.path.as_path()));
        }
        locked
    }

    pub(super) fn open_folders(&self, steps: &[Step]) -> Result<()> {
        for (_, Change { path, before, after, .. }) in self.locked_folders(steps) {
            let open = || match self.workspace.node(path)? {
                now @ Some(node) if is_folder(now) && [*before, *after].contains(&now) => {
                    self.workspace.set_mode(path, node.mode | OWNER_ALL)
                }
                _ => Ok(()),
            };
            open().with_context(|| format!("cannot open {}", quoted(path)))?;
        }
        Ok(())
    }

    /// Gives them the modes that the journal says they should now have, the deepest first.
    pub(super) fn close_folders(
        &self,
        steps: &[Step],
        is_applied: impl Fn(usize) -> bool,
    ) -> Result<()> {
        for (index, Change { path, before, after, .. }) in
            self.locked_folders(steps).into_iter().rev()
        {
            let Some(wanted) = *(if is_applied(index) { after } else { before }) else { continue };
            let opened = Node { kind: Kind::Folder, mode: wanted.mode | OWNER_ALL };
            let close = || match self.workspace.node(path)? {
                Some(now) if now == opened && wanted.kind == Kind::Folder => {
                    self.workspace.set_mode(path, wanted.mode)
                }
                _ => Ok(()),
            };
            close().with_context(|| format!("cannot set the mode of {}", quoted(path)))?;
        }
        Ok(())
    }

    /// Clears away what an interruption left of `steps`.
    pub(super) fn recover(&self, steps: &[Step], swapper: &mut Swapper) -> Result<()> {
        self.open_folders(steps)?;
        for step in steps {
            let failed = || format!("cannot recover {}", quoted(&step.change.path));
            swapper.recover(*step).with_context(failed)?;
        }
        Ok(swapper.release()?)
    }
}
