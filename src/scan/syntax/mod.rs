//! Bash's grammar, kept only as far as it says what would run.
//!
//! The parser never backtracks, so its cost is linear, and it counts its own nesting, so deep
//! input is an error and not a stack overflow. The shell parsers on offer as libraries take
//! exponential time on nested input, or read some substitutions as plain text.

mod compound;
mod parser;
mod word;

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

pub use parser::Parser;

/// How deep commands, substitutions and wrappers may nest, all counted together.
pub const MAX_DEPTH: usize = 64;

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    TooDeep { at: usize },
    TooLong { at: usize },
    Syntax { at: usize, problem: String },
}

#[derive(Debug)]
pub enum Node {
    Simple(Box<Simple>),
    List(Box<[Node]>),
    /// At most one of them runs: the arms of `if` and `case`, or what follows `&&` or `||`.
    Choice(Box<[Node]>),
    Pipeline {
        stages: Box<[Node]>,
        span: Range<usize>,
    },
    Background(Box<Node>),
    Compound(Box<Compound>),
    For {
        name: String,
        values: Option<Box<[Word]>>,
        body: Box<Node>,
    },
    Function {
        name: String,
        body: Rc<Node>,
        span: Range<usize>,
        body_start: usize,
    },
    /// Expanded and not run: the words of `[[ ]]`, `(( ))` and `case`.
    Words(Box<[Word]>),
    /// Commands whose tree was dropped to save memory. `Parser::unfold` gives it again.
    Folded(Range<usize>),
}

#[derive(Debug)]
pub struct Simple {
    pub assignments: Box<[Word]>,
    pub words: Box<[Word]>,
    pub redirects: Box<[Redirect]>,
    pub span: Range<usize>,
}

#[derive(Debug)]
pub struct Compound {
    pub body: Node,
    pub is_subshell: bool,
    pub redirects: Box<[Redirect]>,
    /// Of the redirections.
    pub span: Range<usize>,
}

#[derive(Debug)]
pub enum Redirect {
    Read(Word),
    Write {
        target: Word,
        append: bool,
        is_stdout: bool,
    },
    /// A here-document or here-string. A document's body is read after the line that names it.
    Text(Rc<OnceCell<Word>>),
}

pub type Word = Box<[Part]>;

#[derive(Debug)]
pub enum Part {
    /// Outside quotes, so braces and `~` expand.
    Bare(String),
    Quoted(String),
    Variable {
        variable: Box<Variable>,
        quoted: bool,
    },
    Substitution {
        body: Box<Node>,
        quoted: bool,
    },
    /// As in bash, its text is parsed only when it runs.
    Backquotes {
        text: Box<str>,
        quoted: bool,
    },
    /// `<(…)`, or `>(…)`, which reads what the command writes.
    Process {
        body: Box<Node>,
        reads: bool,
    },
    Arithmetic(Word),
    /// The `(…)` of an assignment.
    Array(Box<[Word]>),
}

#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub operator: Operator,
    pub operand: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    None,
    /// `${x:-y}`
    Default,
    /// `${x:=y}`
    Assign,
    /// `${x:?}`
    Require,
    /// `${x:+y}`
    Alternative,
    /// `${x%y}`
    TrimEnd,
    /// `${#x}` and a workflow's `${{ x }}`: unknown, but not empty.
    NotEmpty,
    Other,
}

/// The text of a word that holds no expansion.
pub fn literal(word: &[Part]) -> Option<String> {
    let text = word.iter().map(|part| match part {
        Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
        _ => None,
    });
    text.collect()
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && name_length(text) == text.len()
}

fn name_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}
