//! Scan and decide: the steps that `check`, `run` and `sql` share.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};

use crate::host::Place;
use crate::policy::{Backend, Level, Policy, Tier};
use crate::report::findings;
use crate::scan::{self, Finding, Hit, Source, Subject};
use crate::verdict::matrix::{Capability, enforces};
use crate::verdict::{self, ApprovedBy, Decision, ScanIds, Verdict, routing};
pub use crate::verdict::{Approval, Ask, Judged};

#[derive(Debug)]
pub struct Refusal {
    /// One line, for the audit log.
    pub reason: String,
    /// For the user: the findings, the cause and the cure.
    pub message: String,
}

pub fn judge(subject: &Subject, policy: &Policy, place: &Place) -> Result<Judged> {
    Judge::new(policy, place)?.judge(subject)
}

/// Judges many subjects under one policy.
pub struct Judge<'a> {
    policy: &'a Policy,
    place: &'a Place,
    files: Option<&'a dyn scan::FileSystem>,
    ids: ScanIds,
    /// Made when a finding first needs it. One that cannot be made contains nothing.
    #[cfg(unix)]
    plan: std::cell::OnceCell<Result<crate::plan::Plan>>,
}

impl<'a> Judge<'a> {
    pub fn new(policy: &'a Policy, place: &'a Place) -> Result<Self> {
        Ok(Self {
            policy,
            place,
            files: None,
            ids: ScanIds::new(policy, place)?,
            #[cfg(unix)]
            plan: Default::default(),
        })
    }

    /// Reads the scripts that a command names through `files`, such as a `scan::root::Root`.
    pub fn reading(self, files: &'a dyn scan::FileSystem) -> Self {
        Self { files: Some(files), ..self }
    }

    pub fn judge(&self, subject: &Subject) -> Result<Judged> {
        let Self { policy, ids, .. } = self;
        let scan = catch_unwind(AssertUnwindSafe(|| self.scan(subject))).map_err(|_| {
            anyhow!("the sanitizer failed, which is a bug in sbx; --level 2 runs without it")
        })??;
        let tier = scan.tier();
        let mut route = routing::raised_route(policy, scan.tiers());
        let mut findings = locate(&scan.hits, &scan.sources);
        for (finding, hit) in findings.iter_mut().zip(&scan.hits) {
            if hit.needs == scan::Needs::WayOut {
                // An agent that asks nobody is what bwrap is for, and nothing weaker will do.
                finding.contained =
                    route.first() == Some(&Backend::Bwrap) && self.contains(&hit.needs);
                route.retain(|backend| !finding.contained || *backend == Backend::Bwrap);
                continue;
            }
            finding.contained = finding.tier == Tier::High
                && scan.sources[hit.source].is_run()
                && !route.is_empty()
                && route.iter().all(|backend| enforces(*backend, Capability::Files))
                && self.contains(&hit.needs);
        }
        let decision = verdict::decide(&findings, &route);
        let backend = route.first().filter(|_| decision != Decision::Block);
        let is_blocked = |tier: &Tier| routing::route(policy, *tier).is_empty();
        let blocked =
            scan.tiers().into_iter().rfind(is_blocked).filter(|tier| *tier != Tier::Critical);
        let blocked_by = blocked.map(|tier| {
            format!("[routing] blocks {tier} commands ({})", policy.routing.for_tier(tier).origin)
        });
        let verdict = Verdict {
            tier,
            decision,
            backend: backend.map_or("blocked", |backend| backend.name()).into(),
            scan_id: ids.of(subject, &scan.sources, &findings),
            parsed: scan.parsed,
            findings,
        };
        let scan::Scan { hits, sources, paths, programs, calls, .. } = scan;
        Ok(Judged {
            verdict,
            route,
            hits,
            sources,
            paths,
            programs,
            calls,
            blocked_by,
            can_be_rewound: false,
        })
    }

    #[cfg(unix)]
    fn contains(&self, needs: &scan::Needs) -> bool {
        let plan = self.plan.get_or_init(|| super::plan::plain(self.policy, self.place));
        plan.as_ref().is_ok_and(|plan| plan.contains(needs, &crate::host::look::Machine::default()))
    }

    #[cfg(not(unix))]
    fn contains(&self, _: &scan::Needs) -> bool {
        false
    }

    /// Below level 3 a command is judged only if `[commands]` has to be enforced, and for no more.
    fn scan(&self, subject: &Subject) -> Result<scan::Scan> {
        let Self { policy, place, .. } = self;
        let own = place.files();
        let files = self.files.unwrap_or(&own);
        if policy.level.value == Level::Scan {
            return scan::scan(subject, policy, place, files);
        }
        if policy.commands.allow.is_none() && policy.commands.deny.is_empty() {
            return Ok(scan::unjudged(subject, policy, place));
        }
        let mut scan = scan::scan(subject, policy, place, files)?;
        scan.hits.retain(|hit| hit.rule.enforces_commands());
        scan.changes = true;
        Ok(scan)
    }
}

/// Turns sorted hits into findings, in one pass over each source.
fn locate(hits: &[Hit], sources: &[Source]) -> Vec<Finding> {
    let (mut source, mut offset, mut line, mut column) = (0, 0, 1, 1);
    let finding = |hit: &Hit| {
        if hit.source != source {
            (source, offset, line, column) = (hit.source, 0, 1, 1);
        }
        for c in sources[source].text.get(offset..hit.span.start).unwrap_or_default().chars() {
            (line, column) = if c == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        offset = hit.span.start;
        let file = sources[source].file.clone();
        Finding {
            file,
            rule: hit.id().into(),
            ..Finding::new(hit.rule, &hit.message, line, column)
        }
    };
    hits.iter().map(finding).collect()
}

/// The gate before a run. It says how an `ask` was approved, and prints only a prompt.
pub fn admit(judged: &Judged, approval: &Approval) -> Result<Option<ApprovedBy>, Refusal> {
    let verdict = &judged.verdict;
    let refuse = |what: &str, cure: &str| {
        let reason = format!("{what}: {}", findings::cause(judged));
        let message = format!("{}{reason}; {cure}", findings::brief(judged));
        Err(Refusal { reason, message })
    };
    match verdict.decision {
        Decision::Allow => return Ok(None),
        Decision::Block => return refuse("blocked", &findings::cure_for_block(judged)),
        Decision::Ask if approval.ids.contains(&verdict.scan_id) => {
            return Ok(Some(ApprovedBy::Id));
        }
        Decision::Ask if approval.yes => return Ok(Some(ApprovedBy::Yes)),
        Decision::Ask => {}
    }
    let answer = match &approval.ask {
        Ask::Terminal => verdict::ask_on_terminal(&findings::question(judged)),
        Ask::Callback(ask) => Some(ask(verdict)),
        Ask::Never => None,
    };
    match answer {
        Some(true) => Ok(Some(ApprovedBy::Prompt)),
        Some(false) => {
            let reason = format!("declined: {}", findings::cause(judged));
            Err(Refusal { message: format!("{reason}; nothing ran"), reason })
        }
        None => {
            let stale = match approval.ids.is_empty() {
                true => "",
                false => "the id given is for another command, script, folder or policy; ",
            };
            let id = &verdict.scan_id;
            refuse("needs approval", &format!("{stale}to run exactly this, add --approve {id}"))
        }
    }
}
