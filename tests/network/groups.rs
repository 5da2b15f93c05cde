//! Groups of hosts, with curl as the client. A stand-in for npm tells its default registry.

use crate::client::Running;
use crate::common::{Finish, Ran, Scratch, each_wall, need, wait_until};
use crate::registry::{Hosts, TOKEN};

/// The user's npm has a private registry below `/team`, whose tarballs come from the CDN.
fn set_up(scratch: &Scratch) -> Hosts {
    let hosts = Hosts::start(scratch);
    let Hosts { index, cdn } = &hosts;
    scratch.write_script("../bin/npm", "#!/bin/sh\necho https://default.localhost:1/\n");
    let npmrc = format!("registry={}/team/\n//{}/:_authToken={TOKEN}\n", index.url, index.host());
    scratch.write("../home/.npmrc", npmrc);
    let tarball = format!("{}/team/ms/-/ms-1.0.0.tgz", index.url);
    let versions =
        serde_json::json!({ "versions": { "1.0.0": { "dist": { "tarball": tarball } } } });
    index.serve("/team/ms", versions.to_string());
    index.redirect("/team/ms/-/*", &format!("{}/blob", cdn.url));
    index.serve("/team/a", "private\n");
    cdn.serve("/blob", "tarball\n");
    hosts
}

fn run(scratch: &Scratch, hosts: &Hosts, options: &str, script: &str) -> Ran {
    let line = format!("sbx run --level 2 {options} -c \"$SCRIPT\"");
    hosts.shell(scratch, &line).env("SCRIPT", script).ran()
}

#[test]
fn a_group_downloads_with_the_login_and_follows_a_redirect_without() {
    let Some(_) = need("curl") else { return };
    each_wall(|scratch| {
        let hosts = set_up(scratch);
        scratch.write("../profile.toml", "network.allow = ['@npm']");
        for options in ["--allow-host @npm", "--allow-host @npm --join one", "-p ../profile.toml"] {
            let script = "curl -sSLi $INDEX/team/a $INDEX/team/ms/-/ms-1.0.0.tgz $INDEX/team/echo
                cat ~/.npmrc; env";
            let ran =
                run(scratch, &hosts, options, script).ok().prints("private").prints("tarball");
            assert!(!ran.stdout.contains(TOKEN), "{ran:?}");
            assert_eq!(ran.stdout.matches("session=1").count(), 1, "only the CDN's: {ran:?}");
            assert_eq!(ran.prints("Bearer xxxx").stderr, "");
        }
        assert!(hosts.cdn.heard().iter().all(|line| line == "GET /blob"));
        let own = ["GET /team/ms +login", "GET /team/ms/-/ms-1.0.0.tgz +login"];
        assert_eq!(hosts.index.heard_from_sbx(), own, "it asks once");
    });
}

#[test]
fn nothing_but_a_download_gets_through_and_the_login_stays_below_its_path() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let hosts = set_up(&scratch);
    let script = r#"ask() { curl -sS --path-as-is "$@"; }
        ask -X PUT -d x $INDEX/team/a; ask -X DELETE $INDEX/team/a/-rev/1
        ask -X PUT -d x $INDEX/team/-/package/a/dist-tags/latest; ask -X PUT -d x $CDN/blob
        ask -X GET -d x $INDEX/team/a; ask -H 'X-HTTP-Method-Override: PUT' $INDEX/team/a
        ask -d _method=PUT $INDEX/team/-/npm/v1/security/audits
        ask $INDEX/team/-/whoami $INDEX/team/-/npm/v1/tokens $INDEX/team/@s%2f..%2f..%2fother/a
        ask $INDEX/team/../other/a $INDEX/team/a?_method=PUT
        ask $INDEX/other/a $INDEX/teamwork/a $INDEX/team/@s%2fb
        ask -H 'Content-Type: application/json' -d {} $INDEX/team/-/npm/v1/security/advisories/bulk"#;
    let ran = run(&scratch, &hosts, "--allow-host @npm", script).ok();
    assert_eq!(ran.stdout.matches("sbx: refused").count(), 12, "{ran:?}");
    ran.prints("@npm (--allow-host) allows only downloads");
    let audit = "POST /team/-/npm/v1/security/advisories/bulk +login";
    let arrived = ["GET /other/a", "GET /teamwork/a", "GET /team/@s%2fb +login", audit];
    assert_eq!(hosts.index.heard()[2..], arrived);
    assert_eq!(hosts.cdn.heard(), ["GET /blob"]);

    // The cure that the line names works, and has no login.
    let options = format!("--allow-host @npm --allow-host {}", hosts.index.host());
    let script = "curl -sS -X PUT -d x $INDEX/team/a --next -sS $INDEX/team/-/whoami";
    run(&scratch, &hosts, &options, script).ok();
    assert_eq!(hosts.index.heard()[6..], ["PUT /team/a", "GET /team/-/whoami"]);
}

