//! The end of a job: its sandboxes stop, and its summary is written.

use std::fs::{self, File};
use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::job::{Job, Record};
use super::runner::{is_step_script, path_in, script_folders};
use super::workflow::Workflows;
use crate::api::{Audit, Named};
use crate::audit::{Filter, Log, Watcher};
use crate::host::look::unless_absent;
use crate::host::{Dirs, is_in_sandbox, read_bytes, remove_tree};
use crate::output::terminal::say;
use crate::plan::Variables;
use crate::report::ci::{annotation, is_about_private_files, name_outside};
use crate::report::runs::job::Summary;
use crate::scan::sole_call_of_sbx_ci;

/// A larger file is no step's script.
const LARGEST_SCRIPT: u64 = 1 << 20;

/// Each part is done even if another fails. Steps that follow begin with a new sandbox.
pub fn finish(job: &Job) -> Result<()> {
    let is_in_a_step = job.runner.temp.as_ref().is_some_and(|temp| temp.ends_with("private/temp"));
    ensure!(
        !(is_in_a_step && is_in_sandbox()),
        "`sbx ci finish` is inside the job's sandbox; give its step `shell: /bin/sh {{0}}`"
    );
    let mut failures = Vec::new();
    job.update(|record| {
        for name in std::mem::take(&mut record.sandboxes) {
            match Named::stop(&job.runner.workspace, &name) {
                Ok(stopped) => {
                    for line in stopped.notices {
                        if !(record.knows_of_private_files && is_about_private_files(&line)) {
                            say(record.voice(false).line(&line));
                        }
                    }
                }
                Err(error) => failures.push(error.into()),
            }
        }
        // A server may have written its log since the last step, or that step was killed.
        failures.extend(job.copy_out(record, &Variables(std::env::vars_os().collect())).err());
        failures.extend(summarize(job, record).err());
        record.copies = Default::default();
        Ok(())
    })?;
    // The stand-ins stay, so that a step after this one is still covered.
    let spent = if job.shells().exists() { job.private() } else { job.folder.clone() };
    let removed = unless_absent(remove_tree(&spent));
    failures.extend(removed.with_context(|| format!("cannot remove {}", spent.display())).err());
    let last = failures.pop();
    for error in failures {
        say(format_args!("{error:#}"));
    }
    last.map_or(Ok(()), Err)
}

fn summarize(job: &Job, record: &mut Record) -> Result<()> {
    let escaped = escaped_steps(job, record).context("cannot look for steps that ran outside")?;
    let mut out = std::io::stdout().lock();
    for step in &escaped {
        writeln!(out, "{}", annotation(step))?;
    }
    let totals = Audit::task(&record.task).totals()?;
    let filter = Filter { task: Some(record.task.clone()), ..Filter::default() };
    let mut runs = Vec::new();
    Log::new(&Dirs::from_env())?.tail(&filter, usize::MAX, &mut Unheard, &mut |batch| {
        runs.extend_from_slice(batch);
        Ok(())
    })?;
    let summary = Summary {
        task: &record.task,
        steps: &record.steps,
        escaped: &escaped,
        runs: &runs,
        totals: &totals,
        own_folder: &job.folder,
        veil: &record.veil,
    };
    let text = summary.to_markdown();
    let Some(path) = path_in("GITHUB_STEP_SUMMARY") else {
        return Ok(out.write_all(text.as_bytes())?);
    };
    let file = File::options().append(true).create(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .context("cannot write to GITHUB_STEP_SUMMARY")
}

/// The totals have the log's warning already.
struct Unheard;

impl Watcher for Unheard {
    fn progress(&mut self, _: u64, _: u64) {}

    fn warn(&mut self, _: &str) {}
}

/// What names each script that the runner has written and sbx has not run, oldest first.
fn escaped_steps(job: &Job, record: &mut Record) -> Result<Vec<String>> {
    let workflows = Workflows::read(&job.runner.workspace);
    let mut entries = Vec::new();
    for folder in script_folders() {
        entries.extend(fs::read_dir(folder)?);
    }
    let mut found = Vec::new();
    for entry in entries {
        let entry = entry?;
        let path = entry.path();
        if !is_step_script(&path) {
            continue;
        }
        // Actions keep their downloads here too, under the same kind of name.
        let about = entry.metadata()?;
        if !about.is_file() || about.len() > LARGEST_SCRIPT {
            continue;
        }
        let Ok(text) = String::from_utf8(read_bytes(&path, LARGEST_SCRIPT)?) else { continue };
        if !text.contains('\0') {
            found.push((about.modified()?, path, text));
        }
    }
    found.sort();
    let mut escaped = Vec::new();
    for ((_, path, text), number) in found.into_iter().zip(1..) {
        if record.scripts.insert(path.into()) && sole_call_of_sbx_ci(&text).is_none() {
            escaped.push(name_outside(number, workflows.find(&text).place()));
        }
    }
    Ok(escaped)
}
