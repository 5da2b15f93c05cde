//! A 401 from an allowed host is put down to the login that stayed outside.

use crate::common::{each_wall, need};
use crate::server::{Server, read_head, respond};

/// Takes a request that has `login`.
fn guarded(login: &'static str) -> Server {
    Server::new(move |client| {
        let head = read_head(client);
        let status = if head.contains(login) { "200 OK" } else { "401 Unauthorized" };
        respond(client, status, br#"{"username": "me"}"#);
        head
    })
}

#[test]
fn a_login_in_netrc_is_named() {
    let Some(_) = need("curl") else { return };
    each_wall(|scratch| {
        let server = guarded("bWU6d29yZA==");
        scratch.write("../home/.netrc", "machine localhost login me password word\n");
        let run = |flags: &str| {
            let host = format!("localhost:{}", server.port);
            scratch.sh(&format!("sbx run -y --allow-host {host} {flags} curl -fnsS http://{host}/"))
        };
        let ran = run("").exits(22).says("allow it with --read ~/.netrc");
        assert_eq!(ran.stderr.matches("sbx:").count(), 1, "{ran:?}");
        run("--read ~/.netrc").ok();
    });
}

#[test]
fn a_login_in_a_tools_settings_is_named_with_the_servers_port() {
    let Some(_) = need("npm") else { return };
    let scratch = crate::common::Scratch::new();
    let server = guarded("the-real-token");
    let host = format!("localhost:{}", server.port);
    let run = |token: &str, flags: &str| {
        let settings = format!("registry=http://{host}/\n//{host}/:_authToken={token}\n");
        scratch.write("../home/.npmrc", settings);
        scratch.sh(&format!("NAME=the-real-token sbx run --allow-host {host} {flags} npm view a"))
    };
    let cure = format!("--secret NAME@{host}");
    scratch
        .sh(&format!(
            "echo //{host}/:_authToken=t >~/.npmrc; echo registry=http://{host} >>~/.npmrc"
        ))
        .ok();
    scratch.sh("sbx run --allow-host @npm npm whoami").says("run this command outside sbx");
    let ran = run("the-real-token", "").exits(1).says(&cure).says("use --allow-host @npm");
    assert_eq!(ran.stderr.matches("sbx:").count(), 1, "{ran:?}");
    assert!(!run("${NAME}", &cure).stderr.contains("E401"));
    assert!(server.heard(2).iter().any(|head| head.contains("the-real-token")));
}

#[test]
fn gits_login_for_a_server_on_the_loopback_is_named() {
    let Some(_) = need("git") else { return };
    each_wall(|scratch| {
        let server = Server::new(|client| {
            let head = read_head(client);
            let is_known = head.contains("bWU6YS1sb25nLXdvcmQ=");
            let challenge = "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"";
            respond(client, if is_known { "200 OK" } else { challenge }, b"");
            head
        });
        let host = format!("localhost:{}", server.port);
        let logins = format!("http://me:a-long-word@{host}\nhttps://me:a-long-word@{host}\n");
        scratch.write("../home/.git-credentials", logins);
        scratch.write("../home/.gitconfig", "[credential]\nhelper = store\n");
        let run =
            |flags: &str| scratch.sh(&format!("sbx run {flags} git ls-remote http://{host}/a"));
        let cure = format!("--git-login {host}");
        run(&format!("--allow-host {host}")).exits(128).says(&format!("unseen with {cure}\n"));
        run(&cure).ok();
    });
}
