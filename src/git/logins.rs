//! The logins in a repository's config, and that config without them. Pure.

use std::ops::Range;

use super::config::{self, Config, Entry, Section};

/// Hosts take a token in place of a user's name, and a name that people choose is shorter.
pub const SHORTEST_TOKEN: usize = 20;
const SCHEMES: [&str; 7] = ["http", "https", "ftp", "ftps", "socks5", "socks5h", "imaps"];

/// It has no `Debug`, so that it cannot end up in a message.
pub struct Login {
    /// git sends it to the URLs that start with this one, or with `None` to every URL.
    pub url: Option<String>,
    pub proof: Proof,
}

pub enum Proof {
    /// `USER[:PASSWORD]`, escaped as in a URL.
    UserInfo(String),
    /// `Name: value`
    Header(String),
}

/// Those that git would send to an HTTP server, in the order of the text.
pub fn find(text: &[u8]) -> Vec<Login> {
    let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut logins = Vec::new();
    for (section, entry) in Config::parse(text).entries() {
        let url = match (&*section.name, &*entry.name) {
            ("http", "extraheader") if !entry.text().is_empty() => {
                let url = section.subsection.as_deref().map(|url| string(&without_user_info(url)));
                logins.push(Login { url, proof: Proof::Header(string(entry.text())) });
                continue;
            }
            ("url", "insteadof" | "pushinsteadof") => section.subsection.as_deref(),
            (_, "url" | "pushurl" | "lfsurl" | "lfspushurl" | "remote" | "pushremote") => {
                entry.value.as_deref()
            }
            _ => None,
        };
        if let Some(url) = url
            && let Some(info) = user_infos(url).first()
        {
            let proof = Proof::UserInfo(string(&url[info.start..info.end - 1]));
            logins.push(Login { url: Some(string(&without_user_info(url))), proof });
        }
    }
    logins
}

pub fn holds_any(text: &[u8]) -> bool {
    leave_out(text) != text
}

/// `text` with no login in its keys, values or comments. All else stays byte for byte.
pub fn leave_out(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut copied = 0;
    let mut replace = |span: &Range<usize>, new: &[u8]| {
        // Only blanks, comments and lines that git cannot read lie between the spans.
        out.extend(without_user_info(&text[copied..span.start]));
        out.extend(new);
        copied = span.end;
    };
    for section in &Config::parse(text).sections {
        if let Some(old) = &section.subsection
            && !user_infos(old).is_empty()
        {
            let header = config::header(&section.name, Some(&without_user_info(old)));
            replace(&section.span, header.trim_ascii_end());
        } else {
            replace(&section.span, &text[section.span.clone()]);
        }
        for entry in &section.entries {
            match harmless_value(section, entry) {
                None => replace(&entry.span, b"\n"),
                Some(value) if value == entry.text() => {
                    replace(&entry.span, &harmless_spelling(section, &text[entry.span.clone()]));
                }
                Some(value) => {
                    let line = config::line(&entry.name, Some(&value));
                    replace(&entry.span, line.trim_ascii_start());
                }
            }
        }
    }
    out.extend(without_user_info(&text[copied..]));
    out
}

/// `None` if the whole entry is a login.
fn harmless_value(section: &Section, entry: &Entry) -> Option<Vec<u8>> {
    let value = entry.text();
    match (&*section.name, &*entry.name) {
        // A server may take its login in a header of any name. An empty value only clears the list.
        ("http", "extraheader") if !value.is_empty() => None,
        ("sendemail", "smtppass") | ("imap", "pass") | ("credential", "password") => None,
        ("credential", "helper") if spells_out_a_password(value) => None,
        // A proxy needs no scheme.
        ("http" | "remote", "proxy") if memchr::memmem::find(value, b"://").is_none() => {
            Some(value.rsplit(|byte| *byte == b'@').next().unwrap_or_default().into())
        }
        _ => Some(without_user_info(value)),
    }
}

