//! The `${{ … }}` in a workflow, and what they read.

/// Each expression after the text that leads to it, and then the text after the last.
pub fn split_at_expressions(text: &str) -> (Vec<(&str, &str)>, &str) {
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${{")
        && let Some((expression, after)) = after.split_once("}}")
    {
        pieces.push((before, expression));
        rest = after;
    }
    (pieces, rest)
}

fn is_in_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The `NAME` of each `CONTEXT.NAME` and `CONTEXT['NAME']`. It is empty for the whole context.
pub fn members<'a>(expression: &'a str, context: &str) -> Vec<&'a str> {
    let mut names = Vec::new();
    for (at, _) in expression.to_ascii_lowercase().match_indices(context) {
        let (before, after) = (&expression[..at], &expression[at + context.len()..]);
        let is_part = |c: char| is_in_a_name(c) || ".-'".contains(c);
        if !before.ends_with(is_part) && !after.starts_with(is_in_a_name) {
            let name = after.trim_start_matches(['.', '[', '\'']);
            names.extend(name.split(|c| !is_in_a_name(c)).next());
        }
    }
    names
}

pub fn has_a_secret(script: &str) -> bool {
    split_at_expressions(script).0.iter().any(|(_, expression)| {
        !members(expression, "secrets").is_empty()
            || members(expression, "github").contains(&"token")
    })
}

/// The variables that a script seems to write to `GITHUB_ENV`.
pub fn written_variables(script: &str) -> Vec<&str> {
    let mut names = Vec::new();
    if !script.contains("GITHUB_ENV") {
        return names;
    }
    for line in script.lines().filter(|line| !line.contains("GITHUB_OUTPUT")) {
        for (at, _) in line.match_indices('=').chain(line.match_indices("<<")) {
            let name = line[..at].rsplit(|c| !is_in_a_name(c)).next().unwrap_or_default();
            // At the start of a line, it is the shell's own variable.
            if !name.is_empty() && line[..at].trim_start() != name {
                names.push(name);
            }
        }
    }
    names
}
