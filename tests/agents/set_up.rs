//! `sbx hook --install`, `--uninstall`, and what they say.

use std::os::unix::fs::PermissionsExt;

use crate::common::{Finish, Scratch, each_user};

#[test]
fn installing_keeps_the_rest_of_the_file_and_can_be_undone() {
    each_user(|scratch| {
        let text = "{\n  // mine\n  \"hooks\": {\n    \"BeforeTool\": [\n      \
            {\"hooks\": [{\"command\": \"own\"}]}\n    ]\n  },\n  \"n\": 1.50\n}\n";
        let file = scratch.write(scratch.home.join("dotfiles/gemini.json"), text);
        scratch.sh("chmod 640 ~/dotfiles/*; mkdir ~/.gemini; ln -s ~/dotfiles/* ~/.gemini/settings.json").ok();
        let hook = |flags: &[&str]| scratch.sbx(["hook", "gemini"]).args(flags).ran().ok();
        hook(&["--install"]).says("have not trusted");
        hook(&["--install", "--wrap"]);
        let merged = scratch.read(&file);
        assert_eq!(merged.matches("hook gemini").count(), 1, "{merged}");
        assert!(merged.contains("hook gemini --wrap") && merged.contains("// mine"), "{merged}");
        hook(&["--uninstall"]).says("took the hook out");
        hook(&["--uninstall"]).says("has no hook");
        assert_eq!(scratch.read(&file), text);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    });
}

#[test]
fn a_file_that_cannot_be_merged_into_is_left_alone() {
    let scratch = Scratch::new();
    for text in
        ["{", "[]", "{\"hooks\": 1}", "{\"hooks\": {\"PreToolUse\": {}}}", &"[".repeat(100_000)]
    {
        let file = scratch.write(scratch.home.join(".claude/settings.json"), text);
        scratch.sbx(["hook", "claude", "--install"]).ran().exits(2).says("left as it is");
        assert_eq!(scratch.read(file), text);
    }
    scratch.sbx(["hook", "codex", "--install", "-p", "none"]).ran().exits(2).says("no profile");
    assert!(!scratch.home.join(".codex").exists());
}

#[test]
fn set_up_names_the_rules_that_wrapping_defeats() {
    let scratch = Scratch::new();
    let rules = r#"{"permissions": {"ask": ["Bash(npm publish:*)"],
        "deny": ["Bash(git push *)", "Bash(* --force)", "Bash(LIVE=1 make *)", "Read(.env)"]}}"#;
    scratch.write(".claude/settings.local.json", format!("\u{feff}{rules}\r\n"));
    let ran = scratch.sbx(["hook", "claude", "--wrap", "--print-config"]).ran().ok();
    let ran = ran.says("deny Bash(* --force)").says("ask Bash(npm publish:*)");
    assert_eq!(ran.stderr.matches("defeats").count(), 3, "{ran:?}");
}

#[test]
fn doctor_says_what_keeps_a_hook_from_being_called() {
    let scratch = Scratch::new();
    scratch.write_script("../bin/claude", "#!/bin/sh\n");
    let doctor = || scratch.sbx(["doctor"]).ran().ok();
    doctor().prints("claude is not in force: it is not set up");
    scratch.sbx(["hook", "claude", "--install"]).ran().ok();
    doctor().prints("claude is in force");
    scratch.write(".claude/settings.json", "{\"disableAllHooks\": true}");
    doctor().prints("sets disableAllHooks");
    scratch.sh("sed -i 's/|Monitor//' ~/.claude/settings.json").ok();
    doctor().prints("does not see the tool Monitor");
}

#[test]
fn a_file_that_the_agent_would_ignore_is_named() {
    let scratch = Scratch::new();
    for text in ["// mine\n{}", "{\"model\": \"a\",}"] {
        for (agent, file) in [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json")] {
            scratch.write(scratch.home.join(file), text);
            scratch.sbx(["hook", agent, "--install"]).ran().ok().says("is not plain JSON");
        }
    }
}