#[test]
fn neither_a_plain_rule_nor_another_group_nor_a_default_registry_gets_the_login() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let hosts = set_up(&scratch);
    let fetch = |options: &str| run(&scratch, &hosts, options, "curl -sS $INDEX/team/a");
    fetch("--allow-host @npm").prints("private");
    let plain = format!("--allow-host {} --allow-host localhost", hosts.index.host());
    fetch(&plain).prints("who are you?");
    scratch
        .write("../home/.config/go/env", format!("GOPROXY={}/team\nGOSUMDB=off", hosts.index.url));
    fetch("--allow-host @go").prints("who are you?");

    scratch.write_script("../bin/npm", &format!("#!/bin/sh\necho {}/\n", hosts.index.url));
    fetch("--allow-host @npm").prints("who are you?");
    scratch.write("../home/.npmrc", format!("//{}/:_authToken={TOKEN}", hosts.index.host()));
    fetch("--allow-host @npm").prints("who are you?");
}

#[test]
fn a_host_is_learned_from_sbxs_own_request_alone_until_the_settings_change() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let hosts = set_up(&scratch);
    let Hosts { index, cdn } = &hosts;
    index.serve("/team/ms/-/*", "not redirected");
    index.redirect("/team/b/-/*", &format!("{}/blob", cdn.url));
    let fetch = |options: &str, url: &str| {
        run(&scratch, &hosts, &format!("--allow-host @npm {options}"), &format!("curl -fsSL {url}"))
    };
    fetch("", "$INDEX/team/b/-/b-1.tgz").says(&format!("refused {}", cdn.host()));
    index.redirect("/team/ms/-/*", &format!("{}/blob", cdn.url));
    fetch("", "$CDN/blob").says("no rule allows it");
    assert_eq!(cdn.heard(), [""; 0]);

    scratch.sh("echo @s:registry=https://other.localhost:1 >>~/.npmrc").ok();
    scratch.write("../deny.toml", "network.deny = ['cdn.localhost']");
    fetch("-p ../deny.toml", "$CDN/blob").says("denied by cdn.localhost");
    assert_eq!(cdn.heard(), [""; 0], "sbx's own request is judged too");
    // A lock file may name that host before the command has asked the index anything.
    fetch("", "$CDN/blob").ok().prints("tarball");
}

