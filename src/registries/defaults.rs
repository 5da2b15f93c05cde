//! Asks each tool which registry it uses when nothing is set, so that sbx needs no list of hosts.
//!
//! The tool runs confined, and only one that the user has installed is asked: its answer becomes an
//! allowed host.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::confined::Confined;
use super::records;
use super::sources::{LARGEST_FILE, Sources};
use crate::policy::{Group, Url};

const PATIENCE: Duration = Duration::from_secs(30);
/// In a question, it stands for a folder that is empty but for `settings.xml`.
const SCRATCH: &str = "SCRATCH";
/// These keep a version manager from downloading the tool.
const OFFLINE: [(&str, &str); 3] =
    [("COREPACK_ENABLE_NETWORK", "0"), ("GOTOOLCHAIN", "local"), ("RUSTUP_AUTO_INSTALL", "0")];

pub struct Question {
    /// The first of these that is installed is asked.
    programs: &'static [&'static str],
    arguments: &'static str,
    variables: &'static [(&'static str, &'static str)],
    /// The answer is the first address after this text.
    after: &'static str,
}

pub const NPM: Question = Question {
    programs: &["npm", "pnpm"],
    arguments: "config get registry",
    variables: &[
        ("XDG_CONFIG_HOME", SCRATCH),
        ("npm_config_cache", SCRATCH),
        ("npm_config_globalconfig", "SCRATCH/global"),
        ("npm_config_userconfig", "SCRATCH/user"),
        ("npm_config_update_notifier", "false"),
    ],
    after: "",
};

/// Yarn 1 has no such key, and so gives no answer.
pub const YARN: Question = Question {
    programs: &["yarn"],
    arguments: "config get npmRegistryServer",
    variables: &[("YARN_RC_FILENAME", ".none.yml"), ("YARN_ENABLE_TELEMETRY", "0")],
    after: "",
};

pub const YARN_1: Question = Question {
    programs: &["yarn"],
    arguments: "--no-default-rc config get registry",
    variables: &[("YARN_ENABLE_TELEMETRY", "0")],
    after: "",
};

pub const PIP: Question = Question {
    programs: &["pip3", "pip"],
    arguments: "--isolated download --help",
    variables: &[("PIP_CONFIG_FILE", "/dev/null")],
    after: "--index-url",
};

pub const UV: Question = Question {
    programs: &["uv"],
    arguments: "pip install --help",
    variables: &[],
    after: "--index-url",
};

/// cargo names its index only when it fails to reach it, which no such proxy lets it try.
pub const CARGO: Question = Question {
    programs: &["cargo"],
    arguments: "search a",
    variables: &[
        ("CARGO_HOME", SCRATCH),
        ("CARGO_HTTP_PROXY", "none://none"),
        ("CARGO_NET_RETRY", "0"),
    ],
    after: "failed to download",
};

pub const GO_PROXY: Question = Question {
    programs: &["go"],
    arguments: "env GOPROXY",
    variables: &[("GOENV", "off"), ("XDG_CONFIG_HOME", SCRATCH)],
    after: "",
};

pub const GO_CHECKSUMS: Question = Question { arguments: "env GOSUMDB", ..GO_PROXY };

pub const MAVEN: Question = Question {
    programs: &["mvn"],
    arguments: "-B -o -s SCRATCH/settings.xml -gs SCRATCH/settings.xml -Dmaven.repo.local=SCRATCH \
        a:a:1:a",
    variables: &[("MAVEN_SKIP_RC", "1")],
    after: "Cannot access central",
};

pub fn of_group(group: Group, sources: &Sources) -> Vec<Url> {
    let questions: &[Question] = match group {
        Group::Npm => &[NPM, YARN, YARN_1],
        Group::Pypi => &[PIP, UV],
        Group::Cargo => &[CARGO],
        Group::Go => &[GO_PROXY, GO_CHECKSUMS],
        Group::Maven => &[MAVEN],
        Group::Registries => &[],
    };
    questions.iter().filter_map(|question| question.answer(sources)).collect()
}

impl Question {
    /// It is asked once for each version of the program.
    pub fn answer(&self, sources: &Sources) -> Option<Url> {
        let program = self.programs.iter().find_map(|name| sources.program(name))?;
        let record = records::of_question(&sources.place.dirs, &program, self.arguments)?;
        if let Some(answer) = records::read::<Option<String>>(&record) {
            return Url::parse(&answer?);
        }
        if !sources.may_ask {
            return None;
        }
        let output = self.ask(&program, sources)?;
        let answer = self.address_in(&output);
        // Only Yarn has versions that cannot answer. Another tool may have failed by chance.
        if answer.is_some() || self.programs == YARN.programs {
            records::write(&record, &answer.as_ref().map(Url::to_string));
        }
        answer
    }

    pub fn address_in(&self, output: &str) -> Option<Url> {
        if self.arguments == GO_CHECKSUMS.arguments {
            return Url::parse(&format!("https://{}", output.trim().split('+').next()?));
        }
        let mut text = output.split_once(self.after)?.1;
        if self.after.is_empty() {
            // A warning may hold an address too.
            text = text.lines().find(|line| line.starts_with("http"))?;
        }
        let is_around = |letter: char| letter.is_whitespace() || "<>()`,|".contains(letter);
        text.split(is_around).find_map(|word| Url::parse(word.trim_end_matches("/config.json")))
    }

    /// All that the program prints. `None` if it does not end in time.
    fn ask(&self, program: &Path, sources: &Sources) -> Option<String> {
        let scratch = tempfile::tempdir().ok()?;
        std::fs::write(scratch.path().join("settings.xml"), "<settings/>").ok()?;
        let fill = |text: &str| text.replace(SCRATCH, &scratch.path().to_string_lossy());
        let mut output = tempfile::tempfile_in(scratch.path()).ok()?;
        let stream = || output.try_clone().map_or_else(|_| Stdio::null(), Stdio::from);
        let variables = self.variables.iter().map(|(name, value)| (name, fill(value)));
        let prepare = |command: &mut Command| {
            command.args(self.arguments.split_whitespace().map(fill));
            command.env("COLUMNS", "1000").envs(OFFLINE).envs(variables.clone());
            command.stdin(Stdio::null()).stdout(stream()).stderr(stream());
        };
        let mut child = Confined::new(program, scratch.path(), sources)?.start(&prepare)?;
        let start = Instant::now();
        while child.try_wait().ok()?.is_none() {
            if start.elapsed() > PATIENCE {
                child.kill().and_then(|()| child.wait()).ok()?;
                return None;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let mut bytes = Vec::new();
        output.rewind().and_then(|()| output.take(LARGEST_FILE).read_to_end(&mut bytes)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into())
    }
}
