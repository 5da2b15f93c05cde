//! Which of the gateway's refusals seem to be why the command failed.

use std::time::Duration;

use super::Hint;
use super::complaints::{NO_NAMES, NO_ROUTE, REFUSED, has_any};
use crate::net::{Problem, Traffic};
use crate::report::denied::Remedy;

const MOST_HINTS: usize = 5;
/// A command that went on for longer than this after a refusal has got over it.
const AFTERMATH: Duration = Duration::from_secs(5);
/// What clients print of a refusal when they leave the host out.
const OF_THE_NETWORK: &[&str] = &[
    "sbx: ",
    "401",
    "403",
    "502",
    "proxy",
    "socks",
    "tunnel",
    "connection",
    "econnreset",
    "fetch failed",
    "enotfound",
    "ssl",
    "tls",
    "certificate",
    "http/",
];
const OF_THE_AGENT: &[&str] = &["agent refused", "publickey", "signing failed", "failed to sign"];

/// `stderr` is the end of the command's, where that could be seen. With `must_be_named`, the
/// command is known to try a host that it can do without.
pub fn hints(traffic: &Traffic, stderr: Option<&str>, must_be_named: bool) -> Vec<Hint> {
    // Java repeats sbx's own options, which mention the proxy.
    let lines = stderr.unwrap_or_default().lines().filter(|line| !line.starts_with("Picked up "));
    let complaint = lines.collect::<Vec<_>>().join("\n");
    let is_to_blame = |problem: &&Problem| match &problem.host {
        Some(host) if must_be_named => has_any(&complaint, &[&host.to_string()]),
        _ if complaint.trim().is_empty() => problem.last.elapsed() < AFTERMATH,
        Some(host) => [&[&*host.to_string()][..], OF_THE_NETWORK, NO_NAMES, NO_ROUTE, REFUSED]
            .iter()
            .any(|phrases| has_any(&complaint, phrases)),
        None => has_any(&complaint, OF_THE_AGENT),
    };
    let hint = |problem: &Problem| Hint {
        line: problem.explanation.clone(),
        remedy: problem.cure.clone().map(Remedy::Host),
    };
    let mut blamed = traffic.problems.iter().filter(is_to_blame).filter(|it| !it.was_told);
    let mut hints: Vec<Hint> = blamed.by_ref().take(MOST_HINTS).map(hint).collect();
    if let more @ 1.. = blamed.count() {
        hints.push(format!("refused {more} more; `sbx audit tail --json` lists the hosts").into());
    }
    hints
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn a_refusal_is_blamed_only_with_evidence() {
        let hinted = |age: Duration, stderr| {
            let (host, last) = ("a.example".parse().ok(), Instant::now() - age);
            let problems = vec![
                Problem {
                    host,
                    explanation: "why".into(),
                    cure: None,
                    times: 1,
                    was_told: false,
                    last
                };
                7
            ];
            hints(&Traffic { problems, ..Traffic::default() }, stderr, false).len()
        };
        assert_eq!(hinted(AFTERMATH, Some("cannot get A.example")), MOST_HINTS + 1);
        assert_eq!(hinted(AFTERMATH, None), 0);
        assert_eq!(hinted(Duration::ZERO, Some("Picked up -Dhttp.proxyHost\n1 test failed")), 0);
    }
}
