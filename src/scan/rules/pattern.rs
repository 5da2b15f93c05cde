//! The patterns by which a rule names calls of a tool.
//!
//! A pattern is a program and then terms, with `a|b` for either in any of them:
//!
//! | Term | Matches |
//! |---|---|
//! | `push`, `delete-*` | the next operand, passing over options and their values |
//! | `..` | any number of operands |
//! | `--` | a `--` with an operand after it |
//! | `$` | the end of the operands |
//! | `-f`, `--force`, `-destroy` | that option anywhere, by any name that its description gives it |
//! | `--state=absent` | that option with a value that the glob matches, attached or next |
//! | `~flush*` | any argument that, in lower case, the glob matches |
//! | `!-n`, `!~x` | the absence of that option or argument |

use crate::scan::names::Programs;
use crate::scan::options::{Given, Name, Options};
use crate::scan::text::{glob_matches, listed};
use crate::scan::usage::Takes;

pub struct Pattern {
    pub programs: Programs,
    pub terms: &'static str,
}

impl Pattern {
    pub const fn new(text: &'static str) -> Self {
        let (programs, terms) = Programs::leading(text);
        Self { programs, terms }
    }

    pub fn matches(&self, arguments: &Options) -> bool {
        arguments.match_all(self.terms.split_ascii_whitespace())
    }
}

impl Options<'_> {
    pub fn asks_for_help(&self) -> bool {
        let asks = |given: &Given| match given.name {
            // With no host after it, `-h` gets help or an error.
            Name::Described(names, Takes::Value) => listed(names, "-h") && given.value.is_none(),
            Name::Described(names, takes) => {
                listed(names, "--help") || listed(names, "--version") && takes == Takes::Nothing
            }
            Name::Guessed("--help" | "-help") => true,
            // With a word after it, `-h` is often a host. Beside others, `-V` is often no version.
            Name::Guessed("-h") | Name::Letter('h') => {
                given.at + 1 == self.all.len() && self.all[given.at] == "-h"
            }
            Name::Guessed("-V" | "--version" | "-version") | Name::Letter('V') => {
                self.all.len() == 1
            }
            _ => false,
        };
        self.all.first().is_some_and(|first| first == "help") || self.given.iter().any(asks)
    }

    /// Whether the tool would only say what it does.
    pub fn is_trial(&self) -> bool {
        let dry_run = self.given.iter().rfind(|given| match given.name {
            Name::Described(names, _) => listed(names, "--dry-run"),
            Name::Guessed(name) => listed("--dry-run --dryrun --dryRun -dry-run", name),
            _ => false,
        });
        dry_run.is_some_and(|given| !is_off(given) && given.value != Some("none"))
            || self.asks_for_help()
    }

    pub fn match_all<'t>(&self, terms: impl Iterator<Item = &'t str>) -> bool {
        // Which numbers of operands can have been used up by the terms so far.
        let mut reached = vec![false; self.operands.len() + 1];
        reached[0] = true;
        for term in terms {
            let holds = match term {
                "$" => reached[self.operands.len()],
                "--" => self.dashes.is_some_and(|before| before < self.operands.len()),
                ".." => {
                    let first = reached.iter().position(|is| *is).unwrap_or(reached.len());
                    reached[first..].fill(true);
                    true
                }
                _ if term.len() > 1 && term.starts_with('!') => !self.has_term(&term[1..]),
                _ if term.len() > 1 && term.starts_with(['-', '~']) => self.has_term(term),
                _ => self.advance(&mut reached, term),
            };
            if !holds {
                return false;
            }
        }
        true
    }

    fn advance(&self, reached: &mut [bool], choices: &str) -> bool {
        for at in &self.doubtful {
            reached[at + 1] |= reached[*at];
        }
        for (at, operand) in self.operands.iter().enumerate().rev() {
            reached[at + 1] =
                reached[at] && choices.split('|').any(|glob| glob_matches(glob, operand));
        }
        reached[0] = false;
        reached.contains(&true)
    }

    fn has_term(&self, term: &str) -> bool {
        let Some(globs) = term.strip_prefix('~') else {
            return term.split('|').any(|option| self.has_option(option));
        };
        let matches = |word: &str| {
            let word = word.to_ascii_lowercase();
            globs.split('|').any(|glob| glob_matches(glob, &word))
        };
        // The letters of a cluster share a word, which is looked at once.
        let mut words = self.given.chunk_by(|a, b| a.at == b.at);
        let is_unknown = |given: &Given| !matches!(given.name, Name::Described(..));
        self.operands.iter().copied().chain(self.dashes.map(|_| "--")).any(matches)
            || words.any(|word| word.iter().any(is_unknown) && matches(&self.all[word[0].at]))
            || self.given.iter().any(|given| match given.name {
                Name::Described(names, _) => names.split('|').chain(given.value).any(matches),
                _ => false,
            })
    }

    fn has_option(&self, option: &str) -> bool {
        let (name, wanted) =
            option.split_once('=').map_or((option, None), |(name, glob)| (name, Some(glob)));
        self.given.iter().any(|given| {
            let is_named = match given.name {
                Name::Described(names, _) => listed(names, name),
                Name::Letter(letter) => name.len() == 2 && name.ends_with(letter),
                Name::Long(typed) | Name::Guessed(typed) => names_option(typed, name),
            };
            let Some(glob) = wanted else { return is_named && !is_off(given) };
            if matches!(given.name, Name::Described(..)) {
                return is_named && given.value.is_some_and(|value| glob_matches(glob, value));
            }
            let attached = self.all[given.at].strip_prefix(name);
            let attached = attached.filter(|rest| name.len() == 2 && !rest.is_empty());
            let value = given.value.or(self.all.get(given.at + 1).map(String::as_str));
            attached
                .into_iter()
                .chain(value.filter(|_| is_named))
                .any(|value| glob_matches(glob, value))
        })
    }
}

