//! Respelling paths between the runner's temporary folder and the private one.
//!
//! The runner writes `${{ runner.temp }}` into a script as text, and landlock cannot show one folder
//! in the place of another. No wall rests on this: a path that is missed is out of reach.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use memchr::memmem;

fn is_in_a_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(byte) || !byte.is_ascii()
}

/// The name that follows a folder's path, where `rest` is all that follows.
fn next_name(rest: &[u8]) -> &OsStr {
    let rest = rest.strip_prefix(b"/").unwrap_or_default();
    OsStr::from_bytes(rest.split(|byte| !is_in_a_name(byte)).next().unwrap_or_default())
}

/// `text` with `to` for each `from`, except where it leads on to one of the names in `kept`.
pub fn respell(text: &[u8], from: &Path, to: &Path, kept: &BTreeSet<OsString>) -> Vec<u8> {
    let from = from.as_os_str().as_bytes();
    let mut respelt = Vec::new();
    let mut done = 0;
    for start in memmem::find_iter(text, from) {
        let rest = &text[start + from.len()..];
        // `-o/tmp/x` names the folder, and `/var/tmp/x` does not.
        let before = text[..start].iter().rev().find(|byte| !is_in_a_name(byte));
        let is_inside_a_path = before == Some(&b'/') && !text[..start].ends_with(b"/");
        let is_whole = !is_inside_a_path && !rest.first().is_some_and(is_in_a_name);
        if is_whole && !kept.contains(next_name(rest)) {
            respelt.extend(&text[done..start]);
            respelt.extend(to.as_os_str().as_bytes());
            done = start + from.len();
        }
    }
    respelt.extend(&text[done..]);
    respelt
}

/// The entries of `temp` that `text` seems to name, by their path or by way of `RUNNER_TEMP`.
pub fn names_in<'a>(text: &'a [u8], temp: &Path) -> Vec<&'a OsStr> {
    let mut names = Vec::new();
    for lead in [temp.as_os_str().as_bytes(), b"RUNNER_TEMP", b"RUNNER_TEMP}"] {
        for start in memmem::find_iter(text, lead) {
            let rest = &text[start + lead.len()..];
            names.push(next_name(rest.strip_prefix(b"\"").unwrap_or(rest)));
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The entry of `folder` that holds `path`.
pub fn entry_of(folder: &Path, path: &Path) -> Option<OsString> {
    Some(path.strip_prefix(folder).ok()?.iter().next()?.into())
}

#[test]
fn only_the_whole_path_is_respelt() {
    let text = b"/t /t/a -o/t/b file:///t/c '/t' /t2 /var/t/d /t/kept/e A=/t:/t";
    let respelt = respell(text, "/t".as_ref(), "/p".as_ref(), &["kept".into()].into());
    assert_eq!(respelt, b"/p /p/a -o/p/b file:///p/c '/p' /t2 /var/t/d /t/kept/e A=/p:/p");
}
