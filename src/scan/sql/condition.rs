//! Whether a condition lets every row through.

use std::cmp::Ordering;

use super::tokens::{Kind, Token, begins, find, group, top_level};

/// Words that are not columns.
const CONSTANT_WORDS: &str = "true|false|null|unknown|not|and|or|is|in|like|ilike|between|distinct|\
    from|select|values|exists|any|all|some|array|case|when|then|else|end|as|interval|date|\
    timestamp|notnull|isnull|current_date|current_timestamp|current_user|session_user";
const COMPARISONS: &str = "=|==|<>|!=|<|>|<=|>=";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    Never,
    /// It depends on the row.
    Sometimes,
    /// It is the same for every row, so it keeps all of them or none.
    AllOrNone,
    Always,
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::Always } else { Self::Never }
    }
}

pub fn keeps_every_row(condition: &[Token]) -> bool {
    any_of(condition) >= Truth::AllOrNone
}

fn any_of(tokens: &[Token]) -> Truth {
    let choices = operands(tokens, "or");
    if choices.windows(2).any(|pair| are_opposites(pair[0], pair[1])) {
        return Truth::Always;
    }
    let all_of = |choice: &&[Token]| operands(choice, "and").into_iter().map(negation).min();
    choices.iter().filter_map(all_of).max().unwrap_or(Truth::Always)
}

/// The parts between each `operator`, leaving alone those of CASE and BETWEEN.
fn operands<'t, 'a>(tokens: &'t [Token<'a>], operator: &str) -> Vec<&'t [Token<'a>]> {
    let (mut parts, mut start, mut cases, mut in_between) = (Vec::new(), 0, 0, false);
    for at in top_level(tokens) {
        let token = &tokens[at];
        cases += i32::from(token.is("case")) - i32::from(token.is("end"));
        in_between |= token.is("between");
        if token.is("and") && std::mem::take(&mut in_between) {
            continue;
        }
        if cases <= 0 && token.is(operator) {
            parts.push(&tokens[start..at]);
            start = at + 1;
        }
    }
    parts.push(&tokens[start..]);
    parts
}

fn negation(tokens: &[Token]) -> Truth {
    let nots = tokens.iter().take_while(|token| token.is("not")).count();
    match (test(&tokens[nots..]), nots % 2) {
        (Truth::Always, 1) => Truth::Never,
        (Truth::Never, 1) => Truth::Always,
        (truth, _) => truth,
    }
}

fn test(tokens: &[Token]) -> Truth {
    if begins(tokens, "(")
        && let (inner, []) = group(tokens)
    {
        return any_of(inner);
    }
    let known = match tokens {
        [only] if only.is("true|false") => Some(only.is("true")),
        [only] if only.kind == Kind::Number => Some(only.text.parse() != Ok(0.0)),
        [.., not, _, _] if not.is("not") => None,
        [.., like, pattern] if like.is("like|ilike") && pattern.text == "'%'" => Some(true),
        _ => None,
    };
    match known.or_else(|| compare(tokens)) {
        Some(known) => known.into(),
        None if (0..tokens.len()).any(|at| varies(tokens, at)) => Truth::Sometimes,
        None => Truth::AllOrNone,
    }
}

/// A comparison of two literals, or of anything with itself.
fn compare(tokens: &[Token]) -> Option<bool> {
    if let Some(at) = find(tokens, "is not distinct from") {
        return are_same(&tokens[..at], &tokens[at + 4..]).then_some(true);
    }
    let at = find(tokens, COMPARISONS)?;
    let order = match (&tokens[..at], &tokens[at + 1..]) {
        (left, right) if are_same(left, right) => Ordering::Equal,
        ([left], [right]) if (left.kind, right.kind) == (Kind::Number, Kind::Number) => {
            left.text.parse::<f64>().ok()?.partial_cmp(&right.text.parse().ok()?)?
        }
        ([left], [right]) if (left.kind, right.kind) == (Kind::Text, Kind::Text) => {
            left.content().cmp(right.content())
        }
        _ => return None,
    };
    Some(tokens[at].is(match order {
        Ordering::Less => "<|<=|<>|!=",
        Ordering::Equal => "=|==|<=|>=",
        Ordering::Greater => ">|>=|<>|!=",
    }))
}

/// Whether the token at `at` is a column, a table or a parameter.
fn varies(tokens: &[Token], at: usize) -> bool {
    let token = &tokens[at];
    let is_function = begins(&tokens[at + 1..], "(") && !token.is("random|rand");
    let is_type = at > 0 && tokens[at - 1].is("::|as");
    token.is("$|?|:|@") || token.is_name() && !token.is(CONSTANT_WORDS) && !is_function && !is_type
}

fn are_same(left: &[Token], right: &[Token]) -> bool {
    let is_same = |(a, b): (&Token, &Token)| {
        a.text == b.text
            || a.is_name() && b.is_name() && a.content().eq_ignore_ascii_case(b.content())
    };
    left.len() == right.len() && left.iter().zip(right).all(is_same)
}

/// `a IS NULL` and `a IS NOT NULL`, or `a = 1` and `a <> 1`.
fn are_opposites(left: &[Token], right: &[Token]) -> bool {
    let is_opposite = |plain: &[Token], other: &[Token]| {
        let shared = plain.iter().zip(other).take_while(|(a, b)| are_same(&[**a], &[**b])).count();
        match (&plain[shared..], &other[shared..]) {
            (rest, [not, other @ ..]) if not.is("not") => are_same(rest, other),
            ([sign, rest @ ..], [other_sign, other @ ..]) => {
                let pairs = [("=", "<>|!="), ("<", ">="), (">", "<=")];
                pairs.iter().any(|(a, b)| sign.is(a) && other_sign.is(b)) && are_same(rest, other)
            }
            _ => false,
        }
    };
    let is_simple = |tokens: &[Token]| find(tokens, "and").is_none();
    (is_opposite(left, right) || is_opposite(right, left)) && is_simple(left)
}
