//! A staged run's changes to git's config.

use crate::common::{Finish, Scratch, each_user, need};
use crate::{changes, latest_id, repository, stage, stage_folder, stage_with};

const URL: &str = ".git/config: remote.up.url = https://h.test/a";

#[test]
fn they_are_shown_applied_and_taken_back() {
    let Some(_) = need("git") else { return };
    each_user(|scratch| {
        repository(scratch);
        scratch.sh("git config user.email me@a.invalid; echo '# mine' >>.git/config").ok();
        let before = scratch.read(".git/config");
        let script = "git remote add up https://h.test/a; git config --unset user.email
                      git config alias.st '!true'; echo two >file";
        let ran = stage(scratch, script).says("staged 4 changes").says(URL);
        ran.says("user.email is unset").says("withheld .git/config: alias.st");
        changes(scratch, "diff").ok().prints(&format!("# {URL}")).says("alias.st");
        changes(scratch, "diff --stat").ok().prints(URL);
        changes(scratch, "diff .git/config").exits(2).says("name no path");
        assert_eq!(changes(scratch, "list --json").json()["changes"]["git_config"][1], URL);
        scratch.sh("sbx changes diff | git apply --check").ok();

        for _ in 0..2 {
            assert_eq!(scratch.read(".git/config"), before);
            changes(scratch, "apply").ok().says("applied 4 changes");
            scratch.sh("git remote get-url up && ! git config alias.st").ok();
            changes(scratch, "list --applied").ok().prints(URL);
            changes(scratch, "undo").ok().says("undid 4 changes");
        }
        assert_eq!(scratch.read(".git/config"), before);
    });
}

#[test]
fn undo_leaves_what_the_user_has_set_since() {
    let Some(_) = need("git") else { return };
    let scratch = Scratch::new();
    repository(&scratch);
    stage(&scratch, "git config user.name staged").says("staged 1 change");
    let script = "git config user.email staged@a.invalid";
    stage_with(&scratch, &["--onto", &latest_id(&scratch)], script).ok().says("staged 2 changes");
    changes(&scratch, "apply").ok();
    scratch.sh("git config user.name mine; git config core.autocrlf input").ok();
    changes(&scratch, "undo").exits(1).says("undid 1 change").says(".git/config: user.name");
    let listed = scratch.sh("git config --local -l").prints("user.name=mine").prints("autocrlf");
    assert!(!listed.stdout.contains("user.email"), "{listed:?}");
}

#[test]
fn they_come_and_go_with_the_last_file() {
    let Some(_) = need("git") else { return };
    let scratch = Scratch::new();
    repository(&scratch);
    stage(&scratch, "touch a b c; git config user.name staged");
    let is_set = || scratch.read(".git/config").contains("staged");
    assert!(!changes(&scratch, "diff a").ok().stdout.contains("user.name"));
    changes(&scratch, "apply a").ok();
    assert!(!is_set());
    changes(&scratch, "diff b c").ok().prints("user.name");
    changes(&scratch, "apply b c").ok();
    changes(&scratch, "undo b").ok();
    assert!(is_set());
    changes(&scratch, "undo").ok();
    assert!(!is_set());
}

#[test]
fn a_value_cannot_add_to_the_patch() {
    let Some(_) = need("git") else { return };
    let scratch = Scratch::new();
    repository(&scratch);
    stage(&scratch, r"git config user.name $'a\ndiff --git a/x b/x\nnew file mode 100644'");
    assert_eq!(changes(&scratch, "diff").ok().prints("user.name").stdout.lines().count(), 1);
}

#[test]
fn an_apply_by_an_earlier_release_is_undone_with_a_word_on_what_stays() {
    let Some(_) = need("git") else { return };
    let scratch = Scratch::new();
    repository(&scratch);
    stage(&scratch, "touch a; git config user.name staged");
    let journal = stage_folder(&scratch, &latest_id(&scratch)).join("journal.json");
    changes(&scratch, "apply").ok();
    let mut stored: serde_json::Value = serde_json::from_str(&scratch.read(&journal)).unwrap();
    let batch = stored["batches"][0].as_object_mut().unwrap();
    batch.retain(|field, _| ["time", "made", "found"].contains(&field.as_str()));
    scratch.write(journal, stored.to_string());
    changes(&scratch, "undo").ok().says("git's config stays");
    scratch.command("test").args(["!", "-e", "a"]).ran().ok();
}
