//! Logins and proxies that the user's settings name.

use crate::api::{Api, TOKEN};
use crate::common::{Scratch, need};
use crate::server::{Server, free_port, read_head, respond};

#[test]
fn npm_sends_the_secret_and_trusts_the_authority_that_its_settings_name() {
    let Some(_) = need("npm") else { return };
    let scratch = Scratch::new();
    let api = Api::tls(&scratch);
    scratch.write(scratch.home.join("root.pem"), scratch.read(&api.root));
    let host = format!("localhost:{}", api.server.port);
    let settings = format!(
        "registry=https://{host}/\n//{host}/:_authToken=${{API_TOKEN}}\nupdate-notifier=false\n\
         proxy=http://127.0.0.1:{}\nfetch-retries=0\ncafile=~/root.pem\n",
        free_port()
    );
    scratch.write(scratch.home.join(".npmrc"), settings);
    scratch.sh(&format!("API_TOKEN={TOKEN} sbx run -y --secret API_TOKEN@{host} npm ping"));
    let heard = api.requests().join("\n");
    assert!(heard.contains(&format!("Bearer {TOKEN}")), "{heard}");
}

#[test]
fn a_host_that_only_the_proxy_in_pips_settings_can_reach_is_reached() {
    let Some(_) = need("pip3") else { return };
    let scratch = Scratch::new();
    let proxy = Server::new(|client| {
        let head = read_head(client);
        respond(client, "404 Not Found", b"");
        head
    });
    let host = format!("localhost:{}", free_port());
    let settings = format!(
        "[global]\nindex-url = http://{host}/\nproxy = me:hunter2@127.0.0.1:{}\nretries = 0\n\
         disable-pip-version-check = true\n",
        proxy.port
    );
    scratch.write(scratch.home.join(".config/pip/pip.conf"), settings);
    scratch.sh(&format!("sbx run -y --allow-host {host} pip3 download example")).exits(1);
    let heard = &proxy.heard(1)[0];
    assert!(heard.contains("/example/") && heard.contains("Basic bWU6aHVudGVyMg=="), "{heard}");
    let ran = scratch.sh("sbx run -y --net pip3 download example").exits(1);
    assert!(!ran.says("use --allow-host in place of --net").stderr.contains("hunter2"));
}
