//! Finds the secrets in a command, in one pass over its words.
//!
//! An argument vector is read as one text with a NUL before each argument.

use std::cell::Cell;
use std::ops::Range;

use super::names::{is_among, is_secret_name};
use super::shapes;

/// A word of a command, and the options that take a password once it has been seen.
const PASSWORD_OPTIONS: &[(&str, &[&str])] = &[
    ("sshpass", &["-p"]),
    ("login", &["-p"]),
    ("mongo", &["-p"]),
    ("mongosh", &["-p"]),
    ("mongodump", &["-p"]),
    ("mongorestore", &["-p"]),
    ("redis-cli", &["-a"]),
    ("sqlcmd", &["-P"]),
    ("zip", &["-P"]),
    ("unzip", &["-P"]),
    ("ldapsearch", &["-w"]),
    ("ldapadd", &["-w"]),
    ("ldapmodify", &["-w"]),
    ("ipmitool", &["-P"]),
    ("ssh-keygen", &["-N"]),
    ("twine", &["-p"]),
    ("openssl", &["-passin", "-passout", "-k"]),
    ("secret", &["-b", "--body", "--value"]),
];
/// These take `-pPASSWORD`, while the word after a lone `-p` is something else.
const JOINED_PASSWORD: &[&str] = &["mysql", "mysqldump", "mysqladmin", "mariadb", "7z"];
/// These take `-a name:password`.
const HTTP_CLIENTS: &[&str] = &["http", "https", "xh", "xhs"];
/// These take `name/password`, as a word or after `userid=`.
const ORACLE_CLIENTS: &[&str] = &["sqlplus", "sqlldr", "expdp", "impdp", "rman", "sqlcl", "dgmgrl"];
/// These take `-U name%password`.
const SAMBA_CLIENTS: &[&str] =
    &["smbclient", "rpcclient", "smbcacls", "smbget", "smbtree", "net", "samba-tool", "winexe"];
/// The word after `login` is a token.
const LOGS_IN_BY_TOKEN: &[&str] = &["vault", "cargo"];
/// A command with one of these reads a password from its input.
const READS_PASSWORD: &[&str] = &["--password-stdin", "--with-token", "chpasswd", "sudo -S"];
/// How far past an `echo` its pipeline is followed.
const LONGEST_PIPELINE: usize = 512;
const MOST_ARGUMENTS: usize = 12;
const USER_OPTIONS: &[&str] = &["--user", "--proxy-user"];
/// Keeps the search linear, since a user's name may itself hold many `-u`.
const LONGEST_USER: usize = 512;
const SCHEMES: &[&str] = &["bearer", "basic", "token"];
/// A quoted text after one of these, or after `-c`, is a command, not one value.
const TAKES_CODE: &[&str] = &["ssh", "eval", "watch", "parallel", "--command"];

/// Where the secrets are, in order and without overlap.
pub fn secrets(text: &[u8]) -> Vec<Range<usize>> {
    let mut finder = Finder { text, ..Finder::default() };
    let (mut found, mut at) = (Vec::new(), 0);
    // A secret that lies further on, past words that may hold others.
    let mut ahead: Option<Range<usize>> = None;
    loop {
        let word = next_word(text, at);
        if let Some(secret) =
            ahead.take_if(|ahead| word.as_ref().is_none_or(|word| word.end > ahead.start))
        {
            found
                .extend(Some(secret.start.max(at)..secret.end).filter(|secret| !secret.is_empty()));
            at = at.max(secret.end);
            continue;
        }
        let Some(word) = word else { return found };
        if &text[word.clone()] == b"htpasswd" && ahead.is_none() {
            ahead = finder.last_argument(word.end);
        }
        finder.follow_quotes(at..word.start);
        at = word.end;
        let secret = by_shape(text, &word).or_else(|| finder.by_context(&word));
        finder.note(&text[word.clone()]);
        finder.note_client(&word);
        if let Some(secret) = secret.filter(|secret| !secret.is_empty()) {
            finder.follow_quotes(at..at.max(secret.end));
            at = at.max(secret.end);
            found.push(secret);
        }
    }
}

/// Those that their form gives away. In a sentence, the word after "token" or "-p" is no secret.
pub fn secrets_in_prose(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(word) = next_word(text, at) {
        at = word.end;
        if let Some(secret) = by_shape(text, &word).filter(|secret| !secret.is_empty()) {
            at = at.max(secret.end);
            found.push(secret);
        }
    }
    found
}

