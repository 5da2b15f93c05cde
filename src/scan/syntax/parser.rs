//! Lists, pipelines, simple commands and redirections.

use std::cell::OnceCell;
use std::convert::identity;
use std::ops::Range;
use std::rc::Rc;

use super::{Compound, Error, MAX_DEPTH, Node, Part, Redirect, Simple, Word, literal, name_length};

pub(super) type Parsed<T> = Result<T, Error>;

const LIST_ENDS: [&str; 8] = ["then", "else", "elif", "fi", "do", "done", "esac", "}"];
/// A tree takes a hundred times the room of its text. Past this many parts of words, runs of
/// commands are folded.
const FOLD_FROM: usize = 50_000;
/// The length in bytes of a run that is folded.
const FOLDED: Range<usize> = 4 << 10..128 << 10;
/// For what cannot be folded, such as one command's words.
const MOST_PARTS: usize = 1_000_000;

pub struct Parser<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
    depth: usize,
    /// How many `$(` are open.
    pub(super) substitutions: usize,
    pub(super) documents: Vec<Document>,
    /// How many parts of words the line's tree holds.
    parts: usize,
    folds: bool,
}

/// The start of a run of commands.
struct Run {
    at: usize,
    items: usize,
    parts: usize,
    /// No here-document from before it ends within it.
    stands_alone: bool,
}

/// A here-document whose body starts after the next newline.
pub(super) struct Document {
    end: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl<'a> Parser<'a> {
    /// `depth` is the nesting already used by whatever runs `text`.
    pub fn new(text: &'a str, depth: usize) -> Self {
        Self { text, at: 0, depth, substitutions: 0, documents: Vec::new(), parts: 0, folds: true }
    }

    pub fn unfold(text: &'a str, span: Range<usize>) -> Parsed<Node> {
        // The depth is known to be within the limit.
        Self { at: span.start, folds: false, ..Self::new(&text[..span.end], 0) }.list()
    }

    fn run_from(&self, items: &[Node]) -> Run {
        let stands_alone = self.documents.is_empty();
        Run { at: self.at, items: items.len(), parts: self.parts, stands_alone }
    }

    /// Call it after each item. It replaces a long enough run by `wrap` of its place.
    fn fold(&mut self, items: &mut Vec<Node>, run: &mut Run, wrap: fn(Node) -> Node) {
        let length = self.at - run.at;
        if length < FOLDED.start || !self.documents.is_empty() {
            return;
        }
        if self.folds && self.parts > FOLD_FROM && run.stands_alone && length < FOLDED.end {
            items.truncate(run.items);
            items.push(wrap(Node::Folded(run.at..self.at)));
            self.parts = run.parts + 1;
        }
        *run = self.run_from(items);
    }

    pub(super) fn count_parts(&mut self, more: usize) -> Parsed<()> {
        self.parts += more;
        if self.parts > MOST_PARTS { Err(Error::TooLong { at: self.at }) } else { Ok(()) }
    }

    /// The next line of commands: a shell runs each before it reads on. After an error, parsing
    /// goes on from the following line.
    pub fn next_line(&mut self) -> Option<Parsed<Node>> {
        let line = self.line().transpose()?;
        if line.is_err() {
            self.skip_to_line_end();
            self.documents.clear();
            self.substitutions = 0;
        }
        Some(line)
    }

    fn line(&mut self) -> Parsed<Option<Node>> {
        self.skip_newlines()?;
        self.parts = 0;
        let (mut items, mut run) = (Vec::new(), self.run_from(&[]));
        while !matches!(self.peek(), None | Some(b'\n')) {
            self.fold(&mut items, &mut run, identity);
            let is_separated = self.item(&mut items)?;
            if !is_separated && !matches!(self.peek(), None | Some(b'\n')) {
                return Err(self.unexpected());
            }
        }
        self.skip_newlines()?;
        Ok((!items.is_empty()).then(|| sequence(items)))
    }

    /// Commands up to a closing keyword or bracket, which is left unread.
    pub(super) fn list(&mut self) -> Parsed<Node> {
        let (mut items, mut run) = (Vec::new(), self.run_from(&[]));
        loop {
            self.skip_newlines()?;
            if matches!(self.peek(), None | Some(b')' | b';')) || LIST_ENDS.contains(&self.token())
            {
                return Ok(sequence(items));
            }
            self.fold(&mut items, &mut run, identity);
            if !self.item(&mut items)? && self.peek() != Some(b'\n') {
                return Ok(sequence(items));
            }
        }
    }

    /// Reads `a && b || c`, and says whether `;` or `&` came after it.
    fn item(&mut self, items: &mut Vec<Node>) -> Parsed<bool> {
        let first = items.len();
        items.push(self.pipeline()?);
        let (mut run, maybe) = (None, |node| Node::Choice([node].into()));
        while self.eat("&&") || self.eat("||") {
            self.skip_newlines()?;
            let start = run.get_or_insert_with(|| self.run_from(items));
            items.push(maybe(self.pipeline()?));
            self.fold(items, start, maybe);
            run.take_if(|run| run.at == self.at);
        }
        let in_background = self.eat("&");
        if in_background {
            let chain = sequence(items.split_off(first));
            items.push(Node::Background(chain.into()));
        }
        let is_separated = in_background || !self.sees(";;") && !self.sees(";&") && self.eat(";");
        self.skip_blanks();
        Ok(is_separated)
    }

    fn pipeline(&mut self) -> Parsed<Node> {
        while self.eat_keyword("!") {}
        let start = self.at;
        let first = self.command()?;
        if !self.sees("|") || self.sees("||") {
            return Ok(first);
        }
        let (mut stages, mut run) = (vec![first], None);
        while !self.sees("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_newlines()?;
            let start = run.get_or_insert_with(|| self.run_from(&stages));
            stages.push(self.command()?);
            self.fold(&mut stages, start, identity);
            run.take_if(|run| run.at == self.at);
        }
        Ok(Node::Pipeline { stages: stages.into(), span: start..self.at })
    }

    pub(super) fn command(&mut self) -> Parsed<Node> {
        self.skip_blanks();
        self.skip_compound_prefix();
        if LIST_ENDS.contains(&self.token()) {
            return Err(self.unexpected());
        }
        let start = self.at;
        if self.eat_keyword("function") {
            let name = literal(&self.required_word()?).unwrap_or_default();
            return self.function(name, start);
        }
        if !self.sees_compound() {
            return self.simple();
        }
        let (body, is_subshell) = self.nested(Self::compound)?;
        self.skip_blanks();
        let (start, mut redirects) = (self.at, Vec::new());
        while self.redirect(&mut redirects)? {
            self.skip_blanks();
        }
        let (redirects, span) = (redirects.into(), start..self.at);
        Ok(Node::Compound(Compound { body, is_subshell, redirects, span }.into()))
    }

    /// Before a simple command, `time` and `coproc` are left to be read as wrappers.
    fn skip_compound_prefix(&mut self) {
        let start = self.at;
        if self.eat_keyword("time") {
            while self.eat_keyword("-p") || self.eat_keyword("!") {}
            if self.rest()[name_length(self.rest())..].starts_with('=') {
                return;
            }
        } else if self.eat_keyword("coproc") && !self.sees_compound() {
            self.at += name_length(self.rest());
            self.skip_blanks();
        }
        if self.at != start && !self.sees_compound() {
            self.at = start;
        }
    }

    fn simple(&mut self) -> Parsed<Node> {
        let (start, mut end) = (self.at, self.at);
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            if !self.redirect(&mut redirects)? {
                let is_assignment = words.is_empty() && self.sees_assignment();
                let Some(word) = self.word()? else { break };
                if is_assignment { assignments.push(word) } else { words.push(word) }
            }
            end = self.at;
            self.skip_blanks();
        }
        if end == start {
            return Err(self.unexpected());
        }
        if let [name] = &words[..]
            && self.sees_empty_parentheses()
        {
            return self.function(literal(name).unwrap_or_default(), start);
        }
        let (assignments, words, redirects) = (assignments.into(), words.into(), redirects.into());
        Ok(Node::Simple(Simple { assignments, words, redirects, span: start..end }.into()))
    }

