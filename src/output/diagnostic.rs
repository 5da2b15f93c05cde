//! Problems at a place in a file, as text, JSON, SARIF or GitHub annotations.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;
use serde_json::{Value, json};

use super::terminal::{Painter, escape};

/// Of a longer line, such as minified JSON, only this many bytes each side of a problem are quoted.
const CONTEXT: usize = 300;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Github,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    Error,
}

/// A file's text, indexed by line.
pub struct Source<'a> {
    name: &'a str,
    text: &'a str,
    line_starts: Vec<usize>,
    /// The last offset that was placed, and its column. One long line may hold many problems.
    counted: Cell<(usize, u32)>,
}

impl<'a> Source<'a> {
    pub fn new(name: &'a str, text: &'a str) -> Self {
        let later = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let line_starts = [0].into_iter().chain(later).collect();
        Self { name, text, line_starts, counted: Cell::new((0, 1)) }
    }

    /// The line of a byte offset, counted from 1.
    pub fn line_of(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|start| *start <= offset) as u32
    }

    fn column_of(&self, offset: usize, line_start: usize) -> u32 {
        let earlier = Some(self.counted.get()).filter(|(at, _)| (line_start..=offset).contains(at));
        let (from, column) = earlier.unwrap_or((line_start, 1));
        let column = column + self.text[from..offset].chars().count() as u32;
        self.counted.set((offset, column));
        column
    }

    /// The bytes of a line that `line_of` gave, without its ending.
    fn line(&self, line: u32) -> Range<usize> {
        let start = self.line_starts[line as usize - 1];
        let next = self.line_starts.get(line as usize).copied().unwrap_or(self.text.len());
        start..start + self.text[start..next].trim_end_matches(['\r', '\n']).len()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in characters.
    pub column: u32,
    pub severity: Severity,
    pub rule: String,
    pub message: String,
    pub help: Option<String>,
    /// The source line, and the part of it to underline.
    #[serde(skip)]
    quote: Option<(String, Range<usize>)>,
}

impl Diagnostic {
    /// A problem of a whole file, until `at` places it.
    pub fn new(file: &str, severity: Severity, rule: &str, message: impl Into<String>) -> Self {
        let (file, rule, message) = (file.into(), rule.into(), message.into());
        Self { file, line: 1, column: 1, severity, rule, message, help: None, quote: None }
    }

    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Places it at a range of bytes, and quotes the line.
    pub fn at(self, source: &Source, span: Range<usize>) -> Self {
        let text = source.text;
        let line = source.line_of(span.start);
        let whole = source.line(line);
        let within = |offset: usize| text.floor_char_boundary(offset.clamp(whole.start, whole.end));
        let start = within(span.start);
        let shown = within(start.saturating_sub(CONTEXT))..within(start + CONTEXT);
        let end = within(span.end).clamp(start, shown.end);
        let [before, marked, after] = [shown.start..start, start..end, end..shown.end]
            .map(|part| escape(&text[part].replace('\t', " ")).into_owned());
        let underlined = before.len()..before.len() + marked.len();
        let quote = Some((before + &marked + &after, underlined));
        let column = source.column_of(start, whole.start);
        Self { file: source.name.into(), line, column, quote, ..self }
    }

    /// The text that it is about, as far as that is quoted.
    pub fn marked(&self) -> Option<&str> {
        self.quote.as_ref().and_then(|(text, span)| text.get(span.clone()))
    }

    /// As a compiler would print it, without a final newline.
    pub fn render(&self, painter: Painter) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let title = level.primary_title(escape(&self.message)).id(escape(&self.rule));
        let (file, line) = (escape(&self.file), self.line as usize);
        let mut group = Group::with_title(title);
        let mut quoted_column = self.column as usize;
        group = match &self.quote {
            Some((text, span)) => {
                quoted_column = text[..span.start].chars().count() + 1;
                let snippet = Snippet::source(text).path(&*file).line_start(line);
                group.element(snippet.annotation(AnnotationKind::Primary.span(span.clone())))
            }
            None => group.element(Origin::path(&*file)),
        };
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(escape(help)));
        }
        let renderer = if painter.enabled { Renderer::styled() } else { Renderer::plain() };
        // The renderer counts the column in the quote, which may have been cut or escaped.
        let place = |column: usize| format!("{file}:{line}:{column}");
        renderer.render(&[group]).replacen(&place(quoted_column), &place(self.column as usize), 1)
    }

    fn message_and_help(&self) -> String {
        match &self.help {
            Some(help) => format!("{}\n{help}", self.message),
            None => self.message.clone(),
        }
    }
}