/// For a variable's value, where `name: value` and `name value` mean nothing.
pub fn holds_secret(text: &[u8]) -> bool {
    let mut words = std::iter::successors(next_word(text, 0), |word| next_word(text, word.end));
    words.any(|word| {
        let is_assigned = matches!(text[word.end..], [b'=', next, ..] if next > b' ');
        by_shape(text, &word).is_some() || is_assigned && is_secret_name(&text[word])
    })
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn next_word(text: &[u8], from: usize) -> Option<Range<usize>> {
    let start = from + text[from..].iter().position(is_word_byte)?;
    Some(start..skip(text, start, is_word_byte))
}

fn skip(text: &[u8], from: usize, wanted: impl Fn(&u8) -> bool) -> usize {
    from + text[from..].iter().take_while(|byte| wanted(byte)).count()
}

fn skip_blanks(text: &[u8], from: usize) -> usize {
    skip(text, from, |byte| matches!(byte, b' ' | b'\t'))
}

fn by_shape(text: &[u8], word: &Range<usize>) -> Option<Range<usize>> {
    let from = |start: usize, found: Range<usize>| start + found.start..start + found.end;
    let (name, rest) = (&text[word.clone()], &text[word.end..]);
    if let Some(rest) = rest.strip_prefix(b"://") {
        let password = shapes::url_password(rest).map(|found| from(word.end + 3, found));
        password.filter(|password| !is_variable(&text[password.clone()]))
    } else if name.ends_with(b"-----BEGIN") {
        shapes::private_key(rest).map(|found| from(word.end, found))
    } else if name.eq_ignore_ascii_case(b"bearer") && rest.starts_with(b" ") {
        let end = skip(text, word.end + 1, |byte| is_word_byte(byte) || b"+/=~".contains(byte));
        Some(word.end + 1..end).filter(|token| token.len() >= 8)
    } else if name == b"hooks.slack.com" && rest.starts_with(b"/") {
        Some(word.end + 1..skip(text, word.end, |byte| is_word_byte(byte) || *byte == b'/'))
    } else {
        shapes::is_token(name).then(|| word.clone())
    }
}

/// `$NAME` or `${NAME}` in capitals names a secret without giving it away.
fn is_variable(value: &[u8]) -> bool {
    let is_name_byte = |byte: &u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'{' | b'}');
    matches!(value, [b'$', b'A'..=b'Z' | b'{', rest @ ..] if rest.iter().all(is_name_byte))
}

#[derive(Default)]
struct Finder<'a> {
    text: &'a [u8],
    previous: &'a [u8],
    password_options: &'static [&'static str],
    joined_password: bool,
    code_follows: bool,
    /// The latest client that has a form of its own for passwords.
    client: &'a [u8],
    has_seen_copy: bool,
    /// Set once no line `\.` is left, which keeps the search for it linear.
    lacks_rows: Cell<bool>,
    /// The quote that is open at the current word.
    open_quote: Option<u8>,
}

/// Whether `word` is short options that end with `letter`, as `-su` does with `u`.
fn ends_with_option(word: &[u8], letter: u8) -> bool {
    matches!(word, [b'-', others @ .., last] if *last == letter && others.len() < 5 && others.iter().all(u8::is_ascii_alphabetic))
}

impl<'a> Finder<'a> {
    fn follow_quotes(&mut self, part: Range<usize>) {
        for (at, byte) in part.clone().zip(&self.text[part]) {
            let is_continued = self.text[..at].ends_with(b"\\");
            if self.open_quote.is_none() && b";&|\n".contains(byte) && !is_continued {
                self.client = b"";
            }
            self.open_quote = match (self.open_quote, *byte) {
                (_, 0) => None,
                (None, quote @ (b'"' | b'\'')) => Some(quote),
                (open, byte) => open.filter(|open| *open != byte),
            };
        }
    }

    fn note(&mut self, word: &'a [u8]) {
        if let Some((_, options)) = PASSWORD_OPTIONS.iter().find(|(w, _)| w.as_bytes() == word) {
            self.password_options = options;
        } else if self.password_options.iter().any(|option| word.starts_with(option.as_bytes())) {
            // In `sshpass -p X ssh -p 22`, the second is a port.
            self.password_options = &[];
        }
        self.joined_password |= is_among(word, JOINED_PASSWORD);
        self.code_follows |= is_among(word, TAKES_CODE) || ends_with_option(word, b'c');
        self.has_seen_copy |= word.eq_ignore_ascii_case(b"copy");
        self.previous = word;
    }

