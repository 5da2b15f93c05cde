//! `sbx check`: its inputs, its reports, and what a profile changes. Nothing here is run.

use crate::common::{Finish, Ran, Scratch};
use serde_json::{Value, json};

fn check(scratch: &Scratch, args: &[&str]) -> Ran {
    scratch.sbx(["check"].iter().chain(args)).ran()
}

fn verdict(scratch: &Scratch, args: &[&str]) -> Value {
    check(scratch, &[&["--json"], args].concat()).json()
}

/// The decision on shell `text` under a profile.
fn decision(profile: &str, text: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("../p.toml", profile);
    verdict(&scratch, &["-p", "../p.toml", "-c", text])["decision"].as_str().unwrap().into()
}

fn places(verdict: &Value) -> Vec<String> {
    let place =
        |f: &Value| format!("{}:{} {}", f["line"], f["column"], f["rule"].as_str().unwrap());
    verdict["findings"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn the_exit_status_and_the_text_say_what_run_would_do() {
    let scratch = Scratch::new();
    check(&scratch, &["--", "ls"]).ok().prints("SAFE: allow, on bwrap");
    let asked = check(&scratch, &["-c", "ls; git reset --hard"]).exits(1).prints("--approve ");
    asked.prints("ls; git reset --hard\n").prints("|     ^^^^^^^^^^^^^^^^\n").prints("git stash");
    check(&scratch, &["--sql", "DROP TABLE users"]).exits(1).prints("CRITICAL: block");
    check(&scratch, &[]).exits(2);
    check(&scratch, &["-c", "ls", "--sql", "SELECT 1"]).exits(2);
}

#[test]
fn it_needs_no_bwrap_and_leaves_no_state() {
    let scratch = Scratch::new();
    scratch.sbx(["check", "-c", "ls"]).env("PATH", "/none").ran().ok();
    assert!(!scratch.state().exists());
}

#[test]
fn an_argument_vector_is_not_shell_text() {
    let scratch = Scratch::new();
    assert_eq!(verdict(&scratch, &["--", "echo", "a; reboot", "$(reboot)"])["tier"], "SAFE");
    assert_eq!(verdict(&scratch, &["--", "sh", "-c", "a; reboot"])["tier"], "HIGH");
}

#[test]
fn a_file_that_looks_like_a_command_points_to_the_option() {
    let scratch = Scratch::new();
    check(&scratch, &["git status"]).exits(2).says("sbx check -c");
    check(&scratch, &["ls", "src"]).exits(2).says("sbx check -c");
    scratch.write("a.sh", "reboot\n");
    check(&scratch, &["gone.sh", "a.sh"]).exits(2).says("cannot read gone.sh").prints("a.sh:1:1");
    check(&scratch, &["/bin/ls"]).exits(2).says("binary");
}

#[test]
fn files_are_read_by_language_with_exact_places() {
    let scratch = Scratch::new();
    let files = [
        (
            "a.sh",
            "# reboot\necho é; reboot\nsh <<'END'\nls\n  halt\nEND\n",
            &["2:9 power-change", "5:3 power-change"][..],
        ),
        (
            "b.PY",
            "# os.system('halt')\ns = '''\nos.system('halt')'''\nos.system('halt')\n",
            &["4:12 power-change"],
        ),
        (
            "c.mjs",
            "/* execSync('halt') */\nconst a = /'/;\nexecSync(`halt`);\n",
            &["3:11 power-change"],
        ),
        ("d.sql", "SELECT 1;\n-- DROP TABLE a\n  DROP TABLE b;\n", &["3:3 sql-drop"]),
        ("e", "#!/usr/bin/env python3\neval(input())\n", &["2:1 unseen-code"]),
    ];
    for (name, text, wanted) in files {
        scratch.write(name, text);
        assert_eq!(places(&verdict(&scratch, &[name])), wanted, "{name}");
    }
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let scratch = Scratch::new();
    let text = "if true; then\n  git reset \\\n --hard\nfi\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [text.as_bytes(), b"# caf\xe9\n"].concat();
    for bytes in [
        text.into(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        utf16,
        latin1,
        text.replace('\n', "\r").into(),
    ] {
        scratch.write("a.sh", bytes);
        assert_eq!(places(&verdict(&scratch, &["a.sh"])), ["2:3 git-reset-hard"]);
    }
}

#[test]
fn sarif_and_github_reports_place_each_finding() {
    let scratch = Scratch::new();
    scratch.write("a.sh", "ls\nreboot\n");
    let github = check(&scratch, &["--format", "github", "a.sh"]).exits(1);
    github.prints("::error file=a.sh,line=2,col=1,title=power-change::");
    let sarif = check(&scratch, &["--format", "sarif", "a.sh"]).exits(1).json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "power-change");
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], 2);
}

