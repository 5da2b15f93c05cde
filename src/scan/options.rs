//! A command's arguments, read as its tool reads them: clusters, attached values, abbreviations,
//! subcommands and `--`.

use super::text::{after_each, listed};
use super::usage::{Reach, Style, Takes, Usage};

/// What is known of a tool's options.
#[derive(Clone, Copy)]
pub enum Known<'k> {
    /// Those that take a value, as in `-o --output`. No other does.
    Valued(&'k str),
    Described(&'k Usage),
}

impl<'k> From<&'k str> for Known<'k> {
    fn from(valued: &'k str) -> Self {
        Self::Valued(valued)
    }
}

impl<'k> From<&'k Usage> for Known<'k> {
    fn from(usage: &'k Usage) -> Self {
        Self::Described(usage)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Name<'a> {
    /// All its names, parted by `|`.
    Described(&'static str, Takes),
    Letter(char),
    /// With its dashes, and perhaps cut short.
    Long(&'a str),
    /// Of a tool that is not described: one option, or a cluster.
    Guessed(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub struct Given<'a> {
    pub name: Name<'a>,
    pub value: Option<&'a str>,
    /// The index of its word.
    pub at: usize,
}

pub struct Options<'a> {
    pub all: &'a [String],
    pub given: Vec<Given<'a>>,
    pub operands: Vec<&'a str>,
    /// The indexes of the operands that may instead be the value of an unknown option.
    pub doubtful: Vec<usize>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
    /// The words from where the options end, if they do.
    pub rest: &'a [String],
}

/// A description, and the words of its subcommand that are still to come.
struct Awaited {
    usage: &'static Usage,
    words: std::str::SplitAsciiWhitespace<'static>,
    /// How many operands had come when it took effect.
    since: Option<usize>,
}

impl<'a> Options<'a> {
    /// Options may come anywhere.
    pub fn parse<'k>(args: &'a [String], known: impl Into<Known<'k>>) -> Self {
        Self::read(args, known.into(), false)
    }

    /// Options end at the first operand, as they do for a program that runs another.
    pub fn leading<'k>(args: &'a [String], known: impl Into<Known<'k>>) -> Self {
        Self::read(args, known.into(), true)
    }

    fn new(all: &'a [String]) -> Self {
        let (given, operands, doubtful) = Default::default();
        Self { all, given, operands, doubtful, dashes: None, rest: all }
    }

    fn read(args: &'a [String], known: Known, stops: bool) -> Self {
        let mut options = Self::new(args);
        while let Some(word) = options.rest.first() {
            match word.as_str() {
                "--" => return options.end(),
                _ if is_option(word) => drop(options.read_option(&[known])),
                _ if stops => break,
                _ => {
                    options.operands.push(word);
                    options.take();
                }
            }
        }
        options
    }

    /// By all the descriptions of one tool, each from its subcommand on. There may be none.
    pub fn of_tool(args: &'a [String], usages: impl Iterator<Item = &'static Usage>) -> Self {
        let awaited = |usage: &'static Usage| Awaited {
            usage,
            words: usage.under.split_ascii_whitespace(),
            since: usage.under.is_empty().then_some(0),
        };
        let mut awaited: Vec<_> = usages.map(awaited).collect();
        let (mut options, mut is_doubtful, mut certain) = (Self::new(args), false, 0);
        while let Some(word) = options.rest.first() {
            if word == "--" {
                return options.end();
            } else if is_option(word) {
                // A subcommand's own meaning of an option comes first.
                let active = awaited.iter().rev().filter(|one| one.since.is_some());
                let known: Vec<Known> = active.map(|one| one.usage.into()).collect();
                is_doubtful = options.read_option(&known);
                continue;
            }
            let ends = |one: &Awaited| match (one.usage.reach, one.since) {
                (Reach::UpTo(index), Some(since)) => since + index == certain,
                _ => false,
            };
            if !is_doubtful && awaited.iter().any(ends) {
                options.operands.extend(options.rest.iter().map(String::as_str));
                break;
            }
            let mut is_subcommand = false;
            awaited.retain_mut(|one| {
                let mut later = one.words.clone();
                match later.next() {
                    Some(choices) if listed(choices, word) => {
                        one.since = later.clone().next().is_none().then_some(certain + 1);
                        (one.words, is_subcommand) = (later, true);
                        true
                    }
                    Some(_) => is_doubtful,
                    None => is_doubtful || one.usage.reach != Reach::Before,
                }
            });
            certain += usize::from(!is_doubtful || is_subcommand);
            options
                .doubtful
                .extend(std::mem::take(&mut is_doubtful).then_some(options.operands.len()));
            options.operands.push(word);
            options.take();
        }
        options
    }

    fn end(mut self) -> Self {
        self.take();
        self.dashes = Some(self.operands.len());
        self.operands.extend(self.rest.iter().map(String::as_str));
        self
    }

    fn take(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(String::as_str)
    }

    /// Reads the next word, and says whether the one after it may be its value.
    fn read_option(&mut self, known: &[Known]) -> bool {
        let at = self.all.len() - self.rest.len();
        let word = self.take().unwrap_or_default();
        let style = known.first().map(|first| match first {
            Known::Valued(_) => Style::Getopt,
            Known::Described(usage) => usage.style,
        });
        if word.starts_with("--") || matches!(style, None | Some(Style::Words)) {
            let (typed, attached) =
                word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let (name, takes) = match style {
                Some(style) => whole_word(typed, known, style),
                None => (Name::Guessed(typed), None),
            };
            // An option that is only presumed to take a value does not hide the next option.
            let is_presumed = matches!(name, Name::Guessed(_))
                && self.rest.first().is_some_and(|next| is_option(next));
            let takes_next = takes == Some(Takes::Value) && !is_presumed;
            let value = attached.or_else(|| takes_next.then(|| self.take())?);
            // git and many others let `--no-x` take an earlier `--x` back.
            if let Some(undone) = typed.strip_prefix("--no-").filter(|_| takes.is_none()) {
                let is_undone = |name: &str| name.strip_prefix("--") == Some(undone);
                let last = self.given.len().saturating_sub(UNDONE_WITHIN);
                let mut recent = self.given.split_off(last);
                recent.retain(|one| !matches!(one.name, Name::Described(names, _) if names.split('|').any(is_undone)));
                self.given.append(&mut recent);
            }
            self.given.push(Given { name, value, at });
            return takes.is_none() && attached.is_none();
        }
        let mut is_doubtful = false;
        for (index, letter) in word.char_indices().skip(1) {
            let attached = Some(&word[index + letter.len_utf8()..]).filter(|text| !text.is_empty());
            let (name, takes) = one_letter(letter, known);
            let value = match takes {
                Some(Takes::Value) => attached.or_else(|| self.take()),
                Some(Takes::AttachedValue) => attached,
                // Go's pflag takes `-f=false`.
                _ => attached.filter(|text| text.starts_with('=')),
            };
            let strips = style == Some(Style::Bundled) && attached.is_some();
            let value = value.map(|text| text.strip_prefix('=').filter(|_| strips).unwrap_or(text));
            self.given.push(Given { name, value, at });
            is_doubtful = takes.is_none() && value.is_none();
            if value.is_some() {
                break;
            }
        }
        is_doubtful
    }

    /// Whether any of `names`, which are parted by spaces, was given.
    pub fn has(&self, names: &str) -> bool {
        self.given.iter().any(|given| given.name.is_in(names))
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.given
            .iter()
            .filter(move |given| given.name.is_in(names))
            .filter_map(|given| given.value)
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).last()
    }
}

