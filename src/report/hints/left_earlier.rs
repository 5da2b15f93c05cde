//! The hint for a command that missed what an earlier run had left in a private folder.

use std::time::{SystemTime, UNIX_EPOCH};

use super::Evidence;
use super::complaints::is_about_a_file;
use crate::folders::leftovers::Run;
use crate::output::terminal::escape;
use crate::report::leftovers::some_of;

const MOST_RUNS: usize = 20;
const MOST_PATHS: usize = 16;

impl Evidence<'_> {
    pub fn left_by_an_earlier_run(&self, start: Option<SystemTime>) -> Option<String> {
        let start = start.filter(|_| self.plan.place.caller.join.is_none())?;
        let named = self.paths.iter().cloned().chain(self.arguments()).filter(|used| !used.write);
        let is_missed = |path: &std::path::PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let blames = |line: &str| line.contains(&*name) && is_about_a_file(line);
            path.symlink_metadata().is_err()
                && self.stderr.is_none_or(|text| text.lines().any(blames))
        };
        let private = named.map(|used| self.plan.reach(&used.path)).filter(|reach| reach.private);
        let paths: Vec<_> =
            private.map(|reach| reach.path).filter(is_missed).take(MOST_PATHS).collect();
        paths.first()?;
        let runs = Run::ended(&self.plan.place.dirs).ok()?;
        // This run's own leftovers are in the store by now.
        let earlier =
            runs.iter().filter(|run| run.is_of(&self.plan.place) && UNIX_EPOCH + run.time < start);
        let has = |run: &Run, path: &std::path::Path| {
            let files = run.manifest().map(|manifest| manifest.files).unwrap_or_default();
            files.iter().any(|file| std::path::Path::new(&file.path).starts_with(path))
        };
        let (run, path) = earlier
            .take(MOST_RUNS)
            .find_map(|run| Some((run, paths.iter().find(|path| has(run, path))?)))?;
        let (id, path) = (&run.id, some_of(&[path], &self.plan.home));
        let line = format!(
            "{path} was left by an earlier run, and each starts empty; to share it, run both with \
             --join NAME, or get it with: sbx leftovers restore {id} {path}"
        );
        Some(escape(&line).into())
    }
}