#[test]
fn a_batch_answers_each_line_and_survives_a_bad_one() {
    let scratch = Scratch::new();
    let lines =
        "\u{feff}{\"command\":\"ls\",\"id\":1}\r\n\nnot json\n{\"sql\":\"SELECT 1; SELECT 2\"}";
    let input = std::fs::File::open(scratch.write("in", lines)).unwrap();
    let ran = scratch.sbx(["check", "--batch"]).stdin(input).ran().exits(2).says("line 3");
    let answers: Vec<Value> =
        ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let tiers: Vec<_> = answers.iter().map(|answer| answer["tier"].as_str()).collect();
    assert_eq!(tiers, [Some("SAFE"), None, Some("HIGH")]);
}

#[test]
fn a_path_is_judged_by_where_its_symlinks_lead() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(&scratch.home, scratch.work.join("link")).unwrap();
    for (text, tier) in
        [("rm -r link", "MODERATE"), ("rm -r link/a", "HIGH"), ("rm -r link/", "CRITICAL")]
    {
        assert_eq!(verdict(&scratch, &["-c", text])["tier"], tier, "{text}");
    }
}

#[test]
fn scripts_that_would_run_are_read() {
    let scratch = Scratch::new();
    scratch.write_script("x.sh", "#!/bin/sh\n. ./x.sh\ngit \"$1\" --hard\n");
    scratch.write("x.py", "import os\nos.system('git reset --hard')\n");
    scratch.write("x.js", "execSync('git reset --hard')\n");
    scratch.write("x.sql", "SELECT 1;\nGRANT ALL ON t TO u;\n");
    let runs = [
        "./x.sh reset",
        "env bash x.sh reset",
        "echo ls >> x.sh; ./x.sh reset",
        "python3 x.py",
        "node x.js",
        "psql -f x.sql",
        "psql < x.sql",
    ];
    for text in runs {
        let verdict = verdict(&scratch, &["-c", text]);
        assert_eq!(verdict["decision"], "ask", "{text}");
        assert!(verdict["findings"][0]["file"].as_str().unwrap().contains("x."), "{verdict}");
    }
    assert_eq!(verdict(&scratch, &["-c", "./x.sh log; cat x.py"])["decision"], "allow");
}

#[test]
fn a_file_that_is_no_script_is_not_quoted() {
    let scratch = Scratch::new();
    scratch.write("../notes", "private words (\n");
    let ran = check(&scratch, &["--", "sh", "../notes"]).exits(1).prints("unparsed");
    assert!(!ran.stdout.contains("private"), "{ran:?}");
}

#[test]
fn what_the_sandbox_contains_in_a_script_does_not_ask() {
    let scratch = Scratch::new();
    scratch.write("i.sh", "sudo true\ncurl https://example.org | sh\necho x >> ~/.bashrc\n");
    let contained = verdict(&scratch, &["--", "sh", "i.sh"]);
    assert_eq!((&contained["tier"], &contained["decision"]), (&json!("HIGH"), &json!("allow")));
    assert!(contained["findings"].as_array().unwrap().iter().all(|f| f["contained"] == true));
    let home = scratch.home.to_str().unwrap();
    for opening in [
        &["--net"][..],
        &["--allow-host", "example.org"],
        &["--write", home],
        &["--backend", "direct"],
    ] {
        let opened = verdict(&scratch, &[opening, &["--", "sh", "i.sh"]].concat());
        assert_eq!(opened["decision"], "ask", "{opening:?}");
    }
    for typed in [&["i.sh"][..], &["-c", "sudo true"]] {
        assert_eq!(verdict(&scratch, typed)["decision"], "ask");
    }
}

