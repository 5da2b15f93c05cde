//! Real package managers under a group, against a private registry whose files are on another host.

use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::common::{Finish, Scratch, need};
use crate::git_server::{GitServer, PASSWORD};
use crate::registry::{Hosts, TOKEN};

const WHEEL: &str = "private-1.0-py3-none-any.whl";

/// A `PATH` with the scratch programs, the system's, and then the folders of cargo and uv.
pub fn path_with_tools(scratch: &Scratch) -> Option<String> {
    let of_python = std::env::var_os("SBX_TEST_PYTHON_TOOLS").map(PathBuf::from);
    let uv = of_python.map(|folder| folder.join("uv")).or_else(|| need("uv"))?;
    let [uv, cargo] = [&*uv, Path::new(env!("CARGO"))].map(|it| it.parent().unwrap().display());
    Some(format!("{}:/usr/local/bin:/usr/bin:/bin:{cargo}:{uv}", scratch.bin.display()))
}

fn bytes(scratch: &Scratch, script: &str) -> Vec<u8> {
    scratch.mkdir("../made");
    scratch.sh(&format!("cd ../made && {script}")).ok();
    std::fs::read(scratch.root.join("made/archive")).unwrap()
}

/// Offers `@team/private`, whose program and whose install script each try to read `~/secret`.
pub fn serve_npm(scratch: &Scratch, Hosts { index, cdn }: &Hosts) {
    let mut manifest = json!({
        "name": "@team/private", "version": "1.0.0", "bin": { "private": "cli.js" },
        "scripts": { "postinstall": "node cli.js >$INIT_CWD/report" },
    });
    scratch.write("../made/package/package.json", manifest.to_string());
    let program =
        "#!/usr/bin/env node\nconst seen = require('fs').existsSync(process.env.HOME + '/secret')
        console.log(seen ? 'bare' : 'confined')";
    scratch.write_script("../made/package/cli.js", program);
    scratch.write("../home/secret", "");
    cdn.serve("/npm.tgz", bytes(scratch, "tar czf archive package"));
    index.redirect("/npm/@team/private/-/*", &format!("{}/npm.tgz", cdn.url));
    manifest["dist"] =
        json!({ "tarball": format!("{}/npm/@team/private/-/private-1.0.0.tgz", index.url) });
    let package = json!({
        "name": "@team/private", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": manifest },
    });
    index.serve("/npm/@team%2fprivate", package.to_string());
    index.serve("/npm/-/v1/search", r#"{"objects": [{"package": {"name": "@team/private"}}]}"#);
    index.serve("/npm/-/npm/v1/security/advisories/bulk", "{}");
    let login = format!("//{}/npm/:_authToken={TOKEN}", index.host());
    scratch.write(
        "../home/.npmrc",
        format!("registry={}/npm/\n{login}\nupdate-notifier=false", index.url),
    );
    scratch.write("package.json", r#"{"name": "app", "version": "1.0.0"}"#);
}

/// Offers `private`, whose program says whether it sees `~/secret`.
pub fn serve_python(scratch: &Scratch, Hosts { index, cdn }: &Hosts) {
    let program = "import os\ndef main(): print('bare' if os.path.exists(os.path.expanduser('~/secret')) else 'confined')";
    scratch.write("../made/private.py", program);
    scratch.write("../home/secret", "");
    for (name, text) in [
        ("METADATA", "Metadata-Version: 2.1\nName: private\nVersion: 1.0\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("entry_points.txt", "[console_scripts]\nprivate = private:main\n"),
        ("RECORD", ""),
    ] {
        scratch.write(format!("../made/private-1.0.dist-info/{name}"), text);
    }
    let wheel = bytes(scratch, "python3 -m zipfile -c archive private.py private-1.0.dist-info");
    cdn.serve(&format!("/{WHEEL}"), wheel);
    index.serve("/py/simple/", r#"<a href="private/">private</a>"#);
    index.serve("/py/simple/private/", format!(r#"<a href="{}/{WHEEL}">{WHEEL}</a>"#, cdn.url));
    let url = format!("https://me:{TOKEN}@{}/py/simple", index.host());
    scratch.write("../home/.config/pip/pip.conf", format!("[global]\nindex-url = {url}"));
    let uv = format!("[[index]]\nurl = '{url}'\ndefault = true\nauthenticate = 'always'");
    scratch.write("../home/.config/uv/uv.toml", uv);
}

/// Offers the crate `private`, and makes the workspace a project that needs it.
pub fn serve_cargo(scratch: &Scratch, Hosts { index, cdn }: &Hosts) {
    let package = "[package]\nname = 'private'\nversion = '1.0.0'\nedition = '2021'";
    scratch.write("../made/private-1.0.0/Cargo.toml", package);
    scratch.write("../made/private-1.0.0/src/lib.rs", "");
    let archive = bytes(scratch, "tar czf archive private-1.0.0");
    let sum: String = Sha256::digest(&archive).iter().map(|byte| format!("{byte:02x}")).collect();
    cdn.serve("/crate", archive);
    let dl = format!("{}/rs/v1/crates", index.url);
    index.redirect("/rs/v1/crates/*", &format!("{}/crate", cdn.url));
    let config = json!({ "dl": dl, "api": format!("{}/rs", index.url), "auth-required": true });
    index.serve("/rs/index/config.json", config.to_string());
    let entry =
        json!({ "name": "private", "vers": "1.0.0", "deps": [], "cksum": sum, "features": {} });
    index.serve("/rs/index/pr/iv/private", entry.to_string());
    let config = format!(
        "source.crates-io.replace-with = 'our-own'\nregistries.our-own.index = 'sparse+{}/rs/index/'",
        index.url
    );
    scratch.write("../home/.cargo/config.toml", config);
    scratch
        .write("../home/.cargo/credentials.toml", format!("registries.our-own.token = '{TOKEN}'"));
    scratch
        .write("Cargo.toml", package.replace("private", "app") + "\n[dependencies]\nprivate = '1'");
    scratch.write("src/lib.rs", "");
}

#[track_caller]
fn only_the_index_had_the_login(hosts: &Hosts) {
    let heard = hosts.cdn.heard();
    assert!(heard.len() > hosts.cdn.heard_from_sbx().len(), "{heard:?}");
    assert!(!heard.concat().contains("+login"), "{heard:?}");
    assert!(!hosts.index.heard().concat().contains("PUT"), "{:?}", hosts.index.heard());
}

#[test]
fn npm_installs_a_scoped_package_and_audits_and_cannot_publish() {
    let Some(_) = need("npm") else { return };
    let scratch = Scratch::new();
    let hosts = Hosts::start(&scratch);
    serve_npm(&scratch, &hosts);
    let run =
        |words: &str| hosts.shell(&scratch, &format!("sbx run -y --allow-host @npm {words}")).ran();
    assert!(!run("npm install @team/private").ok().stderr.contains("sbx:"));
    assert_eq!(scratch.read("report"), "confined\n");
    run("npm audit").ok().prints("found 0 vulnerabilities");
    run(&format!("npm publish --//{}/npm/:_authToken=own", hosts.index.host()))
        .exits(1)
        .says("allows only downloads");
    only_the_index_had_the_login(&hosts);
}

#[test]
fn pip_and_uv_install_from_a_private_index() {
    let scratch = Scratch::new();
    let Some(path) = path_with_tools(&scratch) else { return };
    let hosts = Hosts::start(&scratch);
    serve_python(&scratch, &hosts);
    for install in ["/usr/bin/pip3 install --target one", "uv pip install --target two"] {
        let line = format!("sbx run --allow-host @pypi -- {install} private");
        hosts.shell(&scratch, &line).env("PATH", &path).ran().ok();
    }
    scratch.sh("ls one/private.py two/private.py").ok();
    only_the_index_had_the_login(&hosts);
}

#[test]
fn cargo_fetches_from_a_registry_that_demands_a_token_and_cannot_yank() {
    let scratch = Scratch::new();
    let Some(path) = path_with_tools(&scratch) else { return };
    let hosts = Hosts::start(&scratch);
    serve_cargo(&scratch, &hosts);
    let run = |words: &str| {
        hosts
            .shell(&scratch, &format!("sbx run -y --allow-host @cargo {words}"))
            .env("PATH", &path)
            .ran()
    };
    run("cargo fetch").ok().says("Downloaded private");
    run("cargo yank --registry our-own private@1.0.0").exits(101).says("allows only downloads");
    only_the_index_had_the_login(&hosts);
}

#[test]
fn go_downloads_with_the_login_in_netrc() {
    let Some(_) = need("go") else { return };
    let scratch = Scratch::new();
    let hosts = Hosts::start(&scratch);
    let Hosts { index, cdn } = &hosts;
    let module = "module team.example/private\n";
    scratch.write("../made/team.example/private@v1.0.0/go.mod", module);
    let zip = "import zipfile; zipfile.ZipFile('archive', 'w').write('team.example/private@v1.0.0/go.mod')";
    cdn.serve("/module", bytes(&scratch, &format!("python3 -c \"{zip}\"")));
    let versions = "/go/team.example/private/@v";
    index.serve(&format!("{versions}/v1.0.0.info"), r#"{"Version": "v1.0.0"}"#);
    index.serve(&format!("{versions}/v1.0.0.mod"), module);
    for zip in [&format!("{versions}/v1.0.0.zip"), "/go/golang.org/*"] {
        index.redirect(zip, &format!("{}/module", cdn.url));
    }
    scratch.write("../home/.config/go/env", format!("GOPROXY={}/go,off\nGOSUMDB=off", index.url));
    scratch.write("../home/.netrc", format!("machine index.localhost login me password {TOKEN}"));
    let line = "sbx run --allow-host @go -- go mod download team.example/private@v1.0.0";
    hosts.shell(&scratch, line).ran().ok();
    only_the_index_had_the_login(&hosts);

    // Go's own defaults come from Go.
    scratch.write("../home/.config/go/env", "");
    let own = scratch.sh("go env GOSUMDB").ok().stdout;
    scratch.sh("sbx why --allow-host @go @go").prints(&format!("{}:443", own.trim()));
}

#[test]
fn each_tool_tells_its_own_default() {
    let scratch = Scratch::new();
    let Some(path) = path_with_tools(&scratch) else { return };
    for group in ["@cargo", "@pypi", "@npm"] {
        let mut why = scratch.sbx(["why", "--allow-host", group, group]);
        why.env("PATH", &path).ran().ok().prints("for downloads from").prints(":443");
    }
}

#[test]
fn a_git_index_can_be_fetched_and_not_pushed_to() {
    let scratch = Scratch::new();
    let server = GitServer::start(&scratch);
    scratch
        .write_script("../bin/cargo", "#!/bin/sh\necho failed to download https://a.localhost:1");
    let index = format!("https://me:{PASSWORD}@{}/r.git", server.host);
    let config = format!("source.crates-io.replace-with = 'm'\nsource.m.registry = '{index}'");
    scratch.write("../home/.cargo/config.toml", config);
    scratch.sh("cp -r ../served/r.git ../served/other.git").ok();
    let run = |script: &str| server.run(&scratch, "--allow-host @cargo", script).ran();
    run("git clone -q $URL copy").ok();
    run("git push origin main:other").exits(128).says("allows only downloads");
    run("git ls-remote ${URL/r.git/other.git}").exits(128).says("allows only downloads");
    let logged_in = server.logged_in().concat();
    assert!(!logged_in.contains("receive-pack") && !logged_in.contains("other"), "{logged_in}");
}
