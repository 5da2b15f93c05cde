//! Bytes that clients leave unescaped in a URL, that servers take, and that hyper refuses. Pure.
//!
//! They are marked before hyper reads a request, judged in their `%` form, and sent on as they came.
//! Only these few can be restored, and none of them ends a segment, a path or a line.

use hyper::Uri;
use hyper::http::request::Parts;

const ODD: [(u8, &str); 4] = [(b'"', "22"), (b'<', "3C"), (b'>', "3E"), (b'`', "60")];
const MARK: &str = "~sbx~odd~";
/// It is enough for the lines that give a length.
const LONGEST_LINE: usize = 256;

/// Follows a client's requests, to find their first lines. It decides nothing: hyper frames what it
/// passes on, and each request that hyper finds is judged.
#[derive(Default)]
pub struct Marker {
    state: State,
    line: Vec<u8>,
    /// The bytes of a body or a chunk that are yet to come.
    to_skip: u64,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    FirstLine,
    Headers {
        length: u64,
        is_chunked: bool,
    },
    ChunkSize,
    Trailers,
    /// What follows may not be HTTP.
    Off,
}

impl Marker {
    /// The next `bytes` of the connection with their marks, if they need any.
    pub fn mark(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut marked = Vec::new();
        let mut copied = 0;
        let mut at = 0;
        while let Some(&byte) = bytes.get(at).filter(|_| !matches!(self.state, State::Off)) {
            if self.to_skip > 0 {
                let skipped = self.to_skip.min((bytes.len() - at) as u64);
                self.to_skip -= skipped;
                at += skipped as usize;
                continue;
            }
            if let State::FirstLine = self.state
                && let Some((_, code)) = ODD.iter().find(|(odd, _)| *odd == byte)
            {
                marked.extend([&bytes[copied..at], MARK.as_bytes(), code.as_bytes()].concat());
                copied = at + 1;
            }
            if byte == b'\n' {
                self.state = self.after_line();
                self.line.clear();
            } else if self.line.len() < LONGEST_LINE {
                self.line.push(byte.to_ascii_lowercase());
            }
            at += 1;
        }
        (copied > 0).then(|| [&marked, &bytes[copied..]].concat())
    }

    fn after_line(&mut self) -> State {
        let line = String::from_utf8_lossy(self.line.trim_ascii());
        match self.state {
            State::FirstLine | State::Trailers if line.is_empty() => State::FirstLine,
            State::FirstLine => State::Headers { length: 0, is_chunked: false },
            State::Headers { is_chunked: true, .. } if line.is_empty() => State::ChunkSize,
            State::Headers { length, .. } if line.is_empty() => {
                self.to_skip = length;
                State::FirstLine
            }
            State::Headers { length, is_chunked } => match line.split_once(':') {
                Some(("content-length", value)) => match value.trim().parse() {
                    Ok(length) => State::Headers { length, is_chunked },
                    Err(_) => State::Off,
                },
                Some(("transfer-encoding", _)) => State::Headers { length, is_chunked: true },
                Some(("upgrade", value)) if value.trim() == "websocket" => State::Off,
                _ => self.state,
            },
            State::ChunkSize => {
                let size = line.split(';').next().unwrap_or_default().trim();
                match u64::from_str_radix(size, 16) {
                    Ok(0) => State::Trailers,
                    Ok(size) => {
                        self.to_skip = size.saturating_add("\r\n".len() as u64);
                        State::ChunkSize
                    }
                    Err(_) => State::Off,
                }
            }
            State::Trailers | State::Off => self.state,
        }
    }
}

/// Gives a marked request the URL to judge it by, and returns the path and query that it came with.
pub fn unmark(request: &mut Parts) -> Result<Option<String>, hyper::http::Error> {
    let Some(marked) = request.uri.path_and_query().filter(|it| it.as_str().contains(MARK)) else {
        return Ok(None);
    };
    let query = marked.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut escaped = format!("{}{query}", marked.path());
    let mut written = escaped.clone();
    for (byte, code) in ODD {
        let mark = format!("{MARK}{code}");
        escaped = escaped.replace(&mark, &format!("%{code}"));
        written = written.replace(&mark, &char::from(byte).to_string());
    }
    let mut parts = request.uri.clone().into_parts();
    parts.path_and_query = Some(escaped.parse()?);
    request.uri = Uri::from_parts(parts)?;
    Ok(Some(written))
}

/// The first line for the next hop, once `request` is addressed to that.
pub fn first_line(request: &Parts, written: &str) -> String {
    let origin = request.uri.authority().map(|host| format!("http://{host}")).unwrap_or_default();
    format!("{} {origin}{written} HTTP/1.1\r\n", request.method)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_first_lines_are_marked_however_the_bytes_arrive() {
        let sent = "POST /?§ HTTP/1.1\r\nA: \"\r\nContent-Length: 11\r\n\r\nGET /?\" \r\n\r\
            PUT /§ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3;a\r\n\n\n\"\r\n0\r\nT: \"\r\n\r\n\
            GET /?§§ HTTP/1.1\r\nUpgrade: websocket\r\n\r\n\"";
        let expected = sent.replace('§', &format!("{MARK}22"));
        let sent = sent.replace('§', "\"");
        for size in 1..=sent.len() {
            let mut marker = Marker::default();
            let parts = sent.as_bytes().chunks(size);
            let got: Vec<u8> = parts.flat_map(|it| marker.mark(it).unwrap_or(it.into())).collect();
            assert_eq!(String::from_utf8(got).unwrap(), expected, "in parts of {size}");
        }
    }

    #[test]
    fn a_forged_mark_restores_nothing_else() {
        let url = format!("/a{MARK}2F..{MARK}20{MARK}3C?{MARK}0A");
        let mut request = hyper::Request::get(&url).body(()).unwrap().into_parts().0;
        let written = unmark(&mut request).unwrap().unwrap();
        assert_eq!(written, url.replace(&format!("{MARK}3C"), "<"));
        assert_eq!(request.uri.to_string(), written.replace('<', "%3C"));
    }
}
