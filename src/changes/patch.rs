//! One file's change in git's patch format. Pure.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use owo_colors::Style;
use sha1::{Digest, Sha1};
use sha2::Sha256;
use similar::{Algorithm, DiffOp, DiffTag};

use super::change::quoted;
use crate::output::terminal::{Painter, escape};

const CONTEXT: usize = 3;
const LARGEST_TEXT: usize = 16 << 20;
/// After this the diff is still right, though longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

#[derive(Clone, Copy)]
pub struct Look {
    pub painter: Painter,
    /// Control characters are spelled out and binary data left out, so git could not apply it.
    pub for_eyes: bool,
    /// A folder that git ignores takes one line, in place of its patches.
    pub folds: bool,
}

/// A file, or a link and its target, as git sees it.
#[derive(PartialEq, Eq)]
pub struct Blob {
    pub mode: u32,
    pub bytes: Vec<u8>,
}

pub struct Patch<'a> {
    pub path: &'a Path,
    pub old: Option<&'a Blob>,
    pub new: Option<&'a Blob>,
    /// The repository names its objects by SHA-256, and git checks a binary patch by those names.
    pub uses_sha256: bool,
}

impl Look {
    fn line(self, out: &mut impl Write, sign: &str, text: &[u8], style: Style) -> io::Result<()> {
        if !self.for_eyes {
            return [sign.as_bytes(), text, b"\n"].iter().try_for_each(|part| out.write_all(part));
        }
        let text = String::from_utf8_lossy(text);
        let columns: Vec<_> = text.split('\t').map(escape).collect();
        writeln!(out, "{}", self.painter.paint(format_args!("{sign}{}", columns.join("\t")), style))
    }
}

impl Patch<'_> {
    /// The lines added and removed. `None` for a binary file.
    pub fn line_counts(&self) -> Option<(usize, usize)> {
        let [old, new] = self.lines()?;
        let edits = compare(&old, &new).into_iter().filter(|edit| edit.tag() != DiffTag::Equal);
        Some(edits.fold((0, 0), |(added, removed), edit| {
            (added + edit.new_range().len(), removed + edit.old_range().len())
        }))
    }

    pub fn write(&self, out: &mut impl Write, look: Look) -> io::Result<()> {
        let [a, b] = ["a", "b"].map(|side| quoted(&Path::new(side).join(self.path)));
        let mut head = vec![format!("diff --git {a} {b}")];
        match (self.old, self.new) {
            (None, Some(new)) => head.push(format!("new file mode {:o}", new.mode)),
            (Some(old), None) => head.push(format!("deleted file mode {:o}", old.mode)),
            (Some(old), Some(new)) if old.mode != new.mode => {
                head.extend([
                    format!("old mode {:o}", old.mode),
                    format!("new mode {:o}", new.mode),
                ]);
            }
            _ => {}
        }
        let [old, new] = self.contents();
        let [a, b] = [(self.old, a), (self.new, b)]
            .map(|(blob, name)| blob.map_or("/dev/null".into(), |_| name));
        let lines = self.lines();
        if old != new && !look.for_eyes {
            let unchanged_mode = self.old.zip(self.new).filter(|(old, new)| old.mode == new.mode);
            let mode =
                unchanged_mode.map(|(old, _)| format!(" {:o}", old.mode)).unwrap_or_default();
            let name = if self.uses_sha256 { object_name::<Sha256> } else { object_name::<Sha1> };
            head.push(format!("index {}..{}{mode}", name(self.old), name(self.new)));
        }
        if old != new && lines.is_some() {
            // The tab marks the end of a name that holds spaces.
            let tab = |name: &str| if name.contains(' ') { "\t" } else { "" };
            head.extend([format!("--- {a}{}", tab(&a)), format!("+++ {b}{}", tab(&b))]);
        }
        head.iter()
            .try_for_each(|line| look.line(out, "", line.as_bytes(), Style::new().bold()))?;
        match lines {
            _ if old == new => Ok(()),
            Some([old, new]) => write_hunks(out, look, &old, &new),
            None if look.for_eyes => writeln!(out, "Binary files {a} and {b} differ"),
            None => {
                writeln!(out, "GIT binary patch")?;
                [new, old].into_iter().try_for_each(|bytes| write_literal(out, bytes))
            }
        }
    }

    fn contents(&self) -> [&[u8]; 2] {
        [self.old, self.new].map(|blob| blob.map_or(&[][..], |blob| &blob.bytes))
    }

    fn lines(&self) -> Option<[Vec<&[u8]>; 2]> {
        let contents = self.contents();
        let is_text =
            contents.iter().all(|bytes| bytes.len() <= LARGEST_TEXT && !bytes.contains(&0));
        is_text
            .then(|| contents.map(|bytes| bytes.split_inclusive(|&byte| byte == b'\n').collect()))
    }
}

fn compare(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + PATIENCE),
    )
}

fn write_hunks(out: &mut impl Write, look: Look, old: &[&[u8]], new: &[&[u8]]) -> io::Result<()> {
    for hunk in similar::group_diff_ops(compare(old, new), CONTEXT) {
        let header = similar::udiff::UnifiedHunkHeader::new(&hunk).to_string();
        look.line(out, "", header.as_bytes(), Style::new().cyan())?;
        for edit in hunk {
            let (old, new) = (&old[edit.old_range()], &new[edit.new_range()]);
            let runs = match edit.tag() {
                DiffTag::Equal => vec![(" ", old, Style::new())],
                _ => vec![("-", old, Style::new().red()), ("+", new, Style::new().green())],
            };
            for (sign, lines, style) in runs {
                for line in lines {
                    look.line(out, sign, line.strip_suffix(b"\n").unwrap_or(line), style)?;
                    if !line.ends_with(b"\n") {
                        writeln!(out, "\\ No newline at end of file")?;
                    }
                }
            }
        }
    }
    Ok(())
}

fn object_name<Hash: Digest>(blob: Option<&Blob>) -> String {
    let hash = |Blob { bytes, .. }: &Blob| {
        Hash::new_with_prefix(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize()
    };
    blob.map(hash).unwrap_or_default().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Deflated, in lines of base 85, each led by a letter that gives its length.
fn write_literal(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    writeln!(out, "literal {}", bytes.len())?;
    for chunk in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1).chunks(52) {
        let mut line = vec![BASE85[9 + chunk.len()]];
        for group in chunk.chunks(4) {
            let word = u32::from_be_bytes(std::array::from_fn(|at| *group.get(at).unwrap_or(&0)));
            line.extend(
                [4, 3, 2, 1, 0].map(|power| BASE85[(word / 85u32.pow(power) % 85) as usize]),
            );
        }
        line.push(b'\n');
        out.write_all(&line)?;
    }
    writeln!(out)
}
