//! What the two ends say to each other, as JSON.

use std::ffi::OsString;
use std::io::{self, BufRead, Read};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::verdict::RemoteVerdict;
use crate::policy::Policy;
use crate::scan::Subject;
use crate::service::doctor::Examination;
use crate::service::run::{Report, Staging};
use crate::verdict::{ApprovedBy, Verdict};

/// The argument of `sbx serve`. A server of another version greets, and does no more.
///
/// Raise it in each release that changes a message, or a type in one such as `Policy` or `Report`.
pub const VERSION: u32 = 2;

/// Starts the line that ends whatever a login shell printed. The version follows.
pub const GREETING: &str = "\u{1}sbx-protocol ";
const MAX_NOISE: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub enum ToServer {
    /// The first message, and only the first.
    Order(Box<Order>),
    /// `None` when nobody could be asked.
    Answer(Option<bool>),
    /// The client's log has its record.
    Recorded,
    /// By Linux's numbers. A zero cancels the run.
    Signal(u8),
    Resize(Window),
    /// The copy is up to date.
    Synced,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub policy: Policy,
    pub folder: OsString,
    pub lost_after: Duration,
    pub work: Work,
    pub onto: Option<String>,
    pub copy: Option<Copy>,
}

/// Under `--sync`, the copy of the workspace in which the work is done.
#[derive(Clone, Serialize, Deserialize)]
pub struct Copy {
    /// Tells machines and their workspaces apart.
    pub key: String,
    /// That of the workspace's folder, which some tools take for the project's.
    pub name: OsString,
    /// The working folder, from there.
    pub cwd: OsString,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Serialize, Deserialize)]
pub enum Work {
    Run(Run),
    Judge(Subject),
    Examine,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub subject: Subject,
    pub task: Option<String>,
    pub yes: bool,
    pub ids: Vec<String>,
    pub staging: Staging,
    pub explain: bool,
    pub output: Delivery,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Delivery {
    Apart,
    /// The caller's stdout and stderr are one file, so the order between them matters.
    Together,
    /// In the report, with at most this many bytes of each stream.
    Captured(u64),
    /// Through a terminal, which takes stdin too.
    Terminal(Window),
}

#[derive(Serialize, Deserialize)]
pub enum ToClient {
    Question(Verdict, String),
    Admitted(Verdict, Option<ApprovedBy>),
    /// The reason for the log. The report follows.
    Refused(String),
    Notice(String),
    Ran(Box<Report>),
    Judged(Box<RemoteVerdict>),
    Examined(Box<Examination>),
    /// The order could not be read, so the two ends are different builds.
    NotUnderstood(String),
    Failed(String),
}

/// Skips to the end of the greeting, and gives the version that it names.
pub fn read_greeting(wire: &mut impl BufRead) -> io::Result<String> {
    for line in wire.take(MAX_NOISE).split(b'\n') {
        if let Some((_, version)) = String::from_utf8_lossy(&line?).split_once(GREETING) {
            return Ok(version.into());
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// serde writes an `OsString` in its own system's form, and Linux reads only bytes.
pub fn respell_windows_strings(value: &mut Value) {
    if let Some(units) = value.get("Windows").and_then(|units| Vec::<u16>::deserialize(units).ok())
    {
        *value = json!({ "Unix": String::from_utf16_lossy(&units).into_bytes() });
    } else if let Value::Array(items) = value {
        items.iter_mut().for_each(respell_windows_strings);
    } else if let Value::Object(fields) = value {
        fields.values_mut().for_each(respell_windows_strings);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greeting_is_found_after_any_noise() {
        let bytes = [b"motd\n\xff\0no newline", GREETING.as_bytes(), b"7\nrest"].concat();
        let mut wire = bytes.as_slice();
        assert_eq!(read_greeting(&mut wire).unwrap(), "7");
        assert_eq!(wire, b"rest");
        assert!(read_greeting(&mut b"motd\n".as_slice()).is_err());
    }

    #[test]
    fn a_windows_command_is_read_on_linux() {
        let units: Vec<u16> = "é 🦀".encode_utf16().collect();
        let mut value = json!({ "Argv": [{ "Windows": units }] });
        respell_windows_strings(&mut value);
        assert_eq!(Subject::deserialize(value).unwrap(), Subject::Argv(vec!["é 🦀".into()]));
    }
}
