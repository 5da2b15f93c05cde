//! PostgreSQL's client encodings.
//!
//! The server gets the very bytes that the user gave, so that it stores what it would under psql.
//! The rules read them as text in which each ASCII character is one to the server too. That takes
//! knowing where characters end: in SJIS, the second byte of one can be that of a backslash.

#![cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "`sbx sql` uses the rest"))]

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result};
use encoding_rs::*;

/// A byte that has no character of its own is held as this private one, plus its value.
const RAW: u32 = 0x10_fe00;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClientEncoding(&'static Row);

/// Its names, of which the first is the server's; its layout; and a table that is the same, or close.
#[derive(Debug, PartialEq)]
struct Row(&'static str, Layout, Option<&'static Encoding>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Utf8,
    /// The server does not convert it. What looks like UTF-8 is shown as that.
    Bytes,
    Single,
    /// Two to four bytes, none of them ASCII.
    Euc,
    Sjis,
    Double,
    Gb18030,
}

use Layout::*;

/// JOHAB, MULE_INTERNAL and SHIFT_JIS_2004 are left out. In the first a character can end in the byte
/// of a semicolon, and the server turns one of the last into a backslash.
static ROWS: &[Row] = &[
    Row("UTF8 unicode", Utf8, Some(&UTF_8_INIT)),
    Row("SQL_ASCII", Bytes, Some(&UTF_8_INIT)),
    Row("LATIN1 iso88591", Single, Some(&WINDOWS_1252_INIT)),
    Row("LATIN2 iso88592", Single, Some(&ISO_8859_2_INIT)),
    Row("LATIN3 iso88593", Single, Some(&ISO_8859_3_INIT)),
    Row("LATIN4 iso88594", Single, Some(&ISO_8859_4_INIT)),
    Row("LATIN5 iso88599", Single, Some(&WINDOWS_1254_INIT)),
    Row("LATIN6 iso885910", Single, Some(&ISO_8859_10_INIT)),
    Row("LATIN7 iso885913", Single, Some(&ISO_8859_13_INIT)),
    Row("LATIN8 iso885914", Single, Some(&ISO_8859_14_INIT)),
    Row("LATIN9 iso885915", Single, Some(&ISO_8859_15_INIT)),
    Row("LATIN10 iso885916", Single, Some(&ISO_8859_16_INIT)),
    Row("ISO_8859_5", Single, Some(&ISO_8859_5_INIT)),
    Row("ISO_8859_6", Single, Some(&ISO_8859_6_INIT)),
    Row("ISO_8859_7", Single, Some(&ISO_8859_7_INIT)),
    Row("ISO_8859_8", Single, Some(&ISO_8859_8_INIT)),
    Row("KOI8R koi8", Single, Some(&KOI8_R_INIT)),
    Row("KOI8U", Single, Some(&KOI8_U_INIT)),
    Row("WIN866 alt windows866", Single, Some(&IBM866_INIT)),
    Row("WIN874 windows874", Single, Some(&WINDOWS_874_INIT)),
    Row("WIN1250 windows1250", Single, Some(&WINDOWS_1250_INIT)),
    Row("WIN1251 win windows1251", Single, Some(&WINDOWS_1251_INIT)),
    Row("WIN1252 windows1252", Single, Some(&WINDOWS_1252_INIT)),
    Row("WIN1253 windows1253", Single, Some(&WINDOWS_1253_INIT)),
    Row("WIN1254 windows1254", Single, Some(&WINDOWS_1254_INIT)),
    Row("WIN1255 windows1255", Single, Some(&WINDOWS_1255_INIT)),
    Row("WIN1256 windows1256", Single, Some(&WINDOWS_1256_INIT)),
    Row("WIN1257 windows1257", Single, Some(&WINDOWS_1257_INIT)),
    Row("WIN1258 abc tcvn tcvn5712 vscii windows1258", Single, Some(&WINDOWS_1258_INIT)),
    Row("EUC_JP", Euc, Some(&EUC_JP_INIT)),
    Row("EUC_JIS_2004", Euc, None),
    Row("EUC_CN", Euc, Some(&GBK_INIT)),
    Row("EUC_KR", Euc, Some(&EUC_KR_INIT)),
    Row("EUC_TW", Euc, None),
    Row("SJIS shiftjis mskanji win932 windows932", Sjis, Some(&SHIFT_JIS_INIT)),
    Row("BIG5 win950 windows950", Double, Some(&BIG5_INIT)),
    Row("GBK win936 windows936", Double, Some(&GBK_INIT)),
    Row("UHC win949 windows949", Double, Some(&EUC_KR_INIT)),
    Row("GB18030", Gb18030, Some(&GB18030_INIT)),
];

impl Default for ClientEncoding {
    /// UTF-8.
    fn default() -> Self {
        Self(&ROWS[0])
    }
}

impl ClientEncoding {
    /// As the server does, it looks only at letters and digits, in either case.
    pub fn named(name: &str) -> Result<Self> {
        let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let row = ROWS.iter().find(|row| row.0.split(' ').any(|it| plain(it) == plain(name)));
        row.map(Self).with_context(|| format!("sbx cannot read the encoding {name}; use UTF8"))
    }

    pub fn name(self) -> &'static str {
        self.0.0.split(' ').next().unwrap_or_default()
    }

    pub fn is_utf8(self) -> bool {
        self.0.1 == Utf8
    }

    /// Whether the server may convert two of its characters to the same one.
    pub fn has_twins(self) -> bool {
        !matches!(self.0.1, Utf8 | Bytes | Single)
    }

    /// Text from which [`encode`](Self::encode) makes `bytes` again. Only UTF-8 can be invalid.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        if self.is_utf8() || bytes.is_ascii() {
            return str::from_utf8(bytes).ok().map(Cow::Borrowed);
        }
        let mut text = String::with_capacity(bytes.len());
        let mut rest = bytes;
        while let Some(&first) = rest.first() {
            let (character, after) = rest.split_at(self.first_length(rest));
            rest = after;
            if first.is_ascii() {
                text.push(first.into());
            } else if let Some(known) = self.character(character) {
                text.push_str(&known);
            } else {
                let raw = |byte: &u8| char::from_u32(RAW + u32::from(*byte));
                text.extend(character.iter().filter_map(raw));
            }
        }
        Some(text.into())
    }

    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>> {
        if self.is_utf8() || text.is_ascii() {
            return Ok(text.as_bytes().into());
        }
        let mut bytes = Vec::with_capacity(text.len());
        for c in text.chars() {
            if let Some(byte) = raw_byte(c).or(c.is_ascii().then_some(c as u8)) {
                bytes.push(byte);
                continue;
            }
            let alone = c.to_string();
            let encoded = self.0.2.map(|table| table.encode(&alone).0);
            // A table may give a look-alike, such as a backslash for a yen sign.
            let exact = encoded.filter(|it| self.character(it).is_some_and(|back| back == alone));
            bytes.extend(&*exact.with_context(|| format!("{self} has no character {c:?}"))?);
        }
        Ok(bytes.into())
    }

    /// What [`decode`](Self::decode) gave, for a reader. `None` if a character in it is unknown.
    pub fn readable(self, text: &str) -> Option<Cow<'_, str>> {
        if self.is_utf8() || !text.contains(|c| raw_byte(c).is_some()) {
            return Some(text.into());
        }
        if self.0.1 == Single {
            let control = |byte| self.is_control(&[byte]).then_some(char::from(byte));
            return text.chars().map(|c| raw_byte(c).map_or(Some(c), control)).collect();
        }
        let bytes = self.encode(text).ok()?;
        let text = self.0.2?.decode_without_bom_handling_and_without_replacement(&bytes)?;
        Some(text.into_owned().into())
    }

    /// For text that is not [`readable`](Self::readable): U+FFFD takes the place of what is unknown.
    pub fn with_gaps(text: &str) -> String {
        text.replace(|c| raw_byte(c).is_some(), "\u{fffd}")
    }

    /// The character, other than one of ASCII, that has exactly these bytes.
    fn character<'a>(self, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
        if self.is_control(bytes) {
            return None;
        }
        let table = self.0.2?;
        let text = table.decode_without_bom_handling_and_without_replacement(bytes)?;
        let mut characters = text.chars();
        let only = characters.next().filter(|_| characters.next().is_none())?;
        let is_exact =
            !only.is_ascii() && raw_byte(only).is_none() && table.encode(&text).0 == bytes;
        is_exact.then_some(text)
    }

    /// The tables for LATIN1 and LATIN5 are those of Windows, which has letters in their place.
    fn is_control(self, bytes: &[u8]) -> bool {
        matches!(bytes, [0x80..0xa0]) && self.name().starts_with("LATIN")
    }

    /// The length of the character that `bytes` start with. A first byte that lacks its followers
    /// stands alone, and the server refuses it.
    fn first_length(self, bytes: &[u8]) -> usize {
        match (self.0.1, bytes) {
            (Bytes, [0xc2..0xe0, 0x80..0xc0, ..]) => 2,
            (Bytes, [0xe0..0xf0, 0x80..0xc0, 0x80..0xc0, ..]) => 3,
            (Bytes, [0xf0..0xf5, 0x80..0xc0, 0x80..0xc0, 0x80..0xc0, ..]) => 4,
            (Euc, [0x8f, 0x80..=0xff, 0x80..=0xff, ..]) => 3,
            (Euc, [0x80..=0xff, 0x80..=0xff, ..]) => 2,
            (Sjis, [0xa1..=0xdf, ..]) => 1,
            (Gb18030, [0x80..=0xff, b'0'..=b'9', 0x80..=0xff, b'0'..=b'9', ..]) => 4,
            (Sjis | Double | Gb18030, [0x80..=0xff, 0x40..=0xff, ..]) => 2,
            _ => 1,
        }
    }
}

