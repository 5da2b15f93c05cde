//! Why a path is shown, kept or hidden.

use std::borrow::Cow;
use std::fmt;

use crate::policy::Origin;

/// The rule behind a mount or a guard. sbx's own rules have no origin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    /// What decisions go by.
    pub reason: Reason,
    /// For people only.
    pub rule: Cow<'static, str>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The workspace, or a path that a profile or a flag names.
    Granted,
    NotGranted,
    /// A `hide` that names one path.
    Hidden,
    /// A `hide` whose glob found the path.
    HiddenByGlob,
    /// What an editor has left beside a hidden file.
    EditorsCopy,
    /// A `.env` file, which a whole agent does not see unless the user grants it.
    EnvFile,
    /// A private folder of sbx's own, such as /tmp or the home folder.
    Private,
    /// The home folder, when `--home` makes it last.
    LastingHome,
    /// This workspace's cache.
    Cache,
    /// Something that tools need, which nobody asked for.
    Shown,
    /// A file that makes git or another version control tool run a program.
    VersionControl,
    ProfileInUse,
    /// sbx's settings and state.
    OwnFiles,
    /// A program that sbx may run unconfined.
    OwnProgram,
    OtherCaches,
    SystemCredential,
    HostSocket,
}

impl Cause {
    pub const fn own(reason: Reason, rule: &'static str) -> Self {
        Self { reason, rule: Cow::Borrowed(rule), origin: Origin::Unset }
    }

    pub fn asked(reason: Reason, rule: String, origin: &Origin) -> Self {
        Self { reason, rule: rule.into(), origin: origin.clone() }
    }

    /// Whether a profile or a flag asked for it.
    pub fn is_asked(&self) -> bool {
        self.origin != Origin::Unset
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.rule, self.origin)
    }
}
