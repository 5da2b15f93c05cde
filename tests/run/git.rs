//! git works inside, and what makes git run code cannot be changed from there.

use crate::common::{Finish, Ran, Scratch, each_user};

fn repository(scratch: &Scratch) {
    let config = "[user]\nname = Tester\n[include]\npath = .more\n[http]\nextraheader = hunter2\n";
    scratch.write(scratch.home.join(".gitconfig"), config);
    scratch.write(scratch.home.join(".more"), "[user]\nemail = tester@example.org\n");
    scratch
        .sh("git init -q -b main && mkdir sub && touch sub/f && git add -A && git commit -qm first")
        .ok();
}

fn run_in(scratch: &Scratch, folder: &str, script: &str) -> Ran {
    scratch.sbx(["run", "--level", "2", "-C", folder, "-c", script]).ran()
}

#[test]
fn commits_work_in_a_repository_a_subfolder_and_a_linked_worktree() {
    each_user(|scratch| {
        repository(scratch);
        scratch.write(scratch.home.join(".config/git/ignore"), "*.swp\n");
        scratch.sh("git worktree add -q ../linked").ok();
        for backend in ["bwrap", "landlock"] {
            for folder in [".", "sub", "../linked"] {
                let script = format!("touch {backend} x.swp && git add -A && git commit -qm next");
                let ran = scratch
                    .sbx(["run", "--backend", backend, "-C", folder, "-c", &script])
                    .ran()
                    .ok();
                assert_eq!(ran.stderr, "");
                let shown = scratch.sh(&format!(
                    "cd {folder}; git status -s; git show --relative --name-only --format='%an %ae'"
                ));
                assert_eq!(shown.ok().stdout, format!("Tester tester@example.org\n\n{backend}\n"));
            }
        }
        run_in(scratch, ".", "git config --list | grep hunter2").exits(1);
    });
}

#[test]
fn an_identity_for_some_folders_applies_there() {
    let scratch = Scratch::new();
    repository(&scratch);
    scratch.write(scratch.home.join(".work"), "[user]\nemail = work@example.org\n");
    scratch.sh("git config --global includeIf.gitdir:work/.path .work; git init -q ../play").ok();
    run_in(&scratch, ".", "git config user.email").ok().prints("work@");
    run_in(&scratch, "../play", "git config user.email").ok().prints("tester@");
}

#[test]
fn hooks_and_config_cannot_be_changed() {
    each_user(|scratch| {
        repository(scratch);
        scratch.sh("git worktree add -q ../linked; mkdir -p tools/hooks; git config core.hooksPath tools/hooks").ok();
        let git = scratch.work.join(".git").display().to_string();
        scratch
            .sbx(["run", "-y", "--write", ".git/hooks", "touch", ".git/hooks/granted"])
            .ran()
            .ok();
        for folder in [".", "../linked"] {
            run_in(scratch, folder, &format!("touch {git}/plain")).ok();
            run_in(scratch, folder, &format!("echo 'pager = x' >> {git}/config"))
                .ok()
                .says("not kept");
            assert!(!scratch.read(".git/config").contains("pager"));
            for attempt in
                ["touch $G/hooks/pre-commit", "mv $G/hooks $G/h", "rm $G/config", "mv .git moved"]
            {
                run_in(scratch, folder, &format!("G={git}; {attempt}")).exits(1);
            }
        }
        for attempt in ["touch tools/hooks/pre-commit", "mv tools moved"] {
            run_in(scratch, ".", attempt).exits(1);
        }
        for attempt in ["echo >> .git", &format!("echo >> {git}/worktrees/linked/commondir")] {
            run_in(scratch, "../linked", attempt).exits(1);
        }
    });
}

#[test]
fn missing_and_symlinked_hooks_folders_hold_too() {
    each_user(|scratch| {
        repository(scratch);
        scratch.sh("rm -rf .git/hooks").ok();
        run_in(scratch, ".", "mkdir -p .git/hooks && touch .git/hooks/pre-commit").exits(1);

        scratch.sh("rmdir .git/hooks; mkdir hooks; ln -s ../hooks .git/hooks").ok();
        run_in(scratch, ".", "touch hooks/pre-commit").exits(1);
        run_in(scratch, ".", "rm .git/hooks; mkdir -p .git/hooks").ok().says("is protected");
        assert_eq!(scratch.work.join(".git/hooks").read_link().unwrap().to_str(), Some("../hooks"));
    });
}

#[test]
fn a_git_folder_that_anyone_could_have_made_does_not_widen_the_workspace() {
    let scratch = Scratch::new();
    repository(&scratch);
    run_in(&scratch, "sub", "test -e ../.git").ok();
    scratch.sh("chmod 1777 .").ok();
    run_in(&scratch, "sub", "test -e ../.git").exits(1);
}

#[test]
fn a_git_file_is_followed_only_to_a_folder_that_points_back() {
    each_user(|scratch| {
        repository(scratch);
        scratch.sh("git worktree add -q ../linked; mkdir ../forged").ok();
        let read = format!("cat {}/.git/HEAD", scratch.work.display());
        run_in(scratch, "../linked", &read).ok();
        for forge in [
            "cp ../linked/.git ../forged",
            "echo gitdir: $PWD/.git > ../forged/.git",
            "ln -s $PWD/.git ../forged",
            "mkfifo ../forged/.git",
        ] {
            scratch.sh(&format!("rm -f ../forged/.git; {forge}")).ok();
            run_in(scratch, "../forged", &read).exits(1);
        }
    });
}

#[test]
fn a_submodule_commits_and_keeps_its_config() {
    let scratch = Scratch::new();
    repository(&scratch);
    scratch.sh("git clone -q . ../library && git -c protocol.file.allow=always submodule -q add $PWD/../library lib").ok();
    run_in(&scratch, "lib", "touch g && git add -A && git commit -qm g").ok();
    for folder in [".", "lib"] {
        run_in(
            &scratch,
            folder,
            &format!("echo 'pager = x' >> {}/.git/modules/lib/config", scratch.work.display()),
        )
        .says("not kept");
        assert!(!scratch.read(".git/modules/lib/config").contains("pager"));
    }
}

#[test]
fn the_lines_about_a_commit_come_with_reftables_and_with_a_split_index() {
    for start in [
        "git init -q --ref-format=reftable",
        "git init -q --ref-format=reftable --object-format=sha256",
        "git init -q; git config core.splitIndex true",
    ] {
        let scratch = Scratch::new();
        scratch.write(scratch.home.join(".gitconfig"), "[user]\nname = A\nemail = a@example.org\n");
        let files =
            "mkdir keys; touch keys/a $(seq 40); git add .; git commit -qm first; git tag v0";
        scratch.sh(&format!("rm -rf .git; {start}; {files}")).ok();
        scratch
            .sh("git config --global commit.gpgSign true; git config --global tag.gpgSign true")
            .ok();
        let run = |script: &str| scratch.sbx(["run", "--hide", "keys", "-c", script]).ran().ok();
        scratch.write_script("release", "git commit -qam next");
        scratch.write_script("mark", "git tag -m one v1");
        assert_eq!(run("git log >&-; git branch other; true").stderr.matches("sbx:").count(), 0);
        run("./release").says("the commit is not signed").says("recorded keys/a as deleted");
        run("./mark").says("the tag is not signed");
    }
}
