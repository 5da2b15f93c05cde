//! The lines of `sbx ci`.

use crate::notice::{Ci, NotCopied};
use crate::output::message::{self, escape};
use crate::scan::{self, Finding};
use crate::secrets::Veil;

const ONLY_INSIDE: &str = " written only in the sandbox";
const COPIED_SETTING: &str = " (it is sbx's copy; ";

pub fn line(notice: &Ci) -> String {
    message::line(&match notice {
        Ci::Carried(file) => format!(
            "what a step writes to {file} reaches only the commands of later sandboxed steps; to give \
             a value to an action or to an expression, write it to GITHUB_OUTPUT"
        ),
        Ci::StateDropped => "what a step writes to GITHUB_STATE is dropped".into(),
        Ci::Fresh(names) => format!(
            "this step is given {}, so it has a sandbox of its own, without the servers, /tmp and \
             home folder of the other steps",
            names.join(", ")
        ),
        Ci::OtherWalls => {
            "this step asks for other walls than the steps before it, so it does not \
            share their servers, /tmp and home folder"
                .into()
        }
        Ci::GitCannotStart => {
            "under landlock, git fails in this checkout, since it may not read the \
            file with the checkout's token; give actions/checkout `persist-credentials: false`"
                .into()
        }
        Ci::WritableOnPath(folder) => format!(
            "{} is on the runner's PATH and in the workspace, so a program that a step puts there \
             can run outside the sandbox; add it to GITHUB_PATH from a sandboxed step instead",
            folder.display()
        ),
        Ci::Unseen(path) => format!(
            "{0} was made outside the sandbox, and steps have a RUNNER_TEMP of their own; if they \
             need it, keep it in the workspace, or add --read {0} and name it by that path",
            path.display()
        ),
        Ci::NotCopied { path, why } => {
            let why = match why {
                NotCopied::Reserved => "the runner or a step outside could act on that name",
                NotCopied::Taken => "a step outside has put something there",
                NotCopied::NoRegularFile => "it is a link or another special file",
                NotCopied::Failed(cause) => cause,
            };
            format!("{} is not copied out of the steps' RUNNER_TEMP: {why}", path.display())
        }
        Ci::ChangedOutside(path) => format!(
            "a step outside has changed {} in RUNNER_TEMP, and sandboxed steps do not see that; \
             keep a file that both use in the workspace",
            path.display()
        ),
        Ci::Outranks(name) => format!(
            "{name} has the value that a step wrote to GITHUB_ENV; if this step's env: sets it back \
             to an earlier value, sbx cannot see that, so set it in the script"
        ),
        Ci::MoreNotCopied(count) => format!("and {count} more are not copied"),
    })
}

/// The workflow command that puts a warning on the job's page.
pub fn annotation(step: &str) -> String {
    format!("::warning title=sbx::This step ran outside the sandbox: {}", step.replace('%', "%25"))
}

/// Names a step that ran outside. `number` counts all the `run:` steps that the job has run.
pub fn name_outside(number: usize, place: Option<String>) -> String {
    match place {
        Some(place) => format!("{} (the job's script number {number})", escape(&place)),
        None => format!("the job's script number {number}"),
    }
}

pub fn is_about_private_files(line: &str) -> bool {
    line.contains(ONLY_INSIDE) || line.contains(COPIED_SETTING)
}

/// Says a run's lines in a job: with the cures that work there, and no piece of a secret.
#[derive(Clone)]
pub struct Voice {
    pub veil: Veil,
    pub has_action: bool,
    /// The step has a sandbox of its own.
    pub is_fresh: bool,
}

impl Voice {
    pub fn line(&self, line: &str) -> String {
        self.veil.apply(&self.with_a_jobs_cure(&without_lasting_grant(line)))
    }

