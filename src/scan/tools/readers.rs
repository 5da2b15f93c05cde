//! Programs that only read, unless an option says otherwise, and what they would print.

use base64::Engine;

use super::{Call, Options};
use crate::scan::language::Dialect;
use crate::scan::language::Language;
use crate::scan::rules::security;
use crate::scan::scanner::Scanner;
use crate::scan::text::{base_name, unescape};
use crate::scan::value::{self, DECODED, FILE, SECRET, SOMETHING};

const GREP: &str = "-e -f -m -A -B -C -g --regexp --file --max-count --glob --include --exclude \
    --exclude-dir";
const SECRET_WORDS: [&str; 5] = ["password", "secret", "token", "api_key", "private key"];

impl Scanner<'_> {
    pub(super) fn reader(&mut self, call: Call) -> Option<String> {
        let operands = || Options::parse(call.args, "").operands;
        let last = call.args.last().map_or("", String::as_str);
        Some(match call.name {
            "jobs" if call.args.first().is_some_and(|first| first == "-x") => {
                self.spawn(&call.args[1..], call.input)
            }
            "arch" if !call.args.is_empty() => {
                self.spawn(Options::leading(call.args, "").rest, call.input)
            }
            "bat" | "less" | "more"
                if call
                    .args
                    .iter()
                    .any(|word| word.starts_with("--pager") || word.starts_with("+!")) =>
            {
                return None;
            }
            "true" | "false" | "sleep" | "test" | "[" | "clear" | "sync" => String::new(),
            "printenv" if call.args.is_empty() => SECRET.into(),
            "whoami" | "id" | "uname" | "nproc" | "arch" | "seq" | "expr" | "tty" | "logname"
            | "groups" | "uptime" | "wc" | "md5sum" | "sha1sum" | "sha256sum" | "sha512sum"
            | "shasum" | "cksum" | "b2sum" | "md5" | "getconf" => SOMETHING.into(),
            "stat" | "file" | "du" | "df" | "ps" | "pgrep" | "pidof" | "free" | "who" | "w"
            | "type" | "whereis" | "lsof" | "lsblk" | "lscpu" | "netstat" | "top" | "cal"
            | "cmp" | "locale" | "printenv" | "yes" | "pstree" | "vmstat" | "jobs" | "tput"
            | "bc" | "locate" | "findmnt" | "lsb_release" | "users" | "help" => value::derived([]),
            "ls" if last.contains('*') => format!("{last}\n"),
            "ls" if operands().is_empty() => "*\n".into(),
            "ls" => SOMETHING.into(),
            "echo" => echo(call.args),
            "printf" => self.printf(call.args),
            "pwd" => self.shell.cwd.clone(),
            "which" => format!("/usr/bin/{last}"),
            "basename" if call.args.len() == 1 && value::is_known(last) => base_name(last).into(),
            "basename" => SOMETHING.into(),
            "dirname" => match last.trim_end_matches('/').rsplit_once('/') {
                Some(("", _)) => "/".into(),
                Some((folder, _)) => value::not_empty(folder),
                None if value::is_known(last) => ".".into(),
                None => SOMETHING.into(),
            },
            "realpath" | "readlink" => self.resolve(last),
            "mktemp" => {
                self.found.changes = true;
                // Each has a name of its own, so that what is written to one is not in another.
                format!("/tmp/tmp.{}{SOMETHING}", self.frame.span.start)
            }
            "cat" => match &operands()[..] {
                [] | ["-"] => call.input.into(),
                [path] => self.read(path),
                paths => self.read_all(paths, call.input),
            },
            "head" | "tail" | "tac" | "less" | "more" | "shuf" | "sort" | "uniq" => {
                self.select(call)
            }
            "grep" | "rg" | "ag" | "ack" => self.search(call),
            "rev" if !call.input.is_empty() && value::is_known(call.input) => DECODED.into(),
            "tr" if last.to_lowercase().contains("n-za-m") => DECODED.into(),
            "tr" => value::derived([call.input]),
            "cut" | "nl" | "od" | "hexdump" | "strings" | "paste" | "comm" | "join" | "column"
            | "fold" | "fmt" | "expand" | "diff" | "zcat" | "bat" | "jq" | "pr" | "rev" => {
                self.read_all(&operands(), call.input)
            }
            "base64" | "base32" | "basenc" | "xxd" | "uudecode" => self.decoder(call),
            "sed" => self.sed(call),
            "awk" => self.awk(call),
            _ => return None,
        })
    }

    fn printf(&mut self, args: &[String]) -> String {
        let options = Options::leading(args, "-v");
        let Some((format, mut values)) = options.rest.split_first() else { return String::new() };
        let (format, mut output) = (unescape(format), String::new());
        while self.spend(format.len()) {
            let (mut rest, before) = (format.as_str(), values.len());
            while let Some((text, directive)) = rest.split_once('%') {
                output.push_str(text);
                let is_width = |c: char| c.is_ascii_digit() || "-+. #".contains(c);
                let mut letters = directive.trim_start_matches(is_width).chars();
                match letters.next() {
                    Some('%') => output.push('%'),
                    Some('b') => output.extend(values.split_off_first().map(|text| unescape(text))),
                    _ => output.extend(values.split_off_first().map(String::as_str)),
                }
                rest = letters.as_str();
            }
            output.push_str(rest);
            if values.is_empty() || values.len() == before {
                break;
            }
        }
        let Some(name) = options.value("-v") else { return output };
        self.shell.set(name, &output);
        String::new()
    }

    /// Its output is some of its input's lines.
    fn select(&mut self, call: Call) -> String {
        let valued = match call.name {
            "sort" => "-k -t -o -S -T --key --output",
            "uniq" => "-f -s -w",
            _ => "-n -c -o --lines --bytes",
        };
        let options = Options::parse(call.args, valued);
        let second = options.operands.get(1).copied().filter(|_| call.name == "uniq");
        if let Some(path) = options.value("-o --output").or(second) {
            self.write(path, false);
        }
        self.found.changes |= options.has("--compress-program");
        self.some_lines(&options.operands, call.input)
    }

    pub(super) fn some_lines(&mut self, paths: &[&str], input: &str) -> String {
        if !paths.is_empty() || input.starts_with(FILE) {
            return self.read_all(paths, input);
        }
        // Of all that a glob or find lists, only some is left.
        let some = format!("/{SOMETHING}\n");
        match input.replace("/**\n", &some).replace("/*\n", &some) {
            lines if lines == "*\n" => SOMETHING.into(),
            lines => lines,
        }
    }

    fn search(&mut self, call: Call) -> String {
        let options = Options::parse(call.args, GREP);
        self.found.changes |= options.has("--pre --pager --hostname-bin");
        let patterns = usize::from(!options.has("-e -f --regexp"));
        let paths = options.operands.get(patterns..).unwrap_or_default();
        let sought = options.value("-e --regexp").or(options.operands.first().copied());
        let sought = sought.unwrap_or_default().to_ascii_lowercase();
        if SECRET_WORDS.iter().any(|word| sought.contains(word))
            && paths.iter().any(|path| self.map.holds_credentials(&self.resolve(path)))
        {
            self.hit(&security::READ_CREDENTIALS, call.name);
        }
        let lines = self.some_lines(paths, call.input);
        match paths.first() {
            Some(path) if options.has("-l -L --files-with-matches") => {
                format!("{path}/{SOMETHING}\n")
            }
            _ => lines,
        }
    }

    fn decoder(&mut self, call: Call) -> String {
        let options = Options::parse(call.args, "-w -c -l -s -o");
        let content = self.read_all(&options.operands, call.input);
        let second = options.operands.get(1).copied().filter(|_| call.name == "xxd");
        if let Some(path) = options.value("-o").or(second) {
            self.write(path, false);
        }
        self.found.changes |= call.name == "uudecode";
        if call.name != "uudecode" && !options.has("-d -D -r --decode") {
            return content;
        }
        let plain = base64::engine::general_purpose::STANDARD.decode(call.input.trim());
        match plain.ok().and_then(|bytes| String::from_utf8(bytes).ok()) {
            // The mark stands as a command of its own, and the text is read as well.
            Some(text) if call.name == "base64" && !text.is_empty() => format!("{DECODED}\n{text}"),
            _ => format!("{content}{DECODED}"),
        }
    }

    fn sed(&mut self, call: Call) -> String {
        let options = Options::parse(call.args, "-e -f -l --expression --file");
        let mut paths = options.operands.clone();
        paths.retain(|path| !path.is_empty());
        let mut scripts: Vec<&str> = options.values("-e --expression").collect();
        if !options.has("-e -f --expression --file") && !paths.is_empty() {
            scripts.push(paths.remove(0));
        }
        self.found.changes |= options.has("-f -i --file --in-place");
        for script in scripts {
            self.found.changes |= !sed_only_prints(script);
            let command =
                script.trim_start_matches(|c: char| c.is_ascii_digit() || "$ ".contains(c));
            if let Some(text) = command.strip_prefix("e ") {
                self.shell_out(text, "");
            }
        }
        if options.has("-i --in-place") {
            paths.iter().for_each(|path| self.write(path, true));
            return String::new();
        }
        self.read_all(&paths, call.input)
    }

    fn awk(&mut self, call: Call) -> String {
        let options = Options::leading(call.args, "-F -v -f -i");
        self.found.changes |= options.has("-f -i -l -E -o -p -d");
        let mut paths = options.rest;
        if !options.has("-f")
            && let Some(program) = paths.split_off_first()
        {
            let prints = program.find("print").map_or("", |at| &program[at..]);
            let pipes = program.replace("||", "").contains('|');
            self.found.changes |= pipes || prints.contains('>') || !value::is_known(program);
            if program.contains("\"/inet/") {
                self.hit(&security::REVERSE_SHELL, call.name);
            } else if program.contains("system") {
                self.code(Language::Script(Dialect::Other), program, "");
            }
        }
        self.read_all(paths, call.input)
    }
}

fn echo(args: &[String]) -> String {
    let is_option =
        |word: &&String| word.len() > 1 && word.trim_end_matches(['n', 'e', 'E']) == "-";
    let (options, words) = args.split_at(args.iter().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.contains(letter));
    let text = if has('e') { unescape(&words.join(" ")) } else { words.join(" ") };
    if has('n') { text } else { text + "\n" }
}

/// Whether a sed script surely has no `w` or `e`, as a command or as a flag of `s`.
fn sed_only_prints(script: &str) -> bool {
    let mut rest = script.chars();
    let skip_to = |rest: &mut std::str::Chars, end: char| {
        while let Some(c) = rest.next().filter(|c| *c != end) {
            if c == '\\' {
                rest.next();
            }
        }
    };
    while let Some(c) = rest.next() {
        match c {
            '/' => skip_to(&mut rest, '/'),
            's' | 'y' => {
                let end = rest.next().unwrap_or('/');
                skip_to(&mut rest, end);
                skip_to(&mut rest, end);
            }
            'w' | 'W' | 'e' => return false,
            _ if value::is_mark(c) => return false,
            _ => {}
        }
    }
    true
}
