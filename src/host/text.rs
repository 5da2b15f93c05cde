//! Text files as people really save them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};

/// Reads at most `limit` bytes, so that a huge or endless file is refused at once.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path);
    file.and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let limit_text = bytesize::ByteSize(limit);
    ensure!(bytes.len() as u64 <= limit, "{} is over the limit of {limit_text}", path.display());
    Ok(bytes)
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    decode_text(&read_bytes(path, limit)?)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// UTF-8, or UTF-16 with a byte order mark. The mark is dropped, and line endings stay as they are.
pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let is_fault = |c: char| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    if let Some(fault) = text.find(is_fault) {
        let line = text[..fault].split('\n').count();
        bail!("line {line} is not {} text; save the file as UTF-8", encoding.name());
    }
    Ok(text.into_owned())
}

/// The same, for a file whose own program takes any bytes. What is no text becomes U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.into_owned()
}

/// `bytes` without UTF-8's byte order mark, for a format that is read as bytes or a line at a time.
pub fn without_mark(bytes: &[u8]) -> &[u8] {
    match Encoding::for_bom(bytes) {
        Some((encoding, length)) if encoding == UTF_8 => &bytes[length..],
        _ => bytes,
    }
}

/// Another program's settings: JSON that may have comments. An empty text is null.
pub fn parse_json(text: &str) -> Result<serde_json::Value> {
    Ok(jsonc_parser::parse_to_serde_value(text, &Default::default())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_utf16_read_like_plain_text() {
        let little: Vec<u8> = "\u{feff}a = é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = "\u{feff}a = é".encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [&little, &big, "\u{feff}a = é".as_bytes()] {
            assert_eq!(decode_text(bytes).unwrap(), "a = é");
        }
    }

    #[test]
    fn another_encoding_is_named_with_its_line() {
        for bytes in [&b"a\n\xe9"[..], b"a\nb\0c\0"] {
            let error = decode_text(bytes).unwrap_err().to_string();
            assert_eq!(error, "line 2 is not UTF-8 text; save the file as UTF-8");
        }
    }
}
