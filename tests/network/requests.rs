//! `--allow-request`.

use crate::api::Api;
use crate::common::{Finish, Ran, Scratch, each_user, need};

/// Under rules for `GET /repos/**` and `POST /issues`, and a far wider `allow`.
fn run(scratch: &Scratch, api: &Api, host: &str, script: &str) -> Ran {
    let host = format!("{host}:{}", api.server.port);
    let rules = format!("requests = ['GET {host}/repos/**', 'POST {host}/issues']");
    scratch.write(
        "rules.toml",
        format!("[network]\nallow = ['*', '*.localhost', 'localhost', '127.0.0.0/8']\n{rules}"),
    );
    api.run(scratch, "-p rules.toml", script).ran()
}

#[test]
fn a_host_takes_only_what_matches_on_every_route() {
    let Some(_) = need("curl") else { return };
    each_user(|scratch| {
        for api in [Api::tls(scratch), Api::plain(scratch)] {
            let script = r#"URL=${URL/localhost/api.localhost}
                address=$(getent ahostsv4 api.localhost | head -1 | cut -d' ' -f1)
                for route in -s -p "-x socks5h://${HTTP_PROXY#http://}" \
                    "--noproxy api.localhost --connect-to ::$address:"; do
                  curl -sS $route $URL/repos/a?q $URL/user; curl -sS $route -X DELETE $URL/repos/a
                done"#;
            let ran = run(scratch, &api, "api.localhost", script).ok();
            let cure =
                format!("--allow-request 'DELETE api.localhost:{}/repos/a'", api.server.port);
            for text in
                ["hello", "refused GET", "rules.toml:3); allow it with --allow-request 'GET", &cure]
            {
                assert_eq!(ran.stdout.matches(text).count(), 4, "{text}: {ran:?}");
            }
            assert!(api.requests().iter().all(|request| request.starts_with("GET /repos/a?q ")));
        }
        scratch
            .sbx(["audit", "tail", "--json"])
            .ran()
            .prints(r#""requests":4,"requests_refused":8"#);
    });
}

#[test]
fn what_is_ambiguous_is_refused() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let api = Api::tls(&scratch);
    let script = r#"ask() { curl -sS --path-as-is "$@"; }
        for path in ../user %2e%2e/user a%2Fb ..\;/user /a a?_method=PUT; do ask $URL/repos/$path; done
        ask -H 'Host: other.invalid' $URL/repos/a
        ask -H 'X-HTTP-Method-Override: DELETE' $URL/repos/a
        ask --request-target https://other.invalid/repos/a $URL
        ask $URL/repos/a --next -s -d a -H 'Transfer-Encoding: chunked' -H 'Content-Length: 1' $URL/issues"#;
    let ran = run(&scratch, &api, "localhost", script).ok();
    assert_eq!(ran.stdout.matches("sbx: refused GET").count(), 9, "{ran:?}");
    ran.prints("names another host").prints("hellosbx: bad request: its length is unclear");
    assert_eq!(api.requests().len(), 1);
}

#[test]
fn another_name_port_or_protocol_is_no_way_round() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let (api, other) = (Api::plain(&scratch), Api::plain(&scratch));
    let script = format!(
        "curl -s http://127.0.0.1:$PORT/user http://b.localhost:$PORT/user {}; curl -s --http2 $URL/repos/a",
        other.url
    );
    let ran = run(&scratch, &api, "localhost", &script).prints("takes only requests such as");
    assert_eq!(ran.stdout.matches("another way to the host").count(), 2, "{ran:?}");
    assert!(other.requests().is_empty() && !api.requests().concat().contains("h2c"));
    assert_eq!(api.requests().len(), 1);
    let options = format!("-p rules.toml {}", other.server.allowed());
    other.run(&scratch, &options, "curl -s $URL").ran().prints("hello");
    let options = format!("-p rules.toml --connect {}", api.server.port);
    api.run(&scratch, &options, "true").ran().exits(125).says("would go round");
    api.run(&scratch, "-p rules.toml --net", "true").ran().exits(125).says("cannot hold");
}

#[test]
fn why_answers_for_a_url() {
    let scratch = Scratch::new();
    let why = |rest: &str| {
        scratch.sh(&format!("sbx why --allow-request 'GET a.invalid/repos/**' {rest}")).ok()
    };
    why("https://a.invalid/repos/x?y").prints("GET a.invalid:443/repos/x is allowed");
    why("https://a.invalid/repos/../x").prints("is refused").prints("different ways");
    why("--method put https://a.invalid/repos/x")
        .prints("--allow-request 'PUT a.invalid:443/repos/x'");
    why("a.invalid").prints("only requests such as GET a.invalid/repos/**");
    assert_eq!(why("--json https://b.invalid/repos/x").json()["reachable"], false);
}

#[test]
fn a_refused_request_is_not_blamed_on_a_closed_port() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let api = Api::plain(&scratch);
    let script = "curl -s --noproxy '*' http://127.0.0.1:1; curl -s $URL/user >&2; exit 1";
    let ran = run(&scratch, &api, "localhost", script).exits(1).says("refused GET");
    assert!(!ran.stderr.contains("--connect"), "{ran:?}");
}

#[test]
fn an_unescaped_url_arrives_as_it_was_sent_and_is_judged_like_any_other() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    for api in [Api::tls(&scratch), Api::plain(&scratch)] {
        let script = r#"curl -gsS $URL'/repos/<a>?x={"a":`1`}' $URL/repos/plain $URL'/user?"' \
            $URL'/repos/"?_method=PUT' --next -gsS -d '<"body">' $URL'/issues?"' $URL'/issues?>'"#;
        let ran = run(&scratch, &api, "localhost", script).ok();
        assert_eq!(ran.stdout.matches("sbx: refused GET").count(), 2, "{ran:?}");
        let heard = api.requests();
        let lines: Vec<_> = heard.iter().filter_map(|it| it.split(" HTTP/").next()).collect();
        let sent = [
            r#"GET /repos/<a>?x={"a":`1`}"#,
            "GET /repos/plain",
            "POST /issues?\"",
            "POST /issues?>",
        ];
        assert_eq!(lines, sent);
    }
}