    fn sees_assignment(&self) -> bool {
        let (name, mut rest) = self.rest().split_at(name_length(self.rest()));
        if rest.starts_with('[') {
            let index = rest
                .bytes()
                .take_while(|byte| !b"\n; &|".contains(byte))
                .position(|byte| byte == b']');
            rest = &rest[index.map_or(0, |end| end + 1)..];
        }
        super::is_name(name) && (rest.starts_with('=') || rest.starts_with("+="))
    }

    fn sees_empty_parentheses(&self) -> bool {
        self.rest().strip_prefix('(').is_some_and(|rest| rest.trim_start().starts_with(')'))
    }

    fn function(&mut self, name: String, start: usize) -> Parsed<Node> {
        self.skip_blanks();
        if self.sees_empty_parentheses() {
            self.at += self.rest().find(')').map_or(0, |close| close + 1);
        }
        self.skip_newlines()?;
        let body_start = self.at;
        let body = self.nested(Self::command)?.into();
        Ok(Node::Function { name, body, span: start..self.at, body_start })
    }

    /// Reads a redirection, if one is next.
    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        const OPERATORS: [&str; 12] =
            ["<<<", "<<-", "&>>", "<<", "<>", "<&", ">>", ">&", ">|", "&>", "<", ">"];
        let rest = self.rest();
        let (descriptor, rest) = rest.split_at(match rest.strip_prefix('{') {
            Some(name) if name[name_length(name)..].starts_with('}') => name_length(name) + 2,
            _ => rest.bytes().take_while(u8::is_ascii_digit).count(),
        });
        if !rest.starts_with(['<', '>', '&']) || rest[1..].starts_with('(') {
            return Ok(false);
        }
        let Some(operator) = OPERATORS.into_iter().find(|operator| rest.starts_with(operator))
        else {
            return Ok(false);
        };
        self.at += descriptor.len() + operator.len();
        self.skip_blanks();
        let start = self.at;
        let target = self.required_word()?;
        let is_descriptor = |text: String| text.bytes().all(|b| b.is_ascii_digit() || b == b'-');
        redirects.push(match operator {
            "<&" | ">&" if literal(&target).is_some_and(is_descriptor) => return Ok(true),
            "<" | "<&" => Redirect::Read(target),
            "<<<" => Redirect::Text(Rc::new(target.into())),
            "<<" | "<<-" => {
                let typed = &self.text[start..self.at];
                let body = Rc::new(OnceCell::new());
                self.documents.push(Document {
                    end: literal(&target).unwrap_or_else(|| typed.replace(['"', '\''], "")),
                    expands: !typed.replace("\\\n", "").contains(['"', '\'', '\\']),
                    strips_tabs: operator == "<<-",
                    body: body.clone(),
                });
                Redirect::Text(body)
            }
            _ => {
                let append = operator.ends_with(">>") || operator == "<>";
                Redirect::Write { target, append, is_stdout: matches!(descriptor, "" | "1") }
            }
        });
        Ok(true)
    }

    fn read_document(&mut self, document: &Document) -> Parsed<Word> {
        let (start, mut end) = (self.at, self.at);
        let mut body = String::new();
        while self.at < self.text.len() {
            let whole = self.rest().split_inclusive('\n').next().unwrap_or_default();
            let line = if document.strips_tabs { whole.trim_start_matches('\t') } else { whole };
            match line.strip_prefix(&document.end) {
                Some("" | "\n" | "\r\n") => {
                    self.at += whole.len();
                    break;
                }
                Some(after) if after.starts_with(')') && self.substitutions > 0 => {
                    self.at += whole.len() - after.len();
                    break;
                }
                _ => body.push_str(line),
            }
            self.at += whole.len();
            end = self.at;
        }
        if !document.expands {
            return Ok([Part::Quoted(body)].into());
        }
        let mut parser = self.part_between(start, end);
        let body = parser.nested(Self::document)?;
        self.parts = parser.parts;
        Ok(body)
    }

    /// A parser for a part of the text, in which positions stay those of the whole.
    pub(super) fn part_between(&self, start: usize, end: usize) -> Self {
        Self {
            at: start,
            parts: self.parts,
            folds: self.folds,
            ..Self::new(&self.text[..end], self.depth)
        }
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::TooDeep { at: self.at });
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    pub(super) fn sees(&self, text: &str) -> bool {
        self.text.as_bytes()[self.at..].starts_with(text.as_bytes())
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let seen = self.sees(text);
        self.at += if seen { text.len() } else { 0 };
        seen
    }

    /// The next word as it is typed, if it is short enough to be a keyword.
    pub(super) fn token(&self) -> &'a str {
        let is_part = |byte: &u8| !is_delimiter(*byte) && *byte != b'\r';
        let length = self.rest().bytes().take(12).take_while(is_part).count();
        self.rest().get(..length).unwrap_or_default()
    }

    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        let seen = self.sees(keyword) && self.token() == keyword;
        if seen {
            self.at += keyword.len();
            self.skip_blanks();
        }
        seen
    }

    /// Skips blanks, line continuations and a comment.
    pub(super) fn skip_blanks(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t') => self.at += 1,
                Some(b'\r') if self.sees("\r\n") => self.at += 1,
                Some(b'\\') if self.sees("\\\n") => self.at += 2,
                Some(b'#') => self.skip_to_line_end(),
                _ => return,
            }
        }
    }

    fn skip_to_line_end(&mut self) {
        self.at += self.rest().find('\n').unwrap_or(self.rest().len());
    }

    pub(super) fn skip_newlines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            for document in std::mem::take(&mut self.documents) {
                let body = self.read_document(&document)?;
                document.body.get_or_init(|| body);
            }
            self.skip_blanks();
        }
        Ok(())
    }

    pub(super) fn unexpected(&self) -> Error {
        let problem = match self.rest().chars().next() {
            None | Some('\n') => "the command ends too soon".into(),
            Some(_) if LIST_ENDS.contains(&self.token()) => {
                format!("unexpected `{}`", self.token())
            }
            Some(c) => format!("unexpected `{c}`"),
        };
        Error::Syntax { at: self.at, problem }
    }
}

pub(super) fn never_closed(opening: &str, at: usize) -> Error {
    Error::Syntax { at, problem: format!("`{opening}` is never closed") }
}

pub(super) fn is_delimiter(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

fn sequence(items: Vec<Node>) -> Node {
    match <[Node; 1]>::try_from(items) {
        Ok([only]) => only,
        Err(items) => Node::List(items.into()),
    }
}