/// For an entry whose value has no login. Its comment may have one, or begin at a `#` within one.
fn harmless_spelling(section: &Section, written: &[u8]) -> Vec<u8> {
    let cleaned = without_user_info(written);
    if cleaned == written {
        return cleaned;
    }
    // Without that `#`, the rest of the comment is in the value, and may run on into the next line.
    let line = cleaned.strip_suffix(b"\n").unwrap_or(&cleaned);
    let again = Config::parse(&[line, b"\n[next]"].concat());
    let is_harmless = |entry| harmless_value(section, entry).as_deref() == Some(Entry::text(entry));
    let is_one_entry = !again.is_malformed && again.sections.len() == 2;
    if is_one_entry && again.entries().all(|(_, entry)| is_harmless(entry)) {
        cleaned
    } else {
        b"\n".into()
    }
}

/// A helper that is shell text may print its answer itself, or take it from a variable.
fn spells_out_a_password(helper: &[u8]) -> bool {
    const ANSWER: &[u8] = b"password=";
    memchr::memmem::find_iter(helper, ANSWER).any(|at| {
        let mut rest = helper[at + ANSWER.len()..].iter();
        rest.find(|byte| !b"\"'".contains(byte)).is_some_and(|byte| !b"$`%".contains(byte))
    })
}

fn without_user_info(text: &[u8]) -> Vec<u8> {
    let mut out = text.to_vec();
    for info in user_infos(text).into_iter().rev() {
        out.drain(info);
    }
    out
}

/// Each `USER:PASSWORD@` and `TOKEN@` of a URL in `text`.
fn user_infos(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for at in memchr::memmem::find_iter(text, b"://") {
        let scheme = text[..at].rsplit(|byte| !byte.is_ascii_alphanumeric()).next();
        let scheme = scheme.unwrap_or_default();
        let start = at + "://".len();
        let authority = text[start..].split(|byte| b"/ \t\r\n".contains(byte)).next();
        let authority = authority.unwrap_or_default();
        if SCHEMES.iter().any(|known| scheme.eq_ignore_ascii_case(known.as_bytes()))
            && let Some(length) = authority.iter().rposition(|byte| *byte == b'@')
            && (authority[..length].contains(&b':') || length >= SHORTEST_TOKEN)
        {
            found.push(start..start + length + 1);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_login_is_left_out_and_the_rest_stays() {
        for (text, expected) in [
            (
                "[remote \"o\"]\n\turl = https://me:pw@h/r\n",
                "[remote \"o\"]\n\turl = https://h/r\n",
            ),
            ("[lfs]\r\nURL=\"HTTPS://me:p\"\\\r\nw@h\r\n", "[lfs]\r\nurl = HTTPS://h\n"),
            ("[lfs]\nurl = https://0123456789abcdef0123@h", "[lfs]\nurl = https://h\n"),
            ("[url \"https://a:pw@h/\"] insteadOf = x:\n", "[url \"https://h/\"] insteadOf = x:\n"),
            ("[http \"https://h/\"]\nextraHeader = A: pw\n[a]\n", "[http \"https://h/\"]\n\n[a]\n"),
            ("[lfs]\nurl = https://me:p#w@h\n", "[lfs]\nurl = https://h\n"),
            ("[lfs]\nurl = https://me:p#w@h \"\na\n", "[lfs]\n\na\n"),
            ("[lfs]\nurl = https://me:p#w@h\\\na\n", "[lfs]\n\na\n"),
            ("[http \"http://h:80\"]#me@h\n", "[http \"http://h:80\"]#me@h\n"),
            ("[http]\nproxy = me:pw@h:3128\n", "[http]\nproxy = h:3128\n"),
            ("[credential]\nhelper = !echo password=pw\n", "[credential]\n\n"),
            (
                "# https://me:pw@h\n[a]\nb = c ; http://me:pw@h\n",
                "# https://h\n[a]\nb = c ; http://h\n",
            ),
        ] {
            assert_eq!(String::from_utf8(leave_out(text.as_bytes())).unwrap(), expected);
            assert!(!holds_any(expected.as_bytes()), "{expected}");
        }
        let plain = "\u{feff}bare\n[remote \"o\"]\nurl = https://me@h/a@b\nurl = ssh://git@h:22/r\n\
                     [http]\nextraheader =\n[credential]\nhelper = !echo password=$TOKEN";
        assert!(!holds_any(plain.as_bytes()));
    }
}
