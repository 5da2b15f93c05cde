//! How a tool spells its options. The descriptions themselves stand beside the rules.
//!
//! | Entry | Is |
//! |---|---|
//! | `-f\|--force` | one option with two names, which takes no value |
//! | `-o\|--output=` | one that takes a value, attached or as the next word |
//! | `-t\|--track=?` | one that takes a value only if it is attached |
//! | `--*=` | every long option that is not listed takes a value |
//!
//! An option that is not listed may or may not take the next word, and rules allow for both.

use super::names::Programs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// `-ab` is two options, and a long one may be cut short.
    Getopt,
    /// The same, with no cutting short.
    Bundled,
    /// `-ab` is one option, as in Go's `flag`, and so is `--ab`.
    Words,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    Nothing,
    Value,
    AttachedValue,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Anywhere,
    /// Only before the subcommand, as git's own.
    Before,
    /// Up to the operand of this index, where the command that the tool runs begins.
    UpTo(usize),
}

#[derive(Clone, Copy)]
pub struct Usage {
    pub programs: Programs,
    /// The subcommand, with `a|b` for either word. Its options come on top of the tool's own.
    pub under: &'static str,
    pub options: &'static str,
    pub style: Style,
    pub reach: Reach,
}

/// `command` is the programs, as `a|b`, and then any subcommand.
pub const fn getopt(command: &'static str, options: &'static str) -> Usage {
    let (programs, under) = Programs::leading(command);
    Usage { programs, under, options, style: Style::Getopt, reach: Reach::Anywhere }
}

pub const fn bundled(command: &'static str, options: &'static str) -> Usage {
    Usage { style: Style::Bundled, ..getopt(command, options) }
}

pub const fn words(command: &'static str, options: &'static str) -> Usage {
    Usage { style: Style::Words, ..getopt(command, options) }
}

impl Usage {
    pub const fn before(self) -> Self {
        Self { reach: Reach::Before, ..self }
    }

    pub const fn up_to(self, operand: usize) -> Self {
        Self { reach: Reach::UpTo(operand), ..self }
    }

    /// Each option's names, parted by `|`.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, Takes)> + use<> {
        self.options.split_ascii_whitespace().map(|entry| match entry.split_once('=') {
            None => (entry, Takes::Nothing),
            Some((names, "?")) => (names, Takes::AttachedValue),
            Some((names, _)) => (names, Takes::Value),
        })
    }
}
