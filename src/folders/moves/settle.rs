//! What becomes of the originals that were kept: dropped if the file is still the user's, and else
//! given to the store.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::original::{self, Entry, join};
use super::{Move, Moves, NOTE, Note, ORIGINAL};
use crate::folders::leftovers::{
    Class, Duplicates, Kept, LiveRun, Manifest, Rules, Run, Sorter, identity,
};
use crate::host::look::unless_absent;
use crate::host::{Place, create_private, remove_tree};
use crate::notice::{Leftovers, Restore};

#[derive(Default)]
pub struct Settled {
    pub events: Vec<Leftovers>,
    /// The last run that was made, with where its files were meant to go, and how many they are.
    pub run: Option<(Run, Vec<PathBuf>, usize)>,
}

/// An original that is the user's last copy.
struct Held {
    folder: PathBuf,
    from: PathBuf,
    /// What the command named, and where the same command would have put it bare.
    to: PathBuf,
    meant: PathBuf,
    entries: Vec<Entry>,
}

type Batches = BTreeMap<Class, Vec<Held>>;

pub(super) fn settle(
    moves: &Moves,
    run: &LiveRun,
    due: Vec<Move>,
    duplicates: &mut Duplicates,
) -> Settled {
    let sorter = run.record.sorter(&[]);
    let mut batches = Batches::new();
    let mut events = Vec::new();
    for one in due {
        let is_there = |path: &Path| !matches!(moves.look(path), Ok(None));
        let is_back = one.back.as_deref().filter(|_| !is_there(&one.to));
        let has_come_back = is_back.is_some_and(|back| matches!(moves.look(back), Ok(Some(_))));
        let held = match has_come_back {
            true => remove_tree(&one.folder).map(|()| None).map_err(Into::into),
            false => hold(&one.folder, &one.note, moves.root(), &one.from),
        };
        let mut held = match held {
            Ok(Some(held)) => held,
            Ok(None) => continue,
            Err(error) => {
                events.push(Leftovers::Untidy(format!("{error:#}")));
                continue;
            }
        };
        if one.is_overwritten && held.meant == held.to {
            held.meant.clone_from(&held.from);
        }
        if !one.is_overwritten {
            match compare(&mut held, moves.root(), &one.to, duplicates) {
                Ok(outdated) => batches.entry(Class::Scratch).or_default().extend(outdated),
                Err(error) => events.push(Leftovers::Untidy(format!("{error:#}"))),
            }
        }
        // The command has deleted it there, as installers do with what they set aside in /tmp.
        let is_deleted = !one.is_overwritten && !is_there(&one.to);
        let is_tools =
            held.to.ancestors().any(|up| sorter.is_cache(up)) || sorter.is_scratch(&held.to);
        let class = match class_of(&held.to, &sorter) {
            Class::Work if is_deleted => Class::Scratch,
            Class::Moved if is_deleted && is_tools && is_there(&one.from) => Class::Scratch,
            class => class,
        };
        batches.entry(class).or_default().push(held);
    }
    let mut settled = store_all(run, batches);
    settled.events.extend(events);
    settled
}

/// For a run whose sandbox is gone, so that only the host's files can be looked at.
pub fn settle_killed(run: &LiveRun, duplicates: &mut Duplicates) -> Result<Settled> {
    let host = File::open("/")?;
    let files = unless_absent(File::open(run.files()))?;
    let mut folders = Vec::new();
    for entry in unless_absent(run.moved().read_dir())?.into_iter().flatten() {
        folders.push(entry?.path());
    }
    // They are numbered in the order of the moves.
    folders.sort_by_key(|folder| (folder.as_os_str().len(), folder.clone()));
    let sorter = run.record.sorter(&[]);
    let mut batches = Batches::new();
    for folder in folders {
        let Some(note) = unless_absent(fs::read(folder.join(NOTE)))? else {
            remove_tree(&folder)?;
            continue;
        };
        let note: Note = serde_json::from_slice(&note)?;
        let held = hold(&folder, &note, host.as_fd(), note.from.as_ref())?;
        let Some(mut held) = held else { continue };
        if let Some(files) = &files {
            let outdated = compare(&mut held, files.as_fd(), note.to.as_ref(), duplicates)?;
            batches.entry(Class::Scratch).or_default().extend(outdated);
        }
        batches.entry(class_of(&held.to, &sorter)).or_default().push(held);
    }
    Ok(store_all(run, batches))
}