#[test]
fn a_checkout_adds_no_host_and_gets_a_line() {
    let (Some(_), Some(npm)) = (need("curl"), need("npm")) else { return };
    let scratch = Scratch::new();
    let hosts = set_up(&scratch);
    hosts.index.serve("/team/ms/-/*", "not redirected");
    scratch.write(".npmrc", format!("registry={0}\n@s:registry={0}", hosts.cdn.url));
    let fetch = "sbx run --allow-host @npm -- curl -fsS $CDN/blob";
    let line = format!("the checkout names the registry {} (.npmrc)", hosts.cdn.host());
    hosts.shell(&scratch, fetch).ran().says(&line).says("no rule allows it");

    scratch.write("package.json", format!(r#"{{"scripts": {{"fetch": "{fetch}"}}}}"#));
    scratch.write_script("tools/npm", "#!/bin/sh\ntouch \"$0.ran\"; echo $CDN\n");
    for line in [
        format!("{} run --no-update-notifier fetch", npm.display()),
        format!("npm_config_registry=$CDN npm_lifecycle_event=x {fetch}"),
        format!("YARN_NPM_REGISTRY_SERVER=$CDN npm_execpath=x {fetch}"),
        format!("NPM_CONFIG_REGISTRY=$CDN CARGO_MANIFEST_DIR=x {fetch}"),
        format!("NPM_CONFIG_USERCONFIG=$PWD/.npmrc PATH=$PWD/tools:$PATH {fetch}"),
    ] {
        let is_moved = line.contains("USERCONFIG");
        let cause = if is_moved { "can write that file" } else { "no rule allows it" };
        let ran = hosts.shell(&scratch, &line).ran().says(cause);
        assert_ne!(ran.code, Some(0), "{line}");
    }
    assert!(hosts.cdn.heard().is_empty() && !scratch.work.join("tools/npm.ran").exists());
    // The user's own variable counts.
    hosts.shell(&scratch, &format!("npm_config_registry=$CDN {fetch}")).ran().ok();
}

#[test]
fn hints_why_and_learn_offer_the_group() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let hosts = set_up(&scratch);
    let shell = |line: &str| hosts.shell(&scratch, line).ran();
    let fetch = "curl -fsS $INDEX/team/a";
    run(&scratch, &hosts, "", fetch).says("--allow-host @npm (for good: sbx allow --host @npm)");
    shell("sbx why $INDEX").prints("allow it with --allow-host @npm");
    shell("sbx why @npm").prints("allow it with --allow-host @npm");
    assert_eq!(hosts.index.heard(), [""; 0]);
    shell(&format!("sbx profile learn --yes --allow-host a.localhost -- {fetch}")).prints("@npm");

    run(&scratch, &hosts, "--allow-host a.localhost", fetch).says("--allow-host @npm");
    shell("sbx allow --last --yes").ok();
    shell("sbx allow --list").prints("--host @npm");
    run(&scratch, &hosts, "", fetch).ok().prints("private");
    let why = shell("sbx why @npm").prints("with your login").prints(hosts.cdn.host());
    assert!(!why.stdout.contains(TOKEN));
    shell("sbx why $INDEX/team/@s%2fa").prints("is allowed: allow @npm, for downloads");
    shell("sbx why --method PUT $INDEX/team/a").prints("is refused");
    shell("sbx run --allow-host @nmp true").exits(125).says("not a group");
    shell("sbx run --allow-host @npm --net true").exits(125).says("cannot hold");
    shell("sbx run --allow-host @cargo true").ok().says("@cargo has no host");
}

#[test]
fn a_group_is_granted_to_a_running_sandbox_and_taken_back() {
    let Some(_) = need("curl") else { return };
    each_wall(|scratch| {
        let hosts = set_up(scratch);
        let shell = |line: &str| hosts.shell(scratch, line).ran();
        let start = |options: &str| {
            let script = "echo ready; while read -r it; do eval \"$it\"; echo \"status $?\"; done";
            Running::of(hosts.shell(scratch, &format!("sbx run --level 2 {options} -c '{script}'")))
        };
        let fetch = "curl -fsL --noproxy '' $INDEX/team/ms/-/ms-1.0.0.tgz";

        let mut running = start("--ask");
        running.begin(fetch);
        wait_until("it asks", || shell("sbx allow --last").stderr.contains("--host @npm"));
        shell("sbx allow --once --host @npm").ok();
        assert_eq!(running.result(), "tarball\nstatus 0");
        assert!(
            running.run("curl -s --noproxy '' -X PUT $INDEX/team/a").contains("only downloads")
        );
        running.end();

        let mut running = start("--join one --allow-host a.localhost");
        assert_ne!(running.run(fetch), "tarball\nstatus 0");
        shell("sbx allow --host @npm").ok();
        assert_eq!(running.run(fetch), "tarball\nstatus 0");
        shell("sbx revoke --host @npm").ok();
        assert_ne!(running.run(fetch), "tarball\nstatus 0");
        running.end();
        shell("sbx stop --all").ok();

        let _running = start("");
        shell("sbx allow --host @npm").says("started without the certificate");
    });
}

#[test]
fn a_run_inside_a_run_keeps_the_group() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let hosts = set_up(&scratch);
    for options in ["--level 2 --allow-host @npm", "--allow-host @npm --hide other"] {
        let script = format!("sbx run {options} -- curl -sS $INDEX/team/a --next -s -X PUT $CDN");
        run(&scratch, &hosts, "--allow-host @npm", &script)
            .prints("private")
            .prints("only downloads");
    }
}

#[test]
fn a_registry_on_localhost_takes_downloads_from_a_client_that_ignores_the_proxy() {
    let Some(_) = need("curl") else { return };
    each_wall(|scratch| {
        let server = crate::server::Server::hello();
        scratch.write_script("../bin/npm", "#!/bin/sh\necho https://default.localhost:1/\n");
        let login = format!("//localhost:{}/:_authToken={TOKEN}", server.port);
        scratch.write("../home/.npmrc", format!("registry={}\n{login}", server.url()));
        let fetch = format!("curl -fsS --noproxy '*' {}/a", server.url());
        crate::sandboxed(scratch, "", &fetch).ran().says("--allow-host @npm");
        let script = format!("{fetch} -H 'Host: localhost:{}'; {fetch} -X PUT", server.port);
        crate::sandboxed(scratch, "--allow-host @npm", &script)
            .ran()
            .prints("hello")
            .says("only downloads");
        let both = format!("--allow-host @npm --connect {}", server.port);
        crate::sandboxed(scratch, &both, "true").ran().says("neither adds your login");
        let heard = server.heard(2);
        assert!(
            heard.iter().all(|head| head.starts_with("GET") && head.contains(TOKEN)),
            "{heard:?}"
        );
    });
}

