//! A target's verdict, with enough of what it read for this machine to show the findings.

use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::scan::{self, Finding, Hit, Needs, Source};
use crate::service::check::Judged;
use crate::verdict::Verdict;

#[derive(Serialize, Deserialize)]
pub struct Opinion {
    verdict: Verdict,
    /// For each finding, its source and its bytes there.
    places: Vec<(usize, Range<usize>)>,
    /// Each file's name and text.
    sources: Vec<(Option<String>, String)>,
    blocked_by: Option<String>,
}

impl From<Judged> for Opinion {
    fn from(Judged { verdict, hits, sources, blocked_by, .. }: Judged) -> Self {
        let places = hits.into_iter().map(|hit| (hit.source, hit.span)).collect();
        let sources = sources.into_iter().map(|one| (one.file, one.text.to_string())).collect();
        Self { verdict, places, sources, blocked_by }
    }
}

impl Opinion {
    pub fn into_judged(self) -> Result<Judged> {
        let Self { verdict, places, sources, blocked_by } = self;
        let hit = |(index, finding): (usize, &Finding)| {
            let rule = (scan::rules().find(|rule| rule.id == finding.rule))
                .with_context(|| format!("this sbx does not know the rule {}", finding.rule))?;
            let is_in_text = |(source, span): &(usize, Range<usize>)| {
                sources.get(*source).is_some_and(|(_, text)| span.start <= text.len())
            };
            let (source, span) =
                places.get(index).cloned().filter(is_in_text).context("a finding has no place")?;
            Ok(Hit { rule, message: finding.message.clone(), source, span, needs: Needs::Nothing })
        };
        let hits = verdict.findings.iter().enumerate().map(hit).collect::<Result<_>>()?;
        let source =
            |(file, text): (_, String)| Source { file, text: text.into(), ..Source::default() };
        let sources = sources.into_iter().map(source).collect();
        Ok(Judged { verdict, hits, sources, paths: Vec::new(), programs: Vec::new(), blocked_by })
    }
}
