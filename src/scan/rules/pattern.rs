//! The patterns by which a rule names calls of a tool.
//!
//! A pattern is a program and then terms, with `a|b` for either in any of them:
//!
//! | Term | Matches |
//! |---|---|
//! | `push`, `delete-*` | the next operand, passing over options and what may be their values |
//! | `..` | any number of operands |
//! | `$` | the end of the operands |
//! | `-f`, `--force`, `-destroy` | that option anywhere; `-f` also in a cluster |
//! | `--state=absent` | that option with a value that the glob matches, attached or next |
//! | `~flush*` | any argument that, in lower case, the glob matches |
//! | `!-n`, `!~x` | the absence of that option or argument |

use crate::scan::text::{glob_matches, listed};

/// Programs' names, with a filter that is worked out at compile time, so that looking through
/// every rule is quick and nothing has to be built at start-up.
#[derive(Clone, Copy)]
pub struct Programs {
    names: &'static str,
    filter: u64,
}

pub struct Program<'a> {
    name: &'a str,
    bits: u64,
}

impl<'a> Program<'a> {
    pub fn new(name: &'a str) -> Self {
        Self { name, bits: filter(name.as_bytes()) }
    }
}

impl Programs {
    pub const fn new(names: &'static str) -> Self {
        Self { names, filter: filter(names.as_bytes()) }
    }

    pub fn has(&self, program: &Program) -> bool {
        self.filter & program.bits == program.bits && listed(self.names, program.name)
    }
}

const fn bits_for(hash: u32) -> u64 {
    1 << (hash % 61) | 1 << (hash % 59) | 1 << (hash % 64)
}

/// A Bloom filter of the names.
const fn filter(names: &[u8]) -> u64 {
    let (mut bits, mut hash, mut at) = (0, 0_u32, 0);
    while at < names.len() {
        match names[at] {
            b' ' | b'|' => (bits, hash) = (bits | bits_for(hash), 0),
            byte => hash = hash.wrapping_mul(31).wrapping_add(byte as u32),
        }
        at += 1;
    }
    bits | bits_for(hash)
}

pub struct Pattern {
    pub programs: Programs,
    terms: &'static str,
}

impl Pattern {
    pub const fn new(text: &'static str) -> Self {
        let mut end = 0;
        while end < text.len() && text.as_bytes()[end] != b' ' {
            end += 1;
        }
        let (programs, terms) = text.split_at(end);
        Self { programs: Programs::new(programs), terms }
    }

    pub fn matches(&self, arguments: &Arguments) -> bool {
        arguments.match_all(self.terms.split_ascii_whitespace())
    }

    /// Whether it names a program whatever its arguments.
    pub fn is_bare(&self) -> bool {
        self.terms.is_empty()
    }
}

pub struct Arguments<'a> {
    all: &'a [String],
    /// Those up to `--`, among which the options are.
    before_end: &'a [String],
    /// Each with whether it may be the value of the option before it.
    operands: Vec<(&'a str, bool)>,
}

impl<'a> Arguments<'a> {
    /// No tool's options are known, so `may_take_value` guesses.
    pub fn new(all: &'a [String], may_take_value: impl Fn(&str) -> bool) -> Self {
        let end = all.iter().position(|word| word == "--").map_or(all.len(), |at| at + 1);
        let (mut operands, mut may_be_value) = (Vec::new(), false);
        for (at, word) in all.iter().enumerate() {
            let is_option = at < end && word.starts_with('-') && word != "-";
            if !is_option {
                operands.push((word.as_str(), may_be_value));
            }
            may_be_value = is_option && word != "--" && !word.contains('=') && may_take_value(word);
        }
        Self { all, before_end: &all[..end], operands }
    }

    /// Whether the tool would only say what it does.
    pub fn is_trial(&self) -> bool {
        let asks_for_help = self.all.first().is_some_and(|first| first == "help");
        let is_off = self.has_option("--dry-run=false") || self.has_option("--dry-run=none");
        asks_for_help
            || !is_off
                && ["--help", "-help", "--dry-run", "--dryrun"]
                    .iter()
                    .any(|option| self.has_option(option))
    }

    pub fn match_all<'t>(&self, terms: impl Iterator<Item = &'t str>) -> bool {
        // Which numbers of operands can have been used up by the terms so far.
        let mut reached = vec![false; self.operands.len() + 1];
        reached[0] = true;
        for term in terms {
            let holds = match term {
                "$" => reached[self.operands.len()],
                ".." => self.pass_over(&mut reached, true),
                _ if term.len() > 1 && term.starts_with('!') => !self.has(&term[1..]),
                _ if term.len() > 1 && term.starts_with(['-', '~']) => self.has(term),
                _ => self.pass_over(&mut reached, false) && self.advance(&mut reached, term),
            };
            if !holds {
                return false;
            }
        }
        true
    }

    fn pass_over(&self, reached: &mut [bool], any: bool) -> bool {
        for (at, (_, may_be_value)) in self.operands.iter().enumerate() {
            reached[at + 1] |= reached[at] && (any || *may_be_value);
        }
        true
    }

    fn advance(&self, reached: &mut [bool], choices: &str) -> bool {
        for (at, (operand, _)) in self.operands.iter().enumerate().rev() {
            reached[at + 1] =
                reached[at] && choices.split('|').any(|glob| glob_matches(glob, operand));
        }
        reached[0] = false;
        reached.contains(&true)
    }

    fn has(&self, term: &str) -> bool {
        let Some(globs) = term.strip_prefix('~') else {
            return term.split('|').any(|option| self.has_option(option));
        };
        let mut words = self.all.iter().map(|word| word.to_ascii_lowercase());
        words.any(|word| globs.split('|').any(|glob| glob_matches(glob, &word)))
    }

    fn has_option(&self, option: &str) -> bool {
        let (name, wanted) =
            option.split_once('=').map_or((option, None), |(name, glob)| (name, Some(glob)));
        self.before_end.iter().enumerate().any(|(at, word)| {
            let (given, value) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
            let Some(glob) = wanted else {
                return value != Some("false") && names_option(given, name);
            };
            let attached =
                word.strip_prefix(name).filter(|rest| name.len() == 2 && !rest.is_empty());
            let value = value
                .or(self.all.get(at + 1).map(String::as_str))
                .filter(|_| names_option(given, name));
            attached.into_iter().chain(value).any(|value| glob_matches(glob, value))
        })
    }
}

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
        Pattern::new(pattern).matches(&Arguments::new(&args, |_| true))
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
