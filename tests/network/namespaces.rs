//! What takes a network namespace or a mount, and so is not run again in a container.

use crate::api::Api;
use crate::common::{Finish, Scratch, each_user, need};
use crate::direct::allowed;
use crate::git_login::{LOOK_AROUND, shows_no_login};
use crate::git_server::{GitServer, PASSWORD, login};
use crate::opened::sends_the_secret;
use crate::server::Server;
use crate::{python, sandboxed};

#[test]
fn there_is_no_route_and_no_port_below_1024() {
    let (scratch, server) = (Scratch::ordinary(), Server::hello());
    let routes = sandboxed(&scratch, &server.allowed(), "tail -n +2 /proc/net/route").ran();
    assert_eq!(routes.ok().stdout, "");
    let options = format!("--connect 80:{}", server.port);
    sandboxed(&scratch, &options, "touch ran").ran().exits(125).says("below 1024");
    assert!(!scratch.work.join("ran").exists());
}

#[test]
fn a_server_inside_can_still_have_the_port() {
    let Some(_) = need("python3") else { return };
    let server = Server::greeter();
    let script = format!(
        "own = socket.create_server(('', {0}), family=socket.AF_INET6, dualstack_ipv6=True)
print(socket.create_connection(('db.localhost', {0}), timeout=60).recv(5))
dial({0}).sendall(b'inside')
print(own.accept()[0].recv(6))",
        server.port
    );
    each_user(|scratch| {
        python(scratch, &allowed(server.port), &script).ran().ok().prints("b'ready'\nb'inside'");
    });
}

#[test]
fn where_sbx_cannot_join_the_sandbox_the_proxy_still_works() {
    let Some(_) = need("curl") else { return };
    let (scratch, server) = (Scratch::new(), Server::hello());
    let script =
        format!("curl -s http://db.localhost:{0}; head -1 </dev/tcp/db.localhost/{0}", server.port);
    let mut command = sandboxed(&scratch, &allowed(server.port), &script);
    command
        .env("SBX_TEST_NO_JOIN", "1")
        .ran()
        .prints("hello")
        .says("the only way out on this machine");
}

#[test]
fn go_trusts_the_authority_with_no_proxy_at_all() {
    let Some(_) = need("go") else { return };
    let scratch = Scratch::new();
    scratch.write(
        "get.go",
        r#"package main
        import ("io"; "net/http"; "os")
        func main() {
            request, _ := http.NewRequest("GET", os.Args[1], nil)
            request.Header.Set("x-api-key", os.Getenv("TOKEN"))
            response, err := (&http.Transport{ForceAttemptHTTP2: true}).RoundTrip(request)
            if err != nil { panic(err) }
            io.Copy(os.Stdout, response.Body)
        }"#,
    );
    scratch.sh("CGO_ENABLED=0 go build -o get get.go").ok();
    let api = Api::tls(&scratch);
    let options = format!("--secret TOKEN@api.localhost:{}", api.server.port);
    sends_the_secret(&scratch, &api, &options, "./get https://api.localhost:$PORT");
}

#[test]
fn neither_the_list_of_stages_nor_a_finding_shows_it() {
    let scratch = Scratch::new();
    let mut command = scratch.sbx(["run", "--stage", "--secret", "WORD@localhost", "-c"]);
    command.arg("echo plain0value0here >file").env("WORD", "plain0value0here").ran().ok();
    scratch.sbx(["changes", "list"]).ran().ok().prints("echo *** >file");
    let mut command = scratch.sbx(["run", "--json", "--secret", "WORD@localhost", "-c"]);
    let ran = command.arg("rm -r ~/plain0value0here").env("WORD", "plain0value0here").ran();
    assert!(!format!("{:?}", ran.prints("delete-outside")).contains("plain0value0here"));
}

#[test]
fn a_repositorys_login_stays_outside_and_serves_under_the_flag() {
    for form in [
        "git remote set-url origin https://me:$PASSWORD@$HOST/r.git",
        "git config http.https://$HOST/.extraheader \"AUTHORIZATION: basic $LOGIN\"",
        "git config url.https://me:$PASSWORD@$HOST/.insteadOf https://$HOST/",
        "git config -f .git/config.ci http.extraheader \"Authorization: Basic $LOGIN\"
         git config include.path config.ci",
        "git config -f ../temp/ci http.https://$HOST/.extraheader \"AUTHORIZATION: basic $LOGIN\"
         git config includeIf.gitdir:$PWD/.git.path $PWD/../temp/ci",
    ] {
        let scratch = Scratch::new();
        let server = GitServer::start(&scratch);
        let host = &server.host;
        scratch.mkdir("../temp");
        scratch.sh(&format!("PASSWORD={PASSWORD} LOGIN={} HOST={host}; {form}", login())).ok();
        scratch.write("../read.toml", "[filesystem]\nworkspace = 'read'\n");
        let before = scratch.read(".git/config");
        for options in ["", "--read ../temp", "--write ../temp", "-p ../read.toml", "--stage"] {
            let ran = server.run(&scratch, options, LOOK_AROUND).ran().ok().prints("origin");
            shows_no_login(&ran);
            assert!(!ran.stderr.contains("login"), "{ran:?}");
        }
        let flag = format!("--git-login {host}");
        for options in [String::new(), format!("--allow-host {host}")] {
            server.run(&scratch, &options, "git fetch").ran().exits(128).says(&flag);
        }
        assert_eq!(server.logged_in(), [""; 0]);
        for options in [flag.clone(), format!("{flag} --join one")] {
            let script = format!("git push -q origin main:pushed && {{ {LOOK_AROUND}; }}");
            shows_no_login(&server.run(&scratch, &options, &script).ran().ok());
        }
        assert_eq!(scratch.read(".git/config"), before);
    }
}

#[test]
fn the_real_config_keeps_its_login_through_merges_refreshes_and_stages() {
    let scratch = Scratch::new();
    let server = GitServer::start(&scratch);
    let logins = format!(
        "git remote set-url origin https://me:{PASSWORD}@{}/r.git; git config http.extraheader 'A: {}'",
        server.host,
        login()
    );
    scratch.sh(&logins).ok();
    let run = |options: &str, script: &str| {
        let ran = server.run(&scratch, options, script).ran().ok();
        shows_no_login(&ran);
        let config = scratch.read(".git/config");
        assert!(config.contains(PASSWORD) && config.contains(&login()), "{config}");
        ran
    };
    assert_eq!(run("", "git config user.name Plain").stderr, "");
    run("--stage", "git config user.email staged@a.invalid");
    shows_no_login(&scratch.sh("sbx changes diff && sbx changes apply").ok());

    // A process that outlives its command looks on while sbx merges.
    let watch =
        "(for i in $(seq 200000); do read -rd '' text <.git/config; [ -e /tmp/stop ] && break
        [[ $text = *@localhost* ]] && echo \"$text\" >/tmp/seen; done) &>/dev/null &";
    run("--join one", watch);
    for number in 0..5 {
        assert_eq!(run("--join one", &format!("git config core.abbrev 1{number}")).stderr, "");
    }
    run("--join one", "touch /tmp/stop; ! cat /tmp/seen 2>/dev/null");
    scratch.sh("git config pull.ff only").ok();
    run("--join one", "git config --list").prints("pull.ff=only");
    let listed = scratch.sh("git config --list").prints("name=Plain").prints("staged@a.invalid");
    listed.prints("abbrev=14").prints(PASSWORD);

    let landlock = server.run(&scratch, "--backend landlock", "cat .git/config").ran();
    landlock.ok().prints(PASSWORD).says("holds a login, and the command can read it");
}
