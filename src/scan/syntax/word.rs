//! Words: quotes, variables and substitutions.

use super::parser::{Parsed, Parser, is_delimiter, never_closed};
use super::{Error, MAX_DEPTH, Operator, Part, Variable, Word, literal, name_length};
use crate::scan::text::unescape;
use crate::scan::value::unmarked;

/// How far to look for the `))` that tells arithmetic from two subshells.
const LOOKAHEAD: usize = 1024;

impl<'a> Parser<'a> {
    pub(super) fn required_word(&mut self) -> Parsed<Word> {
        self.word()?.ok_or_else(|| self.unexpected())
    }

    /// Plain text joins the part before it.
    fn count_piece(&mut self, parts: &[Part]) -> Parsed<()> {
        let opens = self.peek().is_some_and(|byte| b"$`'\"\\".contains(&byte));
        self.count_parts(usize::from(parts.is_empty() || opens))
    }

    pub(super) fn word(&mut self) -> Parsed<Option<Word>> {
        let (start, mut parts) = (self.at, Vec::new());
        while let Some(byte) = self.peek() {
            let before = match parts.last() {
                Some(Part::Bare(text)) => text.bytes().last(),
                _ => None,
            };
            match (before, byte) {
                (_, b'<' | b'>') if self.rest()[1..].starts_with('(') => {
                    let body = self.substitution()?;
                    parts.push(Part::Process { body, reads: byte == b'>' });
                }
                (Some(b'='), b'(') => parts.push(self.nested(Self::array)?),
                (Some(b'?' | b'*' | b'+' | b'@' | b'!'), b'(') if !self.sees("()") => {
                    self.at += 1;
                    push_text(&mut parts, "(", false);
                    self.enclosed(&mut parts, "(", b')', false)?;
                    push_text(&mut parts, ")", false);
                }
                _ if is_delimiter(byte) || self.sees("\r\n") => break,
                _ => self.unquoted_piece(&mut parts)?,
            }
        }
        Ok((self.at > start).then(|| parts.into()))
    }

    /// The right side of `=~`: it ends at a blank outside brackets.
    pub(super) fn regular_expression(&mut self) -> Parsed<Word> {
        let mut parts = Vec::new();
        while !matches!(self.peek(), None | Some(b' ' | b'\t' | b'\n' | b')' | b';' | b'&')) {
            if self.eat("(") {
                self.enclosed(&mut parts, "(", b')', false)?;
            } else {
                self.unquoted_piece(&mut parts)?;
            }
        }
        Ok(parts.into())
    }

    pub(super) fn document(&mut self) -> Parsed<Word> {
        let mut parts = Vec::new();
        while self.peek().is_some() {
            self.quoted_piece(&mut parts, "$`\\")?;
        }
        Ok(parts.into())
    }

    fn array(&mut self) -> Parsed<Part> {
        let (start, mut words) = (self.at, Vec::new());
        self.at += 1;
        loop {
            self.skip_newlines()?;
            if self.eat(")") {
                return Ok(Part::Array(words.into()));
            }
            words.push(self.word()?.ok_or_else(|| self.unclosed("(", start))?);
        }
    }

    /// Reads past `closing`. Round and square brackets nest.
    fn enclosed(
        &mut self,
        parts: &mut Vec<Part>,
        opening: &str,
        closing: u8,
        quoted: bool,
    ) -> Parsed<()> {
        let (start, mut open) = (self.at - opening.len(), 0_usize);
        loop {
            match (self.peek(), closing) {
                (None, _) => return Err(never_closed(opening, start)),
                (Some(byte), _) if byte == closing && open == 0 => break,
                (Some(byte), _) if byte == closing => open -= 1,
                _ if open > MAX_DEPTH => return Err(Error::TooDeep { at: self.at }),
                (Some(b'('), b')') | (Some(b'['), b']') => open += 1,
                _ => {}
            }
            let piece = self.at;
            self.unquoted_piece(parts)?;
            // In `"${x:-'$(y)'}"` and in arithmetic, single quotes do not stop a substitution.
            if quoted && self.text[piece..].starts_with('\'') {
                match self.part_between(piece, self.at).nested(Self::document) {
                    Ok(inner) if literal(&inner).is_none() => parts.push(Part::Arithmetic(inner)),
                    Err(error @ Error::TooDeep { .. }) => return Err(error),
                    _ => {}
                }
            }
        }
        self.at += 1;
        Ok(())
    }

