//! A profile's lists of commands, `[commands]` and `[scan] allow`, and a file's ignore comments.

use super::location::is_program_folder;
use super::options::Options;
use super::rules::reading;
use super::scanner::Scanner;
use super::text::{base_name, glob_matches};
use super::value::is_known;
use super::{Hit, Scan};
use crate::policy::Sourced;

pub const IGNORE_MARKER: &str = "sbx: ignore ";

impl Scanner<'_> {
    /// Applies `[commands]`. A shell's own bookkeeping, such as `cd`, needs no place in `allow`.
    pub fn enforce_commands(&mut self, words: &[String], is_bookkeeping: bool) {
        let commands = &self.policy.commands;
        let program = &words[0];
        for entry in &commands.deny {
            match denies(&split(&entry.value), words) {
                Some(true) => {
                    let cause = format!("deny has `{}` ({})", entry.value, entry.origin);
                    return self.hit(&reading::COMMAND_DENIED, &cause);
                }
                Some(false) => {}
                None => self.hit(&reading::COMMAND_UNSEEN, &entry.value),
            }
        }
        let is_allowed = |entry: &Sourced<String>| allows(&split(&entry.value), words);
        if let Some(allow) = &commands.allow
            && !is_bookkeeping
            && !allow.iter().any(is_allowed)
        {
            let origin = allow.first().map(|entry| format!(" ({})", entry.origin));
            let cause = format!("`{program}` is not in allow{}", origin.unwrap_or_default());
            self.hit(&reading::COMMAND_DENIED, &cause);
        }
    }

    /// Code that cannot be read cannot be shown to keep to `[commands]`.
    pub fn cannot_see(&mut self) {
        if self.policy.commands.allow.is_some() {
            self.hit(&reading::COMMAND_DENIED, "allow is set, and what this runs cannot be seen");
        } else if !self.policy.commands.deny.is_empty() {
            self.hit(&reading::COMMAND_UNSEEN, "");
        }
    }

    /// Whether `[scan] allow` lists this text, give or take blanks.
    pub fn excuses(&self, text: &str) -> bool {
        let mut entries = self.policy.scan.allow.iter();
        entries.any(|entry| entry.value.split_whitespace().eq(text.split_whitespace()))
    }

    pub fn excuses_words(&self, words: &[String]) -> bool {
        self.policy.scan.allow.iter().any(|entry| split(&entry.value) == words)
    }
}

fn split(entry: &str) -> Vec<String> {
    shlex::split(entry).unwrap_or_else(|| vec![entry.into()])
}

/// Strict: the arguments lead, and `./ls` is not `ls`.
fn allows(entry: &[String], words: &[String]) -> bool {
    let Some((program, leading)) = entry.split_first() else { return false };
    let installed = words[0].rsplit_once('/').filter(|(folder, _)| is_program_folder(folder));
    let is_named = |name: &str| glob_matches(program, name) && !name.contains("/../");
    (is_named(&words[0]) || installed.is_some_and(|(_, name)| is_named(name)))
        && is_known(&words[0])
        && leading.len() < words.len()
        && leading.iter().zip(&words[1..]).all(|(wanted, word)| glob_matches(wanted, word))
}

/// Generous: any path to the program, and options anywhere. `None` if an unknown word decides.
fn denies(entry: &[String], words: &[String]) -> Option<bool> {
    let Some((program, leading)) = entry.split_first() else { return Some(false) };
    let name = base_name(&words[0]);
    let is_installed = program.rsplit_once('/').is_some_and(|(_, last)| last == name);
    if !(is_installed || glob_matches(program, name) || glob_matches(program, &words[0])) {
        return Some(false);
    }
    let arguments = Options::of_tool(&words[1..], [].into_iter());
    // `-rf` may be one option of that name, or two in a cluster.
    let letters = leading.iter().flat_map(|word| match word.strip_prefix('-') {
        Some(cluster) if !cluster.starts_with('-') => {
            cluster.chars().map(|c| format!("-{c}")).collect()
        }
        _ => vec![word.clone()],
    });
    let letters: Vec<String> = letters.collect();
    if [leading, &letters].iter().any(|terms| arguments.match_all(terms.iter().map(String::as_str)))
    {
        return Some(true);
    }
    let mut operands = words[1..].iter().filter(|word| !word.starts_with('-'));
    let names_operand = leading.iter().any(|word| !word.starts_with('-'));
    operands.next().is_none_or(|first| !names_operand || is_known(first)).then_some(false)
}

/// Drops the findings that a `sbx: ignore RULE` comment, on their line or just above, names.
pub fn obey_ignore_comments(scan: &mut Scan) {
    let Some(text) = scan.sources.first().map(|source| source.text.clone()) else { return };
    let (mut ignored, mut start, mut above) = (Vec::new(), 0, Vec::new());
    for line in text.split_inclusive('\n') {
        let comment = line.rsplit_once(IGNORE_MARKER).and_then(|(before, ids)| {
            let code =
                ["#", "//", "--"].iter().find_map(|lead| before.trim_end().strip_suffix(lead))?;
            Some((code.trim().is_empty(), ids))
        });
        above.extend(comment.iter().flat_map(|(_, ids)| ids.split([' ', ',', '\r', '\n'])));
        if !comment.is_some_and(|(stands_alone, _)| stands_alone) && !above.is_empty() {
            above.sort_unstable();
            ignored.push((start..start + line.len(), std::mem::take(&mut above)));
        }
        start += line.len();
    }
    let names = |at: usize, hit: &Hit| {
        let line = ignored.get(ignored.partition_point(|(line, _)| line.end <= at));
        line.is_some_and(|(line, ids)| line.contains(&at) && ids.binary_search(&hit.id()).is_ok())
    };
    scan.hits.retain(|hit| {
        let last = hit.span.end.saturating_sub(1).max(hit.span.start);
        hit.rule.enforces_commands() || !(names(hit.span.start, hit) || names(last, hit))
    });
}
