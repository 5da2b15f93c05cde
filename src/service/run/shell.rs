//! Shell text as a command line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};

/// Half of what Linux usually allows for all of a program's arguments and variables.
const LONGEST_TEXT: usize = 1 << 20;
/// Linux refuses a longer argument.
const LONGEST_ARGUMENT: usize = (128 << 10) - 1;

/// The sanitizer read `text` as bash would.
pub fn argv(text: &OsStr) -> Result<Vec<OsString>> {
    let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
    let mut argv = vec![shell.into(), "-c".into(), "--".into()];
    if text.len() <= LONGEST_ARGUMENT {
        argv.push(text.into());
        return Ok(argv);
    }
    ensure!(
        text.len() <= LONGEST_TEXT,
        "the command is over the limit of {} MiB; put it in a script, and run that",
        LONGEST_TEXT >> 20
    );
    // The text goes in pieces, and the shell joins them.
    let pieces = split(text.as_bytes());
    let joined: String = (1..=pieces.len()).map(|number| format!("${{{number}}}")).collect();
    argv.extend([format!("eval \"set --; {joined}\"").into(), shell.into()]);
    argv.extend(pieces.into_iter().map(|piece| OsStr::from_bytes(piece).into()));
    Ok(argv)
}

/// No piece ends within a UTF-8 character.
fn split(mut text: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while text.len() > LONGEST_ARGUMENT {
        let mut ends = (LONGEST_ARGUMENT - 3..=LONGEST_ARGUMENT).rev();
        let end = ends.find(|end| text[*end] & 0xc0 != 0x80).unwrap_or(LONGEST_ARGUMENT);
        pieces.push(&text[..end]);
        text = &text[end..];
    }
    pieces.push(text);
    pieces
}
