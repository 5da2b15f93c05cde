//! A stream's start and end, in bounded memory, and the JSON that it printed last.

use std::collections::VecDeque;

use serde_json::Value;

/// However small the limit, the end is kept for `output` and the hints.
const LEAST_TAIL: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Captured {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    has_gap: bool,
}

impl Captured {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(self.limit - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.limit.max(LEAST_TAIL));
        self.has_gap |= excess > 0;
        self.tail.drain(..excess);
    }

    pub fn is_truncated(&self) -> bool {
        !self.tail.is_empty()
    }

    /// The start, up to the limit.
    pub fn text(&self) -> String {
        let cut_short = self.head.utf8_chunks().last().filter(|_| self.is_truncated());
        let whole = self.head.len() - cut_short.map_or(0, |chunk| chunk.invalid().len());
        String::from_utf8_lossy(&self.head[..whole]).into()
    }

    /// Of what [`text`](Self::text) leaves out, the end, up to the limit.
    pub fn end(&self) -> Option<String> {
        let bytes = self.last(self.limit.min(self.tail.len()));
        let cut_short = bytes.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
        self.is_truncated().then(|| String::from_utf8_lossy(&bytes[cut_short..]).into())
    }

    /// At most `count` bytes from the end.
    pub fn last(&self, count: usize) -> Vec<u8> {
        let head = if self.has_gap { &[] } else { self.head.as_slice() };
        let skipped = (head.len() + self.tail.len()).saturating_sub(count);
        head.iter().chain(&self.tail).skip(skipped).copied().collect()
    }

    pub fn last_json(&self) -> Option<Value> {
        let bytes = self.last(usize::MAX);
        // After a gap, an indented line is a piece of a larger value.
        last_json(&String::from_utf8_lossy(crate::host::without_mark(&bytes)), self.has_gap)
    }
}

/// The last object or array that ends a line, or else a last line that is one plain value.
fn last_json(text: &str, is_fragment: bool) -> Option<Value> {
    let mut found = None;
    let mut rest = if is_fragment { text.split_once('\n')?.1 } else { text };
    // Kept from value to value, since one line may hold a great many.
    let mut line = "";
    while !rest.is_empty() {
        if line.is_empty() {
            line = rest.split_inclusive('\n').next()?;
        }
        let opens = if line.trim_start().starts_with('[') { line.find('[') } else { None };
        let is_piece = is_fragment && line.starts_with([' ', '\t']);
        let mut starts = opens.into_iter().chain(line.find('{')).filter(|_| !is_piece);
        let mut next = line.len();
        starts.any(|start| match value_at(&rest[start..]) {
            Ok((value, length)) => {
                (found, next) = (Some(value), start + length);
                true
            }
            Err(length) => {
                next = next.max(start + length);
                length > 0
            }
        });
        (rest, line) = (&rest[next..], line.get(next..).unwrap_or_default());
    }
    found.or_else(|| {
        let last = text.trim_end().lines().next_back().filter(|_| !is_fragment)?;
        serde_json::from_str(last).ok().filter(|one: &Value| !one.is_object() && !one.is_array())
    })
}

/// The value that `text` starts with and its length, or else the length of the whole lines that
/// read well. Going on from there keeps the search linear, and out of a broken value's insides.
fn value_at(text: &str) -> Result<(Value, usize), usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    match values.next() {
        Some(Ok(value)) => {
            let length = values.byte_offset();
            let after = text[length..].trim_start_matches([' ', '\t', '\r']);
            if after.is_empty() || after.starts_with(['\n', '{']) {
                Ok((value, length))
            } else {
                Err(0)
            }
        }
        Some(Err(error)) if error.is_eof() => Err(text.len()),
        Some(Err(error)) => {
            Err(text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum())
        }
        None => Err(0),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_the_last_value_among_log_lines() {
        for (text, expected) in [
            (
                "log {x}\n{\"a\":1}\n[INFO] next\n{\n \"b\": {\n  \"c\": [1]\n }\n}\ndone\n",
                json!({"b": {"c": [1]}}),
            ),
            ("[1/2] building\n[INFO] result: {\"a\":\"}\"}\r\n", json!({"a": "}"})),
            ("{\n{\"a\":1}{\"a\":2}\n", json!({"a": 2})),
            ("log\n[1, 2]\n[3] Done\n", json!([1, 2])),
            ("log\n42\n", json!(42)),
        ] {
            assert_eq!(last_json(text, false), Some(expected), "{text}");
        }
        for text in ["", "hello\n", "{\"a\": [\n{\"b\":1}\n, 2\n"] {
            assert_eq!(last_json(text, false), None, "{text}");
        }
    }

    #[test]
    fn keeps_the_start_whole_characters_and_the_last_value() {
        let mut captured = Captured::new(2);
        captured.push("aé\n".as_bytes());
        captured.push(&b"log\n".repeat(LEAST_TAIL));
        captured.push(b"{\"a\":1}\n");
        assert_eq!((captured.text().as_str(), captured.is_truncated()), ("a", true));
        assert_eq!(captured.last_json(), Some(json!({"a": 1})));
        assert_eq!(captured.tail.len(), LEAST_TAIL);
    }

    #[test]
    fn a_line_may_hold_many_values() {
        let line = "{}".repeat(LEAST_TAIL / 2) + "{\"a\":1}";
        assert_eq!(last_json(&line, false), Some(json!({"a": 1})));
    }
}