/// Keeps the cost linear in the number of options.
const UNDONE_WITHIN: usize = 64;

fn is_option(word: &str) -> bool {
    word.starts_with('-') && word != "-"
}

fn described<'k>(known: &'k [Known]) -> impl Iterator<Item = (&'static str, Takes)> + 'k {
    let usages = known.iter().filter_map(|one| match one {
        Known::Described(usage) => Some(usage),
        Known::Valued(_) => None,
    });
    usages.flat_map(|usage| usage.entries())
}

/// The option, and what it takes if that is known.
fn whole_word<'a>(typed: &'a str, known: &[Known], style: Style) -> (Name<'a>, Option<Takes>) {
    if let [Known::Valued(valued)] = known {
        let name = Name::Long(typed);
        return (name, Some(if name.is_in(valued) { Takes::Value } else { Takes::Nothing }));
    }
    let is_same = |name: &str| match style {
        Style::Words => name.trim_start_matches('-') == typed.trim_start_matches('-'),
        _ => name == typed,
    };
    let exact = described(known).find(|(names, _)| names.split('|').any(is_same));
    let shortened = || {
        let begins =
            |(names, _): &(&str, Takes)| names.split('|').any(|name| name.starts_with(typed));
        let mut found = described(known).filter(begins);
        found.next().filter(|_| style == Style::Getopt && found.next().is_none())
    };
    match exact.or_else(shortened) {
        Some((names, takes)) => (Name::Described(names, takes), Some(takes)),
        None => {
            let others = described(known).find(|(names, _)| *names == "--*");
            (Name::Guessed(typed), others.map(|(_, takes)| takes))
        }
    }
}