fn raw_byte(c: char) -> Option<u8> {
    u32::from(c).checked_sub(RAW)?.try_into().ok()
}

impl fmt::Display for ClientEncoding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_bytes_come_back_as_they_were() {
        for encoding in ROWS[1..].iter().map(ClientEncoding) {
            let seconds = if encoding.0.1 == Single { 0x5c..=0x5c } else { 0..=0xff };
            for (first, second) in
                (0x80..=0xff).flat_map(|it| seconds.clone().map(move |b| (it, b)))
            {
                let bytes = [first, second, b'\''];
                let text = encoding.decode(&bytes).unwrap();
                assert_eq!(*encoding.encode(&text).unwrap(), bytes, "{encoding}");
                assert!(text.ends_with('\''), "{encoding}");
            }
        }
    }

    #[test]
    fn a_trailing_byte_is_no_backslash_and_a_yen_sign_does_not_become_one() {
        let sjis = ClientEncoding::named("Shift_JIS").unwrap();
        assert_eq!(sjis.decode(b"\x95\x5c\xb1\x5c").unwrap(), "表ｱ\\");
        assert!(!sjis.decode(b"\x85\x5c").unwrap().contains('\\'));
        assert!(sjis.encode("¥").is_err());
        assert!(ClientEncoding::named("latin-1").unwrap().encode("€").is_err());
    }
}
