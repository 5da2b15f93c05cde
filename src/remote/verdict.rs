//! A target's verdict, with enough of what it read for this machine to show the findings.

use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::scan::{self, Finding, Hit, Needs, Source};
use crate::service::check::Judged;
use crate::verdict::Verdict;

#[derive(Serialize, Deserialize)]
pub struct RemoteVerdict {
    verdict: Verdict,
    /// For each finding, its source and its bytes there.
    places: Vec<(usize, Range<usize>)>,
    sources: Vec<Text>,
    blocked_by: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Text {
    file: Option<String>,
    is_run: bool,
    text: String,
}

impl From<Judged> for RemoteVerdict {
    fn from(Judged { verdict, hits, sources, blocked_by, .. }: Judged) -> Self {
        let places = hits.into_iter().map(|hit| (hit.source, hit.span)).collect();
        let text =
            |one: Source| Text { is_run: one.is_run(), file: one.file, text: one.text.to_string() };
        let sources = sources.into_iter().map(text).collect();
        Self { verdict, places, sources, blocked_by }
    }
}

impl RemoteVerdict {
    pub fn into_judged(self) -> Result<Judged> {
        let Self { verdict, places, sources, blocked_by } = self;
        let hit = |(index, finding): (usize, &Finding)| {
            // A rule that is not built in is the profile's.
            let known = scan::rules().find(|rule| rule.id == finding.rule);
            let own_id = known.is_none().then(|| finding.rule.clone());
            let rule = known.unwrap_or(scan::rule_for_tier(finding.tier));
            let is_in_text = |(source, span): &(usize, Range<usize>)| {
                sources.get(*source).is_some_and(|one| span.start <= one.text.len())
            };
            let (source, span) =
                places.get(index).cloned().filter(is_in_text).context("a finding has no place")?;
            Ok(Hit {
                rule,
                own_id,
                message: finding.message.clone(),
                source,
                span,
                needs: Needs::Nothing,
            })
        };
        let hits = verdict.findings.iter().enumerate().map(hit).collect::<Result<_>>()?;
        let source = |Text { file, is_run, text }| {
            let path = file.clone().filter(|_| is_run).map(Into::into);
            Source { file, path, ..Source::typed(&text) }
        };
        let sources = sources.into_iter().map(source).collect();
        Ok(Judged {
            verdict,
            route: Vec::new(),
            hits,
            sources,
            paths: Vec::new(),
            programs: Vec::new(),
            calls: Vec::new(),
            blocked_by,
            can_be_rewound: false,
        })
    }
}
