//! What the allowlist lets through, and what it says of the rest.

use crate::common::{Finish, Scratch, each_user, need};
use crate::sandboxed;
use crate::server::Server;

const PROTOCOLS: [&str; 3] = ["", "--proxytunnel", "--proxy socks5h://${HTTP_PROXY#http://}"];

#[test]
fn each_protocol_reaches_an_allowed_host_and_no_other() {
    let Some(_) = need("curl") else { return };
    each_user(|scratch| {
        let (allowed, other) = (Server::hello(), Server::hello());
        for protocol in PROTOCOLS {
            let fetch = |server: &Server| {
                let script = format!("curl -fsS {protocol} {}", server.url());
                sandboxed(scratch, &allowed.allowed(), &script).ran()
            };
            assert_eq!(fetch(&allowed).ok().prints("hello").stderr, "");
            assert_ne!(fetch(&other).says(&other.allowed()).code, Some(0));
        }
        assert!(other.heard(0).is_empty());
    });
}

#[test]
fn a_refusal_is_a_403_that_names_the_host_and_the_flag() {
    let Some(_) = need("curl") else { return };
    let script = "curl -si http://Other.Invalid./";
    let ran = sandboxed(&Scratch::new(), "--allow-host allowed.invalid", script).ran().ok();
    assert!(ran.stdout.starts_with("HTTP/1.1 403 "), "{ran:?}");
    let ran = ran.prints("refused other.invalid:80").prints("--allow-host other.invalid:80");
    assert_eq!(ran.stderr, "", "a run that succeeds prints nothing");
}

#[test]
fn a_refusal_is_not_blamed_for_another_failure() {
    let Some(_) = need("curl") else { return };
    let run = |script| sandboxed(&Scratch::new(), "--allow-host allowed.invalid", script).ran();
    run("curl -fs http://other.invalid").says("refused other.invalid");
    let ran =
        run("curl -fs http://other.invalid; getent hosts b.invalid; echo 1 test failed >&2; false");
    assert_eq!(ran.exits(1).stderr, "1 test failed\n");
}

#[test]
fn the_hosts_loopback_is_reached_only_through_the_proxy() {
    let Some(_) = need("curl") else { return };
    let (scratch, server) = (Scratch::new(), Server::hello());
    let run = |script: &str| sandboxed(&scratch, &server.allowed(), script).ran();
    run(&format!("curl -s {}", server.url())).ok();
    run(&format!("curl -s --noproxy '*' {}", server.url())).exits(7);
}

#[test]
fn deny_wins_under_any_spelling() {
    let Some(_) = need("curl") else { return };
    let (scratch, server) = (Scratch::new(), Server::hello());
    let open = "[network]\nallow = ['127.0.0.0/8', 'localhost']\n";
    scratch.write("open.toml", open);
    scratch.write("closed.toml", format!("{open}deny = ['127.0.0.1']\n"));
    for host in ["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "LOCALHOST."] {
        let script =
            format!("curl -s --request-target 'http://{host}:{}/' {}", server.port, server.url());
        sandboxed(&scratch, "-p open.toml", &script).ran().prints("hello");
        sandboxed(&scratch, "-p closed.toml", &script)
            .ran()
            .prints("denied by 127.0.0.1")
            .prints("closed.toml:3");
    }
}

#[test]
fn an_allowed_name_may_not_lead_to_the_loopback_unless_that_is_allowed() {
    let Some(_) = need("curl") else { return };
    let (scratch, server) = (Scratch::new(), Server::hello());
    let script = format!("curl -s --noproxy '' http://app.localhost:{}", server.port);
    let name = "--allow-host *.localhost";
    sandboxed(&scratch, &format!("{name} {}", server.allowed()), &script).ran().prints("hello");
    let cure = format!("--allow-host 127.0.0.1:{}", server.port);
    sandboxed(&scratch, name, &script).ran().prints("not public").prints(&cure);
    sandboxed(&scratch, &format!("{name} {cure}"), &script).ran().prints("hello");
}

#[test]
fn the_audit_record_lists_hosts_reached_and_refused() {
    let Some(_) = need("curl") else { return };
    let (scratch, server) = (Scratch::new(), Server::hello());
    let script = format!("curl -s {0} {0} http://other.invalid", server.url());
    sandboxed(&scratch, &server.allowed(), &script).ran().ok();
    let record = scratch.sbx(["audit", "tail", "--json"]).ran().ok();
    record.prints(&format!("[\"localhost:{}\"]", server.port)).prints("[\"other.invalid:80\"]");
}

#[test]
fn servers_inside_keep_working_for_clients_inside() {
    let (Some(_), Some(_)) = (need("curl"), need("python3")) else { return };
    let (scratch, server) = (Scratch::new(), Server::hello());
    scratch.write("page", "from inside");
    let script = "python3 -m http.server --bind 127.0.0.1 8000 2>/dev/null >&2 &
        for _ in $(seq 600); do curl -fs http://localhost:8000/page && exit; sleep 0.1; done; false";
    for options in ["--allow-host allowed.invalid", &server.allowed()] {
        sandboxed(&scratch, options, script).ran().ok().prints("from inside");
    }
}

#[test]
fn rules_that_cannot_be_enforced_refuse_the_run() {
    let scratch = Scratch::new();
    scratch.write("deny.toml", "[network]\ndeny = ['other.invalid']\n");
    sandboxed(&scratch, "-p deny.toml", "true").ran().ok();
    sandboxed(&scratch, "-p deny.toml --net", "touch ran").ran().exits(125).says("cannot hold");
    let options = "--backend direct --allow-host allowed.invalid";
    sandboxed(&scratch, options, "touch ran").ran().exits(126).says("direct");
    assert!(!scratch.work.join("ran").exists());
}
