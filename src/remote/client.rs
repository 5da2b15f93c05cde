//! This machine's half of a run on a target.

use std::io::{self, Read};
use std::sync::mpsc::Sender;
use std::thread;

use anyhow::{Result, anyhow, bail, ensure};

use super::Target;
use super::connection::{Connection, Event};
use super::link::Stream;
use super::opening::Opening;
use super::protocol::{Delivery, Run, ToClient, ToServer, Work};
use super::signals::Relay;
use super::sync::Near;
use super::terminal::{self, Raw};
use crate::host::Place;
use crate::output::terminal::escape;
use crate::policy::{Policy, Tier};
use crate::scan::{Finding, Subject};
use crate::service::check::{self, Ask, Judged};
use crate::service::run::{Control, Input, Output, Record, Report, Request, Staging};
use crate::verdict::{self, Decision, Verdict};

/// Runs the request on `target`. Whatever goes wrong is in the report, and in the log.
pub fn run(target: &Target, request: Request, policy: &Policy, place: &Place) -> Report {
    let mut record = Record::new(&request, policy, place);
    record.target = Some(target.name.clone());
    if let Some(judged) = blocked_here(&request.subject, policy, place)
        && let Err(refusal) = check::admit(&judged, request.approval)
    {
        record.verdict = Some(judged.verdict);
        return record.close(Report::refused(refusal.message), Some(refusal.reason));
    }
    let mut reason = None;
    let report = converse(target, request, &mut record, &mut reason);
    let report = report.unwrap_or_else(Report::failed);
    record.verdict = report.verdict.clone().or(record.verdict.take());
    record.close(report, reason)
}

/// The verdict, if the command's own words are blocked. That needs no connection, and holds
/// whatever sbx the target has. The rest is for the target to judge, since the scripts are there.
pub(super) fn blocked_here(subject: &Subject, policy: &Policy, place: &Place) -> Option<Judged> {
    let judged = check::judge(subject, policy, place).ok()?;
    let blocks = |finding: &Finding| finding.file.is_none() && finding.tier == Tier::Critical;
    let verdict = &judged.verdict;
    (verdict.decision == Decision::Block && verdict.findings.iter().any(blocks)).then_some(judged)
}

fn converse(
    target: &Target,
    request: Request,
    record: &mut Record,
    reason: &mut Option<String>,
) -> Result<Report> {
    let Request { subject, task, approval, keep_fds, staging, explain, wiring, notify } = request;
    ensure!(keep_fds.is_empty(), "--keep-fd cannot carry a descriptor to another machine");
    ensure!(cfg!(unix) || !target.has_terminal, "--tty needs Linux or macOS on this side");
    let output = match wiring.output {
        Output::Capture(limit) => Delivery::Captured(limit as u64),
        Output::Inherit if target.has_terminal => Delivery::Terminal(terminal::window()),
        Output::Inherit if outputs_are_one_file() => Delivery::Together,
        _ => Delivery::Apart,
    };
    let (yes, ids) = (approval.yes, approval.ids.clone());
    // The copy is the command's to change, and the stage is made here.
    let staging = if target.syncs { Staging::Off } else { staging };
    let command = described(&subject, &record.secrets);
    let notices = std::cell::RefCell::new(Vec::new());
    let note = &|line: &str| {
        notify(line);
        notices.borrow_mut().push(line.to_owned());
    };
    let run = Run { subject, task, yes, ids, staging, explain, output };
    let mut opening = Opening::prepare(target, record.policy, record.place, Work::Run(run), note)?;
    let relay = matches!(wiring.control, Control::Signals).then(Relay::prepare);
    let mut connection = opening.connect(target, record.place, relay)?;
    let mut open_streams = wire_output(&connection, wiring.output);
    if let Control::Pipe(pipe) = wiring.control {
        let post = connection.post.clone();
        let mut signals = io::BufReader::new(pipe).bytes().map_while(Result::ok);
        thread::spawn(move || signals.try_for_each(|signal| post.send(Event::Signal(signal)).ok()));
    }
    let near = match opening.send(target, &mut connection, note)? {
        Ok(near) => near,
        Err(signal) => return Ok(Report::signaled(signal)),
    };

    let mut raw: Option<Raw> = None;
    // It is held back until the command is admitted, since a prompt reads the same terminal.
    let mut input = Some(wiring.input);
    let link = connection.link.clone();
    let mut ending = loop {
        match connection.next() {
            Ok(Event::Message(ToClient::Question(verdict, question))) => {
                let lines: Vec<_> = question.lines().map(escape).collect();
                let question = format!("sbx: on {}:\n{}", target.name, lines.join("\n"));
                ask(&approval.ask, &verdict, question, connection.post.clone());
            }
            Ok(Event::Answer(answer)) => link.send(&ToServer::Answer(answer)),
            Ok(Event::Message(ToClient::Admitted(verdict, approved_by))) => {
                let backend = verdict.backend.clone();
                (record.verdict, record.approved_by) = (Some(verdict), approved_by);
                if let Err(error) = record.begin(Some(&backend)) {
                    return Ok(Report::refused(format!("{error:#}")));
                }
                link.send(&ToServer::Recorded);
                raw = target.has_terminal.then(|| Raw::enter(link.clone())).transpose()?;
                match input.take() {
                    Some(Input::Inherit) => drop(link.pour(Stream::Stdin, io::stdin())),
                    Some(Input::Pipe(pipe)) => drop(link.pour(Stream::Stdin, pipe)),
                    None => bail!("{} admitted the command twice", target.name),
                }
            }
            Ok(Event::Signal(signal)) if input.is_some() => return Ok(Report::signaled(signal)),
            Ok(Event::Signal(signal)) => link.send(&ToServer::Signal(signal)),
            Ok(Event::Message(ToClient::Refused(why))) => *reason = Some(why),
            Ok(Event::Message(ToClient::Notice(line))) => {
                let print = || notify(&format!("on {}: {line}", target.name));
                raw.as_ref().map_or_else(print, |raw| raw.paused(print));
            }
            Ok(Event::Message(ToClient::Ran(report))) => break Ok(*report),
            Ok(Event::Drained) => open_streams -= 1,
            Ok(_) => bail!("{} sent something other than a run's report", target.name),
            Err(error) => break Err(error),
        }
    };
    let mut afterwards = Vec::new();
    if let (Ok(report), Some(near), None) = (&mut ending, near, input) {
        afterwards = bring_back(near, command, &mut connection, report);
    }
    if let Some(signal) = connection.finish_output(open_streams) {
        return Ok(Report::signaled(signal));
    }
    drop(raw);
    let mut report = ending?;
    afterwards.iter().for_each(|line| notify(line));
    report.notices = [notices.take(), report.notices, afterwards].concat();
    Ok(report)
}