/// Compares the originals with the command's copies at `to` under `root`, and notes the duplicates.
/// A copy that was edited takes its original's place, and those originals are returned.
fn compare(
    held: &mut Held,
    root: BorrowedFd,
    to: &Path,
    duplicates: &mut Duplicates,
) -> Result<Option<Held>> {
    // With something there outside, the command may have written to another file than it would bare.
    let takes_edits = held.to.symlink_metadata().is_err();
    let aside = held.folder.with_extension("outdated");
    let mut outdated = Vec::new();
    for (rest, about) in &mut held.entries {
        let kept = join(&held.folder.join(ORIGINAL), rest);
        if let Some(same) = original::same_as(&kept, root, &join(to, rest)) {
            duplicates.insert(join(&held.to, rest), identity(&same));
        } else if takes_edits
            && about.is_file()
            && let Ok(edited) = original::open_file(root, &join(to, rest))
        {
            let old = join(&aside.join(ORIGINAL), rest);
            create_private(old.parent().unwrap_or(&aside))?;
            let draft = aside.join("draft");
            let identity = identity(&edited.metadata()?);
            original::copy_file(&edited, &draft)?;
            fs::hard_link(&kept, old)?;
            fs::rename(draft, &kept)?;
            duplicates.insert(join(&held.to, rest), identity);
            outdated.push((rest.clone(), std::mem::replace(about, kept.metadata()?)));
        }
    }
    // The protected files of a repository were copied too, and are still in their old place.
    let is_in_git = |rest: &Path| rest.iter().any(|part| part == ".git");
    if held.entries.iter().any(|(rest, _)| is_in_git(rest)) {
        let copies = original::list(root, to, &|_| true, &|_| true)?;
        for (rest, _) in copies.iter().filter(|(rest, _)| is_in_git(rest)) {
            let same = original::same_as(&held.from.join(rest), root, &to.join(rest));
            duplicates.extend(same.map(|about| (held.to.join(rest), identity(&about))));
        }
    }
    if outdated.is_empty() {
        return Ok(None);
    }
    let from = held.from.clone();
    Ok(Some(Held {
        folder: aside,
        meant: from.clone(),
        from,
        to: held.to.clone(),
        entries: outdated,
    }))
}

/// Bare, a file at `to` would be gone after a restart, and so the original may expire.
fn class_of(to: &Path, sorter: &Sorter) -> Class {
    let is_temporary = ["/dev", "/run"].iter().any(|top| to.starts_with(top))
        || (to.starts_with("/tmp") && sorter.is_temporary(to));
    if is_temporary { Class::Work } else { Class::Moved }
}

/// Removes from a move's `folder` what is still at `from` under `root`. `None` if that is all of it.
fn hold(folder: &Path, note: &Note, root: BorrowedFd, from: &Path) -> Result<Option<Held>> {
    let copy = folder.join(ORIGINAL);
    let kept = File::open(folder)?;
    let mut entries = Vec::new();
    let all = original::list(kept.as_fd(), ORIGINAL.as_ref(), &|_| true, &|_| true)?;
    for (rest, about) in all {
        if original::same_as(&join(&copy, &rest), root, &join(from, &rest)).is_none() {
            entries.push((rest, about));
        } else if !about.is_dir() {
            fs::remove_file(join(&copy, &rest))?;
        }
    }
    // A folder is listed only if it is empty, since restoring a file makes those above it.
    let parents: BTreeSet<_> =
        entries.iter().filter_map(|(rest, _)| rest.parent()).map(Path::to_owned).collect();
    entries.retain(|(rest, _)| !parents.contains(rest));
    if entries.is_empty() {
        remove_tree(folder)?;
        return Ok(None);
    }
    let from = PathBuf::from(&note.from);
    let to = PathBuf::from(&note.to);
    // A folder that exists only outside would have taken it in.
    let meant = match from.file_name() {
        Some(name) if to.is_dir() => to.join(name),
        _ => to.clone(),
    };
    Ok(Some(Held { folder: folder.into(), from, to, meant, entries }))
}

