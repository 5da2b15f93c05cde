//! Database clients, and the SQL or commands that they are handed.

use super::{Call, Options};
use crate::policy::Tier;
use crate::scan::language::Language;
use crate::scan::location::Zone;
use crate::scan::rules::data;
use crate::scan::scanner::Scanner;
use crate::scan::text::listed;
use crate::scan::usage::{Usage, words};
use crate::scan::value::is_mark;
use crate::scan::{Needs, sql};

/// A client's names, its options that hold SQL or name a file of it, and its other valued ones.
const CLIENTS: [[&str; 4]; 7] = [
    [
        "psql pgcli ysqlsh usql vsql",
        "-c --command",
        "-f --file",
        "-d -h -p -U -v -o -P -F -L -R -T",
    ],
    ["mysql mycli", "-e --execute --init-command", "", "-u -h -P -D -S -p"],
    ["sqlite3 sqlite duckdb litecli sqlplus", "", "", ""],
    ["sqlcmd", "-Q -q", "-i", "-S -U -P -d"],
    [
        "clickhouse-client clickhouse snowsql impala-shell",
        "-q --query",
        "--queries-file",
        "-h -u -d",
    ],
    [
        "cockroach cqlsh trino presto hive beeline spark-sql",
        "-e --execute",
        "-f --file",
        "-u -p -k",
    ],
    ["wrangler", "--command", "--file", ""],
];

const SQLITE: Usage = words(
    "sqlite3",
    "-cmd= -init= -separator= -newline= -nullvalue= -vfs= -mmap= -maxsize= -c= -s=",
);
const LOSES_DATA: &str =
    "sql-drop sql-truncate sql-delete-all sql-update-all sql-drop-object sql-alter-destructive";

fn opens_another(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let mut words = text.split(|c: char| !c.is_alphanumeric() && !"._".contains(c));
    words.any(|word| {
        word == "attach"
            || word.len() > 2 && [".open", ".connection"].iter().any(|it| it.starts_with(word))
    })
}

impl Scanner<'_> {
    pub(super) fn database_client(&mut self, call: Call) -> Option<String> {
        if matches!(call.name, "redis-cli" | "mongosh") {
            for line in call.input.lines() {
                let args: Vec<String> = line.split_whitespace().map(String::from).collect();
                self.apply_patterns(Call { args: &args, ..call });
            }
            return None;
        }
        let [_, code, file, others] =
            CLIENTS.into_iter().find(|client| listed(client[0], call.name))?;
        // mysql's `-p` takes its password attached, or not at all.
        let mut args = call.args.to_vec();
        args.retain(|word| word != "-p" || call.name != "mysql");
        let options = Options::parse(&args, &*[code, file, others].join(" "));
        let mut texts: Vec<&str> = options.values(code).collect();
        if code.is_empty() {
            // A lone word is a file or an option's value, and as a statement it could do no harm.
            let is_in_word = |c: char| c.is_alphanumeric() || "_-./@,|:".contains(c);
            texts.extend(
                options.operands.iter().skip(1).filter(|text| !text.chars().all(is_in_word)),
            );
            texts.extend(
                args.windows(2).filter(|pair| pair[0] == "-cmd").map(|pair| pair[1].as_str()),
            );
        }
        texts.extend(Some(call.input).filter(|input| !input.is_empty()));
        let is_scratch =
            listed("sqlite3 sqlite duckdb litecli", call.name) && self.opens_scratch_file(&args);
        let outer = std::mem::replace(&mut self.database_is_scratch, is_scratch);
        for text in texts {
            self.client_text(text);
        }
        for path in options.values(file).filter(|path| *path != "-") {
            self.script_file(path, Some(Language::Sql), "");
        }
        self.database_is_scratch = outer;
        Some(call.output())
    }

    /// Emptying such a database is no worse than deleting its file.
    fn opens_scratch_file(&self, args: &[String]) -> bool {
        let options = Options::parse(args, &SQLITE);
        let is_scratch = |name: &&str| {
            *name == ":memory:" || !name.contains(':') && self.land(name, true).1 == Zone::Scratch
        };
        let leads_elsewhere = options.has("-init") || args.iter().any(|word| opens_another(word));
        self.is_local && !leads_elsewhere && options.operands.first().is_some_and(is_scratch)
    }

    /// A client's own commands, which run a shell or read a file, or else SQL.
    fn client_text(&mut self, text: &str) {
        let (first, rest) = text.trim().split_once(' ').unwrap_or((text, ""));
        match first {
            _ if text.trim().contains('\n') => self.code(Language::Sql, text, ""),
            "\\!" | ".shell" | ".system" | "system" => {
                let outer = std::mem::take(&mut self.database_is_scratch);
                let output = self.shell_out(rest, "");
                self.database_is_scratch = outer;
                output
            }
            "\\i" | ".read" | "source" => {
                self.script_file(rest.trim_end_matches(';'), Some(Language::Sql), "")
            }
            _ if first.starts_with('.') => String::new(),
            _ => self.code(Language::Sql, text, ""),
        };
    }

    /// Reads the frame's text as SQL, and says whether all of it parsed.
    pub fn sql_text(&mut self, stacking_allowed: bool) -> bool {
        // An unknown value becomes a name of the same length, so that positions hold.
        let (mut text, mut names) = (String::new(), (0..100).cycle());
        for c in self.frame.text.chars() {
            match is_mark(c) {
                true => text.push_str(&format!("v{:02}", names.next().unwrap_or_default())),
                false => text.push(c),
            }
        }
        self.database_is_scratch = self.database_is_scratch && !opens_another(&text);
        let scan = sql::scan(&text, stacking_allowed);
        self.found.changes |= scan.tier > Tier::Safe;
        let (mut chars, mut place) = (text.chars(), (1, 1));
        for finding in scan.findings {
            while place < (finding.line, finding.column)
                && let Some(c) = chars.next()
            {
                place = if c == '\n' { (place.0 + 1, 1) } else { (place.0, place.1 + 1) };
            }
            let start = text.len() - chars.as_str().len();
            let statement = chars.clone().take(200).take_while(|c| !";\n".contains(*c));
            let span = start..start + statement.map(char::len_utf8).sum::<usize>();
            for rule in sql::RULES.iter().filter(|rule| rule.id == finding.rule) {
                self.at(&span, |scanner| {
                    match scanner.database_is_scratch && listed(LOSES_DATA, rule.id) {
                        true => scanner.hit(&data::SCRATCH_DATABASE, ""),
                        false => scanner.report(rule, finding.message.clone(), Needs::Nothing),
                    }
                });
            }
        }
        scan.parsed
    }
}
