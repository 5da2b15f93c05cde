//! The text of one profile, read into settings. Nothing here looks at the machine.

use std::path::Path;

use super::document::{self, Entry, Node, Problem};
use super::key::Shape;
use super::keys::{self, Setting, keys_of, tables};
use super::layer::{Layer, MAX_PROBLEMS};
use super::shannot;
use super::values::unknown_key;

impl Layer {
    /// `path` says which syntax to expect, and where the paths of shannot's format start.
    pub fn parse(text: &str, path: &Path) -> Self {
        let mut problems = Vec::new();
        let named_json = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        let root = document::parse(text, named_json, &mut problems);
        if !shannot::recognises(&root) {
            return Self::of_tree(&root, problems, text);
        }
        let folder = path.parent().unwrap_or(path);
        Self::read_by(|layer| shannot::read(&root, folder, layer), problems, text)
    }

    /// `problems` are those of the syntax of `text`, which `root` was read from.
    pub fn of_tree(root: &Node, problems: Vec<Problem>, text: &str) -> Self {
        Self::read_by(|layer| layer.read_table("", root), problems, text)
    }

    fn read_by(read: impl FnOnce(&mut Self), problems: Vec<Problem>, text: &str) -> Self {
        let syntax = problems.len();
        let mut layer = Self { settings: Vec::new(), problems };
        read(&mut layer);
        layer.drop_echoes(syntax, text);
        // A file's `mode` replaces what it inherits, never its own lists.
        layer.settings.sort_by_key(|(span, one)| (!matches!(one, Setting::Mode(_)), span.start));
        layer
    }

    fn read_table(&mut self, table: &str, node: &Node) {
        let entries = match node.entries() {
            Ok(entries) => entries,
            Err(problem) => return self.problems.push(problem),
        };
        for entry in entries {
            let Entry { key: name, key_span, node } = entry;
            if let Some(key) = keys_of(table).find(|key| key.name == name) {
                if let Some(setting) = key.if_present {
                    self.add(key_span, Ok(setting()));
                }
                match key.shape {
                    Shape::One => self.add(&node.span, (key.read)(node)),
                    Shape::Map => self.add_entries(node, key.read),
                    Shape::List => {
                        node.items()
                            .iter()
                            .for_each(|item| self.add(item.focus(), (key.read)(item)));
                    }
                }
            } else if table.is_empty() && tables().any(|known| known == name) {
                self.read_table(name, node);
            } else if self.problems.len() <= MAX_PROBLEMS {
                self.problems.push(misplaced_or_unknown(table, entry));
            }
        }
    }

    /// Drops the problems that only follow from another: those on the line of one of the first
    /// `syntax` problems, and all that a newer version may explain.
    fn drop_echoes(&mut self, syntax: usize, text: &str) {
        if let Some(newer) = self.problems.iter().find(|one| one.rule == "newer-version") {
            self.problems = vec![newer.clone()];
            return;
        }
        self.problems.truncate(MAX_PROBLEMS + 1);
        let mut broken_lines = Vec::new();
        let mut index = 0;
        self.problems.retain(|problem| {
            let before = &text.as_bytes()[..problem.span.start.min(text.len())];
            let line = before.iter().rposition(|byte| *byte == b'\n');
            let is_echo = broken_lines.contains(&line);
            if index < syntax && problem.rule == "syntax" {
                broken_lines.push(line);
            }
            index += 1;
            !is_echo
        });
    }
}

fn misplaced_or_unknown(table: &str, entry: &Entry) -> Problem {
    let here = keys_of(table).map(|key| key.name).chain(tables().filter(|_| table.is_empty()));
    let problem = unknown_key(&entry.key, &entry.key_span, here);
    let homes = keys::all().filter(|key| key.name == entry.key).map(|key| match key.table {
        "" => "at the top, before any table".into(),
        table => format!("in [{table}]"),
    });
    let homes: Vec<String> = homes.collect();
    if table.is_empty() && entry.key == "ceiling" {
        return problem.help("it is an administrator's key; check such a file with --against FILE");
    }
    let belongs = || format!("`{}` belongs {}", entry.key, homes.join(" or "));
    problem.maybe_help((!homes.is_empty()).then(belongs))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::output::diagnostic::{Diagnostic, Severity, Source};
    use crate::output::terminal::Painter;

    const PIECES: &[&str] = &[
        "{",
        "}",
        "[",
        "]",
        "\"",
        "'",
        ",",
        ":",
        "=",
        ".",
        "\n",
        "\r\n",
        " ",
        "\t",
        "\\",
        "//",
        "#",
        "é",
        "漢",
        "\u{301}",
        "\u{1b}",
        "null",
        "1e999",
        "-0",
        "\"\\ud800\"",
        "\"binds\"",
        "limits",
        "timeout",
        "env.set",
        "filesystem.read",
        "extends",
        "\"$\"",
        "1979-05-27",
    ];

    proptest! {
        #![proptest_config(Config {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn any_problem_is_placed_and_printed_safely(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..16),
        ) {
            let text = pieces.concat();
            let source = Source::new("p", &text);
            for Problem { rule, span, message, .. } in Layer::parse(&text, Path::new("p")).problems {
                let diagnostic = Diagnostic::new("p", Severity::Error, rule, message);
                let printed = diagnostic.at(&source, span).render(Painter { enabled: false });
                prop_assert!(printed.contains("p:") && !printed.contains(['\u{1b}', '\r']), "{}", printed);
            }
        }
    }
}
