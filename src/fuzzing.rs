//! The bodies of the fuzz targets in `fuzz/`. Each gives any bytes to a reader, and panics if a
//! promise of that reader is broken. Nothing that they are given is run, dialled or written.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use crate::agent::dialect::Answer;
use crate::agent::mcp::consent::{Client, Consent, Question, Questions};
use crate::agent::mcp::rpc::{self, Message};
use crate::audit::{Checker, Link, Record};
use crate::host::{Dirs, Place, decode_text};
use crate::net::{self, http};
use crate::output::captured::Captured;
use crate::output::diagnostic::{Diagnostic, Severity, Source};
use crate::output::terminal::Painter;
use crate::policy::{Agent, Host, HostRule, Origin, Policy, RequestRule, Sourced, units};
use crate::profile::{Layer, Listing};
use crate::secrets::{Redactor, redact};
use crate::{agent, changes, remote, scan};

/// Rendering is slow beside reading, and would take the fuzzer's time.
const MOST_RENDERED: usize = 2;

/// In an empty folder, which is removed at once: a fuzzer ends without cleaning up.
static PLACE: LazyLock<Place> = LazyLock::new(|| {
    let home = tempfile::tempdir().expect("a scratch folder").path().to_owned();
    let cwd = home.join("project");
    Place {
        workspace: Some(cwd.clone()),
        cwd,
        dirs: Dirs { home: Some(home), ..Dirs::default() },
        onto: None,
    }
});

/// Shell text, with and without lists of commands.
pub fn shell(input: &[u8]) {
    let mut policy = Policy::default();
    if input.len() % 2 == 1 {
        policy.commands.deny.push(Sourced::new("git push".into(), Origin::default()));
        policy.scan.allow.push(Sourced::new("make clean".into(), Origin::default()));
    }
    code("sh", input, &policy);
}

/// The same text as Python, JavaScript and Perl.
pub fn script(input: &[u8]) {
    for interpreter in ["python", "node", "perl"] {
        code(interpreter, input, &Policy::default());
    }
}

fn code(interpreter: &str, input: &[u8], policy: &Policy) {
    let found = scan::scan_text(interpreter, &String::from_utf8_lossy(input), policy, &PLACE);
    for (index, hit) in found.hits.iter().enumerate() {
        let text = &found.sources[hit.source].text;
        assert!(text.get(hit.span.clone()).is_some(), "{:?} is not in its source", hit.span);
        if index < MOST_RENDERED {
            renders_safely(&hit.message, text, &hit.span);
        }
    }
}

fn renders_safely(message: &str, text: &str, span: &Range<usize>) {
    let diagnostic = Diagnostic::new("input", Severity::Error, "rule", message);
    let placed = diagnostic.at(&Source::new("input", text), span.clone());
    let printed = placed.render(Painter { enabled: false });
    assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
}

/// One statement, or a file of them.
pub fn sql(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let found = scan::sql::scan(&text, input.len() % 2 == 1);
    for finding in &found.findings {
        assert!(finding.tier <= found.tier);
        assert!(finding.line as usize <= text.split('\n').count());
    }
}

/// Whatever loads is also written out, as by `profile show`, and that must read without a problem.
pub fn profile(input: &[u8]) {
    let Ok(text) = decode_text(input) else { return };
    let name = if input.len() % 2 == 1 { "sbx.json" } else { "sbx.toml" };
    let Layer { settings, problems } = Layer::parse(&text, &PLACE.cwd.join(name));
    for problem in problems.iter().take(MOST_RENDERED) {
        renders_safely(&problem.message, &text, &problem.span);
    }
    let mut policy = Policy { name: "fuzzed".into(), ..Policy::default() };
    settings.into_iter().for_each(|(_, setting)| setting.apply(&mut policy, Origin::default()));
    if problems.is_empty() {
        let shown = Listing::whole(&policy, &PLACE.cwd).to_toml();
        let again = Layer::parse(&shown, Path::new("/shown.toml"));
        assert!(again.problems.is_empty(), "{shown}\n{:?}", again.problems);
    }
    if let Ok(duration) = units::parse_duration(&text) {
        assert_eq!(units::parse_duration(&units::format_duration(duration)), Ok(duration));
    }
    if let Ok(size) = units::parse_size(&text) {
        assert_eq!(units::parse_size(&units::format_size(size)), Ok(size));
    }
}

/// A request's head, a DNS query, a message to the ssh agent, or lines that are rules and hosts.
pub fn proxy(input: &[u8]) {
    request(input);
    net::names::Names::default().answer(input, |_| true);
    if net::ssh::Filter::new(&[], None).judge(input) == net::ssh::Step::Sign {
        let is_gits = input.windows(13).any(|part| part == b"SSHSIG\0\0\0\x03git");
        assert!(is_gits, "a login was signed with no host known");
    }
    echo(input);
    let text = String::from_utf8_lossy(input);
    let mut network = Policy::default().network;
    for line in text.lines().take(8) {
        if let Ok(rule) = line.parse::<RequestRule>() {
            assert_eq!(rule.to_string().parse(), Ok(rule));
        }
        if let Ok(rule) = line.parse::<HostRule>() {
            assert_eq!(rule.to_string().parse().as_ref(), Ok(&rule));
            network.allow.push(Sourced::new(rule, Origin::default()));
        }
        if let Ok((host, port)) = Host::with_port(line) {
            assert_eq!(host.to_string().parse().as_ref(), Ok(&host));
            assert!(net::decide(&network, &host, port).is_reachable(), "{line} allows itself");
            network.deny = network.allow.clone();
            assert!(!net::decide(&network, &host, port).is_reachable(), "{line} denies itself");
            network.deny.clear();
        }
    }
}

