//! Parts of a repository that lie outside the workspace. A command can write the files that name
//! them, so they are never shown unasked.

use std::path::{Path, PathBuf};

use super::history::read;
use crate::git::pointer;
use crate::report::denial::Denial;
use crate::report::hints::{Evidence, Hint};

const MAX_POINTER_BYTES: u64 = 64 << 10;
/// git's own limit on a chain of borrowers.
const MAX_LENDERS: usize = 6;

/// Finds the path in one line of a file.
type Reader = fn(&[u8]) -> Option<&Path>;
const PLAIN: Reader = |line| Some(pointer::path(line));

/// A program, a file that names a folder, how it does, and what such a folder holds.
const POINTERS: &[(&str, &str, Reader, &str)] = &[
    ("git", ".git", pointer::gitdir, "HEAD"),
    ("hg", ".hg/sharedpath", PLAIN, "requires"),
    ("jj", ".jj/repo", PLAIN, "store"),
    ("jj", ".jj/repo/store/git_target", PLAIN, "HEAD"),
];

impl Evidence<'_> {
    pub(in crate::report) fn repository_out_of_reach(&self) -> Option<Hint> {
        let borrowed =
            (self.runs("git") || self.says(&["alternate"])).then(|| self.borrowed_objects());
        let failed = || self.folder_elsewhere().or_else(|| self.root_above().map(Hint::from));
        borrowed.flatten().or_else(|| (!self.has_succeeded()).then(failed)?)
    }

    fn borrowed_objects(&self) -> Option<Hint> {
        let mut stores = vec![self.plan.repository.as_ref()?.common.join("objects")];
        for next in 0..MAX_LENDERS {
            let Some(store) = stores.get(next) else { break };
            let lenders = named_in(&store.join("info/alternates"), PLAIN, store);
            stores.extend(lenders.into_iter().filter(|lender| lender.ends_with("objects")));
        }
        let denials = stores
            .iter()
            .skip(1)
            .take(MAX_LENDERS)
            .filter_map(|store| Denial::of(self.plan, store, false));
        let remedies: Vec<_> = denials.filter_map(|denial| denial.remedy().ok()).collect();
        let flags: Vec<_> = remedies.iter().map(ToString::to_string).collect();
        let first = remedies.into_iter().next()?;
        // No grant of the lender brings a folder that its path only passes through.
        let written = read(&stores[0].join("info/alternates"), MAX_POINTER_BYTES)?;
        let (cure, remedy) =
            match written.starts_with(b"/") && written.windows(4).any(|part| part == b"/../") {
                true => ("`git repack -a` outside it copies them in".into(), None),
                false => (format!("allow it with {}", flags.join(" ")), Some(first)),
            };
        let line = format!("this clone borrows objects that the sandbox hides; {cure}");
        Some(Hint { line, remedy })
    }

    fn folder_elsewhere(&self) -> Option<Hint> {
        let pointers = POINTERS.iter().filter(|(program, ..)| self.runs(program));
        pointers.into_iter().find_map(|(program, file, reader, mark)| {
            let file = self.plan.place.base().join(file);
            let folder = named_in(&file, *reader, file.parent()?)
                .pop()
                .filter(|it| it.join(mark).exists())?;
            Denial::of(self.plan, &folder, false)?;
            let denial = Denial::of(self.plan, &folder, true)?;
            let cure = denial.cure(self.plan);
            let line = format!(
                "{program} keeps this repository in {}, which the sandbox hides; {cure}",
                folder.display()
            );
            Some(Hint::curing(&denial, line))
        })
    }

    /// Only git's repositories make a workspace of the folder that holds them.
    fn root_above(&self) -> Option<String> {
        let (program, mark) =
            [("hg", ".hg"), ("jj", ".jj")].into_iter().find(|(program, _)| self.runs(program))?;
        let root = self.plan.place.cwd.ancestors().find(|folder| folder.join(mark).is_dir())?;
        Denial::of(self.plan, &root.join(mark), false)?;
        let root = shlex::try_quote(root.to_str()?).ok()?;
        Some(format!("{program}'s repository lies above the workspace; run it with -C {root}"))
    }
}

/// The folders that the lines of `file` name. A relative one starts at `base`.
fn named_in(file: &Path, reader: Reader, base: &Path) -> Vec<PathBuf> {
    let text = read(file, MAX_POINTER_BYTES).unwrap_or_default();
    let names = text.split(|byte| *byte == b'\n').filter_map(reader);
    let names = names.filter(|name| !name.as_os_str().is_empty()).take(MAX_LENDERS);
    names.filter_map(|name| base.join(name).canonicalize().ok()).collect()
}