fn store_all(run: &LiveRun, batches: Batches) -> Settled {
    let mut settled = Settled::default();
    for (class, batch) in batches.into_iter().filter(|(_, batch)| !batch.is_empty()) {
        match store(run, class, &batch) {
            Ok((_, _)) if class == Class::Scratch => {}
            Ok((stored, files)) => {
                let distinct = |paths: &mut dyn Iterator<Item = &PathBuf>| {
                    Vec::from_iter(paths.cloned().collect::<BTreeSet<_>>())
                };
                let to = distinct(&mut batch.iter().map(|held| &held.to));
                settled.events.push(Leftovers::Moved {
                    id: stored.id.clone(),
                    from: distinct(&mut batch.iter().map(|held| &held.from)),
                    to: to.clone(),
                    restore: advice(run, &batch),
                    expires: class != Class::Moved,
                });
                settled.run = Some((stored, to, files));
            }
            Err(error) => settled.events.push(Leftovers::MovedUnlisted {
                from: batch.iter().map(|held| held.from.clone()).collect(),
                folder: run.moved(),
                error: format!("{error:#}"),
            }),
        }
    }
    settled
}

/// Also returns the number of its files. The list is written first, so that a KILL in between leaves
/// each original in one of the two folders.
fn store(run: &LiveRun, class: Class, batch: &[Held]) -> Result<(Run, usize)> {
    let mut files = Vec::new();
    // The last comes first, since `restore` takes the first version of a path.
    for (number, held) in batch.iter().enumerate().rev() {
        for (rest, about) in &held.entries {
            let place = join(number.to_string().as_ref(), rest);
            files.push(Kept {
                path: join(&held.meant, rest).into(),
                bytes: if about.is_dir() { 0 } else { about.len() },
                is_scratch: class == Class::Scratch,
                moved: Some((join(&held.from, rest).into(), place.into())),
            });
        }
    }
    let manifest = Manifest::new(run.record.command.clone(), files);
    let stored = Run::create(&run.dirs, run.record.base.as_ref(), class, &manifest)?;
    for (number, held) in batch.iter().enumerate() {
        fs::rename(held.folder.join(ORIGINAL), stored.files().join(number.to_string()))?;
        remove_tree(&held.folder)?;
    }
    Ok((stored, manifest.files.len()))
}

/// The few paths that bring all of a batch out, if there are such.
fn advice(run: &LiveRun, batch: &[Held]) -> Restore {
    const FEW: usize = 4;
    let base = PathBuf::from(&run.record.base);
    let dirs = run.dirs.clone();
    let place = Place { cwd: base, workspace: None, dirs, onto: None, caller: Default::default() };
    let rules = Rules::of(&place);
    let names_for = |path_of: &dyn Fn(&Held) -> &Path, by_folder: bool| -> Vec<PathBuf> {
        let paths = batch.iter().map(path_of);
        let names = paths.map(|path| path.parent().filter(|_| by_folder).unwrap_or(path));
        Vec::from_iter(names.map(Path::to_owned).collect::<BTreeSet<_>>())
    };
    let is_free = |path: &Path| path.symlink_metadata().is_err();
    for by_folder in [false, true] {
        let names = names_for(&|held| &held.meant, by_folder);
        let can_arrive = |held: &Held| {
            let name = held.meant.parent().filter(|_| by_folder).unwrap_or(&held.meant);
            let mut paths = held.entries.iter().map(|(rest, _)| join(&held.meant, rest));
            // `restore` follows no link on the way there.
            let mut above = held.meant.ancestors().skip(1);
            held.meant != held.from
                && !above.any(Path::is_symlink)
                && !held.to.starts_with("/dev")
                && !held.to.starts_with("/run")
                && paths.all(|path| is_free(&path) && rules.check(&path, name).is_ok())
        };
        if names.len() <= FEW && batch.iter().all(can_arrive) {
            return Restore::Destinations(names);
        }
    }
    let is_taken =
        |held: &Held| held.entries.iter().any(|(rest, _)| !is_free(&join(&held.from, rest)));
    let names = [false, true].map(|by_folder| names_for(&|held| &held.from, by_folder));
    let names = names.into_iter().find(|names| names.len() <= FEW);
    Restore::Origins(names.filter(|_| !batch.iter().any(is_taken)).unwrap_or_default())
}