    fn unquoted_piece(&mut self, parts: &mut Vec<Part>) -> Parsed<()> {
        self.count_piece(parts)?;
        let start = self.at;
        if self.eat("'") {
            let length = self.rest().find('\'');
            let text = &self.rest()[..length.unwrap_or(self.rest().len())];
            self.at += text.len();
            push_text(parts, text, true);
            return if self.eat("'") { Ok(()) } else { Err(never_closed("'", start)) };
        }
        if self.eat("\"") || self.eat("$\"") {
            push_text(parts, "", true);
            while !self.eat("\"") {
                self.peek().ok_or_else(|| never_closed("\"", start))?;
                self.quoted_piece(parts, "$`\\\"")?;
            }
        } else if self.eat("$'") {
            let text = self.escaped_until(b'\'').ok_or_else(|| never_closed("$'", start))?;
            push_text(parts, &unmarked(&unescape(&text)), true);
        } else if self.eat("\\") {
            if !self.eat("\n") {
                push_text(parts, self.take_text(|_| false), true);
            }
        } else if !self.expansion(parts, false)? {
            let is_plain = |byte| !is_delimiter(byte) && !b"'\"\\$`[]}\r".contains(&byte);
            let starts_run = self.peek().is_some_and(is_plain);
            push_text(parts, self.take_text(|byte| starts_run && is_plain(byte)), false);
        }
        Ok(())
    }

    fn quoted_piece(&mut self, parts: &mut Vec<Part>, escapable: &str) -> Parsed<()> {
        self.count_piece(parts)?;
        if self.eat("\\\n") || self.expansion(parts, true)? {
            return Ok(());
        }
        if self.sees("\\") && self.rest()[1..].starts_with(|c| escapable.contains(c)) {
            self.at += 1;
        }
        push_text(parts, self.take_text(|byte| !b"$`\\\"".contains(&byte)), true);
        Ok(())
    }

    /// One character, and then all that `goes_on` accepts. It must treat non-ASCII bytes alike.
    fn take_text(&mut self, goes_on: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let first = rest.chars().next().map_or(0, char::len_utf8);
        let length = first + rest[first..].bytes().take_while(|byte| goes_on(*byte)).count();
        self.at += length;
        &rest[..length]
    }

    /// The text up to an unescaped `closing`, which is read too.
    fn escaped_until(&mut self, closing: u8) -> Option<String> {
        let (start, bytes) = (self.at, self.text.as_bytes());
        while self.at < bytes.len() && bytes[self.at] != closing {
            self.at += if bytes[self.at] == b'\\' { 2 } else { 1 };
        }
        let text = self.text.get(start..self.at).filter(|_| self.at < bytes.len());
        self.at = bytes.len().min(self.at + 1);
        text.map(String::from)
    }

    /// Reads what starts with `$` or a backquote, if that is next.
    fn expansion(&mut self, parts: &mut Vec<Part>, quoted: bool) -> Parsed<bool> {
        let start = self.at;
        let variable = |name: &str, operator, operand| {
            let variable = Variable { name: name.into(), operator, operand }.into();
            Part::Variable { variable, quoted }
        };
        let part = if self.eat("`") {
            let text = self.escaped_until(b'`').ok_or_else(|| never_closed("`", start))?;
            Part::Backquotes { text: unescape_backquotes(&text, quoted).into(), quoted }
        } else if !self.eat("$") {
            return Ok(false);
        } else if self.sees_arithmetic() {
            Part::Arithmetic(self.arithmetic()?)
        } else if self.sees("(") {
            self.at = start;
            Part::Substitution { body: self.substitution()?, quoted }
        } else if self.eat("[") {
            Part::Arithmetic(self.enclosed_word("$[", b']', true)?)
        } else if self.eat("{ ") || self.eat("{|") {
            // Bash 5.3 and ksh run these in the current shell.
            let body = self.nested(Self::list)?.into();
            self.eat("}").then_some(()).ok_or_else(|| self.unclosed("${", start))?;
            Part::Substitution { body, quoted }
        } else if self.eat("{") {
            let (name, operator) = self.parameter();
            let operand = self.enclosed_word("${", b'}', quoted)?;
            if self.text[start..].starts_with("${{") {
                self.eat("}");
            }
            variable(name, operator, operand)
        } else {
            match self.parameter_name(1) {
                "" => Part::Quoted("$".into()),
                name => variable(name, Operator::None, Word::default()),
            }
        };
        parts.push(part);
        Ok(true)
    }

