//! Writes and reads audit logs by the documented format, without sbx's own code.

#![allow(dead_code, reason = "each test file uses its own part")]

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

const ROTATE_AT: usize = 16 << 20;

pub struct Writer {
    state: PathBuf,
    file: BufWriter<File>,
    size: usize,
    seq: u64,
    prev: String,
}

impl Writer {
    pub fn new(state: &Path) -> Self {
        std::fs::create_dir_all(state).unwrap();
        let file = BufWriter::new(File::create(state.join("audit.jsonl")).unwrap());
        Self { state: state.into(), file, size: 0, seq: 0, prev: "0".repeat(64) }
    }

    /// Writes `count` finished runs of `echo N`, as if `host` had made them `days` ago.
    pub fn runs(&mut self, count: usize, host: &str, days: i64) -> &mut Self {
        let time = Timestamp::now() - SignedDuration::from_hours(24 * days);
        for number in 0..count {
            if self.size >= ROTATE_AT {
                self.rotate();
            }
            let time = time + SignedDuration::from_micros(number as i64);
            let id = sha256(&format!("{host} {}", self.seq));
            let shared = format!(
                r#""id":"{}","time":"{time:.6}","hosts_reached":[],"hosts_refused":[]"#,
                &id[..32]
            );
            self.record(&format!(
                r#""run":{{{shared},"task":"task-{}","kind":"shell","command":"echo {number}","sha256":"{id}","cwd":"/src/app","user":"ci","host":"{host}","profile":"default","backend":"bwrap","tier":"SAFE","findings":[],"outcome":"unfinished","blocked":false}}"#,
                number % 10,
            ));
            self.record(&format!(
                r#""end":{{{shared},"outcome":"exited","exit_code":0,"duration_ms":4}}"#
            ));
        }
        self.file.flush().unwrap();
        self
    }

    pub fn rotate(&mut self) -> &mut Self {
        self.file.flush().unwrap();
        let current = self.state.join("audit.jsonl");
        std::fs::rename(&current, self.state.join(format!("audit.{:012}.jsonl", self.seq)))
            .unwrap();
        (self.file, self.size) = (BufWriter::new(File::create(current).unwrap()), 0);
        self
    }

    fn record(&mut self, member: &str) {
        self.seq += 1;
        let sealed = format!(r#"{{"version":1,{member},"seq":{},"prev":"{}""#, self.seq, self.prev);
        self.prev = sha256(&sealed);
        writeln!(self.file, r#"{sealed},"hash":"{}"}}"#, self.prev).unwrap();
        self.size += sealed.len() + 76;
    }
}

pub fn sha256(text: &str) -> String {
    let digits = Sha256::digest(text).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

pub fn json_lines(text: &str) -> Vec<serde_json::Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A process that is killed when the test ends, however it ends.
pub struct Background(pub Child);

impl Background {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What `verify` says of a log with `count` records, besides those that a slow run adds on its way.
pub fn intact(state: &Path, count: usize) -> String {
    let files = state.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let logs = files.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let texts =
        logs.map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned());
    let seen: usize = texts.map(|text| text.matches(r#"{"version":1,"seen":"#).count()).sum();
    format!("intact: {} records", count + seen)
}