    fn note_client(&mut self, word: &Range<usize>) {
        let name = &self.text[word.clone()];
        let is_client = [HTTP_CLIENTS, ORACLE_CLIENTS, SAMBA_CLIENTS, &["curl"]]
            .iter()
            .any(|clients| is_among(name, clients));
        if is_client && matches!(self.text.get(word.end), Some(b' ' | b'\t' | 0)) {
            self.client = name;
        }
    }

    fn by_client(&self, word: &Range<usize>) -> Option<Range<usize>> {
        let name = &self.text[word.clone()];
        if is_among(self.client, HTTP_CLIENTS) && name.starts_with(b"-a") {
            self.password_of_user(word.start + 2, b':').or_else(|| self.next_argument(word.end))
        } else if is_among(self.client, SAMBA_CLIENTS) && name.starts_with(b"-U") {
            self.password_of_user(word.start + 2, b'%')
        } else if is_among(self.client, SAMBA_CLIENTS) && name == b"--user" {
            self.password_of_user(word.end, b'%')
        } else if is_among(self.client, ORACLE_CLIENTS) {
            let begins_word =
                self.text[..word.start].last().is_some_and(|b| b" \t\0='\"".contains(b));
            let is_login =
                begins_word && name[0] != b'.' && self.text[word.end..].starts_with(b"/");
            let value = self.value(word.end + usize::from(is_login), self.enclosure(word));
            let value = value.filter(|_| is_login)?;
            let database = self.text[value.clone()].iter().rposition(|byte| *byte == b'@');
            Some(value.start..database.map_or(value.end, |at| value.start + at))
        } else if self.client == b"curl"
            && (ends_with_option(name, b'b') || name.starts_with(b"-b"))
        {
            // With no `=` it names a file of cookies.
            let cookies = match name.ends_with(b"b") && !self.text[word.end..].starts_with(b"=") {
                true => self.next_argument(word.end),
                false => self.value(word.start + 2, self.enclosure(word)),
            };
            cookies.filter(|cookies| self.text[cookies.clone()].contains(&b'='))
        } else {
            None
        }
    }

    /// The last argument of `htpasswd -b`.
    fn last_argument(&self, from: usize) -> Option<Range<usize>> {
        let (mut at, mut last, mut is_batch) = (from, None, false);
        for _ in 0..MOST_ARGUMENTS {
            let start = skip_blanks(self.text, at);
            let is_argument = matches!(self.text.get(at), Some(b' ' | b'\t' | 0))
                && !matches!(
                    self.text[start..],
                    [] | [b'<' | b'>' | b'#', ..] | [b'1' | b'2', b'>', ..]
                );
            let is_vector = self.text.get(at) == Some(&0);
            let length = match is_vector {
                true => 1 + quoted_length(&self.text[at + 1..], &[0]),
                false => word_length(&self.text[start..]),
            };
            if !is_argument || length == 0 {
                break;
            }
            let word = &self.text[start + usize::from(is_vector)..start + length];
            is_batch |= word.starts_with(b"-") && word.contains(&b'b');
            (last, at) = (Some((start + usize::from(is_vector), is_vector)), start + length);
        }
        let (start, is_vector) = last.filter(|_| is_batch)?;
        self.value(start, is_vector.then_some(0))
    }

    /// The lines between `COPY … FROM STDIN` and `\.`, as in a here-document.
    fn rows(&self, from: usize) -> Option<Range<usize>> {
        let line = &self.text[from..self.text.len().min(from + LONGEST_PIPELINE)];
        let start = from + line.iter().position(|byte| *byte == b'\n')?;
        let rest = Some(&self.text[start..]).filter(|_| !self.lacks_rows.get())?;
        let length = rest.windows(3).position(|end| end == b"\n\\.");
        self.lacks_rows.set(length.is_none());
        Some(start + 1..start + length?)
    }

