//! Applies the rules to a statement, and to each statement within it.

use super::condition::keeps_every_row;
use super::lex::{Dialect, Lexer};
use super::names::{self, ClientCommand};
use super::temporary::Temporary;
use super::tokens::{Kind, Token, after, begins, find, group, has, skip, take_name, top_level};
use super::{grammar, rules};
use crate::scan::Rule;

const QUERIES: &str = "select|values|table";
const CHANGES: &str = "insert|update|delete|merge";
const HARMLESS: &str = "show|fetch|move|close|declare|deallocate|use|begin|start|commit|end|\
    rollback|abort|savepoint|release";
const OTHER_VERBS: &str = "insert|replace|call|execute|comment|analyze|analyse|vacuum|reindex|\
    cluster|refresh|lock|unlock|reset|discard|notify|listen|unlisten|checkpoint|pragma|attach|\
    detach|rename|optimize|flush|delimiter";
/// What a statement in a routine's body can follow.
const BEFORE_A_STATEMENT: &str = "begin|atomic|then|else|loop|do|instead|also|(";
const GRAVE_VERBS: &str = "with|delete|update|merge|drop|truncate|alter|create|grant|revoke|copy";
/// Prefixes such as EXPLAIN, and bodies of routines, are followed this far.
const DEPTH_LIMIT: u32 = 110;

pub struct Hit {
    pub rule: &'static Rule,
    pub at: usize,
    pub detail: String,
}

#[derive(Default)]
pub struct Judge {
    pub hits: Vec<Hit>,
    /// Whether anything does more than read.
    pub changes: bool,
    is_postgres: bool,
    in_routine: bool,
    depth: u32,
    temporary: Temporary,
}

impl Judge {
    pub fn hit(&mut self, rule: &'static Rule, token: &Token, detail: &str) {
        self.hits.push(Hit { rule, at: token.at, detail: detail.into() });
    }

    pub fn piece(&mut self, tokens: &[Token], is_postgres: bool) {
        self.is_postgres = is_postgres;
        if let Some(broken) = tokens.iter().find(|token| token.kind == Kind::Broken) {
            self.hit(&rules::UNREADABLE, broken, "a quote or comment is unclosed or in escapes");
        } else if tokens.iter().map(Token::nesting).sum::<isize>() != 0 {
            self.hit(&rules::UNREADABLE, &tokens[0], "its brackets do not match");
        }
        self.names(tokens);
        // SQL Server needs no `;` between statements.
        let may_run_on = !is_postgres && !tokens[0].is("create|explain|with") && !has(tokens, "`");
        let is_next = |at: &usize| {
            let rest = &tokens[*at..];
            begins(rest, "drop|truncate table|schema|database") || begins(rest, "delete from")
        };
        let starts = top_level(tokens).skip(1).filter(|at| may_run_on && is_next(at));
        let mut start = 0;
        for end in starts.chain([tokens.len()]) {
            self.statement(&tokens[start..end]);
            start = end;
        }
        self.temporary.note(tokens);
    }

    pub fn client_command(&mut self, line: &Token) {
        self.temporary = Temporary::default();
        match names::client_command(line.text) {
            ClientCommand::Shows => {}
            ClientCommand::Changes => self.changes = true,
            ClientCommand::Breaks(rule) => self.hit(rule, line, ""),
        }
        // The query in `\copy (QUERY) to FILE` goes to the server.
        if let Some(query) = line.text.strip_prefix("\\copy") {
            let tokens = Lexer::new(query, Dialect::Postgres);
            let tokens: Vec<_> = tokens.map(|token| Token { at: line.at, ..token }).collect();
            if grammar::limit_passed(&tokens).is_some() {
                return self.hit(&rules::TOO_COMPLEX, line, "it nests too deeply");
            }
            self.names(&tokens);
            self.within_brackets(&tokens);
        }
    }

