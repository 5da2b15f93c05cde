//! The lines about what a run left in its private folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::host::Dirs;
use crate::notice::{Guard, Leftovers, Loss, Refusal, Restore};
use crate::policy::units::format_size;

const MOST_NAMED: usize = 4;
const MOST_IN_A_COMMAND: usize = 8;

pub fn line(event: &Leftovers, dirs: &Dirs) -> String {
    let home = dirs.home.as_deref().filter(|home| home.parent().is_some());
    let home = home.unwrap_or("/run/home".as_ref());
    match event {
        Leftovers::Kept { id, paths } => {
            let (verb, them) = if paths.len() == 1 { ("was", "it") } else { ("were", "them") };
            format!(
                "{} {verb} written only in the sandbox; for 7 days, get {them} with: {}",
                some_of(paths, home),
                restore_command(id, paths, home)
            )
        }
        Leftovers::Repository { is_work_tree: true, path, copy } => format!(
            "{0} was written only in the sandbox. It is a work tree, which `sbx leftovers restore` \
             leaves; for 7 days, if you trust it, get it with: cp -aT {1} {0} && git -C {0} worktree \
             repair",
            word(path, home),
            word(copy, home)
        ),
        Leftovers::Repository { path, copy, .. } => format!(
            "{0} was written only in the sandbox. It holds a repository, whose hooks and config a \
             command wrote, so `sbx leftovers restore` leaves it; for 7 days, if you trust it, get \
             it with: cp -aT {1} {0}",
            word(path, home),
            word(copy, home)
        ),
        Leftovers::NotKept { paths, why } => {
            format!("not kept: {} ({})", some_of(paths, home), loss(why))
        }
        Leftovers::Moved { id, from, to, restore, expires } => {
            let (verb, them) = if from.len() == 1 { ("was", "it") } else { ("were", "them") };
            let time = if *expires { "for 7 days" } else { "until you restore or discard it" };
            let (what, paths) = match restore {
                Restore::Destinations(paths) => ("finish the move".into(), paths),
                Restore::Origins(paths) if paths.is_empty() => ("find the copy".into(), paths),
                Restore::Origins(paths) => (format!("put {them} back"), paths),
            };
            format!(
                "{} {verb} moved to {} only in the sandbox; sbx keeps a copy {time}; {what} with: {}",
                some_of(from, home),
                some_of(to, home),
                restore_command(id, paths, home)
            )
        }
        Leftovers::MoveRefused { from, to, why, guard } => {
            let guard = match guard {
                Guard::ReadOnly => {
                    "it is read-only in this sandbox from now on, so that nothing \
                                    copies and deletes it instead; "
                }
                Guard::CallerEnded => {
                    "the program was ended, so that it could not copy and delete \
                                       it instead; "
                }
                Guard::Kept => "",
            };
            let cure = match to.starts_with("/tmp") && !to.starts_with(home) {
                true => {
                    "if a tool only sets it aside there, point TMPDIR at a folder in the workspace"
                }
                false => "move it outside the sandbox",
            };
            format!(
                "moving {} to {} would destroy it, so that failed: {}; {guard}{cure}",
                word(from, home),
                word(to, home),
                refusal(why)
            )
        }
        Leftovers::MovedUnlisted { from, folder, error } => format!(
            "{} moved only in the sandbox. What was moved is safe in {}, but could not be listed \
             ({error}); mend that, and `sbx leftovers list` tries again",
            some_of(from, home),
            word(folder, home)
        ),
        Leftovers::Pinned(path) => format!(
            "{} holds files that sbx protects, so it cannot be renamed; do that outside the sandbox",
            word(path, home)
        ),
        Leftovers::Evicted(ids) => {
            format!("to make room, the leftovers of {} were removed", some_ids(ids))
        }
        Leftovers::Expiring(ids) => format!(
            "the leftovers of {} are over 7 days old by the clock, and go in a day; `sbx leftovers \
             list ID` shows what they hold",
            some_ids(ids)
        ),
        Leftovers::StillHeld(ids) => format!(
            "the leftovers of {} still hold the only copy of files that a command moved; `sbx \
             leftovers list ID` shows them, and `restore` or `discard` ends this reminder",
            some_ids(ids)
        ),
        Leftovers::OfKilledRun(event) => {
            format!("from an earlier run that was cut short: {}", line(event, dirs))
        }
        Leftovers::Unfinished { folder, error } => format!(
            "what the run left is safe in {}, but could not be listed ({error}); mend that, and \
             `sbx leftovers list` tries again",
            word(folder, home)
        ),
        Leftovers::Untidy(error) => format!("cannot tidy the leftovers: {error}"),
        Leftovers::TooLarge(most) => format!(
            "the private home passed its limit of {}, so the sandbox was ended; write that much in \
             the workspace, or keep a home with --home NAME",
            format_size(*most)
        ),
    }
}

fn restore_command(id: &str, paths: &[PathBuf], home: &Path) -> String {
    if paths.is_empty() {
        return format!("sbx leftovers list {id}");
    }
    if paths.len() > MOST_IN_A_COMMAND {
        return format!(
            "sbx leftovers restore {id} PATH... (`sbx leftovers list {id}` shows them)"
        );
    }
    let words: Vec<_> = paths.iter().map(|path| word(path, home)).collect();
    format!("sbx leftovers restore {id} {}", words.join(" "))
}

fn refusal(why: &Refusal) -> String {
    match why {
        Refusal::Profile(origin) => {
            format!("that place is thrown away with the sandbox, and leftovers = false ({origin})")
        }
        Refusal::Full(most) => format!(
            "sbx holds at most {} of moved files (`sbx leftovers list --all` shows them)",
            format_size(*most)
        ),
        Refusal::HoldsMounts => "it is a private folder, with your files mounted in it".into(),
        Refusal::Failed(error) => format!("sbx cannot keep the original ({error})"),
    }
}

fn loss(why: &Loss) -> String {
    match why {
        Loss::CopiedSetting => "it is sbx's copy; make that change outside the sandbox".into(),
        Loss::Credential => "sbx hides your credentials, and keeps no new ones".into(),
        Loss::PastBytes(most) => format!("a run keeps at most {}", format_size(*most)),
        Loss::PastFiles(most) => format!("a run keeps at most {most} files"),
        Loss::TooDeep => "it lies too deep".into(),
        Loss::Failed(error) => error.clone(),
    }
}

pub fn by_cause(paths: &[(PathBuf, String)]) -> impl Iterator<Item = (&str, Vec<&Path>)> {
    let mut causes: BTreeMap<&str, Vec<&Path>> = BTreeMap::new();
    paths.iter().for_each(|(path, why)| causes.entry(why).or_default().push(path));
    causes.into_iter()
}

pub fn some_of(paths: &[impl AsRef<Path>], home: &Path) -> String {
    let words: Vec<_> = paths.iter().take(MOST_NAMED).map(|it| word(it.as_ref(), home)).collect();
    and_more(&words, paths.len())
}

fn some_ids(ids: &[String]) -> String {
    and_more(&ids[..ids.len().min(MOST_NAMED)], ids.len())
}

fn and_more(named: &[String], count: usize) -> String {
    match count - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// As a shell would take it.
fn word(path: &Path, home: &Path) -> String {
    let (start, rest) = path.strip_prefix(home).map_or(("", path), |rest| ("~/", rest));
    if rest.as_os_str().is_empty() {
        return start.into();
    }
    format!("{start}{}", shlex::try_quote(&rest.to_string_lossy()).unwrap_or_default())
}