    fn by_context(&self, word: &Range<usize>) -> Option<Range<usize>> {
        let name = &self.text[word.clone()];
        let is = |option: &&str| option.as_bytes() == name;
        let is_joined = |option: &str| name.len() > 2 && name.starts_with(option.as_bytes());
        if let Some(secret) = self.by_client(word) {
            Some(secret)
        } else if self.has_seen_copy
            && is_among(name, &["stdin"])
            && is_among(self.previous, &["from"])
        {
            self.rows(word.end)
        } else if self.password_options.iter().any(is) {
            self.next_argument(word.end)
        } else if self.joined_password && name.starts_with(b"-p")
            || self.password_options.iter().any(|option| option.len() == 2 && is_joined(option))
        {
            self.value(word.start + 2, self.enclosure(word))
        } else if USER_OPTIONS.iter().any(is) || ends_with_option(name, b'u') {
            self.password_of_user(word.end, b':')
        } else if is_joined("-u") {
            self.password_of_user(word.start + 2, b':')
        } else if name.eq_ignore_ascii_case(b"by") && is_among(self.previous, &["identified"])
            || name == b"--oauth2-bearer"
        {
            self.next_argument(word.end)
        } else if name == b"login" && is_among(self.previous, LOGS_IN_BY_TOKEN) {
            self.next_argument(word.end).filter(|token| !self.text[token.start..].starts_with(b"-"))
        } else if name == b"echo" || name == b"printf" {
            self.piped_password(word.end)
        } else if self.previous == b"--from-literal" || self.is_secret_field(word) {
            self.text[word.end..].starts_with(b"=").then(|| self.value(word.end + 1, None))?
        } else if is_secret_name(name) {
            self.value_of(word)
        } else {
            None
        }
    }

    /// `;Pwd=` in a connection string, and the signature of a signed URL.
    fn is_secret_field(&self, word: &Range<usize>) -> bool {
        let name = &self.text[word.clone()];
        match self.text[..word.start].last() {
            Some(b';') => is_among(name, &["pwd"]),
            Some(b'?' | b'&') => is_among(name, &["sig", "signature", "x-amz-signature"]),
            _ => false,
        }
    }

    /// What `echo x | docker login --password-stdin` prints, unless it is code or a variable.
    fn piped_password(&self, from: usize) -> Option<Range<usize>> {
        let rest = &self.text[from..self.text.len().min(from + LONGEST_PIPELINE)];
        let pipeline = rest.split(|byte| b";&\n\0".contains(byte)).next()?;
        let (printed, reader) = pipeline.split_at(pipeline.iter().position(|byte| *byte == b'|')?);
        let has =
            |text: &[u8], part: &str| text.windows(part.len()).any(|at| at == part.as_bytes());
        let is_padding = |byte: &u8| b" \t\"'".contains(byte);
        let start = printed.iter().position(|byte| !is_padding(byte))?;
        let end = printed.iter().rposition(|byte| !is_padding(byte))? + 1;
        let is_literal = !["$(", "`", "<(", ">"].iter().any(|code| has(printed, code))
            && !is_variable(&printed[start..end]);
        (is_literal && READS_PASSWORD.iter().any(|sign| has(reader, sign)))
            .then_some(from + start..from + end)
    }

    /// `NAME=x`, `"name": "x"`, `Name: x`, `--name x`, `set name x` and SQL's `PASSWORD 'x'`.
    fn value_of(&self, word: &Range<usize>) -> Option<Range<usize>> {
        let (text, name) = (self.text, &self.text[word.clone()]);
        let after_quote = skip(text, word.end, |byte| b"\\\"']".contains(byte));
        let enclosure = self.enclosure(word).filter(|_| after_quote == word.end);
        let sign = skip(text, after_quote, u8::is_ascii_whitespace);
        match text[sign..] {
            [b'=', b'=', ..] | [b':', b':' | b'/', ..] => None,
            [b'=', ..] if sign == word.end => {
                self.value(sign + 1, enclosure.filter(|_| name[0] == b'-' || !self.code_follows))
            }
            [b'=' | b':', ..] => {
                let start = skip_blanks(text, sign + 1);
                let scheme = skip(text, start, u8::is_ascii_alphabetic);
                let has_scheme = is_among(&text[start..scheme], SCHEMES)
                    && text.get(scheme).is_some_and(|byte| *byte == b' ');
                self.value(if has_scheme { scheme + 1 } else { start }, enclosure)
            }
            _ if name[0] == b'-' || self.previous == b"set" || name == b"_authToken" => {
                self.next_argument(word.end)
            }
            [b'\'' | b'"', ..] | [b'E' | b'e', b'\'', ..] | [b'$', ..]
                if after_quote == word.end && name.eq_ignore_ascii_case(b"password") =>
            {
                self.value(sign, None)
            }
            _ => None,
        }
    }

