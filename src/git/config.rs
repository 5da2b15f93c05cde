//! git's config format, read byte for byte as git reads it, so that sbx need not run git.

use std::ops::Range;

/// A config of more than this refuses the run.
pub const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Section {
    /// In lower case.
    pub name: String,
    pub subsection: Option<Vec<u8>>,
    pub entries: Vec<Entry>,
    /// Where its header lies in the text.
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// In lower case.
    pub name: String,
    /// A name that stands alone has none, which means true.
    pub value: Option<Vec<u8>>,
    /// From its name to the end of its last line.
    pub span: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub sections: Vec<Section>,
    /// It has a line that git would stop at. The rest was read all the same.
    pub is_malformed: bool,
}

impl Config {
    pub fn parse(text: &[u8]) -> Self {
        let mut reader = Reader { text, at: text.len() - crate::host::without_mark(text).len() };
        let mut config = Self::default();
        while reader.at < text.len() {
            let start = reader.at;
            let was_read = match reader.next() {
                byte if is_space(byte) => Some(()),
                b'#' | b';' => {
                    reader.skip_line();
                    Some(())
                }
                b'[' => reader.header(start).map(|section| config.sections.push(section)),
                byte if byte.is_ascii_alphabetic() => reader.entry(start).map(|entry| {
                    if config.sections.is_empty() {
                        config.sections.push(Section::default());
                    }
                    config
                        .sections
                        .last_mut()
                        .into_iter()
                        .for_each(|last| last.entries.push(entry.clone()));
                }),
                _ => None,
            };
            if was_read.is_none() {
                config.is_malformed = true;
                if text[reader.at - 1] != b'\n' {
                    reader.skip_line();
                }
            }
        }
        config
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Section, &Entry)> {
        self.sections.iter().flat_map(|one| one.entries.iter().map(move |entry| (one, entry)))
    }

    /// Each value of a key that has no subsection, in the order read.
    pub fn values<'a>(&'a self, section: &'a str, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        let is_wanted = move |(one, entry): &(&Section, &Entry)| {
            one.name == section && one.subsection.is_none() && entry.name == name
        };
        self.entries().filter(is_wanted).map(|(_, entry)| entry.text())
    }
}

impl Section {
    /// Whether `entry` names a file to include, with or without a condition.
    pub fn includes(&self, entry: &Entry) -> bool {
        entry.name == "path"
            && matches!((&*self.name, &self.subsection), ("include", None) | ("includeif", Some(_)))
    }
}

impl Entry {
    pub fn text(&self) -> &[u8] {
        self.value.as_deref().unwrap_or(b"true")
    }
}

pub fn is_true(value: &[u8]) -> bool {
    !["", "0", "false", "no", "off"].iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
}

/// The line that opens a section.
pub fn header(name: &str, subsection: Option<&[u8]>) -> Vec<u8> {
    let subsection = subsection.map(|text| [b" ", &*quote(text)].concat()).unwrap_or_default();
    [b"[", name.as_bytes(), &subsection, b"]\n"].concat()
}

/// The line that sets `name`, as git would write it.
pub fn line(name: &str, value: Option<&[u8]>) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\#;".contains(byte);
    let value = value.map(|text| match text.iter().all(is_plain) {
        true => [b" = ", text].concat(),
        false => [b" = ", &*quote(text)].concat(),
    });
    [b"\t", name.as_bytes(), &value.unwrap_or_default(), b"\n"].concat()
}