fn one_letter<'a>(letter: char, known: &[Known]) -> (Name<'a>, Option<Takes>) {
    let name = Name::Letter(letter);
    if let [Known::Valued(valued)] = known {
        return (name, Some(if name.is_in(valued) { Takes::Value } else { Takes::Nothing }));
    }
    let is_it = |one: &str| one.len() == 2 && one.ends_with(letter);
    match described(known).find(|(names, _)| names.split('|').any(is_it)) {
        Some((names, takes)) => (Name::Described(names, takes), Some(takes)),
        None => (name, None),
    }
}

impl Name<'_> {
    fn is_in(self, names: &str) -> bool {
        match self {
            Self::Described(own, _) => own.split('|').any(|name| listed(names, name)),
            Self::Letter(letter) => {
                letter.is_ascii_alphanumeric()
                    && after_each(names, &[b'-', letter as u8]).next().is_some()
            }
            Self::Long(given) => after_each(names, given.as_bytes()).next().is_some(),
            Self::Guessed(given) => listed(names, given),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::usage::{bundled, getopt};
    use super::*;

    fn words(text: &str) -> Vec<String> {
        text.split(' ').map(String::from).collect()
    }

    #[test]
    fn options_are_read_in_any_form_and_order() {
        let args = words("a -xofile --recur b --out two -- -r");
        let options = Options::parse(&args, "-o --output");
        assert_eq!(options.operands, ["a", "b", "-r"]);
        assert_eq!(options.values("-o --output").collect::<Vec<_>>(), ["file", "two"]);
        assert!(options.has("-x") && options.has("--recursive") && !options.has("-r -f"));
    }

    #[test]
    fn leading_options_stop_at_the_command() {
        let args = words("--rm --name x image ls -l");
        assert_eq!(Options::leading(&args, &bundled("t", "--rm --*=")).rest, words("image ls -l"));
    }

    #[test]
    fn a_subcommand_has_options_of_its_own() {
        static USAGES: [Usage; 3] = [
            getopt("t", "-c=").before(),
            getopt("t go", "-c|--copy -n|--dry-run"),
            getopt("t run", "-u=").up_to(1),
        ];
        let args = words("-c go --odd x go -cn a --no-dry-run");
        let options = Options::of_tool(&args, USAGES.iter());
        assert_eq!(
            (&options.operands[..], &options.doubtful[..]),
            (&["x", "go", "a"][..], &[0][..])
        );
        assert!(options.has("--copy") && !options.has("-n"));
        let args = words("run host -u me ls -u");
        assert_eq!(Options::of_tool(&args, USAGES.iter()).rest, words("ls -u"));
    }
}