    fn enclosed_word(&mut self, opening: &str, closing: u8, quoted: bool) -> Parsed<Word> {
        let mut parts = Vec::new();
        self.nested(|parser| parser.enclosed(&mut parts, opening, closing, quoted))?;
        Ok(parts.into())
    }

    /// What follows `${`, up to its operand.
    fn parameter(&mut self) -> (&'a str, Operator) {
        if self.eat("{") || self.eat("#") {
            return ("", Operator::NotEmpty);
        }
        let name = self.parameter_name(usize::MAX);
        let _whole_array =
            self.eat("[@]") || self.eat("[*]") || name == "BASH_SOURCE" && self.eat("[0]");
        if self.sees("}") {
            return (name, Operator::None);
        }
        let operators = [
            (":-", Operator::Default),
            ("-", Operator::Default),
            (":=", Operator::Assign),
            ("=", Operator::Assign),
            (":?", Operator::Require),
            (":+", Operator::Alternative),
            ("+", Operator::Alternative),
            ("%", Operator::TrimEnd),
        ];
        let operator = operators.into_iter().find(|(text, _)| self.eat(text));
        (name, operator.map_or(Operator::Other, |(_, operator)| operator))
    }

    fn parameter_name(&mut self, most_digits: usize) -> &'a str {
        let rest = self.rest();
        let length = match self.peek() {
            Some(b'0'..=b'9') => {
                rest.bytes().take(most_digits).take_while(u8::is_ascii_digit).count()
            }
            Some(b'@' | b'*' | b'#' | b'?' | b'$' | b'!' | b'-') => 1,
            _ => name_length(rest),
        };
        self.at += length;
        &rest[..length]
    }

    /// `$(…)`, `<(…)` or `>(…)`.
    fn substitution(&mut self) -> Parsed<Box<super::Node>> {
        let start = self.at;
        self.at += 2;
        // A newline in here does not start the documents of the enclosing line.
        let outer = std::mem::take(&mut self.documents);
        self.substitutions += 1;
        let body = self.nested(Self::list)?;
        self.substitutions -= 1;
        self.documents = outer;
        let opening = &self.text[start..start + 2];
        if self.eat(")") { Ok(body.into()) } else { Err(self.unclosed(opening, start)) }
    }

    pub(super) fn sees_arithmetic(&self) -> bool {
        let Some(rest) = self.rest().strip_prefix("((") else { return false };
        let mut open = 0_usize;
        for (index, byte) in rest.bytes().enumerate().take(LOOKAHEAD) {
            match byte {
                b'(' => open += 1,
                b')' if open == 0 => return rest[index..].starts_with("))"),
                b')' => open -= 1,
                _ => {}
            }
        }
        true
    }

    pub(super) fn arithmetic(&mut self) -> Parsed<Word> {
        let start = self.at;
        self.at += 2;
        let word = self.enclosed_word("((", b')', true)?;
        if self.eat(")") { Ok(word) } else { Err(self.unclosed("((", start)) }
    }
}

fn push_text(parts: &mut Vec<Part>, text: &str, quoted: bool) {
    match (parts.last_mut(), quoted) {
        (Some(Part::Bare(last)), false) | (Some(Part::Quoted(last)), true) => last.push_str(text),
        (_, false) => parts.push(Part::Bare(text.into())),
        (_, true) => parts.push(Part::Quoted(text.into())),
    }
}

fn unescape_backquotes(text: &str, quoted: bool) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let is_escaped =
            |next: &char| c == '\\' && ("$`\\".contains(*next) || quoted && *next == '"');
        plain.push(chars.next_if(is_escaped).unwrap_or(c));
    }
    plain
}