fn quote(text: &[u8]) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in text {
        match byte {
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            b'\n' => quoted.extend(b"\\n"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'"');
    quoted
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// git keeps its strings as C does.
fn up_to_nul(mut text: Vec<u8>) -> Vec<u8> {
    text.truncate(text.iter().position(|byte| *byte == 0).unwrap_or(text.len()));
    text
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    /// CRLF and the end of the text each read as a newline.
    fn next(&mut self) -> u8 {
        let (byte, length) = match self.text[self.at..] {
            [] => (b'\n', 0),
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (byte, 1),
        };
        self.at += length;
        byte
    }

    fn next_in_line(&mut self) -> Option<u8> {
        Some(self.next()).filter(|byte| *byte != b'\n')
    }

    fn skip_line(&mut self) {
        while self.next_in_line().is_some() {}
    }

    fn word(&mut self, also: &[u8]) -> String {
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || also.contains(byte);
        let word = self.text[self.at..].iter().take_while(is_part);
        let word: String = word.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
        self.at += word.len();
        word
    }

    fn header(&mut self, start: usize) -> Option<Section> {
        let word = self.word(b"-.");
        // In the old form, `[branch.main]`, the subsection follows a dot.
        let (name, dotted) = word.split_once('.').map_or((&*word, None), |(a, b)| (a, Some(b)));
        let quoted = match self.next_in_line()? {
            b']' if !word.is_empty() => None,
            byte if is_space(byte) => Some(self.subsection()?),
            _ => return None,
        };
        let subsection = match (dotted, quoted) {
            (Some(dotted), Some(quoted)) => Some([dotted.as_bytes(), b".", &quoted].concat()),
            (dotted, quoted) => quoted.or(dotted.map(Into::into)),
        };
        Some(Section { name: name.into(), subsection, entries: Vec::new(), span: start..self.at })
    }

    fn subsection(&mut self) -> Option<Vec<u8>> {
        std::iter::from_fn(|| self.next_in_line())
            .find(|byte| !is_space(*byte))
            .filter(|byte| *byte == b'"')?;
        let mut text = Vec::new();
        loop {
            match self.next_in_line()? {
                b'"' => return (self.next() == b']').then_some(text),
                b'\\' => text.push(self.next_in_line()?),
                // git would cut the whole key short there, and so read another key than we do.
                0 => return None,
                byte => text.push(byte),
            }
        }
    }

    fn entry(&mut self, start: usize) -> Option<Entry> {
        self.at = start;
        let name = self.word(b"-");
        let value =
            match std::iter::repeat_with(|| self.next()).find(|byte| !b" \t".contains(byte))? {
                b'\n' => None,
                b'=' => Some(up_to_nul(self.value()?)),
                _ => return None,
            };
        Some(Entry { name, value, span: start..self.at })
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let (mut value, mut is_quoted, mut kept) = (Vec::new(), false, 0);
        while let Some(byte) = self.next_in_line() {
            match byte {
                b'#' | b';' if !is_quoted => {
                    self.skip_line();
                    break;
                }
                _ if is_space(byte) && !is_quoted => {
                    value.extend(Some(byte).filter(|_| !value.is_empty()));
                    continue;
                }
                b'"' => is_quoted = !is_quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b'n' => value.push(b'\n'),
                    b't' => value.push(b'\t'),
                    b'b' => value.push(8),
                    byte @ (b'\\' | b'"') => value.push(byte),
                    _ => return None,
                },
                _ => value.push(byte),
            }
            kept = value.len();
        }
        value.truncate(kept);
        (!is_quoted).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As `git config --list --null` prints it.
    fn listed(config: &Config) -> Vec<u8> {
        let row = |(section, entry): (&Section, &Entry)| {
            let subsection = section.subsection.as_ref().map(|text| [b".", &text[..]].concat());
            let value = entry.value.as_ref().map(|text| [b"\n", &text[..]].concat());
            let (subsection, value) = (subsection.unwrap_or_default(), value.unwrap_or_default());
            [section.name.as_bytes(), &subsection, b".", entry.name.as_bytes(), &value, b"\0"]
                .concat()
        };
        config.entries().flat_map(row).collect()
    }

    #[test]
    fn it_reads_what_git_reads() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in [
            &b"\xef\xbb\xbf[User]\r\n Name = A \"B ;\" \\\"C\\\" # note\n; a=b\n"[..],
            b"[includeIf \"gitdir:~/W]/\\\"x\"] path=x\n[a][core]hooksPath = h\\\nooks  \n",
            b"[core]\n# a comment does not go on \\\nhooksPath = x\nbare\n[Branch.Main]\nk=\xff",
            b"[a \"b\"]\nk = \"\"\nk =\nk = one\0two\n[a.b \"C\"]\nk = \\t\\n",
            b"[core]\nkey = \"open\n",
            b"[core]\nkey = \\q\n",
            b"[core\nkey = 1\n",
        ] {
            std::fs::write(&file, text).unwrap();
            let mut git = std::process::Command::new("git");
            let theirs = git.args(["config", "-lz", "-f"]).arg(file.path()).output().unwrap();
            let (ours, shown) = (Config::parse(text), text.escape_ascii());
            assert_eq!(ours.is_malformed, !theirs.status.success(), "{shown}");
            assert!(ours.is_malformed || listed(&ours) == theirs.stdout, "{shown}");
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        let text = b" a\"b\\c\t#d] ";
        let written = [header("s", Some(text)), line("k", Some(b"x\n[core]"))].concat();
        let expected = [&b"s."[..], text, b".k\nx\n[core]\0"].concat();
        assert_eq!(listed(&Config::parse(&written)), expected);
    }
}
