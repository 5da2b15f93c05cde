//! Several agents in the work trees of one repository.

use crate::common::{Finish, Scratch, each_user};
use crate::{command, finish, repository, run, sbx, sh, start, take_back, tree};

#[test]
fn one_of_three_agents_is_rewound_and_the_others_are_unharmed() {
    each_user(|scratch| {
        repository(scratch);
        sh(scratch, "git branch spare; for n in a b c; do git worktree add -q ../$n; echo $n >../$n/draft; done
            cd ../b; echo b >file; git stash -q");
        let state = |name: &str| {
            let git = "git status -sb; git log --format=%H; git reflog; git ls-files -s";
            (tree(scratch, &format!("../{name}")), sh(scratch, &format!("cd ../{name}; {git}")))
        };
        let before = state("a").0;
        let agent = |name: &str, script: &str| {
            let mut agent =
                command(scratch, &["-p", "claude"], &format!("set -e; {script}; echo; cat"));
            agent.current_dir(scratch.root.join(name));
            start(agent)
        };
        let agents = [
            agent("a", "rm draft; git rm -qr src; git commit -qm bad; git branch -qD spare"),
            agent("b", "git stash pop -q; git add .; git commit -qm good; git branch made-by-b"),
            agent("c", "git switch -qc renamed; git branch -qd c; git add draft"),
        ];
        let others = ["b", "c", "work"].map(state);
        let in_a = |words: &str| scratch.sh(&format!("cd ../a; sbx {words}")).ok();
        in_a("rewind");
        in_a("changes diff").prints("+a\n");
        in_a("changes apply");
        assert_eq!(state("a").0, before);
        assert_eq!(
            sh(scratch, "git log --format=%s a; git branch --list spare"),
            "bad\nfirst\n  spare\n"
        );

        in_a("rewind .git");
        in_a("changes apply");
        assert_eq!(sh(scratch, "cd ../a; git log --format=%s; git status -s"), "first\n?? draft\n");
        assert_eq!(["b", "c", "work"].map(state), others);
        let branches = sh(
            scratch,
            "git branch --format='%(refname:short)' | xargs; git stash list; git fsck --no-dangling",
        );
        assert_eq!(branches, "a b made-by-b main renamed spare\n");
        in_a("changes undo");
        assert_eq!(sh(scratch, "git log --format=%s a"), "bad\nfirst\n");
        for agent in agents {
            finish(agent).ok();
        }
    });
}

#[test]
fn the_submodules_of_another_work_tree_are_not_touched() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(
        scratch,
        "git clone -q . ../other; git -c protocol.file.allow=always submodule -q add ../other sub
        git commit -qm sub; git worktree add -q ../a",
    );
    let mut agent = command(scratch, &[], "rm file; echo; cat");
    agent.current_dir(scratch.root.join("a"));
    let agent = start(agent);
    let head = sh(scratch, "cd sub; git commit -q --allow-empty -m mine; git rev-parse HEAD");
    sh(scratch, "cd ../a; sbx rewind . .git; sbx changes apply; test -e file");
    assert_eq!(sh(scratch, "git -C sub rev-parse HEAD"), head);
    finish(agent).ok();
}

#[test]
fn a_work_tree_inside_the_workspace_is_not_touched() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(scratch, "git worktree add -q trees/old");
    run(
        scratch,
        "set -e; rm file; git worktree add -q trees/new; cd trees/old; echo x >file; git commit -qam x",
    );
    let others = "cat trees/*/file; git worktree list; git -C trees/old status -s";
    let before = sh(scratch, others);
    take_back(scratch, ". .git").says("trees/old/ (another work tree)");
    assert_eq!((sh(scratch, others), scratch.read("file")), (before, "one\n".into()));
}

#[test]
fn a_stage_can_be_read_while_it_runs() {
    for join in [&[][..], &["--join", "box"]] {
        each_user(|scratch| {
            scratch.write("file", "one\n");
            scratch.write("gone", "gone\n");
            let script = "echo two >file; rm gone; touch shut; chmod 0 shut; echo; cat; stat -c %a shut; echo 3 >file";
            let mut staged = scratch.sbx(["run", "--stage", "-t", "120"]);
            staged.args(join).args(["-c", script]);
            let child = start(staged);
            let diff = sbx(scratch, "changes diff").ok().says("is still running");
            diff.prints("-one\n+two\n").prints("-gone\n");
            sbx(scratch, "changes apply").exits(2).says("in use");
            assert_eq!(finish(child).ok().stdout, "0\n", "looking changed nothing");
            scratch.sbx(["stop", "--all"]).ran().ok();
            sbx(scratch, "changes diff").ok().prints("-one\n+3\n");
        });
    }
}

#[test]
fn another_work_trees_branch_comes_back_if_it_is_missing_and_never_moves() {
    let scratch = &Scratch::new();
    repository(scratch);
    sh(scratch, "git worktree add -q ../a");
    run(scratch, "git update-ref -d refs/heads/a; rm .git/worktrees/a/index");
    take_back(scratch, "").says("brings back .git/refs/heads/a");
    sbx(scratch, "rewind .git/worktrees").ok().says("another work tree's: .git/worktrees/a/index");
    sh(scratch, "git -C ../a commit -q --allow-empty -m theirs");
    let named = sbx(scratch, "rewind .git/refs/heads/a").ok().says("nothing to take back");
    named.says("another work tree's: .git/refs/heads/a");
}

#[test]
fn a_run_says_once_that_a_work_tree_inside_is_not_covered() {
    let scratch = &Scratch::new();
    repository(scratch);
    for script in ["git worktree add -q trees/x", "true"] {
        let said = run(scratch, script).stderr;
        assert_eq!(said.matches("leaves out trees/x/ (another work tree)").count(), 1, "{said}");
    }
}
