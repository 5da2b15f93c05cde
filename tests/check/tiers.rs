//! The tier of a command, however it is wrapped, quoted or sized. Nothing here is run.

use crate::common::{Finish, Scratch};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

const TIERS: [&str; 4] = ["SAFE", "MODERATE", "HIGH", "CRITICAL"];

fn verdicts<'a>(commands: impl IntoIterator<Item = &'a String>) -> Vec<Value> {
    let scratch = Scratch::new();
    let lines: Vec<_> =
        commands.into_iter().map(|text| json!({ "command": text }).to_string()).collect();
    let input = std::fs::File::open(scratch.write("../batch.jsonl", lines.join("\n"))).unwrap();
    let ran = scratch.sbx(["check", "--batch"]).stdin(input).ran();
    assert_eq!((ran.stderr.as_str(), ran.stdout.lines().count()), ("", lines.len()));
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn rank(verdict: &Value) -> usize {
    TIERS.iter().position(|tier| verdict["tier"] == *tier).unwrap()
}

/// Each command of the fixture, with the rank of its tier.
fn labelled() -> Vec<(usize, String)> {
    let (mut rank, mut cases) = (0, Vec::new());
    for line in include_str!("../fixtures/tiers.txt").lines() {
        match TIERS.iter().position(|tier| line == format!("[{tier}]")) {
            Some(heading) => rank = heading,
            None if line.is_empty() || line.starts_with("##") => {}
            None => cases.push((rank, line.replace('⏎', "\n"))),
        }
    }
    cases
}

fn samples<T>(count: usize, strategy: impl Strategy<Value = T>) -> Vec<T> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

#[track_caller]
fn assert_ranks(cases: &[(usize, String)], holds: fn(&usize, &usize) -> bool) {
    let verdicts = verdicts(cases.iter().map(|(_, command)| command));
    let wrong: Vec<String> = (cases.iter().zip(verdicts))
        .filter(|((wanted, _), verdict)| !holds(&rank(verdict), wanted))
        .map(|((wanted, command), verdict)| {
            format!("{command:?}: not {}: {verdict}", TIERS[*wanted])
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn double_quoted(text: &str) -> String {
    let escape = |c: char| if "\"$`\\".contains(c) { format!("\\{c}") } else { c.into() };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

#[test]
fn each_command_gets_its_tier() {
    assert_ranks(&labelled(), usize::eq);
}

#[test]
fn wrapping_never_lowers_a_tier() {
    // `@` stands for the command, `%` for it in single quotes, and `^` for it in double quotes.
    let wrappers = [
        "(\n@\n)",
        "{ @\n}",
        "true && { @\n} | cat",
        "if true; then @\nfi",
        "echo \"$(\n@\n)\"",
        "cat <(\n@\n)",
        "outer() { @\n}",
        "for i in 1 2; do @\ndone",
        "sh -c %",
        "bash -lc ^",
        "eval %",
        "eval ^",
        "sudo sh -c %",
        "env A=1 timeout 5 nohup sh -c ^",
        "ssh host %",
        "docker exec web sh -c %",
        "echo % | sh",
        "bash <<< ^",
        "trap % EXIT",
        "su -c ^",
        "xargs sh -c %",
        "code=%; eval \"$code\"",
    ];
    let strategy = (select(labelled()), prop::collection::vec(select(wrappers.to_vec()), 1..4));
    let wrap = |command: String, wrapper: &str| match wrapper.find(['@', '%', '^']).unwrap() {
        at if wrapper.contains('@') => [&wrapper[..at], &command, &wrapper[at + 1..]].concat(),
        _ if wrapper.contains('%') => wrapper.replace('%', &single_quoted(&command)),
        _ => wrapper.replace('^', &double_quoted(&command)),
    };
    let cases = samples(3000, strategy).into_iter();
    // Wrapping can mend or worsen a syntax error, so it is then another command.
    let whole =
        cases.filter(|((_, command), _)| !command.contains("unclosed") && command != "ls )");
    let wrapped =
        whole.map(|((rank, command), wrappers)| (rank, wrappers.into_iter().fold(command, wrap)));
    assert_ranks(&wrapped.collect::<Vec<_>>(), usize::ge);
}

#[test]
fn quoting_never_changes_a_tier() {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " -/.:".contains(c);
    let mut plain = labelled();
    plain.retain(|(_, command)| command.chars().all(is_plain));
    let strategy = (select(plain), prop::collection::vec(0..6, 80));
    let quote = |(c, style): (char, i32)| match style {
        _ if c == ' ' => " \\\n\t".into(),
        0 => format!("'{c}'"),
        1 => format!("\"{c}\""),
        2 => format!("\\{c}"),
        3 => format!("$'\\x{:02x}'", c as u8),
        _ => c.into(),
    };
    let quoted = samples(1000, strategy).into_iter().map(|((rank, command), styles)| {
        (rank, command.chars().zip(styles).map(quote).collect::<String>())
    });
    assert_ranks(&quoted.collect::<Vec<_>>(), usize::eq);
}

#[test]
fn any_text_gets_a_verdict_and_unparsed_text_never_runs_unasked() {
    let pieces = "$( ) ( (( )) ${ } { ` ' \" \\ << <<- < > >& | & ; ;; \n # = [ ] [[ ]] $ $' é \u{fdd7} ~ , * \
        / .. a 1 if then fi for in do done case esac function time sh -c eval rm -rf cd find -exec xargs \
        printf % python3 node psql git";
    let pieces: Vec<&str> = pieces.split(' ').chain([" "; 20]).collect();
    let commands =
        samples(10_000, prop::collection::vec(select(pieces), 0..14).prop_map(|all| all.concat()));
    for (command, verdict) in commands.iter().zip(verdicts(&commands)) {
        assert!(
            verdict["parsed"] == true || verdict["decision"] != "allow",
            "{command:?}: {verdict}"
        );
    }
}

#[test]
fn nesting_is_read_up_to_the_limit_and_blocked_past_it() {
    let nestings = [
        ("( ", " )"),
        ("echo $(", ")"),
        ("echo \"$(", ")\""),
        ("{ ", "; }"),
        ("cat <(", ")"),
        ("case a in a) ", ";; esac"),
        ("if true; then ", "; fi"),
        ("for a in 1 2 3; do ", "; done"),
        ("env ", ""),
        ("eval ", ""),
    ];
    let nest =
        |depth| nestings.map(|(open, close)| open.repeat(depth) + "ls" + &close.repeat(depth));
    for verdict in verdicts(&nest(60)) {
        assert_eq!(verdict["tier"], "SAFE", "{verdict}");
    }
    let unclosed =
        ["(", "$(", "${a:-", "$((", "a=(", "f() ", "$[", "\"$("].map(|open| open.repeat(50_000));
    for verdict in verdicts(nest(65).iter().chain(&nest(5000)).chain(&unclosed)) {
        assert_eq!(
            (&verdict["decision"], &verdict["parsed"]),
            (&json!("block"), &json!(false)),
            "{verdict}"
        );
        assert_eq!(verdict["findings"][0]["rule"], "too-complex");
    }
}

#[test]
fn text_that_multiplies_itself_comes_to_an_end() {
    let doubling = "a=xx;".to_owned() + &"a=$a$a;".repeat(200);
    let calls = (1..40).map(|n| format!("f{n}() {{ f{0}; f{0}; }};", n - 1)).collect::<String>();
    let evals =
        (1..40).map(|n| format!("v{n}='eval $v{0}; eval $v{0}';", n - 1)).collect::<String>();
    let commands =
        [doubling + "ls", calls + "f39; sudo ls", evals + "eval $v39", "a".repeat(9 << 20)];
    let tiers: Vec<usize> = verdicts(&commands).iter().map(rank).collect();
    assert_eq!(tiers, [0, 2, 3, 3]);
}

#[test]
fn every_rule_passes_its_examples_and_is_in_the_manual() {
    let scratch = Scratch::new();
    scratch.sbx(["rules", "--self-test"]).ran().ok().prints(" 0 failed");
    let page = scratch.sbx(["rules", "--markdown"]).ran().ok().stdout;
    assert!(
        page == include_str!("../../docs/reference/rules.md"),
        "run `sbx rules --markdown > docs/reference/rules.md`"
    );
    scratch.sbx(["rules"]).ran().ok().prints("git-reset-hard").prints("sql-drop");
    scratch.sbx(["rules", "git-clean"]).ran().ok().prints("git clean -fdx");
    scratch.sbx(["rules", "git-claen"]).ran().exits(2).says("`git-clean`");
}

#[test]
fn a_command_is_found_wherever_it_stands_in_a_very_long_one() {
    let mut cases = Vec::new();
    for (unit, joint) in [
        ("ls a b c", ";"),
        ("ls a b c", " && "),
        ("ls a b c", " |\n"),
        ("cat a b <<E\n$a\nE", "\n"),
        ("f() { ls a b; }", "\n"),
    ] {
        let many = |count| format!("{unit}{joint}").repeat(count);
        for (rank, middle) in [(0, "ls"), (2, "g() { sudo ls; }")] {
            cases.push((rank, format!("{{ {}{middle}{joint}{}ls; }}", many(20_000), many(1000))));
        }
    }
    cases.push((3, format!("ls {}", "a ".repeat(1_000_001))));
    assert_ranks(&cases, usize::eq);
}

#[test]
fn a_runner_hides_no_command_and_raises_no_alarm_of_its_own() {
    let runners = "nix develop -c @; nix develop .#ci --command @; nix shell nixpkgs#git -c @; nix-shell -p git --run %; \
        devbox run @; devbox run -c app -- @; devbox run %; devenv shell @; flox activate -- @; guix shell git -- @; \
        opam exec -- @; opam exec --switch 5.1 @; stack exec -- @; cabal exec @; mise exec node@20 -- @; mise x -c %; \
        volta run --node 20 @; fnm exec --using 20 @; nvm exec 20 @; rvm 3.3 do @; pkgx +git @; direnv exec . @; \
        uv run --package app @; uv tool run @; conda run -p env @; pixi run -e ci @; poetry -C app run @; \
        pnpm --filter app exec @; npm exec -c %; lerna exec -- @; dotenv -e .env -- @; dotenv run @; \
        op run --env-file a -- @; chamber exec app -- @; sops exec-env a.yaml %; scl enable a -- @; \
        toolbox run -c a @; distrobox enter a -- @; bwrap --bind / / -- @; watchexec -e rs -- @; hyperfine %; \
        nodemon --exec %; perf stat @; gdb --args @; env --unset A @; env -P /bin @; watch -x @; watch -q 2 -d @; \
        chrt -T 5 -d 0 @; flock --wait 1 lock @; setarch x86_64 @; jobs -x @; fd -Hx @; fd -e c --exec @; \
        parallel bash -c % ::: a; parallel -q sh -c %; parallel --retries 2 @ ::: a; parallel ::: %; sem @; \
        parallel sh -c {1} ::: % ::: b; xargs -l @; xargs -e @; xargs --process-slot-var A @; xargs -S 255 -I{} @; \
        xargs -0i @; echo % | xargs -d '\\n' sh -c; echo \"%\" | xargs sh -c; echo a,% | xargs -d, -n1 sh -c; \
        git grep -O% a; git difftool -x %; mise x node@20 -c %; tox exec -e py -- @; nx exec -- @; \
        npm exec --prefix app @; npx --node-options a @; uv run --no-build @; uvx --from a @; bear -- @; \
        fakeroot -s state @; caffeinate -t 5 @; daemonize -o log @; proot -r root @; repo forall -c @";
    let mut cases = Vec::new();
    for runner in runners.split("; ") {
        let fill = |command: &str| match runner.contains('%') {
            true => runner.replace('%', &single_quoted(command)),
            false => runner.replace(" @", &format!(" {command}")),
        };
        cases.push((fill("git reset --hard"), fill("echo git reset --hard")));
    }
    assert_ranks(&cases.iter().map(|case| (2, case.0.clone())).collect::<Vec<_>>(), usize::eq);
    assert_ranks(&cases.iter().map(|case| (1, case.1.clone())).collect::<Vec<_>>(), usize::le);
}

#[test]
fn no_option_in_a_runners_own_help_hides_the_command() {
    let beside = |python| std::path::PathBuf::from(python).with_file_name("uv");
    let uv = std::env::var_os("SBX_TEST_PYTHON").map_or("uv".into(), beside);
    let runners = [
        (uv.as_path(), "run"),
        (uv.as_path(), "tool run"),
        ("unshare".as_ref(), ""),
        ("setpriv".as_ref(), ""),
        ("stdbuf".as_ref(), ""),
    ];
    let (scratch, mut cases) = (Scratch::new(), Vec::new());
    for (program, words) in runners {
        if which::which(program).is_err() {
            return crate::common::skip(&format!("there is no {}", program.display()));
        }
        let help = scratch.command(program).args(words.split_whitespace()).arg("--help").ran().ok();
        let (name, before) = (program.file_name().unwrap().display(), cases.len());
        for line in help.stdout.lines().map(str::trim).filter(|line| line.starts_with('-')) {
            let spelled = line.split("  ").next().unwrap();
            let takes_value = spelled.contains(['<', '=']) && !spelled.contains('[');
            let options = spelled.split([' ', ',', '=']).filter(|word| word.starts_with('-'));
            for option in options.filter(|_| takes_value) {
                cases.push((2, format!("{name} {words} {option} a git reset --hard")));
            }
        }
        assert!(cases.len() > before, "{help:?}");
    }
    assert_ranks(&cases, usize::eq);
}
