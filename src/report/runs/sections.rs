//! What is said about a run, and about a task.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::layout::Section;
use super::totals::{AuditTotals, gaps, script};
use crate::audit::{Event, Left, Outcome, Run};

/// The kinds of grant, in the order in which they are shown.
pub(super) const GRANTS: [(&str, &str); 19] = [
    ("workspace", "Workspace"),
    ("write", "May write"),
    ("read", "May read"),
    ("hide", "Hidden"),
    ("devices", "Devices"),
    ("sockets", "Sockets"),
    ("home", "Lasting home"),
    ("network", "Network"),
    ("hosts", "Hosts allowed"),
    ("deny", "Hosts denied"),
    ("requests", "Request rules"),
    ("connect", "Host's ports"),
    ("publish", "Published ports"),
    ("secrets", "Secrets"),
    ("git_logins", "Git logins"),
    ("ssh_agent", "SSH agent"),
    ("inherit", "Variables"),
    ("variables", "Also passed"),
    ("switches", "Switched on"),
];

pub fn of_task(task: &str, totals: &AuditTotals) -> Section {
    let mut section = Section { heading: "Task", name: task.into(), rows: Vec::new() };
    let AuditTotals { runs, refused, failed, .. } = totals;
    section.words("Runs", [format!("{runs} ({failed} failed, {refused} refused)")]);
    section.words("Hosts reached", &totals.hosts_reached);
    section.words("Hosts refused", &totals.hosts_refused);
    section.words("Hosts unreached", &totals.hosts_unreached);
    section.list("Install scripts", &totals.install_scripts);
    section.list("Not recorded", &totals.incomplete);
    section
}

pub fn of_run(run: &Run, zone: &TimeZone) -> Section {
    let mut section = Section { heading: "Run", name: run.id.clone(), rows: Vec::new() };
    add_start(&mut section, run, zone);
    if run.backend.as_deref() == Some("direct") {
        section.words("Granted", ["all that its user can do: there was no sandbox"]);
    } else {
        for (kind, label) in GRANTS {
            section.words(label, run.grants.get(kind).into_iter().flatten());
        }
    }
    add_activity(&mut section, run, zone);
    add_left(&mut section, &run.left);
    section.list("Not recorded", gaps(run));
    section
}

fn add_start(section: &mut Section, run: &Run, zone: &TimeZone) {
    section.words("Command", [&run.command]);
    let took = run.duration_ms.filter(|_| !run.blocked).map(|it| format!(" after {}", took(it)));
    section.words("Result", [result(run) + &took.unwrap_or_default()]);
    section.words("Reason", &run.reason);
    section.words("Began", [zone.to_datetime(run.time).strftime("%F %T")]);
    section.words("By", [format!("{} on {}", run.user, run.host)]);
    section.words("Task", &run.task);
    section.words("Folder", [&run.cwd]);
    if let Some(repository) = &run.repository {
        section.words("Repository", [repository.origin.as_ref().unwrap_or(&repository.path)]);
        section.words("Branch", &repository.branch);
        section.words("Commit", &repository.commit);
    }
    section.words("Target", &run.target);
    section.words("Profile", &run.profile);
    section.words("Backend", &run.backend);
    let findings = run.findings.iter();
    section.list("Findings", findings.map(|it| format!("{} {}: {}", it.tier, it.rule, it.message)));
    let approval = run.approved_by.and_then(|by| serde_json::to_value(by).ok());
    section.words("Approved by", approval.as_ref().and_then(|by| by.as_str()));
}

pub(super) fn add_activity(section: &mut Section, run: &Run, zone: &TimeZone) {
    let activity = &run.activity;
    let event = |it: &Event| format!("{} {}", zone.to_datetime(it.time).strftime("%T"), it.text);
    section.list("Grants changed", activity.grant_changes.iter().map(event));
    section.words("Hosts reached", &activity.hosts_reached);
    section.words("Hosts refused", &activity.hosts_refused);
    section.words("Hosts unreached", &activity.hosts_unreached);
    let counts = [
        (run.counts.requests, "requests allowed"),
        (run.counts.requests_refused, "requests refused"),
        (run.counts.signatures, "ssh signatures made"),
        (run.counts.signatures_refused, "ssh signatures refused"),
    ];
    let counts = counts.iter().filter_map(|(count, what)| Some(format!("{what}: {}", (*count)?)));
    section.words("Counts", counts);
    section.list("Install scripts", activity.install_scripts.iter().map(script));
    let program = |(path, count): (&String, &u64)| match count {
        1 => path.clone(),
        _ => format!("{path} ({count} times)"),
    };
    section.words("Programs", activity.programs.iter().map(program));
    section.list("Agent's commands", activity.agent_commands.iter().map(event));
}

pub(super) fn add_left(section: &mut Section, left: &Left) {
    section.words("Leftovers", &left.leftovers);
    section.words("Left at", &left.paths);
    section.words("Stage", &left.stage);
    section.words("Checkpoint", &left.checkpoint);
    section.words("Will run later", &left.runs_later);
}

pub fn result(run: &Run) -> String {
    match (run.outcome, run.exit_code) {
        (Outcome::Exited, Some(0)) => "ok".into(),
        (Outcome::Exited, code) => format!("exit {}", code.unwrap_or(1)),
        (Outcome::Signaled, _) => "signaled".into(),
        (Outcome::Timeout, _) => "timeout".into(),
        (Outcome::Refused, _) => "refused".into(),
        (Outcome::Error, _) => "error".into(),
        (Outcome::Unfinished, _) => "unfinished".into(),
    }
}

pub fn took(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    match seconds {
        0 => format!("{milliseconds}ms"),
        1..60 => format!("{:.1}s", Duration::from_millis(milliseconds).as_secs_f64()),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
