//! Text and times in the form that the log keeps.

/// At most `limit` bytes of `text`, without the NULs that PostgreSQL cannot store.
pub fn cut(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        let kept = text.floor_char_boundary(limit);
        text = format!("{}… ({} more bytes)", &text[..kept], text.len() - kept);
    }
    if text.contains('\0') { text.replace('\0', "\\0") } else { text }
}

/// The same for a path, whose end says the most.
pub fn cut_start(path: String, limit: usize) -> String {
    match path.len().checked_sub(limit) {
        Some(excess @ 1..) => format!("…{}", &path[path.ceil_char_boundary(excess)..]),
        _ => path,
    }
}

/// The same for a command, which may follow a long preamble.
pub fn cut_middle(text: String, limit: usize) -> String {
    if text.len() <= limit {
        return text;
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{} … ({} more bytes) … {}", &text[..head], tail - head, &text[tail..])
}

/// Always with six decimals, so that times sort as text.
pub mod rfc3339 {
    use jiff::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{time:.6}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
