//! The part of a file that runs. Pure.

use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Part {
    All,
    /// The values at these JSON pointers.
    Json(&'static [&'static str]),
    Toml(&'static [&'static str]),
    /// The JSON members, at any depth, whose names hold one of these words.
    KeysWith(&'static [&'static str]),
    /// The lines that pass this test, without the spaces around them.
    Lines(fn(&str) -> bool),
}

impl Part {
    /// Whether `new` runs something that `old` did not. A file that cannot be parsed counts whole.
    pub fn gains(self, old: Option<&[u8]>, new: &[u8]) -> bool {
        if old == Some(new) {
            return false;
        }
        let Some(new) = self.of(new) else { return true };
        let old = old.and_then(|old| self.of(old)).unwrap_or_default();
        new.iter().any(|item| !old.contains(item))
    }

    fn of(self, bytes: &[u8]) -> Option<Vec<(String, Value)>> {
        let text = || crate::host::decode_text(bytes).ok();
        let pick = |whole: Value, pointers: &[&str]| {
            let value =
                |pointer: &&str| Some((pointer.to_string(), whole.pointer(pointer)?.clone()));
            pointers.iter().filter_map(value).collect()
        };
        let json = || serde_json::from_str::<Value>(&plain_json(&text()?)).ok();
        Some(match self {
            Self::All => return None,
            Self::Json(pointers) => pick(json()?, pointers),
            Self::Toml(pointers) => pick(toml::from_str(&text()?).ok()?, pointers),
            Self::Lines(runs) => {
                let text = String::from_utf8_lossy(bytes);
                let lines = text.lines().map(str::trim).filter(|line| runs(line));
                lines.map(|line| (line.into(), Value::Null)).collect()
            }
            Self::KeysWith(words) => {
                let mut found = Vec::new();
                members_with(&json()?, words, "", &mut found);
                found
            }
        })
    }
}

fn members_with(value: &Value, words: &[&str], at: &str, found: &mut Vec<(String, Value)>) {
    for item in value.as_array().into_iter().flatten() {
        members_with(item, words, at, found);
    }
    for (name, member) in value.as_object().into_iter().flatten() {
        let (lower, at) = (name.to_lowercase(), format!("{at}/{name}"));
        match words.iter().any(|word| lower.contains(word)) {
            true => found.push((at, member.clone())),
            false => members_with(member, words, &at, found),
        }
    }
}

/// Without the comments and last commas that editors allow.
fn plain_json(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest[2..].find(end).map_or(rest.len(), |at| 2 + at + end.len());
        let length = match first {
            '/' if rest.starts_with("//") => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => through("*/"),
            '"' => {
                let mut is_escaped = false;
                let end = rest.bytes().skip(1).position(|byte| {
                    let is_end = byte == b'"' && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    is_end
                });
                let length = end.map_or(rest.len(), |end| end + 2);
                plain.push_str(&rest[..length]);
                length
            }
            _ => {
                if "}]".contains(first) && plain.trim_end().ends_with(',') {
                    plain.truncate(plain.trim_end().len() - 1);
                }
                plain.push(first);
                first.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_gained_in_the_part_counts() {
        let part = Part::Json(&["/scripts/install"]);
        let gains = |old: &str, new: &str| part.gains(Some(old.as_bytes()), new.as_bytes());
        let installs = r#"{"scripts": {"install": "a"}}"#;
        assert!(gains("{}", installs));
        assert!(gains(installs, r#"{"scripts": {"install": "b"}}"#));
        assert!(gains("{}", "{ not JSON"));
        assert!(!gains(installs, "{}"));
        assert!(!gains(installs, "\u{feff}{\"v\": 2,\r\n\"scripts\": {\"install\": \"a\"}}"));
    }

    #[test]
    fn comments_and_last_commas_are_read_as_an_editor_does() {
        let gains = |new: &str| Part::KeysWith(&["path"]).gains(None, new.as_bytes());
        assert!(!gains("{ // path\n \"a\": \"//\\\"\", /* \"path\": 1 */ \"b\": [1,], }"));
        assert!(gains("{ \"a\": \"/*\", \"[go]\": { \"go.toolPath\": \"*/\" } }"));
        assert!(gains("{ // a\r\"path\": 1\n}"));
    }
}
