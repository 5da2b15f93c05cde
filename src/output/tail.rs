//! The end of what a command has printed, as evidence for the hints.

use std::collections::VecDeque;

/// It has room for the errors, and for what stdout may add after them where the two are one stream.
pub const KEPT: usize = 16 << 10;

#[derive(Default)]
pub struct Tail(VecDeque<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(&bytes[bytes.len().saturating_sub(KEPT)..]);
        self.0.drain(..self.0.len().saturating_sub(KEPT));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn is_within_a_line(&self) -> bool {
        self.0.back().is_some_and(|last| *last != b'\n')
    }

    /// Without colours and other escape sequences. What was drawn over is a line of its own.
    pub fn text(&self) -> String {
        let bytes = Vec::from(self.0.clone());
        let plain = anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string();
        // zsh leaves a mark and goes back over it, as a progress bar does.
        let finished = plain.rfind('\n').map_or(0, |last| last + 1);
        let plain = if plain.ends_with('\r') { &plain[..finished] } else { &plain };
        plain.replace("\r\n", "\n").replace('\r', "\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_end_as_plain_lines() {
        let mut tail = Tail::default();
        tail.push(&b"early\n".repeat(KEPT));
        tail.push(b"10%\r\x1b[K\x1b[1;31merror\x1b[0m: \x1b]8;;file:///a\x07/a\x1b]8;;\x07");
        assert!(tail.is_within_a_line());
        tail.push(b"\r\n");
        assert!(tail.text().ends_with("early\n10%\nerror: /a\n") && tail.text().len() <= KEPT);
        assert!(!tail.is_within_a_line());
    }
}