    fn names(&mut self, tokens: &[Token]) {
        for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_name()) {
            if tokens.get(at + 1).is_some_and(|next| next.text == "(") {
                self.changes |= names::is_changing_function(token);
                if let Some(rule) = names::rule_for_function(token) {
                    self.hit(rule, token, token.content());
                }
            } else if names::holds_passwords(token) {
                self.hit(&rules::ROLE, token, token.content());
            }
        }
    }

    fn statement(&mut self, tokens: &[Token]) {
        let Some((verb, rest)) = tokens.split_first() else { return };
        if self.depth > DEPTH_LIMIT {
            return self.hit(&rules::TOO_COMPLEX, verb, "it nests too deeply");
        }
        self.depth += 1;
        if verb.is("explain|describe|desc") {
            self.explain(rest);
        } else if verb.is("with") {
            let main = main_statement(tokens).unwrap_or(0);
            self.within_brackets(&tokens[..main]);
            self.statement(if main > 0 { &tokens[main..] } else { rest });
        } else if verb.is("prepare")
            && let Some(at) = find(tokens, "as")
        {
            self.changes = true;
            self.statement(&tokens[at + 1..]);
        } else if !self.routine(tokens) {
            self.action(verb, rest);
            self.within_brackets(tokens);
        }
        self.depth -= 1;
    }

    /// Without ANALYZE the statement is only planned.
    fn explain(&mut self, rest: &[Token]) {
        let words = rest.iter().take_while(|token| token.is("analyze|analyse|verbose")).count();
        let (options, explained) =
            if begins(rest, "(") { group(rest) } else { rest.split_at(words) };
        if options.iter().any(|option| option.names("analyze|analyse")) {
            self.statement(explained);
        }
    }

    fn within_brackets(&mut self, tokens: &[Token]) {
        for at in top_level(tokens).filter(|&at| tokens[at].nesting() > 0) {
            let (inner, _) = group(&tokens[at..]);
            let may_change = at == 0 || tokens[at - 1].is("as|materialized|copy");
            if begins(inner, "with") && main_statement(inner).is_some()
                || begins(inner, "select")
                || may_change && begins(inner, CHANGES) && inner.get(1).is_some_and(Token::is_name)
            {
                self.statement(inner);
            } else {
                self.within_brackets(inner);
            }
        }
    }

    fn action(&mut self, verb: &Token, rest: &[Token]) {
        let word = if verb.kind == Kind::Word { verb.text.to_ascii_lowercase() } else { "".into() };
        let reads = verb.is(QUERIES) || verb.is(HARMLESS) || verb.is("(");
        self.changes |=
            !reads || rest.iter().any(|token| token.is("into|write")) || locks_rows(rest);
        let name = |tokens| take_name(skip(skip(tokens, "if exists"), "only")).0;
        let (rule, detail) = match &*word {
            _ if self.temporary.is_all_that_it_empties(&word, rest) => return,
            "select" if has(rest, "into outfile|dumpfile") => (&rules::COPY_FILE, String::new()),
            "delete" if is_unbounded(rest) => (&rules::DELETE_ALL, name(skip(rest, "from"))),
            "update" if is_unbounded(rest) => (&rules::UPDATE_ALL, name(rest)),
            "merge" => match unbounded_merge(rest) {
                Some(rule) => (rule, name(skip(rest, "into"))),
                None => return,
            },
            "truncate" => (&rules::TRUNCATE, name(skip(rest, "table"))),
            "drop" => match rule_for_drop(rest) {
                Some(rule) => {
                    (rule, name(skip(rest, "foreign|materialized").get(1..).unwrap_or(&[])))
                }
                None => return,
            },
            _ => match rule_for(&word, rest) {
                Some(rule) => (rule, String::new()),
                None if self.is_postgres || reads || is_known(verb) => return,
                None => (&rules::UNREADABLE, "no statement begins this way".into()),
            },
        };
        self.hit(rule, verb, &detail);
    }

    /// A function, procedure or rule does later what its body says.
    fn routine(&mut self, tokens: &[Token]) -> bool {
        let created = after(tokens, "create").map(|rest| skip(rest, "or replace"));
        if !created.is_some_and(|created| begins(created, "function|procedure|rule")) {
            return false;
        }
        self.changes = true;
        let language = find(tokens, "language").and_then(|at| tokens.get(at + 1));
        let is_opaque = language.is_some_and(|name| {
            !["sql", "plpgsql"].iter().any(|known| name.content().eq_ignore_ascii_case(known))
        });
        let mut body = Judge { is_postgres: true, in_routine: true, ..Judge::default() };
        if !self.in_routine {
            body.body(&tokens[1..]);
            let quoted =
                tokens.windows(2).filter(|pair| pair[0].is("as") && pair[1].kind == Kind::Text);
            for source in quoted.map(|pair| pair[1]) {
                let code = match source.text.starts_with('$') {
                    true => source.content().into(),
                    false => source.content().replace("''", "'"),
                };
                body.body(&Lexer::new(&code, Dialect::Postgres).collect::<Vec<_>>());
            }
        }
        if let Some(inner) = body.hits.first() {
            self.hit(&rules::ROUTINE, &tokens[0], &format!("its body {}", inner.rule.reason));
        } else if is_opaque || self.in_routine {
            self.hit(&rules::ROUTINE, &tokens[0], "its body cannot be read");
        }
        true
    }

    fn body(&mut self, tokens: &[Token]) {
        self.names(tokens);
        for step in tokens.split(|token| token.is(";")) {
            if grammar::limit_passed(step).is_some() {
                return self.hit(&rules::TOO_COMPLEX, &step[0], "");
            }
            let starts = |verbs| {
                let may_start = |at: usize| at == 0 || step[at - 1].is(BEFORE_A_STATEMENT);
                (0..step.len()).find(|&at| step[at].is(verbs) && may_start(at))
            };
            if let Some(at) = starts(GRAVE_VERBS) {
                self.statement(&step[at..]);
            } else if let Some(dynamic) = step.iter().find(|token| token.is("execute")) {
                self.hit(&rules::UNSEEN_CODE, dynamic, "");
            }
        }
    }
}

