//! The policy is that of the server's start, whatever a call says.

use serde_json::json;

use crate::Server;
use crate::common::Scratch;

#[test]
fn a_cwd_moves_neither_the_workspace_nor_a_relative_grant() {
    let scratch = Scratch::new();
    scratch.write("../data/file", "granted");
    scratch.write("sub/private", "hidden");
    scratch.write("sub/sbx.toml", "level = 1\n");
    scratch.mkdir("sub/.git");
    std::os::unix::fs::symlink("../data", scratch.work.join("link")).unwrap();
    let mut server = Server::start(&scratch, &["--read", "../data", "--hide", "sub/private"]);
    let command = "cat ../../data/file private; touch ../made";
    let result = server.call("run", json!({"command": command, "cwd": "sub"}));
    assert_eq!(result["structuredContent"]["stdout"], "granted", "{result}");
    assert!(scratch.work.join("made").exists());
    for cwd in ["..", "/", "link", "sub/../../data"] {
        let result = server.call("run", json!({"command": "true", "cwd": cwd}));
        assert!(result["isError"] == true && result.to_string().contains("outside"), "{result}");
    }
}

#[test]
fn a_timeout_can_only_shorten() {
    let scratch = Scratch::new();
    for (servers, calls) in [("0.2", 1000.0), ("1000", 0.2)] {
        let mut server = Server::start(&scratch, &["--timeout", servers]);
        let result = server.call("run", json!({"command": "sleep 100", "timeout": calls}));
        assert_eq!(result["structuredContent"]["outcome"], "timeout");
        for bad in [json!(0), json!(-1), json!(1e300), json!("none")] {
            assert_eq!(
                server.call("run", json!({"command": "true", "timeout": bad}))["isError"],
                true
            );
        }
    }
}

#[test]
fn the_profile_is_read_once() {
    let scratch = Scratch::new();
    scratch.write("p.toml", "[env]\nset = { A = 'first' }\n");
    let mut server = Server::start(&scratch, &["--profile", "p.toml"]);
    server.request("ping", json!({}));
    scratch.write("p.toml", "[env]\nset = { A = 'second' }\n");
    let result = server.call("run", json!({"command": "echo $A"}));
    assert_eq!(result["structuredContent"]["stdout"], "first\n");
}

#[test]
fn a_result_is_bounded() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, &["--max-output", "100"]);
    let result = server.call("run", json!({"command": "echo [$(seq -s, 50000)]"}));
    assert_eq!(result["structuredContent"]["truncated"], true);
    assert!(result.to_string().len() < 2000, "{result}");
    let stdout = result["structuredContent"]["stdout"].as_str().unwrap();
    assert!(stdout.starts_with("[1,2,") && stdout.ends_with(",50000]\n") && stdout.len() <= 100);
    let mut run = scratch.sbx(["run", "--json", "--max-output", "4", "-c", "echo 1; seq 9 >&2"]);
    let report = crate::common::Finish::ran(&mut run).json();
    assert_eq!(json!([report["stderr"], report["stderr_end"]]), json!(["1\n2\n", "8\n9\n"]));
    assert!(report["stdout_end"].is_null());
    let command = format!("{}rm -rf /", "git reset --hard\n".repeat(500));
    let findings =
        server.call("check", json!({"command": command}))["structuredContent"]["findings"].take();
    assert_eq!(
        (findings.as_array().unwrap().len(), &findings[0]["tier"]),
        (50, &json!("CRITICAL"))
    );
}

#[test]
fn a_command_may_be_as_long_as_the_manual_says() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, &[]);
    for length in [(128 << 10) - 1, 128 << 10, 150_000, 1 << 20] {
        let (start, end) = ("cat > out <<'END'\n", "\nEND\necho $# $0; exit 3");
        let room = length - start.len() - end.len();
        let body = "é\"$1`x`\\\n".repeat(room / 10) + &"a".repeat(room % 10);
        let result = server.call("run", json!({"command": format!("{start}{body}{end}")}));
        let report = &result["structuredContent"];
        assert_eq!(
            (&report["stdout"], &report["exit_code"]),
            (&json!("0 /bin/bash\n"), &json!(3)),
            "{result}"
        );
        assert!(scratch.read("out") == body + "\n", "{length}");
    }
    let result = server.call("run", json!({"command": format!("#{}", "a".repeat(1 << 20))}));
    assert!(result.to_string().contains("over the limit of 1 MiB"), "{result}");
}
