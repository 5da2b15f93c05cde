//! The calls of `prefix_rule` in a file of Codex's rules, as far as they are written out.

/// Choices multiply, so a rule with more counts as one that cannot be read.
const MOST_PREFIXES: usize = 1024;

pub struct PrefixRule {
    pub text: String,
    pub is_forbidden: bool,
    /// Each way to choose among its words. Empty if the pattern has to be computed.
    pub prefixes: Vec<Vec<String>>,
}

#[derive(PartialEq)]
enum Token<'a> {
    Name(&'a str),
    Text(String),
    Sign(char),
}

use Token::{Name, Sign, Text};

pub fn prefix_rules(source: &str) -> Vec<PrefixRule> {
    let tokens = tokens(source);
    tokens.split(|token| *token == Name("prefix_rule")).skip(1).map(rule).collect()
}

fn rule(tokens: &[Token]) -> PrefixRule {
    let call = tokens.split_inclusive(|token| *token == Sign(')')).next().unwrap_or_default();
    let argument = |name| {
        let at = call.windows(2).position(|pair| pair == [Name(name), Sign('=')])?;
        call.get(at + 2..)
    };
    let spell = |token: &Token| match token {
        Name(name) => (*name).into(),
        Text(text) => format!("{text:?}"),
        Sign(',') => ", ".into(),
        Sign(sign) => sign.to_string(),
    };
    PrefixRule {
        text: format!("prefix_rule{}", call.iter().map(spell).collect::<String>()),
        is_forbidden: matches!(argument("decision"), Some([Text(word), ..]) if word == "forbidden"),
        prefixes: argument("pattern").or(call.get(1..)).and_then(prefixes).unwrap_or_default(),
    }
}

fn prefixes(tokens: &[Token]) -> Option<Vec<Vec<String>>> {
    let mut tokens = tokens.strip_prefix(&[Sign('[')])?.iter();
    let mut prefixes = vec![Vec::new()];
    loop {
        match tokens.next()? {
            Sign(',') => {}
            Sign(']') => return matches!(tokens.next()?, Sign(',' | ')')).then_some(prefixes),
            Text(word) => prefixes.iter_mut().for_each(|prefix| prefix.push(word.clone())),
            Sign('[') => {
                let shorter = std::mem::take(&mut prefixes);
                for choice in tokens.by_ref().take_while(|token| **token != Sign(']')) {
                    match choice {
                        Sign(',') => {}
                        Text(word) if prefixes.len() + shorter.len() <= MOST_PREFIXES => {
                            let word = std::slice::from_ref(word);
                            prefixes.extend(shorter.iter().map(|start| [start, word].concat()));
                        }
                        _ => return None,
                    }
                }
            }
            _ => return None,
        }
    }
}

fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if first == '#' {
            length = rest.find('\n').unwrap_or(rest.len());
        } else if let Some(quote) =
            ["\"\"\"", "'''", "\"", "'"].iter().find(|q| rest.starts_with(*q))
        {
            let (mut text, mut inside) = (String::new(), rest[quote.len()..].chars());
            while !inside.as_str().starts_with(quote)
                && let Some(next) = inside.next()
            {
                text.extend(if next == '\\' { inside.next() } else { Some(next) });
            }
            length = rest.len() - inside.as_str().strip_prefix(quote).unwrap_or_default().len();
            tokens.push(Text(text));
        } else if is_letter(first) {
            length = rest.find(|c| !is_letter(c)).unwrap_or(rest.len());
            tokens.push(Name(&rest[..length]));
        } else if !first.is_whitespace() {
            tokens.push(Sign(first));
        }
        rest = &rest[length..];
    }
    tokens
}

#[cfg(test)]
#[test]
fn choices_multiply_and_what_is_computed_is_not_guessed() {
    let rules = prefix_rules(
        "# prefix_rule(pattern=['no'])\nprefix_rule(\n justification = 'it\\'s (bad)',\n \
         pattern = [\"git\", ['push', 'pull'],], decision = \"forbidden\")\n\
         prefix_rule(pattern=['a'] + more, decision='forbidden')\nprefix_rule(['ls'])\n'open",
    );
    assert_eq!(rules.len(), 3);
    assert_eq!(rules[0].prefixes, [["git", "push"], ["git", "pull"]]);
    assert!(rules[0].is_forbidden && rules[1].prefixes.is_empty() && !rules[2].is_forbidden);
}
