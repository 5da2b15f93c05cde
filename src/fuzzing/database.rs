//! SQL files with rows, libpq's texts, and what a server sends.

use std::sync::LazyLock;

use serde_json::Value;

use crate::database::dates::DateStyle;
use crate::database::value::{Scalar, Shape};
use crate::database::{certificate, conninfo};
use crate::scan::sql::{ClientEncoding, Outline, in_own_encoding, statements, without_rows};

/// A dump's outline, which is what is scanned, has the statements of the whole file.
pub fn dump(input: &[u8]) {
    in_another_encoding(input);
    if let Some(text) = in_own_encoding(input) {
        let breaks = |text: &[u8]| text.iter().filter(|byte| **byte == b'\n').count();
        // A last `\.` gains a line break.
        assert!((breaks(input)..=breaks(input) + 1).contains(&breaks(text.as_bytes())));
    }
    let Ok(text) = str::from_utf8(crate::host::without_mark(input)) else { return };
    without_rows(text, "rows");
    let Ok(outline) = Outline::read(input, ClientEncoding::default()) else { return };
    if !text.is_ascii() && statements(text).any(|it| it.sets_encoding(Default::default()).is_some())
    {
        return;
    }
    let pieces = |text| statements(text).map(|piece| piece.text).collect::<Vec<_>>();
    assert_eq!(pieces(&outline.text), pieces(text));
    for line in 1..=outline.text.lines().count() as u64 {
        outline.line_in_file(line);
    }
}

/// The server gets the very bytes whose text was scanned.
fn in_another_encoding(input: &[u8]) {
    static ENCODINGS: LazyLock<[ClientEncoding; 6]> = LazyLock::new(|| {
        ["SQL_ASCII", "LATIN1", "EUC_JP", "SJIS", "BIG5", "GB18030"]
            .map(|name| ClientEncoding::named(name).expect("an encoding"))
    });
    let encoding = ENCODINGS[input.len() % ENCODINGS.len()];
    // To look a character up takes long, and it has at most four bytes.
    let bytes = &input[..input.len().min(12)];
    let text = encoding.decode(bytes).expect("only UTF-8 can be invalid");
    assert_eq!(encoding.encode(&text).ok().as_deref(), Some(bytes), "{encoding}");
    encoding.readable(&text);
}

/// A connection string, a service or password file, a certificate, or a value. Any text in an array
/// comes out as the same text in JSON.
pub fn texts(input: &[u8]) {
    certificate::common_name(input);
    certificate::end_point(input);
    let text = String::from_utf8_lossy(input);
    let _ = (conninfo::parse(&text), conninfo::service(&text, "shop"));
    conninfo::password(&text, ["localhost", "5432", "shop", "me"]);
    let json = |scalar, text: &str| {
        let mut out = Vec::new();
        Shape { scalar, delimiter: Some(',') }.write_json(
            Some(text),
            &DateStyle::default(),
            &mut out,
        );
        out
    };
    for scalar in [
        Scalar::Boolean,
        Scalar::Number,
        Scalar::Json,
        Scalar::Timestamp,
        Scalar::Date,
        Scalar::Bytes,
    ] {
        json(scalar, &text);
    }
    let array = format!("{{\"{}\"}}", text.replace('\\', "\\\\").replace('"', "\\\""));
    let read: Value = serde_json::from_slice(&json(Scalar::Text, &array)).expect("JSON");
    assert_eq!(read[0], *text);
}