    /// A refusal for `findings` points at them, where that of a plain run quotes them.
    pub fn error(&self, error: &str, findings: &[Finding]) -> String {
        let last = error.lines().last().unwrap_or_default();
        if !last.starts_with("needs approval: ") && !last.starts_with("blocked: ") {
            return error.lines().map(|line| self.line(line)).collect::<Vec<_>>().join("\n");
        }
        const MOST_SHOWN: usize = 10;
        let mut findings: Vec<_> =
            findings.iter().filter(|it| it.asks() || it.rule == "privilege").collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.tier));
        let mut text = String::new();
        for finding in findings.iter().take(MOST_SHOWN) {
            text.extend([&self.pointer(finding), "\n"]);
        }
        match last.split_once("; ").filter(|_| last.starts_with("needs")) {
            // No approval gives a step another user's rights.
            Some((cause, _)) if findings.iter().any(|it| it.rule == "privilege") => text + cause,
            // A scan id covers the paths of this job's folders, so the next job would have another.
            Some((cause, _)) => text + cause + "; to run it, set SBX_AUTO_APPROVE=1 for this step",
            None => text + last,
        }
    }

    /// For a step that has failed, and whose `sudo` the sandbox made harmless enough to run.
    pub fn about_privileges(&self, findings: &[Finding]) -> Option<String> {
        let finding = findings.iter().find(|it| it.rule == "privilege" && it.contained)?;
        Some(self.pointer(finding))
    }

    fn pointer(&self, finding: &Finding) -> String {
        let file = finding.file.as_deref().filter(|file| !file.contains("/step-"));
        let file = self.veil.apply(&escape(file.unwrap_or("the step's script")));
        let what = match scan::rules().find(|rule| rule.id == finding.rule) {
            Some(rule) if rule.id == "privilege" => format!(
                "{}, which works only outside the sandbox; on GitHub, give that step \
                 `shell: /bin/bash -e {{0}}`, and elsewhere run it without `sbx ci step`",
                rule.reason
            ),
            Some(rule) => format!("{}; {}", rule.reason, rule.safer),
            None => format!("breaks the profile's rule {}", finding.rule),
        };
        format!("line {} of {file} {what}", finding.line)
    }

    fn with_a_jobs_cure(&self, line: &str) -> String {
        let before = |cure: &str| line.split_once(cure).map(|(cause, _)| cause);
        let who_sees = match self.is_fresh {
            true => "no other step sees that",
            false => "later sandboxed steps see that, but no action and no step outside",
        };
        if let Some(paths) = before(ONLY_INSIDE) {
            return format!(
                "{paths}{ONLY_INSIDE}; {who_sees}; to hand a file on, write it to the workspace"
            );
        }
        if let Some(paths) = before(COPIED_SETTING).and_then(|it| it.strip_prefix("not kept: ")) {
            return format!("{paths} changed only in the sandbox; {who_sees}");
        }
        if let Some(cause) = before("; pass it with -e ").or(before("; pass them with -e ")) {
            let (secret, plain) = match self.has_action {
                true => ("in the action's input `env`", "in `plain-env`"),
                false => ("with `sbx ci step --env NAME`", "with `sbx ci start --plain-env NAME`"),
            };
            return format!("{cause}; name a real secret {secret}, and a test's value {plain}");
        }
        if let Some(path) = before(" was left by an earlier run, and each starts empty") {
            return format!(
                "{path} was left by an earlier step, and a step with a secret starts empty; make \
                 the two one step"
            );
        }
        if let Some(cause) = before("; to keep ").filter(|_| line.ends_with("use --join NAME")) {
            return format!(
                "{cause}; start a server in the step that uses it, if that has a secret"
            );
        }
        if let Some(folder) = before(" came on PATH after the sandbox ") {
            return format!(
                "{folder} came on PATH after the job's sandbox started, and is not in it; install \
                 that tool before the first sandboxed step"
            );
        }
        let names_a_flag = [" with --", " add --", " pass --"].iter().any(|it| line.contains(it));
        if names_a_flag && self.has_action {
            return format!("{line} (flags go in the action's input `options`)");
        }
        line.into()
    }
}

/// `sbx allow` keeps its grants on the machine, which the next job does not have.
fn without_lasting_grant(line: &str) -> String {
    let Some((before, rest)) = line.split_once(" (for good: ") else { return line.into() };
    let (inside, after) = rest.split_once(')').unwrap_or((rest, ""));
    match inside.split_once("; ") {
        Some((_, other_cure)) => format!("{before} ({other_cure}){after}"),
        None => format!("{before}{after}"),
    }
}
