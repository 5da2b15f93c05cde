//! Checkpoints and rewinds, in words.

use std::path::PathBuf;
use std::time::SystemTime;

use crate::changes::files::{counted, quoted, shortened};
use crate::checkpoints::{
    LARGEST_STORE, LARGEST_WITHOUT_GIT, LeftOut, Listed, Moment, Rewound, Why,
};
use crate::notice::Checkpoint;
use crate::output::terminal::escape;

const MOST_NAMED: usize = 5;
const LONGEST_COMMAND: usize = 60;

pub fn line(event: &Checkpoint) -> String {
    match event {
        Checkpoint::NotMade(cause) => {
            format!("cannot make a checkpoint, so `sbx rewind` cannot take this run back: {cause}")
        }
        Checkpoint::LeftOut(paths) => format!("the checkpoint leaves out {}", left_out(paths)),
        Checkpoint::LaterFailed(cause) => {
            format!("a checkpoint after the run's first could not be made: {cause}")
        }
        Checkpoint::Changed(count) => format!(
            "{} changed; `sbx rewind --list` shows which, and `sbx rewind` stages the way back",
            counted(*count, "file")
        ),
    }
}

fn names(paths: &[PathBuf]) -> String {
    let mut names: Vec<_> = paths.iter().take(MOST_NAMED).map(|path| quoted(path)).collect();
    if paths.len() > MOST_NAMED {
        names.push(format!("and {} more", paths.len() - MOST_NAMED));
    }
    names.join(", ")
}

fn left_out(all: &LeftOut) -> String {
    let part = |(why, paths): (&Why, &Vec<PathBuf>)| {
        let why = match why {
            Why::Ignored => "ignored by git".into(),
            Why::Hidden => "hidden".into(),
            Why::OtherWorkTree => "another work tree".into(),
            Why::Transient => "no file".into(),
            Why::Unreadable => "unreadable, or a mount point".into(),
            Why::NoRoom => format!(
                "no room on the disk or in the store of {} GiB, which `sbx rewind --forget` empties",
                LARGEST_STORE >> 30
            ),
            Why::TooLargeWithoutGit => {
                format!("past the {} GiB that are covered without git", LARGEST_WITHOUT_GIT >> 30)
            }
            Why::TooManyPaths => "past the number of paths that are covered".into(),
        };
        format!("{} ({why})", names(paths))
    };
    all.iter().map(part).collect::<Vec<_>>().join("; ")
}

fn local_time(time: SystemTime) -> String {
    match jiff::Timestamp::try_from(time) {
        Ok(time) => {
            time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
        }
        Err(_) => "an unknown time".into(),
    }
}

pub fn moment(moment: Moment) -> &'static str {
    match moment {
        Moment::Before => "before",
        Moment::During => "during",
        Moment::After => "after",
    }
}

fn short(command: &str) -> String {
    let start: String = command.chars().take(LONGEST_COMMAND).collect();
    format!("{}{}", escape(&start), if start.len() < command.len() { "…" } else { "" })
}

/// Its heading, and then what changed since the checkpoint before it.
pub fn listed(it: &Listed) -> Vec<String> {
    let Listed { id, time, command, difference, .. } = it;
    let mut lines = Vec::new();
    let kinds = [
        ("deleted", &difference.deleted),
        ("modified", &difference.modified),
        ("added", &difference.added),
    ];
    for (word, paths) in kinds {
        lines.extend(shortened(
            paths.iter().map(|it| format!("{word:<8} {}", quoted(it))).collect(),
        ));
    }
    if difference.has_refs {
        lines.push("modified git's refs".into());
    }
    if !it.left_out.is_empty() {
        lines.push(format!("left out {}", left_out(&it.left_out)));
    }
    let heading =
        format!("{id}  {}  {:<6}  {}", local_time(*time), moment(it.moment), short(command));
    [heading].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect()
}

pub fn passed_over(records: &[PathBuf]) -> Vec<String> {
    let line =
        |it: &PathBuf| format!("cannot read the checkpoint {}, so it is passed over", it.display());
    records.iter().map(line).collect()
}

/// `needs_id` if `sbx changes` would look for the stage in another workspace.
pub fn rewound(it: &Rewound, needs_id: bool) -> Vec<String> {
    let Rewound { id, time, command, staying, .. } = it;
    let which = format!(
        "checkpoint {id} of {} ({} `{}`)",
        local_time(*time),
        moment(it.moment),
        short(command)
    );
    let mut lines = passed_over(&it.damaged);
    if it.is_later_than_asked {
        lines.push("no checkpoint is that old, so this goes back to the oldest".into());
    }
    match &it.staged {
        None => lines.push(format!("there is nothing to take back to {which}")),
        Some(staged) => {
            let total = counted(staged.added + staged.modified + staged.deleted, "change");
            lines.push(format!("back to {which}"));
            lines.push(format!("staged {total} as {}; the workspace is untouched", staged.id));
            lines.extend(staged.lines().iter().map(|line| format!("  {line}")));
            let refs = [
                ("deletes", &it.refs.deleted),
                ("moves back", &it.refs.moved),
                ("brings back", &it.refs.restored),
            ];
            for (verb, paths) in refs.iter().filter(|(_, paths)| !paths.is_empty()) {
                lines.push(format!("  {verb} {}", names(paths)));
            }
            lines.push(match it.is_running {
                true => {
                    "your own edits during the run are included, and the run still goes on".into()
                }
                false => "your own edits during the run are included".into(),
            });
        }
    }
    if !staying.left_alone.is_empty() {
        let why = match it.was_cut_off {
            true => "the run was cut off, and these may have changed after that",
            false => "changed after the run ended",
        };
        lines.push(format!(
            "left alone unless you name them ({why}): {}",
            names(&staying.left_alone)
        ));
    }
    let lists = [
        ("changed after the run ended, and taken back because you named them:", &it.named_later),
        ("kept, since they were only moved there and no checkpoint holds them:", &staying.renamed),
        ("refs that differ stay unless you name them:", &staying.unmoved),
        ("the index and the state of a merge or rebase stay unless you name", &staying.in_progress),
        ("left alone, since they are another work tree's:", &staying.theirs),
        ("left as they are, since the checkpoint's copy is damaged:", &staying.lost),
        ("branches, tags and stashes stay, since sbx could not read", &staying.unread_refs),
        ("something that must stay is in the way of", &staying.blocked),
    ];
    for (words, paths) in lists.iter().filter(|(_, paths)| !paths.is_empty()) {
        lines.push(format!("{words} {}", names(paths)));
    }
    if !it.left_out.is_empty() {
        lines.push(format!("not covered: {}", left_out(&it.left_out)));
    }
    if let Some(staged) = &it.staged {
        let id = if needs_id { format!(" {}", staged.id) } else { String::new() };
        lines.push(format!(
            "see `sbx changes diff{id}`, then `sbx changes apply{id}` or `sbx changes discard{id}`"
        ));
    }
    lines
}
