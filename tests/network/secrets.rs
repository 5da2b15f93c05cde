//! `--secret`: where the value goes, and where it does not.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use base64::Engine;

use crate::api::{Api, TOKEN};
use crate::common::{Finish, Scratch, each_user, need};
use crate::https::Identity;
use crate::server::{Server, free_port, read_head};
use crate::{python, sandboxed};

const CALL: &str = r#"curl -sS -H "Authorization: Bearer $TOKEN" $URL"#;

fn profile(api: &Api, source: &str) -> String {
    format!("[secrets.TOKEN]\nhosts = ['localhost:{}']\n{source}\n", api.server.port)
}

#[test]
fn the_value_reaches_its_host_and_is_nowhere_inside() {
    let Some(_) = need("curl") else { return };
    each_user(|scratch| {
        for api in [Api::tls(scratch), Api::plain(scratch)] {
            scratch.write("../home/.gitconfig", format!("[user]\nname = {TOKEN}\n"));
            let script = format!(
                "{CALL}/echo -i; echo given {TOKEN}; env
                 for ((p = $$; p > 0; p = $(sed -n 's/^PPid:.//p' /proc/$p/status))); do
                     cat /proc/$p/environ /proc/$p/cmdline
                 done
                 cat ${{SSL_CERT_FILE%/*}}/* ~/.gitconfig; echo mine $TOKEN"
            );
            let mut command =
                api.run(scratch, &format!("{} -e TOKEN -e COPY", api.secret()), &script);
            let ran = command.env("COPY", format!("x{TOKEN}")).ran().ok();
            let placeholder = ran.stdout.rsplit("mine ").next().unwrap().trim().to_owned();
            assert!(placeholder.starts_with("ghp_") && placeholder.len() == TOKEN.len());
            assert!(!format!("{ran:?}").contains(TOKEN) && !ran.stdout.contains("PRIVATE KEY"));
            assert_eq!(ran.stdout.matches(&format!("Bearer {placeholder}")).count(), 2, "{ran:?}");
            assert!(api.requests()[0].contains(&format!("Authorization: Bearer {TOKEN}\n")));
        }
        let log = scratch.sbx(["audit", "tail", "--json"]).ran().prints("\"requests\":1");
        assert!(!log.stdout.contains(TOKEN));
    });
}

#[test]
fn only_the_headers_for_logins_carry_it() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let (api, other) = (Api::tls(&scratch), Api::plain(&scratch));
    let script = format!(
        r#"headers="-H x-api-key:$TOKEN -H x-goog-api-key:$TOKEN -H X-Own:$TOKEN -u me:$TOKEN"
           curl -sS $headers -d $TOKEN $URL/echo?$TOKEN; curl -sS $headers {}"#,
        other.url
    );
    let login = base64::engine::general_purpose::STANDARD.encode(format!("me:{TOKEN}"));
    let carriers = |request: &str| {
        let lines = request.lines().filter(|line| line.contains(TOKEN) || line.contains(&login));
        let mut names: Vec<_> =
            lines.map(|line| line.split(':').next().unwrap().to_owned()).collect();
        names.sort();
        names
    };
    let allowed = other.server.allowed();
    let ran = api.run(&scratch, &format!("{} {allowed}", api.secret()), &script).ran().ok();
    assert_eq!(carriers(&api.requests()[0]), ["Authorization", "x-api-key", "x-goog-api-key"]);
    assert_eq!((carriers(&other.requests()[0]), carriers(&ran.stdout)), (vec![], vec![]));

    scratch.write("own.toml", profile(&api, "header = 'x-own'"));
    api.run(&scratch, &format!("-p own.toml {allowed}"), &script).ran().ok();
    assert_eq!(carriers(&api.requests()[1]), ["X-Own"]);
}

#[test]
fn a_file_or_a_command_gives_the_value_to_a_real_run_only() {
    let Some(_) = need("curl") else { return };
    each_user(|scratch| {
        let api = Api::tls(scratch);
        scratch.write(scratch.home.join("kept/token"), "\u{feff}from-the-file\r\nnotes\r\n");
        scratch.write("file.toml", profile(&api, "file = '~/kept/token'"));
        let script = format!("{CALL}; cat ~/kept/token; ls ~/kept");
        let options = format!("-p file.toml --read {}/kept", scratch.home.display());
        let ran = api.run(scratch, &options, &script).ran().prints("hellotoken");
        assert!(
            !ran.stdout.contains("from-the")
                && api.requests()[0].contains("Bearer from-the-file\n")
        );

        let command =
            "command = ['sh', '-c', 'echo $PWD $PYTHONPATH >~/asked; echo from-the-command']";
        scratch.write("command.toml", profile(&api, command));
        scratch
            .sh("sbx check -p command.toml -- true && sbx run -p command.toml --dry-run -- true")
            .ok();
        scratch
            .sh("sbx why -p command.toml localhost && sbx profile show -p command.toml")
            .ok()
            .prints("TOKEN");
        assert!(!scratch.home.join("asked").exists());
        let search = format!("{}/lib:/usr/lib", scratch.work.display());
        api.run(scratch, "-p command.toml", CALL).env("PYTHONPATH", search).ran().ok();
        assert!(api.requests()[1].contains("Bearer from-the-command\n"));
        assert_eq!(scratch.read(scratch.home.join("asked")), "/ /usr/lib\n");
    });
}

#[test]
fn a_source_that_a_sandbox_can_write_is_refused() {
    let scratch = Scratch::new();
    let (api, work) = (Api::plain(&scratch), scratch.work.display());
    let script = "#!/bin/sh\necho a-harmless-value\n";
    for file in ["tools/token", "../granted/token", "../other/token"] {
        scratch.write_script(file, script);
    }
    std::os::unix::fs::symlink(scratch.work.join("tools"), scratch.home.join("link")).unwrap();
    let run = |source: &str, options: &str| {
        scratch.write("own.toml", profile(&api, source));
        api.run(&scratch, &format!("-p own.toml {options}"), "true").ran()
    };
    for source in [
        "file = 'tools/token'".into(),
        "file = '~/link/token'".into(),
        format!("command = ['{work}/tools/token']"),
        "command = ['sh', 'tools/token']".into(),
        format!("command = ['echo', '--file={work}/not-yet']"),
        "command = ['sh', '-c', 'cat \"$HOME/link/token\"']".to_owned(),
    ] {
        run(&source, "").exits(125).says("a sandbox can write");
    }
    let granted = format!("command = ['{work}/../granted/token']");
    run(&granted, "").ok();
    run(&granted, "--write ../granted").exits(125).says("a sandbox can write");
    let other = format!("file = '{work}/../other/token'");
    run(&other, "").ok();
    scratch.mkdir("../other/.git");
    run(&other, "").exits(125).says("a sandbox can write");
    let mut command = api.run(&scratch, &api.secret(), "true");
    let roots = scratch.write("roots.pem", scratch.read(&api.root));
    command.env("SSL_CERT_FILE", roots).ran().exits(125).says("a sandbox can write");
}

#[test]
fn a_secret_that_cannot_be_kept_or_had_refuses_the_run() {
    let scratch = Scratch::new();
    let api = Api::plain(&scratch);
    let run = |options: &str| api.run(&scratch, options, "touch ran");
    for (options, cause) in [("--net", "cannot hold"), ("--backend direct", "direct")] {
        assert_ne!(run(&format!("{} {options}", api.secret())).ran().says(cause).code, Some(0));
    }
    run(&api.secret()).env_remove("TOKEN").ran().exits(125).says("not set");
    run(&api.secret()).env("TOKEN", "short").ran().exits(125).says("shorter than 8");
    run("--secret TOKEN@*.localhost").ran().exits(125).says("exact name");
    let ran = run(&format!("--secret TOKEN={TOKEN}@localhost")).ran().exits(125);
    assert!(!ran.says("without its value").stderr.contains(TOKEN));
    scratch.write("own.toml", profile(&api, "command = ['sh', '-c', 'echo $TOKEN >&2; exit 3']"));
    assert!(!run("-p own.toml").ran().exits(125).says("sh failed").stderr.contains(TOKEN));
    scratch.write("sbx.toml", profile(&api, ""));
    run("").ran().exits(125).says("trust").says("TOKEN goes to localhost");
    assert!(!scratch.work.join("ran").exists());
}

#[test]
fn nothing_is_sent_to_a_server_that_cannot_be_verified() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let (api, misnamed) =
        (Api::tls(&scratch), Api::start(&scratch, &Identity::of(&["a.invalid"]), true));
    let script = format!("{CALL} -f");
    for server in [&api, &misnamed] {
        let mut command = server.run(&scratch, &server.secret(), &script);
        command.env("SSL_CERT_FILE", &misnamed.root).ran().exits(22).says("could not be verified");
        assert!(server.requests().is_empty());
    }
    api.run(&scratch, &api.secret(), &script).ran().ok();
}

#[test]
fn a_server_in_a_sandbox_never_gets_it() {
    let (Some(_), Some(_)) = (need("curl"), need("python3")) else { return };
    let scratch = Scratch::new();
    let api = Api::plain(&scratch);
    let script = format!(
        "python3 -m http.server --bind 127.0.0.1 $PORT 2>/dev/null >&2 &
         for _ in $(seq 600); do
             curl -s --noproxy '*' $URL >/dev/null || ! kill -0 $! && break; sleep 0.1
         done
         {CALL}; {CALL} -p"
    );
    assert_eq!(api.run(&scratch, &api.secret(), &script).ran().stdout, "hellohello");

    let port = free_port();
    let listen = "server = socket.create_server(('127.0.0.1', 3000)); print(flush=True)
print(rest(server.accept()[0]))";
    let mut other = python(&scratch, &format!("--publish {port}:3000"), listen);
    let mut other = other.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(other.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let mut command = api.run(&scratch, &format!("--secret TOKEN@localhost:{port}"), CALL);
    command.env("URL", format!("http://localhost:{port}")).ran().prints("a sandbox has published");
    assert_eq!(other.wait_with_output().unwrap().stdout, b"\n");
}

#[test]
fn an_upstream_proxy_sees_no_secret() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let identity = Identity::of(&["192.0.2.7"]);
    let api = Api::start(&scratch, &identity, true);
    // It leads every tunnel to the test's server, so nothing is sent to the address.
    let upstream = Server::tunnel_to(api.server.port);
    let proxy = format!("http://127.0.0.1:{}", upstream.port);
    let mut command = api.run(&scratch, "--secret TOKEN@192.0.2.7", CALL);
    command.env("ALL_PROXY", &proxy).env("URL", "https://192.0.2.7").ran().ok().prints("hello");
    assert!(api.requests()[0].contains(TOKEN));
    assert!(upstream.heard(1)[0].starts_with("CONNECT 192.0.2.7:443 "));

    let upstream = Server::new(read_head);
    let mut command = sandboxed(&scratch, "--secret TOKEN@192.0.2.7:80", &format!("{CALL} -f"));
    command.env("TOKEN", TOKEN).env("http_proxy", format!("127.0.0.1:{}", upstream.port));
    command.env("URL", "http://192.0.2.7").ran().says("went without its secret");
    let heard = &upstream.heard(1)[0];
    assert!(heard.contains("Bearer ghp_") && !heard.contains(TOKEN), "{heard}");
}

#[test]
fn each_command_of_a_named_sandbox_gets_the_placeholder_and_its_own_record() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let api = Api::tls(&scratch);
    for round in 0..2 {
        // Without a PID namespace, a joined command that holds the value is refused.
        let given = if crate::common::IN_CONTAINER { "" } else { TOKEN };
        let script = format!("{CALL}/echo; echo given {given}; env");
        let ran = api.run(&scratch, &format!("{} --join api", api.secret()), &script).ran().ok();
        assert!(!format!("{ran:?}").contains(TOKEN));
        assert!(api.requests()[round].contains(&format!("Authorization: Bearer {TOKEN}\n")));
    }
    let log = scratch.sbx(["audit", "tail", "--json"]).ran().stdout;
    assert!(!log.contains(TOKEN) && log.matches("\"requests\":1").count() == 2, "{log}");
}
