//! `[[scan.rules]]`. Commands are only checked, but for a stand-in that prints a word.

use serde_json::{Value, json};

use crate::common::{Finish, Scratch};

const RULE: &str = r#"
[[scan.rules]]
id = "prod-deploy"
command = "deployctl release"
options = ["-p|--prod"]
tier = "HIGH"
message = "releases to {production}\u001b[2J"
matches = ["deployctl release --prod"]
passes = ["deployctl release"]
"#;

fn with_profile(text: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("sbx.toml", text);
    scratch
}

fn check(scratch: &Scratch, command: &str) -> Value {
    scratch.sbx(["check", "--json", "-c", command]).ran().json()
}

#[test]
fn a_rule_needs_no_trust_and_is_found_as_built_in_ones_are() {
    let scratch = with_profile(RULE);
    scratch.write("ship.sh", "deployctl release -p");
    for command in [
        "/opt/tools/deployctl --region eu release v2 --prod",
        "./deployctl -vp release",
        "env A=1 nix develop -c deployctl release --prod=true",
        "echo $(tool=deployctl; $tool release --prod)",
        "sh ship.sh",
        "python3 tools/deployctl release --prod",
        "python3 -m deployctl release --prod",
        "yarn deployctl release --prod",
        "npx deployctl@2 release --prod",
    ] {
        let verdict = check(&scratch, command);
        assert_eq!(
            (&verdict["decision"], &verdict["findings"][0]["rule"]),
            (&json!("ask"), &json!("prod-deploy")),
            "{command}"
        );
        assert_eq!(
            verdict["findings"][0]["message"],
            r"the profile says: releases to {production}\u{1b}[2J"
        );
    }
    for command in [
        "deployctl release",
        "deployctl status --prod",
        "echo deployctl release --prod",
        "deployctl release --prod --help",
    ] {
        assert_eq!(check(&scratch, command)["findings"], json!([]), "{command}");
    }
    scratch
        .sbx(["check", "--format", "sarif", "ship.sh"])
        .ran()
        .exits(1)
        .prints("releases to {{production}}");
    scratch.write("ship.sh", "deployctl release -p # sbx: ignore prod-deploy");
    scratch.sbx(["check", "ship.sh"]).ran().ok();
}

#[test]
fn a_rule_for_a_known_tool_holds_in_each_spelling() {
    let rule = |id, command, options| {
        format!(
            "[[scan.rules]]\nid = '{id}'\ncommand = '{command}'\noptions = '{options}'\ntier = 'high'\nmessage = 'm'\n"
        )
    };
    let scratch = with_profile(
        &(rule("a", "kubectl apply", "--namespace=prod*") + &rule("b", "git push", "--no-verify")),
    );
    for (command, tier) in [
        ("kubectl -nproduction apply -f a", "HIGH"),
        ("oc apply --namespace prod", "HIGH"),
        ("kubectl apply -n test -f prod", "MODERATE"),
        ("git -C app push --no-verify", "HIGH"),
    ] {
        assert_eq!(check(&scratch, command)["tier"], tier, "{command}");
    }
}

#[test]
fn a_rule_never_lowers_a_tier_or_weakens_the_backend() {
    let scratch = with_profile(
        "[[scan.rules]]\nid = 'a'\ncommand = 'git'\ntier = 'MODERATE'\nmessage = 'fine'",
    );
    assert_eq!(check(&scratch, "git reset --hard")["decision"], "ask");

    let run = |routing: &str, tier: &str| {
        let rule =
            format!("[[scan.rules]]\nid = 'a'\ncommand = 'echo'\ntier = '{tier}'\nmessage = 'm'");
        scratch.write("own.toml", format!("routing = {{ {routing} }}\n{rule}"));
        scratch
            .sbx(["run", "-p", "own.toml", "--json", "--yes", "--", "/bin/echo", "ran"])
            .ran()
            .json()
    };
    assert_eq!(run("safe = 'direct', high = 'direct'", "HIGH")["backend"], "direct");
    assert_eq!(run("safe = 'direct', high = 'bwrap'", "HIGH")["backend"], "bwrap");
    assert_eq!(run("safe = 'bwrap', high = 'direct'", "HIGH")["backend"], "bwrap");
    assert_eq!(run("safe = 'bwrap', critical = 'landlock'", "CRITICAL")["backend"], "bwrap");
    assert_eq!(run("safe = 'blocked', high = 'bwrap'", "HIGH")["outcome"], "refused");
    assert_eq!(run("", "CRITICAL")["outcome"], "refused");
}

#[test]
fn rules_are_validated_and_listed() {
    let scratch = with_profile(RULE);
    scratch.sbx(["profile", "validate", "sbx.toml"]).ran().ok();
    scratch
        .sbx(["rules"])
        .ran()
        .ok()
        .prints("prod-deploy")
        .prints(r"the profile says: releases to {production}\u{1b}");
    scratch.sbx(["rules", "prod-deploy"]).ran().ok().prints("finds   deployctl release --prod");
    scratch.sbx(["rules", "--self-test"]).ran().ok();
    scratch.write("shown.toml", scratch.sbx(["profile", "show"]).ran().ok().stdout);
    scratch
        .sbx(["check", "-p", "shown.toml", "--", "deployctl", "release", "-p"])
        .ran()
        .exits(1)
        .prints("prod-deploy");
    for (from, to, complaint) in [
        ("prod-deploy", "Git-Clean", "built-in rule"),
        ("HIGH", "SAFE", "only raise"),
        ("-p|--prod", "prod", "one option"),
        ("command = \"deployctl release", "command = \"deployctl --prod", "`options`"),
        ("message", "mesage", "did you mean `message`"),
        ("-p|--prod", "--live", "misses: deployctl release --prod"),
        ("options = [\"-p|--prod\"]", "", "wrongly finds: deployctl release"),
    ] {
        scratch.write("sbx.toml", RULE.replacen(from, to, 1));
        scratch.sbx(["profile", "validate", "sbx.toml"]).ran().exits(1).prints(complaint);
    }
    scratch.sbx(["rules", "--self-test"]).ran().exits(1).prints("prod-deploy wrongly finds");
}

#[test]
fn a_target_of_make_counts_in_any_place() {
    let scratch = Scratch::new();
    let rule = "id = 'deploy'\ncommand = 'make deploy'\ntier = 'HIGH'\nmessage = 'deploys'";
    scratch.write("sbx.toml", format!("[[scan.rules]]\n{rule}\n"));
    for text in ["make deploy", "make build deploy", "make STAGE=live -j4 deploy"] {
        scratch.sbx(["check", "-c", text]).ran().exits(1);
    }
    scratch.sbx(["check", "-c", "make build deploy-docs GOAL=deploy"]).ran().ok();
}
