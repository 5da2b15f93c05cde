//! What is known of the shell at the point being read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::syntax::Node;
use super::value;

/// A longer value is kept as unknown, so that text cannot double itself for ever.
pub const LONGEST_VALUE: usize = 16 << 10;

/// The text being read, and where it lies in its source.
#[derive(Clone, Default)]
pub struct Frame {
    pub text: Arc<str>,
    pub source: usize,
    /// Where `text` starts in the source, if it stands there letter for letter.
    pub offset: Option<usize>,
    /// The part of the source that a finding would point at now.
    pub span: Range<usize>,
}

pub struct Shell {
    pub cwd: String,
    /// `$0`.
    pub script: String,
    /// `$1` and the rest, when they are known.
    pub arguments: Option<Vec<String>>,
    pub variables: BTreeMap<String, String>,
    /// Each change of a variable with its old value, so that leaving a subshell is cheap.
    pub journal: Vec<(String, Option<String>)>,
    pub pushed_folders: Vec<String>,
    pub functions: Functions,
    /// How many conditions or functions enclose the command being read.
    pub conditions: usize,
    /// Whether the shell has certainly ended, so that what follows is only data.
    pub has_exited: bool,
    /// Whether the command being read is part of a job that `&` starts.
    pub is_background: bool,
}

impl Shell {
    pub fn new(cwd: String) -> Self {
        Self {
            cwd,
            script: "./script".into(),
            arguments: None,
            variables: BTreeMap::new(),
            journal: Vec::new(),
            pushed_folders: Vec::new(),
            functions: Functions::default(),
            conditions: 0,
            has_exited: false,
            is_background: false,
        }
    }

    pub fn set(&mut self, name: &str, text: &str) {
        // `x=` is how a script declares what a branch or a function will fill in.
        let is_kept = !text.is_empty() && text.len() <= LONGEST_VALUE;
        let text = if is_kept { text.into() } else { value::derived([text]) };
        if self.variables.get(name) == Some(&text) {
            return;
        }
        let old = self.variables.insert(name.into(), text);
        self.journal.push((name.into(), old));
    }

    pub fn undo_to(&mut self, length: usize) {
        for (name, old) in self.journal.drain(length..).rev() {
            match old {
                Some(old) => self.variables.insert(name, old),
                None => self.variables.remove(&name),
            };
        }
    }
}

#[derive(Default)]
pub struct Functions {
    pub all: Vec<Later>,
    pub by_name: BTreeMap<String, usize>,
}

pub struct Later {
    pub code: Code,
    pub frame: Frame,
    /// Whether it is defined whatever happens, and so surely replaces a program of its name.
    pub is_certain: bool,
    pub is_read: bool,
    pub is_running: bool,
}

#[derive(Clone)]
pub enum Code {
    Body(Rc<Node>),
    Text(Rc<str>),
}

impl Functions {
    pub fn mark(&self) -> usize {
        self.all.len()
    }

    pub fn surely_has(&self, name: &str) -> bool {
        self.find(name).is_some_and(|index| self.all[index].is_certain)
    }

    pub fn forget(&mut self, name: &str) {
        self.by_name.remove(name);
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }
}