/// The next hop must read the very request that was judged, however it reads a path.
fn request(input: &[u8]) -> Option<()> {
    http::read_opening(input).ok()?;
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut head = httparse::Request::new(&mut headers);
    head.parse(input).ok()?;
    let start = hyper::Request::builder().method(head.method?).uri(head.path?);
    let request = head.headers.iter().fold(start, |all, one| all.header(one.name, one.value));
    let (mut request, ()) = request.body(()).ok()?.into_parts();
    let target = http::target_of(&request, None).ok()?;
    let mut network = Policy::default().network;
    network
        .requests
        .push(Sourced::new(format!("GET {target}/open/**").parse().ok()?, Origin::Unset));
    let is_allowed = http::judge(&network, &target, &request).is_ok();
    http::address(&mut request, &target, true).ok()?;
    assert_eq!(http::target_of(&request, None).ok(), Some(target));
    let mut path = request.uri.path().to_owned();
    for _ in 0..3 {
        let segments: Vec<_> = path.split(['/', '\\', ';']).collect();
        let stays =
            segments.get(1) == Some(&"open") || segments.get(1).is_some_and(|it| it.contains('%'));
        assert!(!is_allowed || (stays && !segments.contains(&"..")), "{path}");
        path = percent_encoding::percent_decode_str(&path).decode_utf8_lossy().into();
    }
    Some(())
}

/// A secret in the middle of any stream is masked, wherever that is cut.
fn echo(input: &[u8]) {
    const SECRET: &str = "aabaab-0123";
    static MASK: LazyLock<net::mask::Mask> = LazyLock::new(|| {
        let mut mask = net::mask::Mask::default();
        mask.add(SECRET, "zzzzzz-9999");
        mask
    });
    let (mask, mut held) = (&*MASK, Default::default());
    let stream = [input, SECRET.as_bytes(), input].concat();
    let pieces = stream.chunks(input.first().map_or(1, |size| usize::from(*size) + 1));
    let mut sent: Vec<u8> =
        pieces.flat_map(|piece| mask.apply_to_stream(&mut held, piece.to_vec().into())).collect();
    sent.extend(held);
    assert!(sent.len() == stream.len() && !String::from_utf8_lossy(&sent).contains(SECRET));
}

/// Lines of a log, and text that is to go into one.
pub fn log(input: &[u8]) {
    let (mut as_found, mut rewritten) = (Checker::default(), Checker::default());
    let mut last = Link::ORIGIN;
    for line in input.split(|byte| *byte == b'\n') {
        as_found.read(line);
        if let Some(record) = Record::parse(line) {
            let line = last.extend(serde_json::to_vec(&record).expect("a record is JSON"));
            last = rewritten.read(line.trim_ascii_end()).expect("a line with a link");
            assert!(rewritten.broken.is_none() && Record::parse(&line).is_some());
        }
    }
    let text = String::from_utf8_lossy(input);
    let mut redactor = Redactor::default();
    redactor.argv(&text.split(' ').collect::<Vec<_>>());
    redactor.message(&text);
    let token = format!("ghp_{}", "a1B2".repeat(9));
    assert!(!redact(&format!("{text} {token}")).contains(&token));
}

/// A hook's message, or an MCP client's lines. No tool is called.
pub fn agent(mut input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for dialect in Agent::ALL {
        let Ok(Some(call)) = dialect.read(&text) else { continue };
        let rewritten = agent::quote(call.command.as_ref()).ok();
        if let Some(quoted) = &rewritten {
            assert_eq!(shlex::split(quoted), Some(vec![call.command.clone()]));
        }
        dialect.other_readings(&call.command);
        dialect.write(&call, Answer::NoObjection { rewritten });
    }
    let question = || Question { message: String::new(), scan_id: String::new() };
    let questions = Questions::default();
    questions.pose(question());
    while let Ok(Some(message)) = rpc::read(&mut input) {
        match message {
            Message::Request { params, .. } => {
                Client::new(&params["capabilities"], false);
                assert!(questions.settle(&params, &question()).is_none(), "consent was forged");
            }
            Message::Response { result, .. } => _ = Consent::of(&result),
            Message::Cancelled(_) | Message::Ignored | Message::Invalid { .. } => {}
        }
    }
}

/// What a sandboxed command or a target can write, and sbx then reads.
pub fn output(input: &[u8]) {
    static LINK: LazyLock<remote::Link> = LazyLock::new(|| remote::Link::new(std::io::sink()));
    let mut captured = Captured::new(input.len() / 2);
    captured.push(input);
    captured.text();
    captured.last_json();
    crate::git::config::Config::parse(input);
    changes::index_entries(input);
    let mut wire = input;
    while let Ok(message) = LINK.receive(&mut wire) {
        let _ = serde_json::from_slice::<remote::ToClient>(&message);
        let _ = serde_json::from_slice::<remote::ToServer>(&message);
    }
    let _ = remote::read_greeting(&mut &*input);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_and_past_failure_is_read() {
        let targets = [
            ("shell", shell as fn(&[u8])),
            ("script", script),
            ("sql", sql),
            ("profile", profile),
            ("proxy", proxy),
            ("log", log),
            ("agent", agent),
            ("output", output),
        ];
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
        if !seeds.exists() {
            return eprintln!("SKIPPED: the published package has no fuzz/");
        }
        for (name, target) in targets {
            for seed in seeds.join(name).read_dir().unwrap() {
                let path = seed.unwrap().path();
                let input = std::fs::read(&path).unwrap();
                assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "{}", path.display());
            }
        }
    }
}