/// Writes one whole report. With no problems, `json` and `sarif` still write a document.
pub fn write(
    out: &mut impl Write,
    diagnostics: &[Diagnostic],
    format: Format,
    painter: Painter,
) -> io::Result<()> {
    let mut each = diagnostics.iter();
    match format {
        Format::Text => each.try_for_each(|one| writeln!(out, "{}\n", one.render(painter))),
        Format::Github => each.try_for_each(|one| writeln!(out, "{}", github(one))),
        Format::Json => writeln!(out, "{}", json!({ "diagnostics": diagnostics })),
        Format::Sarif => writeln!(out, "{:#}", sarif(diagnostics)),
    }
}

fn github(diagnostic: &Diagnostic) -> String {
    let data = |text: &str| {
        escape(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into_owned()
    };
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let Diagnostic { line, column, .. } = diagnostic;
    let level = if diagnostic.severity == Severity::Error { "error" } else { "warning" };
    let (file, rule) = (property(&diagnostic.file), property(&diagnostic.rule));
    let message = data(&diagnostic.message_and_help());
    format!("::{level} file={file},line={line},col={column},title={rule}::{message}")
}

fn sarif(diagnostics: &[Diagnostic]) -> Value {
    let rules: BTreeSet<_> = diagnostics.iter().map(|one| &one.rule).collect();
    let result = |one: &Diagnostic| {
        json!({
            "ruleId": one.rule,
            "level": one.severity,
            // In SARIF a single brace opens a placeholder.
            "message": { "text": one.message_and_help().replace('{', "{{").replace('}', "}}") },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": uri(&one.file) },
                "region": { "startLine": one.line, "startColumn": one.column },
            }}],
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "sbx",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.iter().map(|id| json!({ "id": id })).collect::<Value>(),
            }},
            "columnKind": "unicodeCodePoints",
            "results": diagnostics.iter().map(result).collect::<Value>(),
        }],
    })
}

fn uri(file: &str) -> String {
    let encode = |byte: u8| match byte {
        b'\\' if cfg!(windows) => "/".into(),
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => (byte as char).into(),
        _ => format!("%{byte:02X}"),
    };
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &file.trim_start_matches("./").bytes().map(encode).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(name: &str, text: &str, span: Range<usize>, format: Format) -> String {
        let diagnostic = Diagnostic::new(name, Severity::Error, "rule", "50%\nbad")
            .at(&Source::new(name, text), span);
        let mut out = Vec::new();
        write(&mut out, &[diagnostic], format, Painter { enabled: false }).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn text_quotes_the_line_with_control_characters_spelled_out() {
        let text = report("a", "one\r\né two \x1b[2J\r\n", 8..11, Format::Text);
        assert!(text.contains("--> a:2:3") && text.contains("é two \\u{1b}[2J\n"), "{text}");
        assert!(text.contains("|   ^^^\n"), "{text}");
    }

    #[test]
    fn a_long_line_is_cut_and_keeps_its_column() {
        let text = report("a", &"é ".repeat(5000), 6000..6002, Format::Text);
        assert!(text.contains("a:1:4001") && text.len() < 1000, "{text}");
    }

    #[test]
    fn a_place_past_the_end_is_the_end() {
        assert!(report("a", "x", 9..12, Format::Text).contains("a:1:2"));
        assert!(report("a", "", 0..0, Format::Json).contains(r#""line":1,"column":1"#));
    }

    #[test]
    fn names_and_messages_stay_text() {
        assert_eq!(
            report("a,b:c", "x", 0..1, Format::Github),
            "::error file=a%2Cb%3Ac,line=1,col=1,title=rule::50%25%0Abad\n"
        );
        assert!(report("./a b", "x", 0..1, Format::Sarif).contains(r#""uri": "a%20b""#));
    }

    #[test]
    fn columns_are_right_in_any_order() {
        let source = Source::new("a", "é b c\né d");
        let column = |at| Diagnostic::new("a", Severity::Error, "r", "").at(&source, at..at).column;
        assert_eq!([3, 5, 3, 10, 7, 5].map(column), [3, 5, 3, 3, 1, 5]);
    }
}
