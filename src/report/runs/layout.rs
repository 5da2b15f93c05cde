//! A section as plain text or as Markdown. Only its heading and its labels are sbx's own words.

use crate::output::terminal::escape;

const LABEL_WIDTH: usize = 18;
/// Short values share a line up to this length.
const LINE_WIDTH: usize = 80;

pub struct Section {
    pub heading: &'static str,
    pub name: String,
    pub rows: Vec<Row>,
}

pub struct Row {
    label: String,
    values: Vec<String>,
    /// Each value gets a line of its own.
    is_list: bool,
}

impl Section {
    /// A row with no value is left out.
    pub fn words(&mut self, label: &str, values: impl IntoIterator<Item = impl ToString>) {
        self.add(label, values.into_iter().map(|value| value.to_string()).collect(), false);
    }

    pub fn list(&mut self, label: &str, values: impl IntoIterator<Item = impl ToString>) {
        self.add(label, values.into_iter().map(|value| value.to_string()).collect(), true);
    }

    #[cfg(target_os = "linux")]
    pub fn change_values(&mut self, change: impl Fn(&str) -> String) {
        for value in self.rows.iter_mut().flat_map(|row| &mut row.values) {
            *value = change(value);
        }
    }

    fn add(&mut self, label: &str, values: Vec<String>, is_list: bool) {
        if !values.is_empty() {
            self.rows.push(Row { label: label.into(), values, is_list });
        }
    }
}

pub fn text(section: &Section) -> String {
    let mut text = format!("{} {}\n", section.heading, escape(&section.name));
    for row in &section.rows {
        let mut lines: Vec<String> = Vec::new();
        for value in row.values.iter().map(|value| escape(value)) {
            match lines.last_mut() {
                Some(line) if !row.is_list && line.len() + value.len() < LINE_WIDTH => {
                    line.extend([", ", &value]);
                }
                _ => lines.push(value.into()),
            }
        }
        let mut label = &*row.label;
        for line in lines {
            text += &format!("  {label:LABEL_WIDTH$}{line}\n");
            label = "";
        }
    }
    text
}

pub fn markdown(section: &Section) -> String {
    let mut text = format!("### {} {}\n\n", section.heading, code(&section.name));
    for row in &section.rows {
        let values: Vec<_> = row.values.iter().map(|value| code(value)).collect();
        text += &match row.is_list && values.len() > 1 {
            true => format!("- **{}:**\n  - {}\n", row.label, values.join("\n  - ")),
            false => format!("- **{}:** {}\n", row.label, values.join(", ")),
        };
    }
    text
}

/// Within a code span nothing is markup, a link or a mention. Only as many backticks as began it
/// can end it, or a new line.
fn code(value: &str) -> String {
    let value = escape(value);
    let longest = value.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    // Readers of Markdown give up on a long fence, GitHub's at 80.
    if longest > 8 {
        return code(&value.replace('`', "\\x60"));
    }
    let fence = "`".repeat(longest + 1);
    let padding = if longest > 0 || value.is_empty() { " " } else { "" };
    format!("{fence}{padding}{value}{padding}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_leaves_its_code_span() {
        assert_eq!(code("<b>[a](b) @me"), "`<b>[a](b) @me`");
        assert_eq!(code("`a`` \n# b\\"), "``` `a`` \\n# b\\ ```");
        assert_eq!(code(&"`".repeat(9)), format!("`{}`", "\\x60".repeat(9)));
        assert_eq!(code(""), "`  `");
    }
}
