//! Runs as a table, or as JSON Lines.

use std::io::{BufWriter, StdoutLock, Write};
use std::time::Duration;

use anyhow::Result;
use jiff::tz::TimeZone;
use owo_colors::Style;
use unicode_width::UnicodeWidthStr;

use crate::audit::{Outcome, Run};
use crate::output::terminal::{Painter, escape};
use crate::policy::Tier;

const COMMAND_WIDTH: usize = 200;
const TASK_WIDTH: usize = 24;

pub struct Table {
    out: BufWriter<StdoutLock<'static>>,
    painter: Painter,
    json: bool,
    shows_hosts: bool,
    /// Of the task and host columns. They are set by the first rows, along with the heading.
    widths: Option<[usize; 2]>,
}

impl Table {
    pub fn new(json: bool, shows_hosts: bool) -> Self {
        let painter = Painter::for_stream(&std::io::stdout());
        Self {
            out: BufWriter::new(std::io::stdout().lock()),
            painter,
            json,
            shows_hosts,
            widths: None,
        }
    }

    pub fn print(&mut self, runs: &[Run]) -> Result<()> {
        if self.json {
            for run in runs {
                writeln!(self.out, "{}", escape_json(&serde_json::to_string(run)?))?;
            }
        } else if !runs.is_empty() {
            let (widths, zone) = (self.heading(runs)?, TimeZone::system());
            for run in runs {
                self.row(run, widths, &zone)?;
            }
        }
        Ok(self.out.flush()?)
    }

    fn heading(&mut self, runs: &[Run]) -> Result<[usize; 2]> {
        if let Some(widths) = self.widths {
            return Ok(widths);
        }
        let widest = |at: usize| runs.iter().map(|run| labels(run)[at].width()).fold(4, usize::max);
        let widths = *self.widths.insert([widest(0), widest(1)]);
        let labels = self.padded(["TASK".into(), "HOST".into()], widths);
        let line =
            format!("{:19}  {:10}  {:8}  {:>7}  {labels}COMMAND", "TIME", "RESULT", "TIER", "TOOK");
        writeln!(self.out, "{}", self.painter.paint(line, Style::new().bold()))?;
        Ok(widths)
    }

    fn padded(&self, labels: [String; 2], widths: [usize; 2]) -> String {
        let shown = labels.iter().zip(widths).take(1 + usize::from(self.shows_hosts));
        let pad = |label: &str, width: usize| " ".repeat(width.saturating_sub(label.width()) + 2);
        shown.map(|(label, width)| format!("{label}{}", pad(label, width))).collect()
    }

    fn row(&mut self, run: &Run, widths: [usize; 2], zone: &TimeZone) -> Result<()> {
        let paint = |text: String, style| self.painter.paint(text, style);
        let time = zone.to_datetime(run.time).strftime("%F %T").to_string();
        let time = paint(time, Style::new().dimmed());
        let (result, style) = result(run);
        let result = paint(format!("{result:10}"), style);
        let tier = paint(
            format!("{:8}", run.tier.map_or("-".into(), |tier| tier.to_string())),
            match run.tier {
                Some(Tier::Critical) => Style::new().red().bold(),
                Some(Tier::High) => Style::new().yellow(),
                _ => Style::new(),
            },
        );
        let took = run.duration_ms.filter(|_| !run.blocked).map_or("-".into(), took);
        let (labels, command) =
            (self.padded(labels(run), widths), shorten(&run.command, COMMAND_WIDTH));
        let reason = run.reason.as_deref().map_or(String::new(), |reason| {
            paint(format!("  # {}", shorten(reason, COMMAND_WIDTH)), Style::new().dimmed())
        });
        Ok(writeln!(self.out, "{time}  {result}  {tier}  {took:>7}  {labels}{command}{reason}")?)
    }
}

/// JSON may hold DEL, C1 controls and direction overrides raw, but a terminal acts on them.
fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c < '\x7f' || escape(c.encode_utf8(&mut [0; 4])).starts_with(c) {
            true => escaped.push(c),
            false => escaped += &format!("\\u{:04x}", u32::from(c)),
        }
    }
    escaped
}

fn labels(run: &Run) -> [String; 2] {
    [run.task.as_deref().unwrap_or("-"), &run.host].map(|label| shorten(label, TASK_WIDTH))
}

fn result(run: &Run) -> (String, Style) {
    let style = Style::new();
    match (run.outcome, run.exit_code) {
        (Outcome::Exited, Some(0)) => ("ok".into(), style.green()),
        (Outcome::Exited, code) => (format!("exit {}", code.unwrap_or(1)), style.yellow()),
        (Outcome::Signaled, _) => ("signaled".into(), style.yellow()),
        (Outcome::Timeout, _) => ("timeout".into(), style.yellow()),
        (Outcome::Refused, _) => ("refused".into(), style.red().bold()),
        (Outcome::Error, _) => ("error".into(), style.red()),
        (Outcome::Unfinished, _) => ("unfinished".into(), style.cyan()),
    }
}

fn took(milliseconds: u64) -> String {
    let (duration, seconds) = (Duration::from_millis(milliseconds), milliseconds / 1000);
    match seconds {
        0 => format!("{milliseconds}ms"),
        1..60 => format!("{:.1}s", duration.as_secs_f64()),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", escape(&text[..end])),
        None => escape(text).into_owned(),
    }
}
