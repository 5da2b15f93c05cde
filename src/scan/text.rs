//! Escapes, globs and quoting.

pub use crate::policy::glob::{glob_matches, has_glob};

/// Replaces the backslash escapes of `$'…'`, `printf`, Python and JavaScript.
pub fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let Some(letter) = after.chars().next() else { return plain + "\\" };
        rest = &after[letter.len_utf8()..];
        let number = match letter {
            'x' => Some((rest, 16, 2)),
            'u' => Some((rest, 16, 4)),
            'U' => Some((rest, 16, 8)),
            '0'..='7' => Some((after, 8, 3)),
            _ => None,
        };
        if let Some((digits, radix, most)) = number {
            let length = digits.chars().take(most).take_while(|c| c.is_digit(radix)).count();
            let code = u32::from_str_radix(&digits[..length], radix).ok();
            plain.extend(code.and_then(char::from_u32).filter(|c| *c != '\0'));
            rest = &digits[length..];
            continue;
        }
        match letter {
            'n' => plain.push('\n'),
            't' => plain.push('\t'),
            'r' => plain.push('\r'),
            '\\' | '\'' | '"' => plain.push(letter),
            _ => plain.extend(['\\', letter]),
        }
    }
    plain + rest
}

/// Whether `word` is in a list that is separated by spaces or bars.
pub fn listed(list: &str, word: &str) -> bool {
    after_each(list, word.as_bytes()).any(|rest| matches!(rest, [] | [b' ' | b'|', ..]))
}

/// What follows `start` in the list, wherever an entry begins with it.
pub fn after_each<'a>(list: &'a str, start: &[u8]) -> impl Iterator<Item = &'a [u8]> {
    let (list, last) = (list.as_bytes(), start.len().saturating_sub(1));
    // This runs for every word, and the last byte rules out nearly every place.
    let places =
        list.iter().skip(last).enumerate().filter(move |(_, byte)| start.last() == Some(byte));
    let entries = places.filter(move |(at, _)| *at == 0 || matches!(list[at - 1], b' ' | b'|'));
    entries
        .filter_map(move |(at, _)| list[at..].strip_prefix(start))
        .filter(|_| !start.contains(&b' ') && !start.contains(&b'|'))
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// The words as a shell would need them typed.
pub fn quote_all(words: &[String]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:=,+@%".contains(c);
    let quote = |word: &String| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_replaced() {
        assert_eq!(unescape(r"\x72\155\u0020a\n\q\"), "rm a\n\\q\\");
    }
}
