//! What a scan saw.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Needs, ProgramCall, Rule};
use crate::policy::Tier;

#[derive(Debug)]
pub struct Scan {
    /// Whether anything does more than read, whatever the rules found.
    pub changes: bool,
    pub parsed: bool,
    /// In the order of their sources, then of their places.
    pub hits: Vec<Hit>,
    /// The subject first, then each file that was read.
    pub sources: Vec<Source>,
    pub paths: Vec<PathUse>,
    pub programs: Vec<String>,
    pub calls: Vec<ProgramCall>,
}

#[derive(Debug)]
pub struct Hit {
    pub rule: &'static Rule,
    /// The id of a profile's rule, which takes the place of `rule.id`.
    pub own_id: Option<String>,
    pub message: String,
    /// An index into `Scan::sources`.
    pub source: usize,
    /// In bytes.
    pub span: Range<usize>,
    pub needs: Needs,
}

#[derive(Debug)]
pub struct Source {
    /// The file's name, as it was given.
    pub file: Option<String>,
    /// Where a script that would be run really is.
    pub path: Option<PathBuf>,
    pub text: Arc<str>,
    /// A file's bytes, before decoding.
    pub raw: Option<Vec<u8>>,
}

/// An absolute path that the command names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PathUse {
    pub path: PathBuf,
    pub write: bool,
}

impl Hit {
    pub fn id(&self) -> &str {
        self.own_id.as_deref().unwrap_or(self.rule.id)
    }
}

impl Scan {
    pub fn empty() -> Self {
        let (hits, sources, paths, programs, calls) = Default::default();
        Self { changes: false, parsed: true, hits, sources, paths, programs, calls }
    }

    pub fn tier(&self) -> Tier {
        self.tiers().pop().unwrap_or(Tier::Critical)
    }

    /// The tier that sbx's own rules give, and then each higher one that the profile's give.
    pub fn tiers(&self) -> Vec<Tier> {
        let floor = if self.changes { Tier::Moderate } else { Tier::Safe };
        let built_in = self.hits.iter().filter(|hit| hit.own_id.is_none());
        let own = built_in.map(|hit| hit.rule.tier).fold(floor, Tier::max);
        let is_reached =
            |tier: &Tier| *tier > own && self.hits.iter().any(|hit| hit.rule.tier == *tier);
        [own].into_iter().chain(Tier::ALL.into_iter().filter(is_reached)).collect()
    }
}

impl Source {
    pub fn typed(text: &str) -> Self {
        Self { file: None, path: None, text: super::value::unmarked(text).into(), raw: None }
    }

    /// Whether it is a script that the command would run, and not text that the user gave.
    pub fn is_run(&self) -> bool {
        self.path.is_some()
    }
}
