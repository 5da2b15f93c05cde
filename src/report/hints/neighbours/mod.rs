//! The hint for a project that needs a hidden folder beside it. Most tools then name only a module.

mod pointers;
mod search_paths;

use std::path::{Path, PathBuf};

use super::complaints::{UNREADABLE, has_any};
use super::{Evidence, Hint};
use crate::output::terminal::escape;
use crate::plan::Plan;
use crate::report::denial::Denial;
use crate::report::folders::is_wide;
use pointers::Pointer;

const MOST_NAMED: usize = 4;
const MOST_WORDS: usize = 256;
const NO_MODULE: &[&str] = &[
    "no module named",
    "can't resolve",
    "can't locate",
    "classnotfound",
    "not resolve",
    "failed to resolve",
    "cannot load",
    "failed to load",
    "failed to read",
    "failed to open",
    "not an existing directory",
    "not a valid editable",
];
const MANIFESTS: [&str; 5] = ["package.json", "Cargo.toml", "go.mod", "pyproject.toml", "setup.py"];

pub struct Neighbour {
    source: PathBuf,
    denial: Denial,
}

impl Neighbour {
    pub fn covers(&self, path: &Path) -> bool {
        path.starts_with(&self.denial.grant)
    }

    pub fn hint(&self, plan: &Plan) -> Hint {
        let line = format!(
            "{} points at {}, which the sandbox hides; {}",
            self.source.strip_prefix(&plan.place.cwd).unwrap_or(&self.source).display(),
            self.denial.reach.path.display(),
            self.denial.cure(plan)
        );
        Hint { line: escape(&line).into(), remedy: self.denial.remedy().ok() }
    }
}

impl Evidence<'_> {
    pub(super) fn neighbours(&self) -> Vec<Neighbour> {
        let stderr = self.stderr.unwrap_or_default();
        let misses = |line: &&str| has_any(line, UNREADABLE) || has_any(line, NO_MODULE);
        let is_part = |c: char| c.is_alphanumeric() || "/._-@".contains(c);
        let words = stderr.lines().filter(misses).flat_map(|line| line.split(|c| !is_part(c)));
        let missed: Vec<_> = words.filter(|word| !word.is_empty()).take(MOST_WORDS).collect();
        let reports_on_stdout = |users: &[&str]| {
            let is_quiet = stderr.lines().all(|line| line.trim().is_empty() || is_summary(line));
            is_quiet && users.iter().any(|program| self.runs(program))
        };
        if missed.is_empty() && !pointers::quiet_users().any(reports_on_stdout) {
            return Vec::new();
        }

        let mut hidden = Vec::new();
        for pointer in pointers::find(self.folders_of_the_project()) {
            if let Some(denial) = self.hidden_target(&pointer) {
                hidden.push((pointer, denial));
            }
        }
        let is_blamed = |(pointer, denial): &(Pointer, Denial)| {
            (self.is_the_projects(pointer) && reports_on_stdout(pointer.quiet_users))
                || missed.iter().any(|word| self.is_name_for(word, pointer, &denial.reach.path))
        };
        // A tool stops at the first that it misses, so the others of that file are named too.
        let (blamed, others): (Vec<_>, Vec<_>) = hidden.into_iter().partition(is_blamed);
        let groups: Vec<_> = blamed.iter().map(|(pointer, _)| group(pointer)).collect();
        let others = others.into_iter().filter(|(pointer, _)| {
            self.is_the_projects(pointer) && groups.contains(&group(pointer))
        });
        let searched = self.search_paths(&missed).into_iter();
        let searched = searched.filter_map(|it| self.hidden_target(&it).map(|denial| (it, denial)));
        let mut neighbours: Vec<Neighbour> = Vec::new();
        for (pointer, denial) in blamed.into_iter().chain(searched).chain(others) {
            if neighbours.len() < MOST_NAMED
                && !neighbours.iter().any(|earlier| earlier.covers(&denial.grant))
            {
                neighbours.push(Neighbour { source: pointer.source, denial });
            }
        }
        neighbours
    }

    /// The user's own packages, and conda's, serve other projects too.
    fn is_the_projects(&self, pointer: &Pointer) -> bool {
        let mut folders = self.variables.path("VIRTUAL_ENV").into_iter();
        pointer.source.starts_with(self.plan.place.base())
            || folders.any(|folder| pointer.source.starts_with(folder))
    }

    /// The working folder and those above it in the workspace, and the active Python's packages.
    fn folders_of_the_project(&self) -> Vec<PathBuf> {
        let place = &self.plan.place;
        let Some(workspace) = &place.workspace else { return Vec::new() };
        let above = place.cwd.ancestors().take_while(|folder| folder.starts_with(workspace));
        let mut folders: Vec<PathBuf> = above.map(Into::into).collect();
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(|name| self.variables.path(name));
        for prefix in active.into_iter().flatten().chain([&*self.plan.home.join(".local")]) {
            folders.extend(pointers::site_packages(prefix));
        }
        folders
    }

    /// Its grant is the whole project around the target, whose files need each other.
    fn hidden_target(&self, pointer: &Pointer) -> Option<Denial> {
        let place = &self.plan.place;
        let mut denial = Denial::of(self.plan, &pointer.target, false)?;
        let is_closed = denial.grant.starts_with(place.base()) || denial.remedy().is_err();
        if is_closed || (denial.grant.is_dir() && is_wide(&denial.grant, place)) {
            return None;
        }
        let around = || denial.reach.path.ancestors().take_while(|it| !is_wide(it, place));
        let checkout = around().find(|folder| folder.join(".git").exists());
        let has_manifest = |folder: &&Path| MANIFESTS.iter().any(|it| folder.join(it).is_file());
        if let Some(project) = checkout.or_else(|| around().find(has_manifest))
            && !denial.grant.is_symlink()
        {
            denial.grant = project.into();
        }
        Some(denial)
    }

    /// Whether a word of a complaint means the pointer, its target, or a module in that.
    fn is_name_for(&self, word: &str, pointer: &Pointer, target: &Path) -> bool {
        if word.starts_with(['/', '.']) {
            return self.plan.reach(word.as_ref()).path.starts_with(target);
        }
        let is_quoted = |quote| self.says(&[&format!("{quote}{}", word.to_lowercase())]);
        if !word.contains('/') && !['\'', '"', '`'].into_iter().any(is_quoted) {
            return false;
        }
        let module = word.split(['/', '.']).next().unwrap_or(word);
        let is_its_name = |name: &str| {
            let rest = word.strip_prefix(name).filter(|_| !name.is_empty());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.', '@']))
        };
        let scope = pointer.source.parent().and_then(Path::file_name).unwrap_or_default();
        is_its_name(&pointer.name)
            || is_its_name(&format!("{}/{}", scope.display(), pointer.name))
            || target.ends_with(module)
            || target.join(module).is_dir()
            || target.join(module).with_extension("py").is_file()
    }
}

/// What a runner adds after the tool that it called has reported on stdout.
fn is_summary(line: &str) -> bool {
    ["make: ***", "npm ", "error Command failed"].iter().any(|start| line.starts_with(start))
}

/// The pointers that one tool follows together.
fn group(pointer: &Pointer) -> PathBuf {
    let mut above = pointer.source.ancestors();
    let packages = above.find(|it| it.ends_with("node_modules") || it.ends_with("site-packages"));
    match packages {
        Some(folder) => folder.into(),
        // Its scripts name paths that nothing here needs.
        None if pointer.source.ends_with("package.json") => pointer.target.clone(),
        None => pointer.source.clone(),
    }
}
