//! The one way out for sbx's own words, whether they are printed, returned or stored.

use std::borrow::Cow;
use std::path::Path;

use crate::secrets::redact_prose;

/// Advice is pasted, so the reader must know that it is no longer what was written.
pub const MASKED: &str = "sbx has masked a secret here as ***";

/// A message of one line, with no secret in it. A second pass changes nothing.
pub fn line(text: &str) -> String {
    escape(&without_secrets(text)).into()
}

/// The same for a message that may have several lines, such as an error that quotes a file.
pub fn lines(text: &str) -> String {
    let mut text = without_secrets(text);
    if text.contains('\n') {
        for name in names_with_newlines() {
            text = text.replace(&name, &escape(&name));
        }
    }
    text
}

/// `text` with control characters, newlines among them, and direction overrides spelled out.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

fn without_secrets(text: &str) -> String {
    let masked = redact_prose(text);
    if masked == text || text.contains(MASKED) {
        return masked.into();
    }
    format!("{} ({MASKED})", masked.trim_end())
}

/// The parts of this process's arguments and working folder that would break a line.
fn names_with_newlines() -> Vec<String> {
    let mut names = Vec::new();
    for word in std::env::args_os().chain(std::env::current_dir().map(Into::into)) {
        for part in Path::new(&word) {
            let part = part.to_string_lossy();
            let name = part.strip_prefix("--").and_then(|option| option.split_once('='));
            let name = name.map_or(&*part, |(_, value)| value);
            // A newline with nothing around it would match the message's own.
            if name.contains('\n') && !name.trim().is_empty() {
                names.push(name.to_owned());
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_once_and_prose_is_left_alone() {
        let once = line("cannot use https://me:hunter2@h.test/a\nb");
        assert_eq!(once, format!("cannot use https://me:***@h.test/a\\nb ({MASKED})"));
        assert_eq!(lines(&once), once);
        for prose in [
            "cannot use the secret TOKEN: it is empty",
            "pass it with -e API_KEY, or use --secret API_KEY@example.org",
            "git@h.test:a/b, ssh://git@h.test:22/a and http://localhost:4873/@scope/name",
        ] {
            assert_eq!(line(prose), prose);
        }
    }
}
