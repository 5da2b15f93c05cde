//! sbx's own files for a sandbox, where they cannot lie in `/run/sbx`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::plan::Plan;

pub const FOLDER: &str = "/run/sbx";

/// Variables and settings name those files among other text, as `NODE_OPTIONS` does.
#[derive(Default)]
pub struct OwnFiles {
    stand_in: PathBuf,
    /// The entries that this sandbox has there. Any other belongs to a sandbox around it.
    names: BTreeSet<OsString>,
}

impl OwnFiles {
    pub fn new(plan: &Plan, stand_in: PathBuf) -> Self {
        let seeds = plan.seeds.iter().map(|(path, _)| path.as_path());
        let mounts = plan.view.below(FOLDER.as_ref()).map(|(at, _)| at);
        let agent = plan.openings.as_ref().and_then(|it| it.agent_socket()).map(Path::new);
        let name = |path: &Path| Some(path.strip_prefix(FOLDER).ok()?.iter().next()?.into());
        Self { stand_in, names: seeds.chain(mounts).chain(agent).filter_map(name).collect() }
    }

    /// `text`, with each of the files named at its place in the stand-in.
    pub fn respell(&self, text: &[u8]) -> Vec<u8> {
        let mut respelt = Vec::with_capacity(text.len());
        let mut done = 0;
        for start in memchr::memmem::find_iter(text, FOLDER) {
            let end = start + FOLDER.len();
            let rest = text[end..].strip_prefix(b"/").unwrap_or_default();
            if self.names.iter().any(|name| rest.starts_with(name.as_bytes())) {
                respelt.extend(&text[done..start]);
                respelt.extend(self.stand_in.as_os_str().as_bytes());
                done = end;
            }
        }
        respelt.extend(&text[done..]);
        respelt
    }

    pub fn respell_word(&self, word: &OsStr) -> OsString {
        OsString::from_vec(self.respell(word.as_bytes()))
    }
}
