//! The user's own variables, files and programs, as far as this sandbox cannot have written them.

use std::cell::{Cell, OnceCell};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::host::{Place, decode_lossy, programs, read_bytes};
use crate::policy::Policy;
use crate::settings::tools::{File, MovedBy};
use crate::settings::{Format, Node};

pub const LARGEST_FILE: u64 = 1 << 20;
/// A package manager sets one of these for whatever it starts.
const SIGNS_OF_A_SCRIPT: &str = "npm_command npm_config_user_agent npm_execpath npm_lifecycle_event \
    BERRY_BIN_FOLDER UV_RUN_RECURSION_DEPTH PIPENV_ACTIVE POETRY_ACTIVE PDM_PROJECT_ROOT \
    CARGO_MANIFEST_DIR MAVEN_PROJECTBASEDIR";

#[derive(Clone, Debug, PartialEq)]
pub enum PassedOver {
    /// The sandbox can write it.
    File(PathBuf),
    /// A setting refers to it, under a package manager's script.
    Variable(String),
}

pub struct Sources<'a> {
    pub place: &'a Place,
    pub writable: Vec<PathBuf>,
    /// Whether a tool may be run to learn its default.
    pub may_ask: bool,
    has_met_unreadable_file: Cell<bool>,
    /// The first file or variable of the user's settings that is there, and was not believed.
    pub passed_over: OnceCell<PassedOver>,
}

/// Whether a package manager has started sbx. It may then have set any variable from a checkout's
/// files, such as `.npmrc`, `.env.yarn` or `.cargo/config.toml`.
pub fn is_under_a_script() -> bool {
    SIGNS_OF_A_SCRIPT.split_whitespace().any(|sign| std::env::var_os(sign).is_some())
}

impl<'a> Sources<'a> {
    pub fn new(policy: &Policy, place: &'a Place, may_ask: bool) -> Self {
        let mut writable = policy.writable_places(place);
        writable.extend([&place.dirs.cache, &place.dirs.state].into_iter().flatten().cloned());
        let has_met_unreadable_file = Cell::new(false);
        Self { place, writable, may_ask, has_met_unreadable_file, passed_over: OnceCell::new() }
    }

    pub fn has_met_unreadable_file(&self) -> bool {
        self.has_met_unreadable_file.get()
    }

    /// An empty variable is unset, and so is each under a package manager's script.
    pub fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().filter(|value| !value.is_empty() && !is_under_a_script())
    }

    /// The variables that start with `prefix`, in any letter case, by the rest of their names.
    pub fn variables(&self, prefix: &str) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for (name, _) in std::env::vars_os() {
            if let Some(name) = name.to_str()
                && let Some((start, rest)) = name.split_at_checked(prefix.len())
                && start.eq_ignore_ascii_case(prefix)
                && let Some(value) = self.variable(name)
            {
                all.push((rest.to_owned(), value));
            }
        }
        all
    }

    /// `text` with each `${NAME}` replaced, in the spellings of npm, Yarn and Maven. `None` if
    /// one is unset and has no fallback.
    pub fn expand(&self, text: &str) -> Option<String> {
        let mut result = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${")
            && let Some((reference, later)) = after.split_once('}')
        {
            let (name, fallback) = match reference.split_once('-') {
                Some((name, fallback)) => (name, Some(fallback.to_owned())),
                None => (reference, None),
            };
            let name = name.trim_start_matches("env.").trim_end_matches([':', '?']);
            if is_under_a_script() && std::env::var_os(name).is_some() {
                self.pass_over(PassedOver::Variable(name.into()));
            }
            result += before;
            result += &self.variable(name).or(fallback)?;
            rest = later;
        }
        Some(result + rest).filter(|text| !text.is_empty())
    }

    /// The value at this path, expanded.
    pub fn setting(&self, node: &Node, path: &[&str]) -> Option<String> {
        self.expand(node.get(path)?)
    }

    pub fn in_home(&self, path: &str) -> Option<PathBuf> {
        if let Some(rest) = path.strip_prefix(".config/")
            && let Some(folder) = self.variable("XDG_CONFIG_HOME")
        {
            return Some(Path::new(&folder).join(rest));
        }
        Some(self.place.dirs.home.as_ref()?.join(path))
    }

    /// One of a tool's files, wherever a variable has moved it.
    pub fn settings(&self, file: &File) -> Option<Node> {
        let named = |name: &str| self.variable(name).or(self.variable(&name.to_lowercase()));
        let in_folder =
            |folder: String| Some(Path::new(&folder).join(file.path.rsplit('/').next()?));
        let moved = match file.moved_by {
            MovedBy::Nothing => None,
            MovedBy::File(name) => named(name).map(PathBuf::from),
            MovedBy::Folder(name) => named(name).and_then(in_folder),
            MovedBy::SettingsFolder => {
                self.variable("XDG_CONFIG_HOME").and_then(in_folder).filter(|it| it.exists())
            }
        };
        self.parse(&moved.or_else(|| self.in_home(file.path))?, file.format)
    }

    pub fn parse(&self, path: &Path, format: Format) -> Option<Node> {
        let root = format.parse(&self.read(path)?);
        if root.is_none() {
            self.has_met_unreadable_file.set(true);
        }
        root
    }

    /// Many keep their settings in a checkout of their own, so only this sandbox's reach counts.
    pub fn read(&self, path: &Path) -> Option<String> {
        let text = match path.metadata() {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return None;
            }
            Err(_) => None,
            Ok(about) if !about.is_file() || !path.is_absolute() => return None,
            Ok(_) if !programs::is_outside(path, &self.writable) => {
                self.pass_over(PassedOver::File(path.into()));
                None
            }
            Ok(_) => read_bytes(path, LARGEST_FILE).ok().map(|bytes| decode_lossy(&bytes)),
        };
        if text.is_none() {
            self.has_met_unreadable_file.set(true);
        }
        text
    }

    /// For a file that names no registry.
    pub fn read_if_there(&self, path: &Path) -> Option<Vec<u8>> {
        let is_usable = path.is_file() && programs::is_outside(path, &self.writable);
        is_usable.then(|| read_bytes(path, LARGEST_FILE).ok())?
    }

    fn pass_over(&self, what: PassedOver) {
        self.passed_over.get_or_init(|| what);
    }

    pub fn program(&self, name: &str) -> Option<PathBuf> {
        programs::all(name).find(|program| self.is_users_own(program))
    }

    pub fn is_users_own(&self, program: &Path) -> bool {
        programs::is_safe(program, self.place, &self.writable)
            && programs::is_where_installed(program, self.place)
    }

    /// A file of settings in the folder that holds the `bin` of `program`.
    pub fn installed(&self, program: &str, path: &str, format: Format) -> Option<Node> {
        let real = self.program(program)?.canonicalize().ok()?;
        self.parse(&real.parent()?.parent()?.join(path), format)
    }
}
