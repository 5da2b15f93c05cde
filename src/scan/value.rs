//! Text of which only a part is known.
//!
//! A word, a variable or a stream is a string in which each unknown stretch is one of Unicode's
//! noncharacters, chosen by where it came from. So `"$(curl …)"` is still a download after it has
//! been through a variable, a pipe and `sh -c`.

/// A variable that the text never sets.
pub const UNSET: char = '\u{fdd0}';
/// Computed, and possibly empty.
pub const UNKNOWN: char = '\u{fdd1}';
/// Computed, and not empty.
pub const SOMETHING: char = '\u{fdd2}';
pub const DOWNLOADED: char = '\u{fdd3}';
pub const DECODED: char = '\u{fdd4}';
pub const SECRET: char = '\u{fdd5}';
/// What a shell prints when someone else feeds it commands.
pub const SESSION: char = '\u{fdd6}';
/// Leads a stream that is the content of the file whose path follows.
pub const FILE: char = '\u{fdd7}';

const ORIGINS: [char; 4] = [DOWNLOADED, DECODED, SECRET, SESSION];

pub fn is_mark(c: char) -> bool {
    (UNSET..=FILE).contains(&c)
}

pub fn may_be_empty(c: char) -> bool {
    is_mark(c) && c != SOMETHING
}

pub fn is_known(text: &str) -> bool {
    text.is_ascii() || !text.contains(is_mark)
}

/// Whether there is something, and nothing of it is known.
pub fn is_opaque(text: &str) -> bool {
    !is_known(text) && text.trim().chars().all(is_mark)
}

/// An unknown value that was computed from `inputs`, and remembers where they came from.
pub fn derived<'a>(inputs: impl IntoIterator<Item = &'a str>) -> String {
    let mut value = String::from(UNKNOWN);
    for input in inputs.into_iter().filter(|input| !input.is_ascii()) {
        for origin in ORIGINS {
            if input.contains(origin) && !value.contains(origin) {
                value.push(origin);
            }
        }
    }
    value
}

/// For messages.
pub fn display(text: &str) -> String {
    const LONGEST: usize = 120;
    let mut shown = String::new();
    for (index, c) in text.chars().enumerate().take(LONGEST + 1) {
        if !is_mark(c) && index < LONGEST {
            shown.push(c);
        } else if !shown.ends_with('…') {
            shown.push('…');
        }
    }
    shown
}

/// For what is only used when it holds something, such as a loop's variable.
pub fn not_empty(text: &str) -> String {
    text.chars().map(|c| if c == UNSET || c == UNKNOWN { SOMETHING } else { c }).collect()
}

/// `text` with nothing in it that would pass for a mark. No position moves.
pub fn unmarked(text: &str) -> String {
    let is_reserved = |c| ('\u{fdd0}'..='\u{fdef}').contains(&c);
    if text.is_ascii() { text.into() } else { text.replace(is_reserved, "\u{fffd}") }
}