/// Stages what the command changed in the copy, and returns what to say of that.
fn bring_back(
    near: Near,
    command: String,
    connection: &mut Connection,
    report: &mut Report,
) -> Vec<String> {
    // What the target says of a stage or of files is not about this machine's.
    (report.staged, report.runs_later) = (None, Vec::new());
    let staged = connection.wait_for(move || near.collect(&command)).and_then(|collected| {
        collected.unwrap_or_else(|signal| Err(anyhow!("signal {signal} stopped the transfer")))
    });
    let notice = report.add_stage(staged.map_err(|error| {
        anyhow!("{error:#}\nthey are still on the target, and the next --sync run says where")
    }));
    Vec::from_iter(notice.map(|it| crate::report::notices::line(&it, &Default::default())))
}

/// For the list of stages.
fn described(subject: &Subject, secrets: &[String]) -> String {
    let mut redactor = crate::secrets::Redactor::seeking(secrets);
    match subject {
        Subject::Argv(words) => redactor.argv(words),
        Subject::Shell(text) => redactor.command(&text.to_string_lossy()),
        _ => String::new(),
    }
}

/// Says how many streams will report that they are drained.
fn wire_output(connection: &Connection, output: Output) -> usize {
    let sinks: [Box<dyn io::Write + Send>; 2] = match output {
        Output::Capture(_) => return 0,
        Output::Inherit => [Box::new(io::stdout()), Box::new(io::stderr())],
        Output::Pipes { stdout, stderr } => [Box::new(stdout), Box::new(stderr)],
    };
    for (stream, sink) in [Stream::Stdout, Stream::Stderr].into_iter().zip(sinks) {
        let post = connection.post.clone();
        connection.link.drain(stream, sink, move || drop(post.send(Event::Drained)));
    }
    2
}

fn ask(whom: &Ask, verdict: &Verdict, question: String, post: Sender<Event>) {
    let answer = move |answer| drop(post.send(Event::Answer(answer)));
    match whom {
        // In a thread of its own, so that Ctrl-C is heard meanwhile.
        Ask::Terminal => drop(thread::spawn(move || answer(verdict::ask_on_terminal(&question)))),
        Ask::Callback(ask) => answer(Some(ask(verdict))),
        Ask::Never => answer(None),
    }
}

#[cfg(unix)]
fn outputs_are_one_file() -> bool {
    use rustix::fs::fstat;
    matches!((fstat(io::stdout()), fstat(io::stderr())),
        (Ok(out), Ok(err)) if (out.st_dev, out.st_ino) == (err.st_dev, err.st_ino))
}

#[cfg(not(unix))]
fn outputs_are_one_file() -> bool {
    false
}