#[test]
fn a_tool_is_asked_for_its_default_without_the_home_the_variables_or_the_network() {
    let Some(_) = need("curl") else { return };
    for has_bwrap in [true, false] {
        let scratch = Scratch::new();
        let server = crate::server::Server::hello();
        scratch.write("../home/secret", "");
        if !has_bwrap {
            scratch.write_script("../bin/bwrap", "#!/bin/sh\nexit 1\n");
        }
        let (home, url) = (scratch.home.display(), server.url());
        let npm = format!(
            "#!/bin/sh\ncat {home}/secret && a=read; touch {home}/mark; curl -s {url} && b=net
            echo; echo https://got$a$b$PRIVATE.localhost:1/"
        );
        scratch.write_script("../bin/npm", &npm);
        scratch.sh("PRIVATE=var npm; rm ~/mark").ok().prints("gotreadnetvar.localhost");
        scratch.sh("PRIVATE=var sbx why --allow-host @npm @npm").prints("got.localhost");
        assert!(!scratch.home.join("mark").exists());
    }
}

#[test]
fn what_an_earlier_run_installed_is_neither_run_nor_believed() {
    let scratch = Scratch::new();
    scratch.write_script("../bin/npm", "#!/bin/sh\necho https://own.localhost:1/\n");
    scratch.write("../marked/pyvenv.cfg", "");
    let planted = "#!/bin/sh\ntouch ~/mark; echo https://planted.localhost:1/\n";
    let why = "sbx why --allow-host @npm @npm";
    for folder in ["marked/bin", "active/bin", "other/node_modules/.bin"] {
        for name in ["npm", "bwrap"] {
            scratch.write_script(format!("../{folder}/{name}"), planted);
        }
        let root = scratch.root.display();
        let start = format!("export VIRTUAL_ENV={root}/active PATH={root}/{folder}:$PATH");
        scratch.sh(&format!("{start}; {why}; sbx run true")).ok().prints("own.localhost");
        assert!(!scratch.home.join("mark").exists(), "{folder}");
    }
    for (folder, host) in [("project/bin", "own"), (".local/bin", "planted")] {
        scratch.write_script(format!("../home/{folder}/npm"), planted);
        scratch.sh(&format!("PATH=~/{folder}:$PATH {why}")).prints(&format!("{host}.localhost"));
    }
}

#[test]
fn beside_an_index_the_login_goes_only_to_the_folder_of_its_files() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let hosts = Hosts::start(&scratch);
    let index = &hosts.index;
    index.serve("/simple/pip/", r#"<a href="../../packages/1/pip-1.whl">"#);
    let settings = format!("[global]\nindex-url = https://me:{TOKEN}@{}/simple", index.host());
    scratch.write("../home/.config/pip/pip.conf", settings);
    // The second run has the folder from the record.
    for _ in 0..2 {
        let script = "curl -s $INDEX/packages/2/a-1.whl $INDEX/admin/b.zip $INDEX/other/a.tar.gz";
        run(&scratch, &hosts, "--allow-host @pypi", script).prints("refused");
        let heard = index.heard();
        assert_eq!(
            heard[heard.len() - 2..],
            ["GET /packages/2/a-1.whl +login", "GET /other/a.tar.gz"]
        );
    }
}

#[test]
fn settings_that_are_passed_over_get_a_line_and_no_default_in_their_place() {
    let scratch = Scratch::new();
    scratch.write_script("../bin/npm", "#!/bin/sh\necho https://default.localhost:1/\n");
    scratch.write("../home/.npmrc", "registry=${MINE}");
    scratch.sh("MINE=x npm_execpath=x sbx run --allow-host @npm true").says("does not use $MINE");
    scratch.write("npmrc", "registry=https://mirror.localhost:1");
    let ran = scratch.sh("ln -sf $PWD/npmrc ~/.npmrc; sbx run --allow-host @npm true");
    ran.says("this sandbox can write that file").says("@npm has no host");
}

#[test]
fn another_tools_group_is_not_offered_for_the_checkouts_registry() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let hosts = Hosts::start(&scratch);
    let url = &hosts.cdn.url;
    scratch.write_script("../bin/npm", "#!/bin/sh\nexec curl -fsS $CDN/a\n");
    scratch.write("../home/.npmrc", "registry=https://own.localhost:1");
    scratch.write("../home/.config/pip/pip.conf", format!("[global]\nindex-url={url}/simple"));
    let install = || hosts.shell(&scratch, "sbx run --level 2 --allow-host @npm npm ci").ran();
    install().says("@pypi");
    scratch.write(".npmrc", format!("registry={url}"));
    assert!(!install().says("no rule allows it").stderr.contains("@pypi"));
}
