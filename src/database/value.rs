//! PostgreSQL's text for a value, turned into JSON.

use std::io::Write;

use super::dates::DateStyle;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Boolean,
    Number,
    /// A string in JSON, since most readers would round it.
    Decimal,
    Json,
    Date,
    Timestamp,
    Bytes,
    Text,
}

impl Scalar {
    pub fn of(type_oid: u32) -> Self {
        match type_oid {
            16 => Self::Boolean,
            // int8, int2, int4, oid, float4 and float8
            20 | 21 | 23 | 26 | 700 | 701 => Self::Number,
            1700 => Self::Decimal,
            114 | 3802 => Self::Json,
            17 => Self::Bytes,
            1082 => Self::Date,
            1114 | 1184 => Self::Timestamp,
            _ => Self::Text,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub scalar: Scalar,
    /// For an array, what stands between its elements.
    pub delimiter: Option<char>,
}

impl Shape {
    pub const TEXT: Self = Self { scalar: Scalar::Text, delimiter: None };

    pub fn write_json(self, value: Option<&str>, dates: &DateStyle, out: &mut Vec<u8>) {
        match (value, self.delimiter) {
            (None, _) => out.extend(b"null"),
            (Some(text), None) => write_scalar(self.scalar, text, dates, out),
            (Some(text), Some(delimiter)) => write_array(self.scalar, delimiter, text, dates, out),
        }
    }
}

fn write_scalar(scalar: Scalar, text: &str, dates: &DateStyle, out: &mut Vec<u8>) {
    let iso =
        if matches!(scalar, Scalar::Date | Scalar::Timestamp) { dates.to_iso(text) } else { None };
    let text = iso.as_deref().unwrap_or(text);
    match scalar {
        Scalar::Boolean => out.extend(if text == "t" { "true" } else { "false" }.as_bytes()),
        // JSON has no number for NaN or Infinity.
        Scalar::Number if text.ends_with(|c: char| c.is_ascii_digit()) => {
            out.extend(text.as_bytes())
        }
        // A raw line break can only be spacing.
        Scalar::Json => {
            out.extend(text.bytes().map(|b| if matches!(b, b'\n' | b'\r') { b' ' } else { b }))
        }
        Scalar::Timestamp if is_iso(text) => {
            let lacks_minutes = matches!(text.as_bytes(), [.., b'+' | b'-', _, _]);
            let minutes = if lacks_minutes { ":00" } else { "" };
            let _ = write!(out, "\"{}{minutes}\"", text.replacen(' ', "T", 1));
        }
        Scalar::Bytes if !text.starts_with("\\x") => write_string(&as_hex(text), out),
        _ => write_string(text, out),
    }
}

/// From what the server writes under `bytea_output = escape`.
fn as_hex(escaped: &str) -> String {
    let mut hex = String::from("\\x");
    let mut rest = escaped.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [b'\\', high @ b'0'..=b'3', middle, low, ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, 4)
            }
            [b'\\', b'\\', ..] => (b'\\', 2),
            [byte, ..] => (byte, 1),
            [] => return hex,
        };
        hex += &format!("{byte:02x}");
        rest = &rest[length..];
    }
}

fn is_iso(timestamp: &str) -> bool {
    timestamp.as_bytes().get(4) == Some(&b'-')
        && timestamp.bytes().all(|byte| byte.is_ascii_digit() || b"-+:. ".contains(&byte))
}

fn write_string(text: &str, out: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    let _ = serde_json::to_writer(out, text);
}

/// `{{1,NULL},{"a \"b\"",c}}`, perhaps after bounds such as `[0:1]=`.
fn write_array(scalar: Scalar, delimiter: char, text: &str, dates: &DateStyle, out: &mut Vec<u8>) {
    let mut characters = text.chars().skip_while(|c| *c != '{').peekable();
    while let Some(first) = characters.next() {
        let mut element = String::new();
        match first {
            '{' => out.push(b'['),
            '}' => out.push(b']'),
            _ if first == delimiter => out.push(b','),
            '"' => {
                while let Some(c) = characters.next().filter(|c| *c != '"') {
                    element.extend(if c == '\\' { characters.next() } else { Some(c) });
                }
                write_scalar(scalar, &element, dates, out);
            }
            _ => {
                element.push(first);
                element.extend(std::iter::from_fn(|| {
                    characters.next_if(|c| ![delimiter, '}'].contains(c))
                }));
                let value = Some(&*element).filter(|element| *element != "NULL");
                Shape { scalar, delimiter: None }.write_json(value, dates, out);
            }
        }
    }
}
