//! The settings files of tools, without their credentials.

/// A setting whose name holds one of these is left out.
const SECRET_WORDS: &[&str] =
    &["token", "password", "passphrase", "secret", "auth", "credential", "key"];
/// Maven's elements that are about logging in.
const MAVEN_LOGINS: &[&str] = &["servers", "proxies"];

#[derive(Clone, Copy)]
pub enum Format {
    /// `name = value`, `name value` or `name: value`, with sections or indented blocks.
    Lines,
    Toml,
    Maven,
    /// It holds no setting that could be secret.
    Plain,
}

/// With `keeps_urls`, a URL loses only its login. A package manager that lost its index would fetch
/// from the public one, where a stranger may hold the name of a private package.
pub fn without_secrets(text: &str, format: Format, keeps_urls: bool) -> Option<String> {
    // A proxy is of no use without its login, and would outrank the one in the variables.
    let strip = |line: &str| {
        let name = line.split("://").next().unwrap_or_default().to_lowercase();
        let is_proxy = name.contains("proxy") && !name.contains("goproxy");
        if is_proxy { line.into() } else { without_logins(line) }
    };
    let stripped = keeps_urls.then(|| text.split_inclusive('\n').map(strip).collect::<String>());
    let text = stripped.as_deref().unwrap_or(text);
    match format {
        Format::Lines => Some(strip_lines(text)),
        Format::Toml => text.parse().ok().map(|mut table| {
            strip_table(&mut table);
            table.to_string()
        }),
        Format::Maven => strip_maven(text),
        Format::Plain => Some(text.into()),
    }
}

/// For a value that may be a command line.
pub fn holds_secret(text: &str) -> bool {
    let is_web_command = ["curl", "wget", "http", "login"].iter().any(|word| text.contains(word));
    crate::secrets::is_secret_variable("".as_ref(), text.trim().as_ref())
        || without_logins(text) != text
        || ((is_web_command || text.contains("--pass") || text.contains("--token"))
            && crate::secrets::redact(text) != text)
}

/// A token may stand where the user's name does.
fn without_logins(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_web = result.ends_with("http") || result.ends_with("https");
        let authority = piece.split(|c: char| c == '/' || c.is_whitespace()).next();
        let login = authority.and_then(|authority| authority.rfind('@')).filter(|_| is_web);
        result.push_str("://");
        result.push_str(&piece[login.map_or(0, |at| at + 1)..]);
    }
    result
}

fn is_secret(name: &str, value: &str) -> bool {
    let lower = name.to_lowercase().replace("author", "");
    SECRET_WORDS.iter().any(|word| lower.contains(word))
        || name.to_lowercase().contains("authorization")
        || crate::secrets::is_secret_variable(name.trim().as_ref(), "x".as_ref())
        || holds_secret(value)
        // conda puts its token in the path.
        || (value.contains("://") && value.contains("/t/"))
}

fn strip_table(table: &mut toml::Table) {
    table.retain(|name, value| match value {
        _ if is_secret(name, "") => false,
        other => strip_value(other),
    });
}

/// False if nothing of it is to be kept.
fn strip_value(value: &mut toml::Value) -> bool {
    match value {
        toml::Value::Table(inner) => strip_table(inner),
        toml::Value::Array(items) if items.iter().all(toml::Value::is_table) => {
            items.retain_mut(strip_value);
        }
        toml::Value::String(text) => return !is_secret("", text),
        other => return !is_secret("", &other.to_string()),
    }
    true
}

/// What is indented under a dropped line goes with it, as does the rest of a dropped section.
fn strip_lines(text: &str) -> String {
    let (mut dropped_indent, mut in_dropped_section, mut goes_on) = (None, false, false);
    let is_kept = |line: &&str| {
        let setting = line.trim_start();
        if setting.is_empty() || setting.starts_with(['#', ';']) {
            return false;
        }
        let indent = line.len() - setting.len();
        if setting.starts_with('[') {
            in_dropped_section = is_secret(setting, "");
        }
        let name = match setting.split_once('=') {
            Some((name, _)) => name,
            None => {
                setting.split_whitespace().next().filter(|word| !word.contains("://")).unwrap_or("")
            }
        };
        let is_under = goes_on || dropped_indent.is_some_and(|above| indent > above);
        let is_dropped = is_under || in_dropped_section || is_secret(name, setting);
        if !is_under {
            dropped_indent = is_dropped.then_some(indent);
        }
        goes_on = is_dropped && setting.trim_end().ends_with('\\');
        !is_dropped
    };
    text.split_inclusive('\n').filter(is_kept).collect()
}

fn strip_maven(text: &str) -> Option<String> {
    let mut text = cut(text, "<!--", "-->")?;
    for name in MAVEN_LOGINS {
        text = cut(
            &text.replace(&format!("<{name}/>"), ""),
            &format!("<{name}"),
            &format!("</{name}>"),
        )?;
    }
    // Each piece is a tag, and the text up to the next.
    let mut pieces = text.split('<');
    let mut kept = pieces.next()?.to_owned();
    for piece in pieces {
        let (tag, value) = piece.split_once('>')?;
        let name = tag.split_whitespace().next()?;
        if name.starts_with('!') {
            return None;
        }
        kept.push_str(&format!("<{tag}>{}", if is_secret(name, value) { "" } else { value }));
    }
    Some(kept)
}

/// `text` without each stretch from `start` to `end`. `None` if one is left open.
fn cut(mut text: &str, start: &str, end: &str) -> Option<String> {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once(start) {
        kept.push_str(before);
        text = rest.split_once(end)?.1;
    }
    Some(kept + text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_left_out_and_the_rest_stays() {
        for (format, text, expected) in [
            (
                Format::Lines,
                "init-author-name=A\n//r.test/:_authToken=abc\nregistry=https://u:pw@r.test/\n",
                "init-author-name=A\nregistry=https://r.test/\n",
            ),
            (
                Format::Lines,
                "npmScopes:\n  a:\n    npmAuthToken: >\n      abc\n    b: 1\nenableScripts: false\n",
                "npmScopes:\n  a:\n    b: 1\nenableScripts: false\n",
            ),
            (
                Format::Lines,
                "[auth]\nx.username = me\n[ui]\nusername = A\n",
                "[ui]\nusername = A\n",
            ),
            (Format::Lines, "store.pass=a\\\nbc\n\"_auth\" \"abc\"\nx=1\n", "x=1\n"),
            (
                Format::Lines,
                "proxy=http://u:pw@p.test\nGOPROXY=http://u:pw@p.test",
                "GOPROXY=http://p.test",
            ),
            (Format::Lines, "channels:\n  - https://c.test/t/abc/x\n", "channels:\n"),
            (
                Format::Toml,
                "[[index]]\nurl = 'https://abc@r.test'\npassword = 'abc'",
                "[[index]]\nurl = \"https://r.test\"\n",
            ),
            (
                Format::Maven,
                "<s><!-- abc --><servers><a>abc</a></servers><gpg.passphrase>abc</gpg.passphrase></s>",
                "<s><gpg.passphrase></gpg.passphrase></s>",
            ),
        ] {
            assert_eq!(without_secrets(text, format, true).unwrap(), expected);
        }
        assert_eq!(without_secrets("a=http://u:pw@p.test\n", Format::Lines, false).unwrap(), "");
    }
}
