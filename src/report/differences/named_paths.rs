//! File tools that succeed on the sandbox's stand-in for a folder, and so give a wrong answer.

use std::path::Path;

use crate::policy::Access;
use crate::report::denial::Denial;
use crate::report::hints::{Evidence, Hint};
use crate::scan::ProgramCall;

/// Each path costs a few system calls.
const MOST_PATHS: usize = 256;
const MOST_ENTRIES: usize = 256;

impl Evidence<'_> {
    pub(super) fn about_a_named_path(&self) -> Option<Hint> {
        // Landlock refuses such a folder, and the failure gets a hint.
        if !self.has_mounts && !self.has_succeeded() {
            return None;
        }
        let named = self.calls.iter().flat_map(|call| {
            let words = operands(call);
            words.into_iter().filter_map(|word| Some((call.name(), call.path_of(word)?)))
        });
        named.take(MOST_PATHS).find_map(|(program, path)| self.describe(program, &path))
    }

    fn describe(&self, program: &str, path: &Path) -> Option<Hint> {
        // rm does not follow a link, and the command may have made this one afterwards.
        let is_in_sight = |folder| self.plan.reach(folder).access != Access::None;
        if program == "rm" && path.is_symlink() && path.parent().is_some_and(is_in_sight) {
            return None;
        }
        let reach = Some(self.plan.reach(path)).filter(|reach| reach.access == Access::None)?;
        let (path, shown) = (&reach.path, reach.path.display());
        let (exists, is_near) = (path.symlink_metadata().is_ok(), self.is_near(path));
        if matches!(program, "test" | "[") {
            // A failure gets this line as a hint.
            let denial = Denial::of(self.plan, path, false).filter(|_| self.has_succeeded())?;
            return Some(Hint::curing(&denial, denial.hint(self.plan)));
        }
        let line = match program {
            "rm" => (exists && self.has_succeeded()).then(|| {
                format!(
                    "{shown} is still there, as the sandbox hides it; remove it outside the sandbox"
                )
            }),
            "mkdir" => (!exists && is_near && self.has_succeeded() && self.runs_only(&["mkdir"]))
                .then(|| format!("{shown} was made only in the sandbox; make it outside")),
            // Where the sandbox has no such folder, the command fails and gets a hint.
            _ => (is_near
                && self.plan.view.below(path).next().is_some()
                && self.hides_part_of(path))
            .then(|| {
                format!(
                    "{program} saw only part of {shown}: {}; show more of it with --read PATH",
                    reach.cause
                )
            }),
        };
        line.map(Hint::from)
    }

    /// In the home folder or beside the workspace. Nobody expects all of `/` or `/tmp`.
    pub(in crate::report) fn is_near(&self, path: &Path) -> bool {
        let beside = self
            .plan
            .place
            .base()
            .parent()
            .filter(|up| !["/", "/tmp", "/var/tmp"].map(Path::new).contains(up));
        !self.plan.is_in_lasting_home(path)
            && (path.starts_with(&self.plan.home) || beside.is_some_and(|up| path.starts_with(up)))
    }

    fn hides_part_of(&self, folder: &Path) -> bool {
        let entries = folder.read_dir().into_iter().flatten().flatten().take(MOST_ENTRIES);
        entries.map(|entry| entry.path()).any(|path| {
            self.plan.reach(&path).access == Access::None
                && self.plan.view.below(&path).next().is_none()
        })
    }
}

/// The paths that a file tool looks at, removes or makes.
fn operands(call: &ProgramCall) -> Vec<&str> {
    let args: Vec<_> = call.args.iter().map(String::as_str).collect();
    let plain: Vec<_> = args.iter().copied().filter(|word| !word.starts_with('-')).collect();
    let has = |options: &[&str]| args.iter().any(|word| options.contains(word));
    match call.name() {
        "ls" if has(&["-d", "-ld"]) => Vec::new(),
        "ls" | "du" | "tree" | "find" if plain.is_empty() => vec!["."],
        "ls" | "du" | "tree" | "rm" | "mkdir" => plain,
        "test" | "[" => args
            .windows(2)
            .filter(|pair| ["-e", "-f", "-d", "-r", "-s", "-x"].contains(&pair[0]))
            .map(|pair| pair[1])
            .collect(),
        "find" => args.iter().copied().take_while(|word| !word.starts_with('-')).collect(),
        "tar" if has(&["-C", "--directory"]) => Vec::new(),
        "grep" | "rg" | "fd" | "tar" | "zip" => plain.get(1..).unwrap_or_default().into(),
        "cp" | "rsync" if !has(&["-t"]) => plain[..plain.len().saturating_sub(1)].into(),
        _ => Vec::new(),
    }
}