    /// The quote or NUL that opens right before `word`, and so ends its value.
    fn enclosure(&self, word: &Range<usize>) -> Option<u8> {
        self.text[..word.start].last().copied().filter(|byte| b"'\"\0".contains(byte))
    }

    fn next_argument(&self, from: usize) -> Option<Range<usize>> {
        match self.text[from..] {
            [b' ' | 0, b'-', b'-', ..] => None,
            [0, ..] => self.value(from + 1, Some(0)),
            [b'=', ..] => self.value(from + 1, None),
            [b' ' | b'\t', ..] => {
                let is_gap = |byte: &u8| byte.is_ascii_whitespace();
                let start = skip(self.text, from, is_gap);
                let continued = self.text[start..].starts_with(b"\\\n");
                self.value(if continued { skip(self.text, start + 1, is_gap) } else { start }, None)
            }
            _ => None,
        }
    }

    /// `-u name:password`, but not the `-u 1000:1000` of a container.
    fn password_of_user(&self, from: usize, sign: u8) -> Option<Range<usize>> {
        let start = skip(self.text, from, |byte| b" =\0'\"".contains(byte));
        let near = &self.text[..self.text.len().min(start + LONGEST_USER)];
        let colon = skip(near, start, |byte| {
            is_word_byte(byte) || b"@$+\\".contains(byte) || (sign, *byte) == (b'%', b'/')
        });
        let is_id = self.text[start..colon].first().is_some_and(u8::is_ascii_digit);
        let is_pair =
            self.text[colon..].starts_with(&[sign]) && !self.text[colon..].starts_with(b"://");
        (is_pair && !is_id).then(|| self.value(colon + 1, self.enclosure(&(start..colon))))?
    }

    /// The value at `start`, without its quotes. Code in it stays visible.
    fn value(&self, start: usize, enclosure: Option<u8>) -> Option<Range<usize>> {
        let rest = &self.text[start..];
        let (opening, length) = match (enclosure, rest) {
            // In `read -p "Your password: " word` the quote closes a text, and opens no value.
            (None, [quote, b' ' | b';' | b'\n', ..]) if self.open_quote == Some(*quote) => {
                return None;
            }
            (Some(closing), _) => (0, quoted_length(rest, &[closing])),
            (None, [b'$', b'$', inner @ ..]) => (2, quoted_length(inner, b"$$")),
            (None, [b'\\', b'"' | b'\'', inner @ ..]) => (2, quoted_length(inner, &rest[..2])),
            (None, _) => {
                let word = &rest[..word_length(rest)];
                match word {
                    [open @ (b'"' | b'\''), inner @ .., close] if open == close => (1, inner.len()),
                    _ => (0, word.len()),
                }
            }
        };
        let value = start + opening..start + opening + length;
        let shown = &self.text[value.clone()];
        (shown != b"\"" && !is_variable(shown)).then_some(value)
    }
}

fn starts_code(text: &[u8]) -> bool {
    text.starts_with(b"$(")
}

fn quoted_length(text: &[u8], closing: &[u8]) -> usize {
    let mut at = 0;
    while at < text.len() && text[at] != 0 && !text[at..].starts_with(closing) {
        match closing {
            b"\"" if starts_code(&text[at..]) => break,
            b"\"" if text[at] == b'\\' && text.get(at + 1).is_some_and(|next| *next != 0) => {
                at += 2
            }
            _ => at += 1,
        }
    }
    at
}

/// The length of a shell word. A quote that ends the word closes one that was opened before it.
fn word_length(text: &[u8]) -> usize {
    let ends_word = |at: usize| text.get(at).is_none_or(|byte| b" \t\r\n\0;&|)`".contains(byte));
    let mut at = 0;
    while !ends_word(at) && !starts_code(&text[at..]) {
        match text[at] {
            b'"' | b'\'' if at > 0 && ends_word(at + 1) => break,
            quote @ (b'"' | b'\'') => {
                at += 1 + quoted_length(&text[at + 1..], &[quote]);
                if text.get(at) != Some(&quote) {
                    break;
                }
                at += 1;
                if text.get(at).is_some_and(|byte| b",}]".contains(byte)) {
                    break;
                }
            }
            b'\\' if text.get(at + 1).is_some_and(|next| *next != 0) => at += 2,
            _ => at += 1,
        }
    }
    at
}
