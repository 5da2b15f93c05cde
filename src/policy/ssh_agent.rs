//! Which of the ssh agent's keys a command may use.

use serde::{Deserialize, Serialize};

use super::PathSpec;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SshAgent {
    #[default]
    Off,
    AllKeys,
    /// As `ssh-add -l` prints it: `SHA256:…`
    Fingerprint(String),
    /// A public key, or a private one that has its `.pub` beside it.
    File(PathSpec),
}

impl SshAgent {
    /// `file` says how `key` is read if it is no fingerprint.
    pub fn one_key(key: &str, file: impl FnOnce() -> PathSpec) -> Self {
        if key.starts_with("SHA256:") { Self::Fingerprint(key.into()) } else { Self::File(file()) }
    }
}
