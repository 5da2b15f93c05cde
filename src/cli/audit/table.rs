//! Runs as a table, or as JSON Lines.

use std::io::{BufWriter, StdoutLock, Write};

use anyhow::Result;
use jiff::tz::TimeZone;
use owo_colors::Style;
use unicode_width::UnicodeWidthStr;

use crate::audit::{Outcome, Run};
use crate::output::terminal::{Painter, escape};
use crate::policy::Tier;
use crate::report::runs::{json, result, took};

const COMMAND_WIDTH: usize = 200;
const ID_WIDTH: usize = 8;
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

    /// Whether it has no heading yet, as JSON never does.
    pub fn is_blank(&self) -> bool {
        self.widths.is_none()
    }

    pub fn print(&mut self, runs: &[Run]) -> Result<()> {
        if self.json {
            for run in runs {
                writeln!(self.out, "{}", json(run)?)?;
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
        let line = format!(
            "{:19}  {:10}  {:8}  {:>7}  {:ID_WIDTH$}  {labels}COMMAND",
            "TIME", "RESULT", "TIER", "TOOK", "ID"
        );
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
        let result = paint(format!("{:10}", result(run)), style_of_result(run));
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
        let hosts = refused_hosts(run).map(|hosts| paint(hosts, Style::new().yellow()));
        let rest = [labels, command, reason, hosts.unwrap_or_default()].concat();
        let id = escape(&run.id[..run.id.floor_char_boundary(ID_WIDTH)]);
        Ok(writeln!(self.out, "{time}  {result}  {tier}  {took:>7}  {id:ID_WIDTH$}  {rest}")?)
    }
}

fn labels(run: &Run) -> [String; 2] {
    [run.task.as_deref().unwrap_or("-"), &run.host].map(|label| shorten(label, TASK_WIDTH))
}

fn style_of_result(run: &Run) -> Style {
    let style = Style::new();
    match run.outcome {
        Outcome::Exited if run.exit_code == Some(0) => style.green(),
        Outcome::Exited | Outcome::Signaled | Outcome::Timeout => style.yellow(),
        Outcome::Refused => style.red().bold(),
        Outcome::Error => style.red(),
        Outcome::Unfinished => style.cyan(),
    }
}

/// A run can succeed although it was refused a host, and nothing else in its row would show that.
fn refused_hosts(run: &Run) -> Option<String> {
    let (first, others) = run.activity.hosts_refused.split_first()?;
    let first = shorten(first, COMMAND_WIDTH);
    Some(match others.len() {
        0 => format!("  # refused {first}"),
        count => format!("  # refused {first} and {count} more"),
    })
}

fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", escape(&text[..end])),
        None => escape(text).into_owned(),
    }
}
