//! Asks PostgreSQL's grammar whether a statement parses, within limits that bound its recursion.

use squawk_parser::{EntryPoint, LexedStr, StrStep};

use super::tokens::Token;

const NESTING_LIMIT: usize = 100;
pub const STATEMENT_LIMIT: usize = 1_000_000;
const EXPRESSION_LIMIT: usize = 10_000;
/// A text of this length cannot recurse deeply enough to need a stack of its own.
const SHORT: usize = 512;
const STACK: usize = 128 << 20;

/// Which limit `tokens` are over, if any.
pub fn limit_passed(tokens: &[Token]) -> Option<&'static str> {
    if tokens.len() > STATEMENT_LIMIT {
        return Some("a statement is over the limit of a million tokens");
    }
    // The parser can be as deep as there are tokens in the list items that are still open.
    let (mut item_starts, mut depth) = (Vec::new(), 0);
    for token in tokens {
        depth = match token.text {
            "(" | "[" => {
                item_starts.push(depth + 1);
                depth + 1
            }
            ")" | "]" => item_starts.pop().unwrap_or(depth),
            "," => item_starts.last().copied().unwrap_or(0),
            _ => depth + 1,
        };
        if item_starts.len() > NESTING_LIMIT {
            return Some("brackets nest over the limit of 100 deep");
        } else if depth > EXPRESSION_LIMIT {
            return Some("an expression is over the limit of 10,000 tokens");
        }
    }
    None
}

pub fn parses(statement: &str) -> bool {
    let parse = || {
        let lexed = LexedStr::new(statement);
        let output = EntryPoint::SourceFile.parse(&lexed.to_input());
        let mut is_sound = lexed.errors().next().is_none();
        lexed.intersperse_trivia(&output, &mut |step| {
            is_sound &= !matches!(step, StrStep::Error { .. });
        });
        is_sound
    };
    std::panic::catch_unwind(parse).unwrap_or(false)
}

/// Runs `work`, which parses `text`, on a stack that is deep enough for the limits.
pub fn with_room<T: Send>(text: &str, work: impl Fn() -> T + Sync) -> T {
    if text.len() <= SHORT {
        return work();
    }
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, &work) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => work(),
        }
    })
}