fn is_known(verb: &Token) -> bool {
    verb.is(OTHER_VERBS) || verb.is(CHANGES) || verb.is("create|alter|set|copy")
}

/// Where the statement after a list of `WITH` queries begins.
fn main_statement(tokens: &[Token]) -> Option<usize> {
    top_level(tokens).skip(1).find(|&at| {
        let (before, token) = (&tokens[at - 1], &tokens[at]);
        let is_verb = token.is(QUERIES) || token.is(CHANGES);
        is_verb && !before.is("with|recursive|,|set|using|by|cycle")
            || token.is("(") && before.is(")")
    })
}

fn locks_rows(query: &[Token]) -> bool {
    has(query, "for update|share|no|key")
}

fn is_unbounded(change: &[Token]) -> bool {
    let change = &change[..find(change, "returning").unwrap_or(change.len())];
    find(change, "where").is_none_or(|at| {
        let condition = &change[at + 1..];
        keeps_every_row(&condition[..find(condition, "order|limit").unwrap_or(condition.len())])
    })
}

fn unbounded_merge(merge: &[Token]) -> Option<&'static Rule> {
    let join = merge.get(find(merge, "on")? + 1..find(merge, "when")?)?;
    let rule = [("delete", &rules::DELETE_ALL), ("update", &rules::UPDATE_ALL)]
        .into_iter()
        .find(|(action, _)| has(merge, &format!("when matched then {action}")));
    rule.filter(|_| keeps_every_row(join)).map(|(_, rule)| rule)
}

fn rule_for_drop(object: &[Token]) -> Option<&'static Rule> {
    let is_rebuilt_from_source = begins(object, "index|view|function|procedure|trigger|temporary");
    if begins(object, "table|tables|schema|database|owned") {
        Some(&rules::DROP)
    } else if begins(object, "role|user|group") {
        Some(&rules::ROLE)
    } else {
        (!is_rebuilt_from_source || has(object, "cascade")).then_some(&rules::DROP_OBJECT)
    }
}

/// The rules whose findings need no detail.
fn rule_for(verb: &str, rest: &[Token]) -> Option<&'static Rule> {
    let setting = skip(rest, "session|local");
    let sets = |names| setting.first().is_some_and(|name| name.names(names));
    Some(match verb {
        "copy" if has(rest, "from|to program") => &rules::COPY_PROGRAM,
        "copy" if has(rest, "from|to stdin|stdout") => return None,
        "copy" if has(rest, "to") => &rules::COPY_FILE,
        "copy" => &rules::SERVER_FILE,
        "load" if begins(rest, "data|xml") => &rules::SERVER_FILE,
        "load" | "source" | "system" => &rules::UNSEEN_CODE,
        "prepare" if has(rest, "from") => &rules::UNSEEN_CODE,
        "execute" if begins(rest, "immediate") => &rules::UNSEEN_CODE,
        "do" => &rules::DO_BLOCK,
        "grant" | "revoke" | "reassign" => &rules::GRANT,
        "commit" | "rollback" if begins(rest, "prepared") => &rules::SERVER_CONTROL,
        "shutdown" | "kill" | "purge" => &rules::SERVER_CONTROL,
        "set" if sets("role|authorization|session_authorization|password") => &rules::ROLE,
        "set" if sets("global|persist") => &rules::ALTER_SYSTEM,
        // The server would then end strings elsewhere than this reader does.
        "set" if sets("standard_conforming_strings") && !has(rest, "on") => &rules::UNSEEN_CODE,
        "create" | "alter" if begins(rest, "role|user|group") => &rules::ROLE,
        "create" if begins(skip(rest, "or"), "replace table") => &rules::DROP,
        "create" if begins(rest, "foreign table") && names_program(rest) => &rules::COPY_PROGRAM,
        "alter" if begins(rest, "system") => &rules::ALTER_SYSTEM,
        "alter" if begins(rest, "default privileges") || has(rest, "owner to") => &rules::GRANT,
        "alter" if alter_destroys(rest) => &rules::ALTER_DESTRUCTIVE,
        _ => return None,
    })
}

/// `OPTIONS (program '…')` of file_fdw.
fn names_program(tokens: &[Token]) -> bool {
    tokens.windows(2).any(|pair| pair[0].names("program") && pair[1].kind == Kind::Text)
}

fn alter_destroys(object: &[Token]) -> bool {
    let Some(named) = after(skip(object, "foreign"), "table|type|sequence") else { return false };
    let actions = skip(take_name(skip(skip(named, "if exists"), "only")).1, "*");
    let commas = top_level(actions).filter(|&at| actions[at].is(","));
    std::iter::once(0).chain(commas.map(|at| at + 1)).any(|at| {
        let action = &actions[at..];
        let column = after(action, "alter").map(|rest| take_name(skip(rest, "column|attribute")).1);
        begins(action, "drop|disable|detach|truncate|restart|modify|change")
            || begins(action, "no force")
            || begins(action, "set unlogged")
            || column.is_some_and(|change| begins(skip(change, "set data"), "type"))
    })
}
