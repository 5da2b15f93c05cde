//! The settings of one profile, and the problems that reading it met.

use super::document::{Node, Problem, Span, Value};
use super::keys::Setting;

/// Past this many problems, a file is not worth reading on.
pub const MAX_PROBLEMS: usize = 100;
/// In a profile and all that it extends.
pub const MAX_SETTINGS: usize = 5000;

#[derive(Clone, Debug, Default)]
pub struct Layer {
    /// In the order that they apply.
    pub settings: Vec<(Span, Setting)>,
    pub problems: Vec<Problem>,
}

impl Layer {
    pub fn add(&mut self, span: &Span, setting: Result<Setting, Problem>) {
        match setting {
            Ok(setting) => self.settings.push((span.clone(), setting)),
            Err(problem) => self.problems.push(problem),
        }
    }

    /// Adds each entry of the table `node`, which `read` gets as a table of one.
    pub fn add_entries(&mut self, node: &Node, read: fn(&Node) -> Result<Setting, Problem>) {
        match node.entries() {
            Ok(entries) => entries.for_each(|entry| {
                let (span, value) = (entry.key_span.clone(), Value::Table(vec![entry.clone()]));
                self.add(&entry.key_span, read(&Node { span, value }));
            }),
            Err(problem) => self.problems.push(problem),
        }
    }

    /// The profiles that this one builds on.
    pub fn parents(&self) -> Vec<(Span, String)> {
        if !self.settings.iter().any(|(_, setting)| *setting == Setting::OwnParents) {
            return vec![(0..0, "default".into())];
        }
        let parent = |(span, setting): &(Span, Setting)| match setting {
            Setting::Extends(name) => Some((span.clone(), name.clone())),
            _ => None,
        };
        self.settings.iter().filter_map(parent).collect()
    }
}
