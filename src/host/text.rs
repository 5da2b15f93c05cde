//! Text files as people really save them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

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

/// UTF-8 or UTF-16, without its byte order mark. Line endings are left as they are.
pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=0x7f, 0, _, 0, ..] => (UTF_16LE, 0),
        [0, 1..=0x7f, 0, _, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    let body = &bytes[mark..];
    match encoding.decode_without_bom_handling_and_without_replacement(body) {
        Some(text) => Ok(text.into()),
        None if encoding == UTF_8 => {
            let line = body[..Encoding::utf8_valid_up_to(body)].split(|it| *it == b'\n').count();
            bail!("line {line} is not UTF-8; save the file as UTF-8")
        }
        None => bail!("it is broken UTF-16; save the file as UTF-8"),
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
        let little: Vec<u8> = "a = é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = "\u{feff}a = é".encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [&little, &big, "\u{feff}a = é".as_bytes()] {
            assert_eq!(decode_text(bytes).unwrap(), "a = é");
        }
    }

    #[test]
    fn another_encoding_is_named_with_its_line() {
        assert!(
            decode_text(b"a\n\xe9").unwrap_err().to_string().starts_with("line 2 is not UTF-8")
        );
    }
}
