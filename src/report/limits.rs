//! The line that names the limit which ended a run.

use crate::plan::Limits;
use crate::policy::units::{format_duration, format_size};
use crate::policy::{Limit, Origin, Policy};
use crate::sandbox::Exceeded;

/// A limit that makes a call fail shows only in what the command then prints.
pub fn named_in(stderr: &str, limits: &Limits) -> Option<Exceeded> {
    let stderr = stderr.to_lowercase();
    let signs = [
        (limits.open_files.is_some(), "too many open files", Exceeded::OpenFiles),
        (limits.file_size.is_some(), "file too large", Exceeded::FileSize),
        (limits.file_size.is_some(), "file size limit exceeded", Exceeded::FileSize),
        (limits.cpu.is_some(), "cpu time limit exceeded", Exceeded::Cpu),
    ];
    signs
        .into_iter()
        .find(|(is_set, phrase, _)| *is_set && stderr.contains(phrase))
        .map(|(.., limit)| limit)
}

pub fn describe(exceeded: Exceeded, policy: &Policy, limits: &Limits) -> String {
    fn origin<T>(limit: &Limit<T>) -> Origin {
        limit.as_ref().map(|limit| limit.origin.clone()).unwrap_or_default()
    }
    let set = &policy.limits;
    let count = |count: u64| count.to_string();
    let (value, origin) = match exceeded {
        Exceeded::Timeout => (limits.timeout.map(format_duration), origin(&set.timeout)),
        Exceeded::Memory => (limits.memory.map(format_size), origin(&set.memory)),
        Exceeded::Cpu => (limits.cpu.map(format_duration), origin(&set.cpu)),
        Exceeded::Processes => (limits.processes.map(count), origin(&set.processes)),
        Exceeded::FileSize => (limits.file_size.map(format_size), origin(&set.file_size)),
        Exceeded::OpenFiles => (limits.open_files.map(count), origin(&set.open_files)),
    };
    let (key, value) = (exceeded.key(), value.unwrap_or_default());
    let what = match exceeded {
        Exceeded::Timeout => "timed out after".into(),
        Exceeded::Memory => "the command went over its memory limit of".into(),
        _ => format!("the command reached its {key} limit of"),
    };
    let cure = match exceeded {
        _ if matches!(origin, Origin::Admin { .. }) => {
            "only your administrator can raise it".into()
        }
        Exceeded::Timeout => "allow longer with --timeout, or --timeout none".into(),
        Exceeded::Memory => "raise it with --memory".into(),
        _ => format!("raise `{key}` under [limits] in the profile"),
    };
    format!("{what} {value} ({origin}); {cure}")
}
