//! Options, read as getopt reads them: clusters, attached values, abbreviations and `--`.

use crate::scan::text::after_each;

#[derive(Clone, Copy, PartialEq)]
enum Flag<'a> {
    Short(char),
    /// With its dashes.
    Long(&'a str),
}

pub struct Options<'a> {
    flags: Vec<(Flag<'a>, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// After `leading`: the words from the first operand on.
    pub rest: &'a [String],
}

impl<'a> Options<'a> {
    /// Options may come anywhere. `valued` lists those that take a value, as in `-o --output`.
    /// A leading `--*` stands for every long option that is not listed as `!--flag`.
    pub fn parse(args: &'a [String], valued: &str) -> Self {
        Self::read(args, valued, false)
    }

    /// Options end at the first operand, as they do for a program that runs another.
    pub fn leading(args: &'a [String], valued: &str) -> Self {
        Self::read(args, valued, true)
    }

    fn read(args: &'a [String], valued: &str, stops: bool) -> Self {
        let mut options = Self { flags: Vec::new(), operands: Vec::new(), rest: args };
        while let Some((word, rest)) = options.rest.split_first() {
            let is_operand = !word.starts_with('-') || word == "-";
            if is_operand && stops {
                break;
            }
            options.rest = rest;
            if word == "--" {
                options.operands.extend(rest.iter().map(String::as_str));
                break;
            } else if is_operand {
                options.operands.push(word);
            } else if word.starts_with("--") {
                options.read_long(word, valued);
            } else {
                options.read_cluster(&word[1..], valued);
            }
        }
        options
    }

    fn read_long(&mut self, word: &'a str, valued: &str) {
        let is_valued = |name: &str| match valued.starts_with("--*") {
            true => !valued.split(' ').any(|entry| entry.strip_prefix('!') == Some(name)),
            false => Flag::Long(name).is_in(valued),
        };
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (word, is_valued(word).then(|| self.take()).flatten()),
        };
        self.flags.push((Flag::Long(name), value));
    }

    fn read_cluster(&mut self, cluster: &'a str, valued: &str) {
        for (at, letter) in cluster.char_indices() {
            let (flag, attached) = (Flag::Short(letter), &cluster[at + letter.len_utf8()..]);
            if flag.is_in(valued) {
                let value = if attached.is_empty() { self.take() } else { Some(attached) };
                return self.flags.push((flag, value));
            }
            self.flags.push((flag, None));
        }
    }

    fn take(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(String::as_str)
    }

    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(flag, _)| flag.is_in(names))
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(move |(flag, _)| flag.is_in(names)).filter_map(|(_, value)| *value)
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).last()
    }
}

impl Flag<'_> {
    fn is_in(self, names: &str) -> bool {
        match self {
            Self::Short(letter) => {
                letter.is_ascii_alphanumeric()
                    && after_each(names, &[b'-', letter as u8]).next().is_some()
            }
            Self::Long(given) => after_each(names, given.as_bytes()).next().is_some(),
        }
    }
}

#[cfg(test)]
mod tests {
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
        assert_eq!(Options::leading(&args, "--* !--rm").rest, words("image ls -l"));
    }
}
