//! Logins and proxies that the user's settings name.

use crate::api::{Api, TOKEN};
use crate::common::{Scratch, need};
use crate::server::free_port;

#[test]
fn npm_sends_a_secret_that_its_settings_refer_to() {
    let Some(_) = need("npm") else { return };
    let scratch = Scratch::new();
    let api = Api::plain(&scratch);
    let host = format!("localhost:{}", api.server.port);
    let settings = format!(
        "registry=http://{host}/\n//{host}/:_authToken=${{API_TOKEN}}\nupdate-notifier=false\n\
         proxy=http://127.0.0.1:{}\nfetch-retries=0\n",
        free_port()
    );
    scratch.write(scratch.home.join(".npmrc"), settings);
    scratch.sh(&format!("API_TOKEN={TOKEN} sbx run -y --secret API_TOKEN@{host} npm ping"));
    let heard = api.requests().join("\n");
    assert!(heard.contains(&format!("Bearer {TOKEN}")), "{heard}");
}

#[test]
fn a_proxy_that_is_left_out_is_named_when_its_tool_fails() {
    let Some(_) = need("pip3") else { return };
    let scratch = Scratch::new();
    let host = format!("localhost:{}", free_port());
    let settings = format!(
        "[global]\nindex-url = http://{host}/\nproxy = me:hunter2@127.0.0.1:{}\nretries = 0\n\
         disable-pip-version-check = true\n",
        free_port()
    );
    scratch.write(scratch.home.join(".config/pip/pip.conf"), settings);
    let ran = scratch.sh(&format!("sbx run -y --allow-host {host} pip3 download example"));
    assert!(!ran.exits(1).says("set HTTPS_PROXY to it").stderr.contains("hunter2"));
}