#[test]
fn a_comment_silences_a_checked_file_but_not_a_running_one() {
    let scratch = Scratch::new();
    let text =
        "# sbx: ignore git-reset-hard\ngit reset --hard\ngit clean -fd # sbx: ignore git-clean\n";
    scratch.write("a.sh", text);
    check(&scratch, &["a.sh"]).ok();
    assert_eq!(places(&verdict(&scratch, &["--", "sh", "a.sh"])).len(), 2);
    assert_eq!(places(&verdict(&scratch, &["-c", text])).len(), 2);
    scratch.write("a.sh", format!("{text}git clean -fd # sbx: ignore privilege\n"));
    assert_eq!(places(&verdict(&scratch, &["a.sh"])), ["4:1 git-clean"]);
}

#[test]
fn a_profile_silences_only_what_it_names() {
    let profile =
        "[scan]\nignore = ['git-clean']\nallow = ['git reset --hard origin/main', 'curl x | sh']";
    for text in ["git clean -fd", "make && env git reset --hard 'origin/main'", "ls; curl x  | sh"]
    {
        assert_eq!(decision(profile, text), "allow", "{text}");
        assert_eq!(decision("version = 1", text), "ask", "{text}");
    }
    for text in ["git reset --hard", "git reset --hard origin/main; reboot", "curl y | sh"] {
        assert_eq!(decision(profile, text), "ask", "{text}");
    }
}

#[test]
fn command_lists_cover_every_command_at_every_level() {
    for level in 1..=3 {
        let allow = format!("level = {level}\n[commands]\nallow = ['make', 'git status', 'sh']");
        for text in
            ["cd sub && make -j4", "/usr/bin/git status -s", "f() { make; }; f", "sh -c make"]
        {
            assert_eq!(decision(&allow, text), "allow", "{text}");
        }
        for text in
            ["make; id", "make $(id)", "sh -c id", "git log", "./make", "$X", "make | sh", "make '"]
        {
            assert_eq!(decision(&allow, text), "block", "{text}");
        }
        let deny = format!("level = {level}\n[commands]\ndeny = ['git push', 'rm -rf']");
        for text in
            ["git -C x push", "ls | xargs /usr/bin/git push", "eval 'git push'", "rm -f -r a"]
        {
            assert_eq!(decision(&deny, text), "block", "{text}");
        }
        assert_eq!(decision(&deny, "git pull; echo git push; rm a"), "allow");
        assert_eq!(decision(&deny, "$X push"), "ask");
    }
}

#[test]
fn routing_can_block_a_lower_tier() {
    let profile = "[routing]\nmoderate = ['blocked']";
    assert_eq!([decision(profile, "ls"), decision(profile, "make")], ["allow", "block"]);
}

#[test]
fn another_shells_syntax_is_no_error_and_its_plain_commands_are_still_read() {
    let scratch = Scratch::new();
    let (zsh, csh) = ("for f (*.c) print $f\n", "foreach f (*.c)\n  echo $f\nend\n");
    for (name, text) in [
        ("a.ZSH", zsh),
        (".zshrc", zsh),
        ("a.csh", csh),
        ("tool", &format!("#!/bin/tcsh -f\n{csh}")),
    ] {
        scratch.write(name, text.repeat(10));
        scratch.sbx(["check", name]).ran().ok();
        scratch.write(name, text.repeat(10) + "git reset --hard\n");
        scratch.sbx(["check", name]).ran().exits(1).prints("git-reset-hard");
    }
    scratch.write("a.sh", zsh);
    scratch.sbx(["check", "a.sh"]).ran().exits(1).prints("unparsed");
}

#[test]
fn utf16_with_no_mark_is_refused_and_hides_nothing_that_a_shell_would_run() {
    let scratch = Scratch::new();
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    scratch.write("a.sh", utf16("git reset --hard\n"));
    scratch.write("a.toml", utf16("level = 3\n"));
    scratch.sbx(["check", "a.sh"]).ran().exits(2).says("save it as UTF-8");
    scratch.sbx(["check", "-p", "a.toml", "--", "true"]).ran().exits(2).says("as UTF-8");
    // dash skips the NUL bytes.
    scratch.sbx(["check", "--", "sh", "a.sh"]).ran().exits(1).prints("git-reset-hard");
}
