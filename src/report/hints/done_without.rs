//! What a command was denied and went on without. Its status then says nothing of it.

use super::{Evidence, Hint, MAX_CANDIDATES, MAX_PATH_HINTS};
use crate::report::denial::Denial;
use crate::report::denied::Remedy;
use crate::scan::PathUse;

const MOST_HOSTS: usize = 5;

impl Evidence<'_> {
    /// For a command that succeeded. A host that it does not name may be a tool's check for updates.
    pub fn refused_on_the_way(&self) -> Vec<Hint> {
        let mut hints = Vec::from_iter(self.closed_port());
        let mut hosts = Vec::new();
        for problem in self.traffic.problems.iter().filter(|it| !it.was_told) {
            let (Some(host), Some(cure)) = (&problem.host, &problem.cure) else { continue };
            if hosts.len() < MOST_HOSTS && !hosts.contains(&host) && self.names(&host.to_string()) {
                hosts.push(host);
                let remedy = Some(Remedy::Host(cure.clone()));
                hints.push(Hint { line: problem.explanation.clone(), remedy });
            }
        }
        hints
    }

    fn names(&self, host: &str) -> bool {
        let given = self.command.iter().filter_map(|word| word.to_str());
        let is_part = |c: char| c.is_alphanumeric() || ".-_".contains(c);
        let mut names = given.chain(self.words()).flat_map(|word| word.split(|c| !is_part(c)));
        names.any(|name| name.eq_ignore_ascii_case(host))
    }

    /// The files, but for those that a grant in `shown` would cure.
    pub fn done_without(&self, shown: &[Remedy]) -> Vec<Hint> {
        let mut granted = Vec::new();
        for remedy in shown {
            if let Remedy::Read(path) | Remedy::Write(path) = remedy {
                granted.push(path.clone());
            }
        }
        let mut hints = Vec::new();
        for (denial, line) in self.missed_on_the_way().into_iter().chain(self.hidden_settings()) {
            let is_told = granted.iter().any(|path| denial.grant.starts_with(path));
            if !is_told && hints.len() < MAX_PATH_HINTS {
                hints.push(Hint::curing(&denial, line));
                granted.push(denial.grant);
            }
        }
        hints
    }

    /// The paths that a command which succeeded names, and that its stderr complains of.
    fn missed_on_the_way(&self) -> Vec<(Denial, String)> {
        let mut missed = Vec::new();
        if !self.has_succeeded() {
            return missed;
        }
        let named: Vec<_> = self.paths.iter().cloned().chain(self.arguments()).collect();
        let mut places = None;
        for PathUse { path, write } in self.complained_of().take(MAX_CANDIDATES) {
            let Some(mut denial) = self.denial(&path, write) else { continue };
            let places: &Vec<_> = places.get_or_insert_with(|| {
                named.iter().map(|used| self.plan.reach(&used.path).path).collect()
            });
            if places.contains(&denial.reach.path) {
                self.widen_for_a_removal(&mut denial);
                let line = denial.hint(self.plan);
                missed.push((denial, line));
            }
        }
        missed
    }
}
