//! Code in files and streams: finding it, and telling its language.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Source;
use super::language::Language;
use super::location::{self, Zone};
use super::migration;
use super::rules::reading;
use super::scanner::Scanner;
use super::sql;
use super::value::{self, DECODED, DOWNLOADED, FILE};
use crate::host::decode_lossy;

fn is_binary(bytes: &[u8]) -> bool {
    let magic: [&[u8]; 4] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90"];
    magic.iter().any(|magic| bytes.starts_with(magic))
}

/// At most `limit` and one byte, and only the first bytes of a compiled program.
fn read_script(mut file: File, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.by_ref().take(4).read_to_end(&mut bytes)?;
    if !is_binary(&bytes) {
        file.take((limit + 1 - bytes.len()) as u64).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn decode(bytes: &[u8], language: Option<Language>) -> String {
    let as_sql = (language == Some(Language::Sql)).then(|| sql::in_own_encoding(bytes));
    as_sql.flatten().unwrap_or_else(|| decode_lossy(bytes))
}

impl Scanner<'_> {
    /// A file given to `check`. The scripts that it names are not followed.
    pub fn checked_file(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let full = self.place.cwd.join(path);
        let limit = Language::size_limit(Language::of_extension(path));
        let bytes = File::open(&full)
            .and_then(|file| read_script(file, limit))
            .with_context(|| format!("cannot read {name}"))?;
        let text = decode(&bytes, Language::of_extension(path));
        let text = text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n");
        let has_nul = text.lines().next().is_some_and(|line| line.contains('\0'));
        ensure!(
            !is_binary(&bytes) && !has_nul,
            "{name} is not a script or SQL, but binary; if it is text, save it as UTF-8"
        );
        let language = Language::of_first_line(&text).or(Language::of_extension(path));
        self.reads_files = false;
        self.is_other_shell = Language::is_other_shell(path, &text);
        self.shell.script.clone_from(&name);
        let is_too_large = bytes.len() > limit;
        let text = if is_too_large { "" } else { &text };
        let source = Source { file: Some(name), raw: Some(bytes), ..Source::typed(text) };
        let text = source.text.clone();
        let down = match language {
            Some(Language::Sql) => migration::down_sections(&full, &text),
            _ => Vec::new(),
        };
        self.keeps_all = text.contains(super::lists::IGNORE_MARKER) || !down.is_empty();
        self.frame = self.add_source(source);
        if is_too_large {
            self.too_large(limit);
        }
        let is_yaml = path.extension().is_some_and(|ending| ending == "yml" || ending == "yaml");
        let unreadable = || format!("cannot read {} as YAML", path.display());
        if is_yaml && language.is_none() && self.workflow().with_context(unreadable)? {
            return Ok(());
        }
        self.subshell(|scanner| scanner.read_frame(Language::of_file(language), ""));
        self.found.hits.retain(|hit| {
            let section = down.get(down.partition_point(|section| section.end <= hit.span.start));
            !(section.is_some_and(|it| it.contains(&hit.span.start))
                && migration::is_undoing(hit, &text))
        });
        Ok(())
    }

    pub fn too_large(&mut self, limit: usize) {
        self.give_up(&format!("larger than {} MiB", limit >> 20));
    }

    /// Reads the frame's text, and gives what it would print.
    pub fn read_frame(&mut self, language: Language, input: &str) -> String {
        let limit = Language::size_limit(Some(language));
        if self.frame.text.len() > limit {
            self.too_large(limit);
        } else if self.spend(self.frame.text.len()) {
            match language {
                Language::Shell => return self.shell_text(input),
                Language::Sql => self.found.parsed &= self.sql_text(true) || self.depth > 0,
                Language::Script(dialect) => self.script_text(dialect),
                Language::Other => self.unseen("its interpreter is not one that sbx reads"),
            }
        }
        value::derived([input])
    }

    /// Code that a command is handed, as an argument or on a stream.
    pub fn code(&mut self, language: Language, text: &str, input: &str) -> String {
        if let Some(path) = text.strip_prefix(FILE) {
            return self.script_file(path, Some(language), input);
        }
        if text.is_empty() {
            return String::new();
        }
        let is_text = language != Language::Sql;
        if value::is_opaque(text) {
            if !(is_text && self.runs_foreign_code(text)) {
                self.unseen("");
            }
            return value::derived([text, input]);
        }
        if is_text && !value::is_known(text) {
            self.hit(&reading::UNSEEN_CODE, "part of it is computed");
        }
        self.nested(|scanner| {
            scanner.in_frame(scanner.frame_for(text), |scanner| scanner.read_frame(language, input))
        })
    }

    pub fn unseen(&mut self, detail: &str) {
        self.hit(&reading::UNSEEN_CODE, detail);
        self.cannot_see();
    }

    /// Reports `code` if it was downloaded or decoded.
    pub fn runs_foreign_code(&mut self, code: &str) -> bool {
        let rule = match code {
            _ if code.contains(DOWNLOADED) => &reading::RUN_DOWNLOADED,
            _ if code.contains(DECODED) => &reading::RUN_DECODED,
            _ => return false,
        };
        self.hit(rule, "");
        self.cannot_see();
        true
    }

    /// A file that would be run. With no `language`, it is run as a program.
    pub fn script_file(&mut self, name: &str, language: Option<Language>, input: &str) -> String {
        self.found.changes = true;
        let path = self.resolve(name);
        if matches!(path.as_str(), "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0") {
            return self.code(language.unwrap_or(Language::Shell), input, "");
        }
        if self.open_files.contains(&path) {
            return value::derived([input]);
        }
        self.open_files.push(path.clone());
        // The command may write to the file first, but perhaps only adds to it, or only sometimes.
        let stored = self.file_on_disk(name, &path, language, input);
        let output = match self.written.get(&path).cloned() {
            Some(ref text) if let Some(copied) = text.strip_prefix(FILE) => {
                self.nested(|scanner| scanner.script_file(copied, language, input))
            }
            Some(text) => {
                let language = Language::of_file(language.or(Language::of_first_line(&text)));
                self.code(language, &text, input)
            }
            None => stored.unwrap_or(value::derived([input])),
        };
        self.open_files.pop();
        output
    }

    fn file_on_disk(
        &mut self,
        name: &str,
        path: &str,
        language: Option<Language>,
        input: &str,
    ) -> Option<String> {
        let is_installed = language.is_none()
            && self.map.zone(path) == Zone::Outside
            && ["/usr/", "/bin/", "/sbin/", "/nix/", "/snap/"]
                .iter()
                .any(|root| path.starts_with(root));
        if is_installed || !self.reads_files || !value::is_known(path) {
            return None;
        }
        self.note_path(path, false);
        let real = match self.files.real_path(path.as_ref()) {
            Ok(real) => real,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return None;
            }
            Err(_) => {
                self.unseen(name);
                return None;
            }
        };
        // Findings quote their source. A pipe would be used up by reading it, and a file of /proc may block.
        if !self.files.is_file(&real)
            || real.starts_with("/proc")
            || self.map.is_credential(&location::slashed(&real))
        {
            self.unseen(name);
            return None;
        }
        let name = Path::new(name)
            .strip_prefix(&self.place.cwd)
            .ok()
            .and_then(Path::to_str)
            .unwrap_or(name);
        let is_same = |source: &Source| source.path.as_ref() == Some(&real);
        let frame = match self.found.sources.iter().position(is_same) {
            Some(source) => self.frame_of(source),
            None => {
                let limit = Language::size_limit(language);
                let Ok(bytes) = self.files.open(&real).and_then(|file| read_script(file, limit))
                else {
                    self.unseen(name);
                    return None;
                };
                if is_binary(&bytes) {
                    return None;
                }
                if bytes.len() > limit {
                    self.too_large(limit);
                    return None;
                }
                // A shell runs bytes that are not UTF-8, and skips NUL bytes.
                let text = decode(&bytes, language).replace('\0', "");
                let (file, raw) = (Some(name.into()), Some(bytes));
                self.add_source(Source { file, path: Some(real), raw, ..Source::typed(&text) })
            }
        };
        let language = Language::of_file(language.or(Language::of_first_line(&frame.text)));
        self.note_script(frame.source);
        let outer = std::mem::replace(&mut self.shell.script, path.into());
        let output = self
            .nested(|scanner| scanner.in_frame(frame, |inner| inner.read_frame(language, input)));
        self.shell.script = outer;
        Some(output)
    }
}
