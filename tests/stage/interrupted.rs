//! `apply` and `undo`, killed or overtaken by an edit at each call that changes a file.
//!
//! strace counts the calls, and sends the signal. A seeded generator picks the edits.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Finish, Scratch, need};
use crate::{changes, latest_id, stage, tree};

const PREPARE: &str =
    "mkdir -p swap/in fixed; echo old | tee file edited gone swap/in/a fixed/a; chmod 555 fixed";
const CHANGE: &str = "rm -r swap file gone; ln -s fixed swap; mkdir file; chmod u+w fixed
    echo new | tee edited added file/a fixed/a; chmod 555 fixed file";
/// `?` lets strace pass over a call that this processor lacks.
const CALLS: &str = "?rename,?renameat,renameat2,unlinkat,linkat,symlinkat,mkdirat,?chmod,fchmodat,fchmod,fdatasync";
const EDITED: [&str; 4] = ["edited", "added", "gone", "fixed/a"];

struct Trial {
    scratch: Scratch,
    verb: &'static str,
    /// The tree before the command, and after it.
    trees: [String; 2],
    /// Staged before the one that is tried, and never to be applied.
    older: String,
}

impl Trial {
    fn new(verb: &'static str) -> Self {
        let scratch = Scratch::ordinary();
        scratch.sh(PREPARE).ok();
        stage(&scratch, "touch older");
        let (older, old) = (latest_id(&scratch), tree(&scratch, "."));
        stage(&scratch, CHANGE);
        changes(&scratch, "apply").ok();
        let mut trees = [tree(&scratch, "."), old];
        if verb == "apply" {
            changes(&scratch, "undo").ok();
            trees.reverse();
        }
        scratch.sh("cd ..; chmod -R u+rwX home; mkdir saved; cp -a home work saved").ok();
        Self { scratch, verb, trees, older }
    }

    fn reset(&self) {
        let script =
            "chmod -R u+w .; find . ../home -mindepth 1 -delete; cp -a ../saved/{home,work} ..";
        self.scratch.sh(script).ok();
    }

    /// The command is this process's own child, and strace reports on its stderr.
    fn traced(&self, injections: &[String]) -> Command {
        let mut strace = self.scratch.command("strace");
        strace.args(["-Dqq", "-e", &format!("trace={CALLS}")]);
        strace.args(injections.iter().map(|one| format!("--inject={one}")));
        strace.args(["sbx", "changes", self.verb]).stderr(Stdio::piped());
        strace
    }

    /// Each call that an undisturbed command makes, as its name and its number among those.
    fn points(&self, injections: &[String]) -> Vec<(String, usize)> {
        self.reset();
        let trace = self.traced(injections).ran().ok().stderr;
        assert_eq!(tree(&self.scratch, "."), self.trees[1]);
        let lines =
            trace.lines().filter(|line| !line.starts_with("sbx:") && !line.contains("INJECTED"));
        let names: Vec<&str> = lines.filter_map(|line| Some(line.split_once('(')?.0)).collect();
        assert!((20..200).contains(&names.len()), "{trace}");
        let number = |at: usize| names[..=at].iter().filter(|name| **name == names[at]).count();
        (0..names.len()).map(|at| (names[at].into(), number(at))).collect()
    }

    fn kill_at(&self, (call, number): &(String, usize), more: &[String]) {
        self.reset();
        let kill = format!("{call}:signal=KILL:when={number}");
        assert_eq!(self.traced(&[more, &[kill]].concat()).ran().code, None, "{call} {number}");
    }

    /// Saves as editors do: in place, or by a rename. Returns the path and the text.
    fn edit(&self, random: &mut TestRng) -> (&'static str, String) {
        let number = random.next_u32();
        let (path, text) = (EDITED[number as usize % EDITED.len()], format!("mine {number}\n"));
        let by_rename = number & 64 == 0 && !path.contains('/');
        let script = match by_rename {
            true => format!("printf '{text}' >../saving; mv ../saving {path}"),
            false => format!("printf '{text}' >{path}"),
        };
        self.scratch.sh(&script).ok();
        (path, text)
    }

    #[track_caller]
    fn assert_survives(&self, (path, text): &(&str, String), point: &(String, usize)) {
        assert_eq!(self.scratch.read(path), *text, "{path} at {point:?}");
        assert_eq!(self.scratch.sh("find . -name '*sbx-*'").stdout, "", "{path} at {point:?}");
        changes(&self.scratch, "list").ok().prints(&self.older);
    }
}

fn random() -> TestRng {
    TestRng::from_seed(RngAlgorithm::XorShift, &[7; 16])
}

fn killed_at_each_step(verb: &'static str, more: &[String]) {
    let Some(_) = need("strace") else { return };
    let (trial, mut random) = (Trial::new(verb), random());
    let scratch = &trial.scratch;
    for point in trial.points(more) {
        trial.kill_at(&point, more);
        match random.next_u32() % 4 {
            0 => {
                let edit = trial.edit(&mut random);
                changes(scratch, verb);
                trial.assert_survives(&edit, &point);
            }
            1 if verb == "apply" => {
                changes(scratch, "undo");
                assert_eq!(tree(scratch, "."), trial.trees[0], "{point:?}");
            }
            _ => {
                changes(scratch, verb).ok();
                assert_eq!(tree(scratch, "."), trial.trees[1], "{point:?}");
                changes(scratch, if verb == "apply" { "undo" } else { "apply" }).ok();
                assert_eq!(tree(scratch, "."), trial.trees[0], "{point:?}");
            }
        }
    }
}

fn edited_at_each_step(verb: &'static str) {
    let Some(_) = need("strace") else { return };
    let (trial, mut random) = (Trial::new(verb), random());
    let mut conflicts = 0;
    for point in trial.points(&[]) {
        trial.reset();
        let stop = format!("{}:signal=STOP:when={}", point.0, point.1);
        let mut child = trial.traced(&[stop]).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.contains("stopped by SIGSTOP")), "{point:?}");
        let edit = trial.edit(&mut random);
        kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
        let is_said =
            lines.filter(|line| line.starts_with("sbx: ") && line.contains("edited ")).count() > 0;
        assert_eq!(child.wait().unwrap().success(), !is_said, "{point:?}");
        conflicts += usize::from(is_said);
        trial.assert_survives(&edit, &point);
    }
    assert!(conflicts > 3, "only {conflicts} edits came in time to matter");
}

#[test]
fn a_killed_apply_is_completed_or_undone() {
    killed_at_each_step("apply", &[]);
}

#[test]
fn a_killed_undo_is_completed() {
    killed_at_each_step("undo", &[]);
}

/// As on NFS. Other processors have no rename but this one.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_file_system_that_cannot_exchange_loses_nothing_either() {
    killed_at_each_step("apply", &["renameat2:error=EINVAL".into()]);
}

#[test]
fn a_stage_is_not_discarded_while_the_workspace_is_half_changed() {
    let Some(_) = need("strace") else { return };
    for verb in ["apply", "undo"] {
        let trial = Trial::new(verb);
        trial.kill_at(&("renameat2".into(), 1), &[]);
        let id = latest_id(&trial.scratch);
        changes(&trial.scratch, &format!("discard {id}")).exits(2).says("half applied");
        changes(&trial.scratch, verb).ok();
        assert_eq!(tree(&trial.scratch, "."), trial.trees[1]);
    }
}

#[test]
fn an_edit_during_apply_survives() {
    edited_at_each_step("apply");
}

#[test]
fn an_edit_during_undo_survives() {
    edited_at_each_step("undo");
}
