//! The tables that are known to be temporary, whose loss harms nobody.

use std::collections::BTreeSet;

use super::tokens::{Kind, Token, after, begins, has, skip, take_name};

/// After any other statement, a name may no longer mean the temporary table.
const KEEPS_NAMES: &str = "create|insert|update|delete|merge|select|with|copy|analyze|truncate|\
    begin|start|commit|end|explain";

#[derive(Default)]
pub struct Temporary(BTreeSet<String>);

impl Temporary {
    /// Call it after each statement.
    pub fn note(&mut self, statement: &[Token]) {
        let created = after(statement, "create").map(|rest| skip(rest, "local|global"));
        if let Some(named) = created.and_then(|rest| after(rest, "temp|temporary table")) {
            // One that goes at COMMIT leaves its name to a lasting table.
            let name = skip(named, "if not exists").first().filter(|_| !has(named, "commit drop"));
            self.0.extend(name.map(key));
        } else if begins(statement, "drop") {
            statement.iter().for_each(|token| _ = self.0.remove(&key(token)));
        } else if !begins(statement, KEEPS_NAMES)
            || statement.iter().any(|it| it.names("set_config"))
        {
            self.0.clear();
        }
    }

    /// For a statement that begins with `verb` and goes on with `rest`.
    pub fn is_all_that_it_empties(&self, verb: &str, rest: &[Token]) -> bool {
        let (mut named, is_list) = match verb {
            "drop" if begins(rest, "table") => (skip(&rest[1..], "if exists"), true),
            "truncate" => (skip(rest, "table"), true),
            "delete" if begins(rest, "from") => (&rest[1..], false),
            "update" => (rest, false),
            _ => return false,
        };
        loop {
            named = skip(named, "only");
            let later = take_name(named).1;
            let is_temporary = match &named[..named.len() - later.len()] {
                [name] => self.0.contains(&key(name)),
                [schema, _, _] => key(schema) == "pg_temp",
                _ => false,
            };
            match after(later, ",") {
                Some(next) if is_temporary && is_list => named = next,
                // MySQL changes each table of a list or a join.
                _ if !is_list => {
                    return is_temporary
                        && (later.is_empty() || begins(later, "set|where|returning"));
                }
                _ => {
                    return is_temporary
                        && (later.is_empty() || begins(later, "cascade|restrict|restart"));
                }
            }
        }
    }
}

fn key(name: &Token) -> String {
    if name.kind == Kind::Word { name.text.to_ascii_lowercase() } else { name.content().into() }
}