fn is_off(given: &Given) -> bool {
    !matches!(given.name, Name::Described(_, Takes::Value))
        && matches!(given.value, Some("false" | "0"))
}

/// A guess, for an option that no description has.
fn names_option(given: &str, name: &str) -> bool {
    match (name.as_bytes(), given.strip_prefix('-')) {
        (_, None) => false,
        ([b'-', b'-'], _) => given == name,
        // An abbreviation, though not of an option that only starts with another's whole name.
        ([b'-', b'-', ..], _) => {
            let missing = name.strip_prefix(given);
            missing.is_some_and(|missing| {
                missing.is_empty() || given.len() > 4 && !missing.contains('-')
            })
        }
        ([b'-', letter], Some(cluster)) => {
            cluster.len() <= 8
                && cluster.bytes().all(|b| b.is_ascii_alphanumeric())
                && cluster.as_bytes().contains(letter)
        }
        (_, Some(undashed)) => given == name || undashed == name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &'static str, args: &str) -> bool {
        let args: Vec<String> = args.split_whitespace().map(String::from).collect();
        Pattern::new(pattern).matches(&Options::of_tool(&args, [].into_iter()))
    }

    #[test]
    fn options_and_their_values_may_come_anywhere() {
        for args in ["a b -f", "-n x a -qf b", "a --forc b", "--k=v a --force=true b c"] {
            assert!(matches("t a b -f|--force", args), "{args}");
        }
        for args in ["a b", "x a b -f", "a b -- -f", "a b --force-with", "a b --force=false"] {
            assert!(!matches("t a b -f|--force", args), "{args}");
        }
    }

    #[test]
    fn each_kind_of_term_matches() {
        assert!(matches("t .. del* $", "x y delete") && !matches("t .. del* $", "delete x"));
        assert!(matches("t -X=DEL*", "-XDELETE") && matches("t -X=DEL*", "-sX DELETE"));
        assert!(!matches("t -X=DEL*", "-X GET DELETE"));
        assert!(matches("t ~flush* !-n", "x FlushAll") && !matches("t ~flush* !-n", "-n flushall"));
    }
}
