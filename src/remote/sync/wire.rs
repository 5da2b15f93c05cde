//! The messages of a transfer, and the pair of streams that carries them.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::listing::{Excludes, Files, Name};

/// In the far end's folder, the one that holds the copy.
pub const COPIES: &str = "copy";
/// Enough for some three million paths.
const LONGEST_LINE: u64 = 512 << 20;
const BUFFER: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub enum ToFar {
    Offer(Offer),
    Collect,
    Stored,
}

#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// The copy's folder, in the far end's own.
    pub root: Name,
    /// Where the command starts, in the copy.
    pub cwd: Name,
    pub files: Files,
    pub excludes: Excludes,
    pub uses_sha256: bool,
}

#[derive(Serialize, Deserialize)]
pub enum ToNear {
    Ready,
    /// With the folder to which an earlier run's changes were moved, if they never came back.
    Wanted(Vec<Name>, Option<String>),
    Deleted(Vec<Name>),
    Failed(String),
}

pub struct Wire {
    pub input: BufReader<Box<dyn Read + Send>>,
    pub output: BufWriter<Box<dyn Write + Send>>,
}

impl Wire {
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        let input = BufReader::with_capacity(BUFFER, Box::new(input) as _);
        Self { input, output: BufWriter::with_capacity(BUFFER, Box::new(output)) }
    }

    pub fn send(&mut self, message: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.output, message)?;
        self.output.write_all(b"\n")?;
        Ok(self.output.flush()?)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = Vec::new();
        if (&mut self.input).take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
            bail!("the other end of the transfer has gone");
        }
        // The end of an archive may come first.
        let start = line.iter().position(|&byte| byte != 0).unwrap_or(0);
        serde_json::from_slice(&line[start..]).context("cannot read the other end of the transfer")
    }
}

/// Replaces `file` whole.
pub fn save(file: &Path, value: &impl Serialize) -> Result<()> {
    let save = || {
        let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        draft.write_all(&serde_json::to_vec(value)?)?;
        anyhow::Ok(draft.persist(file).map(drop)?)
    };
    save().with_context(|| format!("cannot write {}", file.display()))
}
