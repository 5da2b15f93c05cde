//! `--git-login`, and the logins in a repository's own config.

use crate::common::{Finish, Ran, Scratch, need};
use crate::git_server::{GitServer, PASSWORD, login};

pub const LOOK_AROUND: &str =
    "env; git config --list; git remote -v; grep -rs '' .git/config* ~ /run/sbx/git
    cat /proc/{$$,$PPID}/{environ,cmdline}; true";

/// git's own `store` helper has the login. Before it stands one that notes what it is asked.
fn store_login(scratch: &Scratch, server: &GitServer) {
    scratch.write("../home/.git-credentials", format!("https://me:{PASSWORD}@{}\n", server.host));
    let helpers = "git config --global credential.helper '!echo $PWD >>~/asked'
        git config --global --add credential.helper store";
    scratch.sh(helpers).ok();
}

#[track_caller]
pub fn shows_no_login(ran: &Ran) {
    let all = format!("{ran:?}");
    assert!(!all.contains(PASSWORD) && !all.contains(&login()), "{all}");
}

#[test]
fn git_uses_the_helpers_login_and_never_sees_it() {
    for join in ["", "--join one"] {
        let scratch = Scratch::new();
        let server = GitServer::start(&scratch);
        store_login(&scratch, &server);
        scratch.sh("git config credential.helper '!touch ~/of-the-repository'").ok();
        let options = format!("--git-login {} {join}", server.host);
        scratch
            .sh(&format!("sbx check {options} -- true && sbx run {options} --dry-run -- true"))
            .ok();
        assert!(!scratch.home.join("asked").exists());

        let script = format!(
            "set -e; git clone -q $URL $(mktemp -d); git push -q origin main:pushed
             echo url=$URL | git credential fill; set +e; {LOOK_AROUND}"
        );
        shows_no_login(&server.run(&scratch, &options, &script).ran().ok().prints("password="));
        scratch.sh("git -C ../served/r.git rev-parse --verify pushed").ok();
        assert_eq!(scratch.read("../home/asked"), "/ get\n");
        assert!(!scratch.home.join("of-the-repository").exists());
        shows_no_login(&scratch.sbx(["audit", "tail", "--json"]).ran().ok());
    }
}

#[test]
fn only_gits_own_requests_get_it() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let server = GitServer::start(&scratch);
    store_login(&scratch, &server);
    let call = |path: &str| {
        let script = format!(
            "eval $(echo url=$URL | git credential fill); curl -fsS -u $username:$password \"$URL/{path}\""
        );
        server.run(&scratch, &format!("--git-login {}", server.host), &script).ran()
    };
    call("info/refs?service=git-upload-pack").ok().prints("refs/heads/main");
    call("api/user").exits(22).says("only to git's and LFS's own requests");
    assert_eq!(server.logged_in().len(), 1);
}

#[test]
fn lfs_uploads_and_downloads() {
    let Some(_) = need("git-lfs") else { return };
    let scratch = Scratch::new();
    // Go sends nothing for `localhost` itself to a proxy.
    let server = GitServer::named(&scratch, "git.localhost");
    store_login(&scratch, &server);
    let prepare = "git lfs install && git lfs track big && echo large >big && git add . && git commit -qm big";
    scratch.sh(prepare).ok();
    let script = "git push -q origin main && rm -r .git/lfs/objects big && GIT_CURL_VERBOSE=1 \
        LFS_DEBUG_HTTP=1 git lfs pull && cat big";
    let options = format!("--git-login {} --allow-host localhost", server.host);
    shows_no_login(&server.run(&scratch, &options, script).ran().ok().prints("large"));
    for start in ["PUT /r.git/info/lfs/objects/", "GET /r.git/info/lfs/objects/"] {
        assert!(server.logged_in().iter().any(|line| line.starts_with(start)), "{start}");
    }
}

#[test]
fn a_line_names_the_flag_and_a_bad_request_is_refused() {
    let scratch = Scratch::new();
    let server = GitServer::start(&scratch);
    let flag = format!("--git-login {}", server.host);
    let fetch = |options: &str| server.run(&scratch, options, "git fetch $URL").ran();
    for options in [format!("--allow-host {}", server.host), "--net".into()] {
        let ran = fetch(&options).exits(128).says(&flag);
        assert_eq!(ran.stderr.matches("sbx: ").count(), 1, "{ran:?}");
        // sbx does not read a stderr that shares stdout's pipe.
        let script = format!(
            "GIT_SSL_CAINFO=../root.pem GIT_TERMINAL_PROMPT=0 sbx run {options} --read ../root.pem -- git fetch 2>&1"
        );
        scratch.sh(&script).exits(128).prints(&flag);
    }
    fetch(&flag).exits(125).says("log in once outside");
    store_login(&scratch, &server);
    fetch(&flag).ok();
    let cleared = "env -u GIT_CONFIG_PARAMETERS git fetch";
    server.run(&scratch, &flag, cleared).ran().exits(128).says("keep $GIT_CONFIG_PARAMETERS");
    fetch(&format!("{flag} --backend direct")).exits(126);
    assert_ne!(fetch(&format!("{flag} --net")).says("--git-login").code, Some(0));
    fetch("--git-login *.localhost").exits(125).says("exact name");

    scratch.write("sbx.toml", format!("[network]\ngit_logins = ['{}']\n", server.host));
    fetch("").exits(125).says("sbx profile trust");
    scratch.sh("sbx profile trust --yes || sbx profile trust").ok();
    fetch("").ok();

    scratch.write("../home/.git-credentials", format!("https://me:outdated-one@{}\n", server.host));
    fetch("").exits(128).says("did not take your login");
    assert!(scratch.read("../home/.git-credentials").contains("outdated-one"));
}

#[test]
fn no_helper_runs_that_a_command_could_have_written() {
    let scratch = Scratch::new();
    let server = GitServer::start(&scratch);
    let helper = scratch.write_script("helper", "#!/bin/sh\ntouch ~/ran\n");
    let included = scratch.write("included", "[credential]\nhelper = !touch ~/ran\n");
    for (key, path) in [("credential.helper", helper), ("include.path", included)] {
        scratch.sh(&format!("git config --global {key} {}", path.display())).ok();
        let options = format!("--git-login {}", server.host);
        server.run(&scratch, &options, "true").ran().exits(125).says("sandbox can write");
        assert!(!scratch.home.join("ran").exists());
        scratch.sh(&format!("git config --global --unset {key}")).ok();
    }
}

#[test]
fn a_run_inside_a_job_keeps_the_outer_runs_login() {
    let scratch = Scratch::new();
    let server = GitServer::start(&scratch);
    store_login(&scratch, &server);
    scratch.write("inner.toml", "[limits]\ntimeout = 60\n");
    for inner in ["", "-p inner.toml"] {
        let script = format!("MAKELEVEL=1 sbx run {inner} -- git ls-remote origin");
        let ran = server.run(&scratch, &format!("--git-login {}", server.host), &script).ran();
        assert_eq!(ran.ok().prints("refs/heads/main").stderr, "");
    }
}
