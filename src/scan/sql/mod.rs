//! The SQL reader. Rules read tokens, so they hold for every dialect; PostgreSQL's grammar only
//! says whether the text parses.

mod condition;
mod encoding;
mod grammar;
mod judge;
mod lex;
mod names;
mod outline;
mod rules;
#[cfg(feature = "postgres")]
mod session;
mod split;
mod temporary;
mod tokens;

#[cfg(feature = "postgres")]
pub use encoding::ClientEncoding;
use judge::{Hit, Judge};
use lex::Dialect;
#[cfg(feature = "postgres")]
pub use outline::Outline;
pub use outline::in_own_encoding;
pub use rules::RULES;
#[cfg(feature = "postgres")]
pub use split::{Piece, statements, without_rows};

use super::Finding;
use crate::policy::Tier;

pub const SIZE_LIMIT: u64 = 16 << 20;

#[derive(Debug)]
pub struct SqlScan {
    pub findings: Vec<Finding>,
    /// Whether all of it is PostgreSQL.
    pub parsed: bool,
    pub tier: Tier,
}

/// A file may hold many statements, so `stacking_allowed` is true for one.
pub fn scan(text: &str, stacking_allowed: bool) -> SqlScan {
    if text.len() as u64 > SIZE_LIMIT {
        let detail = format!("it is over the limit of {}", bytesize::ByteSize(SIZE_LIMIT));
        let findings = locate(text, vec![Hit { rule: &rules::TOO_COMPLEX, at: 0, detail }]);
        return SqlScan { findings, parsed: false, tier: Tier::Critical };
    }
    let mut reading = grammar::with_room(text, || read(text, Dialect::Postgres, stacking_allowed));
    // What is a comment or a string to PostgreSQL can be code to MySQL.
    if !reading.parsed || text.contains("/*!") || text.contains("/*M!") {
        let other = read(text, Dialect::Mysql, stacking_allowed);
        let is_unreadable = |hit: &Hit| hit.rule.id == rules::UNREADABLE.id;
        if !other.judge.hits.iter().any(is_unreadable) {
            reading.judge.hits.retain(|hit| !is_unreadable(hit));
        }
        reading.judge.hits.extend(other.judge.hits.into_iter().filter(|hit| !is_unreadable(hit)));
        reading.judge.changes = true;
    }
    let findings = locate(text, reading.judge.hits);
    let least = if reading.judge.changes { Tier::Moderate } else { Tier::Safe };
    let tier = findings.iter().map(|finding| finding.tier).fold(least, Tier::max);
    SqlScan { findings, parsed: reading.parsed, tier }
}

struct Reading {
    judge: Judge,
    parsed: bool,
}

fn read(text: &str, dialect: Dialect, stacking_allowed: bool) -> Reading {
    let mut judge = Judge::default();
    let (mut parsed, mut statements) = (dialect == Dialect::Postgres, 0);
    for piece in split::pieces(text, dialect) {
        if piece.is_client_command() {
            judge.client_command(&piece.tokens[0]);
            continue;
        }
        statements += 1;
        if statements == 2 && !stacking_allowed {
            judge.hit(&rules::STACKED, &piece.tokens[0], "");
        }
        if let Some(limit) = grammar::limit_passed(&piece.tokens) {
            judge.hit(&rules::TOO_COMPLEX, &piece.tokens[0], limit);
            parsed = false;
            continue;
        }
        let is_postgres = dialect == Dialect::Postgres && grammar::parses(piece.text);
        judge.piece(&piece.tokens, is_postgres);
        parsed &= is_postgres;
    }
    Reading { judge, parsed }
}

fn locate(text: &str, mut hits: Vec<Hit>) -> Vec<Finding> {
    hits.sort_by_key(|hit| (hit.at, hit.rule.id));
    hits.dedup_by_key(|hit| (hit.at, hit.rule.id));
    let (mut line, mut column, mut counted) = (1, 1, 0);
    let located = hits.into_iter().map(|Hit { rule, at, detail }| {
        for c in text[counted..at].chars() {
            (line, column) = if c == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        counted = at;
        let message = match detail.is_empty() {
            true => rule.reason.into(),
            false => format!("{}: {detail}", rule.reason),
        };
        Finding::new(rule, message, line, column)
    });
    located.collect()
}

#[cfg(test)]
mod tests;
