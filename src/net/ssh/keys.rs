//! Reads public keys from the user's files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::wire::Reader;

const LARGEST_FILE: u64 = 1 << 20;

/// The `.pub` beside `file` if there is one, or else `file`.
pub fn public_file(file: &Path) -> PathBuf {
    let beside = file.with_added_extension("pub");
    if beside.exists() { beside } else { file.into() }
}

/// The public key of a key pair, of which `file` is either half.
pub fn public_half(file: &Path) -> Result<Vec<u8>> {
    let file = public_file(file);
    let text = crate::host::read_text(&file, LARGEST_FILE)?;
    in_line(&text).or_else(|| in_private_key(&text)).with_context(|| {
        let advice = "name a .pub file, or a fingerprint from `ssh-add -l`";
        format!("{} is not a public key; {advice}", file.display())
    })
}

/// The first line of `file` and the key in it, if that is a public key.
pub fn public_line(file: &Path) -> Option<(String, Vec<u8>)> {
    let text = crate::host::read_text(file, LARGEST_FILE).ok()?;
    Some((format!("{}\n", text.lines().next()?), in_line(&text)?))
}

pub fn line(key: &[u8]) -> String {
    let kind = String::from_utf8_lossy(Reader(key).string().unwrap_or_default());
    format!("{kind} {}\n", STANDARD.encode(key))
}

fn in_line(text: &str) -> Option<Vec<u8>> {
    let mut words = text.lines().next()?.split_whitespace();
    let kind = words.next()?;
    let key = STANDARD.decode(words.next()?).ok()?;
    (Reader(&key).string() == Some(kind.as_bytes())).then_some(key)
}

/// OpenSSH's own format has the public key in the clear, before the private one.
fn in_private_key(text: &str) -> Option<Vec<u8>> {
    let body: String = text.lines().filter(|line| !line.starts_with("-----")).collect();
    let bytes = STANDARD.decode(body).ok()?;
    let mut reader = Reader(bytes.strip_prefix(b"openssh-key-v1\0")?);
    let _cipher = reader.string()?;
    let _derivation = reader.string()?;
    let _options = reader.string()?;
    reader.number().filter(|count| *count == 1)?;
    reader.string().map(Into::into)
}
