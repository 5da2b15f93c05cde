//! libpq's texts: connection strings, the service file and the password file.
//!
//! No error quotes its input, any part of which may be a misplaced password.

use anyhow::{Context, Result, bail, ensure};

pub type Pairs = Vec<(String, String)>;

/// A URL, `key=value` pairs, or a database's name.
pub fn parse(text: &str) -> Result<Pairs> {
    let text = text.trim();
    match text.split_once("://").filter(|(scheme, _)| !scheme.contains('=')) {
        Some(("postgres" | "postgresql", rest)) => url(rest),
        Some(_) => bail!("a URL must begin with postgres:// or postgresql://"),
        None if text.contains('=') => keywords(text),
        None if text.contains([':', '@']) => bail!("a URL must begin with postgres://"),
        None => Ok(vec![("dbname".into(), text.into())]),
    }
}

fn url(text: &str) -> Result<Pairs> {
    // As in libpq, the login ends at the first `@`, unless a `/` comes before it.
    let (login, text) =
        text.split_once('@').filter(|(login, _)| !login.contains('/')).unwrap_or(("", text));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (text, query) = text.split_once('?').unwrap_or((text, ""));
    let (servers, database) = text.split_once('/').unwrap_or((text, ""));
    // libpq would look the rest of such a password up as a host, and print it.
    ensure!(
        !servers.contains('@') && (password.is_empty() || !database.contains('@')),
        "write an `@` in the URL as %40, except the one before the host"
    );
    let (hosts, ports): (Vec<_>, Vec<_>) = (servers.split(','))
        .map(|server| match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((address, port)) => (address, port.trim_start_matches(':')),
            None => server.split_once(':').unwrap_or((server, "")),
        })
        .unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut pairs = vec![("user", user), ("password", password), ("dbname", database)];
    pairs.extend([("host", &*hosts), ("port", &*ports)]);
    pairs.retain(|(_, value)| !value.is_empty());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        pairs.push(match parameter.split_once('=') {
            Some(("ssl", "true")) => ("sslmode", "require"),
            pair => pair.context("a parameter has no `=`")?,
        });
    }
    pairs.into_iter().map(|(key, value)| Ok((decode(key)?, decode(value)?))).collect()
}

fn decode(text: &str) -> Result<String> {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let digits = part.get(..2).filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()));
        bytes.push(u8::from_str_radix(digits.context("write a `%` in the URL as %25")?, 16)?);
        bytes.extend(&part.as_bytes()[2..]);
    }
    String::from_utf8(bytes).ok().context("a percent escape in the URL is not UTF-8")
}

fn keywords(mut text: &str) -> Result<Pairs> {
    const FORM: &str = "write key=value, and put a value that has spaces in single quotes";
    let mut pairs = Pairs::new();
    while !text.is_empty() {
        let (key, rest) = text.split_once('=').context(FORM)?;
        ensure!(!key.trim().contains(char::is_whitespace), FORM);
        let rest = rest.trim_start();
        let is_quoted = rest.starts_with('\'');
        let (mut characters, mut value) = (rest[usize::from(is_quoted)..].chars(), String::new());
        loop {
            match characters.next() {
                Some('\\') => value.extend(characters.next()),
                Some('\'') if is_quoted => break,
                Some(c) if is_quoted || !c.is_whitespace() => value.push(c),
                None if is_quoted => bail!("a quote is not closed"),
                _ => break,
            }
        }
        pairs.push((key.trim().into(), value));
        text = characters.as_str().trim_start();
    }
    Ok(pairs)
}

/// The pairs under `[name]` in a service file.
pub fn service(file: &str, name: &str) -> Result<Option<Pairs>> {
    let lines = file.lines().map(str::trim);
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let heading = format!("[{name}]");
    if !lines.any(|line| line.starts_with(&heading)) {
        return Ok(None);
    }
    let pair = |line: &str| {
        let (key, value) = line.split_once('=').context("a line of the service has no `=`")?;
        ensure!(key.trim() != "service", "a service cannot name another");
        Ok((key.trim().into(), value.trim().into()))
    };
    lines.take_while(|line| !line.starts_with('[')).map(pair).collect::<Result<_>>().map(Some)
}

/// The password on the first line of a password file that matches host, port, database and user.
pub fn password(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut characters = line.chars();
        let mut field = || {
            let is_any = characters.as_str().starts_with("*:");
            let mut field = String::new();
            while let Some(c) = characters.next().filter(|c| *c != ':') {
                field.push(if c == '\\' { characters.next().unwrap_or(c) } else { c });
            }
            (is_any, field)
        };
        let matches = wanted.iter().all(|wanted| {
            let (is_any, found) = field();
            is_any || found == *wanted
        });
        matches.then(|| field().1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        let pairs = parse(text).unwrap();
        pairs.iter().map(|(key, value)| format!("{key}={value}|")).collect()
    }

    #[test]
    fn each_form_gives_its_pairs() {
        assert_eq!(read("app"), "dbname=app|");
        assert_eq!(read("postgresql://"), "");
        assert_eq!(read("postgres://h/a@b"), "dbname=a@b|host=h|");
        assert_eq!(read("postgres://%2Frun%2Fpg/a?port=1"), "dbname=a|host=/run/pg|port=1|");
        assert_eq!(read("postgres://u:p?s@[::1]:1,b"), "user=u|password=p?s|host=::1,b|port=1,|");
        assert_eq!(
            read(r"host = h password='a \'b://' user=a\ b"),
            "host=h|password=a 'b://|user=a b|"
        );
    }

    #[test]
    fn an_error_never_quotes_the_input() {
        for text in [
            "mysql://u:hunter2@h",
            "u:hunter2@h",
            "postgres://u:a@hunter2@h",
            "postgres://u:a@b/hunter2@h",
            "postgres://u:%hunter2@h",
            "password=a hunter2",
            "password='hunter2",
        ] {
            assert!(!format!("{:#}", parse(text).unwrap_err()).contains("hunter2"));
        }
    }

    #[test]
    fn the_first_matching_line_gives_the_password() {
        let file = "#*:*:*:*:comment\r\nh:1:d:other:no\r\nh:*:\\*:u:star\r\nh:*:*:u:a\\:b\\\\\r\n*:*:*:*:last";
        assert_eq!(password(file, ["h", "1", "d", "u"]).unwrap(), r"a:b\");
        assert_eq!(password(file, ["x", "1", "d", "u"]).unwrap(), "last");
    }
}
