//! `--ask`, where there is no terminal to ask on.

use crate::client::Running;
use crate::common::{Finish, Scratch, each_user, need, wait_until};
use crate::grants::{greet, sbx};
use crate::sandboxed;
use crate::server::Server;

#[test]
fn a_connection_waits_for_sbx_allow_by_the_proxy_or_without() {
    let Some(_) = need("curl") else { return };
    each_user(|scratch| {
        for way in ["", "--join one"] {
            let (greeter, web) = (Server::greeter(), Server::hello());
            let mut running =
                Running::start(scratch, &format!("--ask --allow-host localhost {way}"));
            for (line, target, answer) in [
                (
                    greet("a.localhost", greeter.port),
                    format!("a.localhost:{}", greeter.port),
                    "ready",
                ),
                (
                    format!("curl -s b.localhost:{}", web.port),
                    format!("b.localhost:{}", web.port),
                    "hello",
                ),
            ] {
                running.begin(&line);
                wait_until("it asks", || sbx(scratch, "allow --last").stderr.contains(&target));
                sbx(scratch, &format!("allow --once --host {target}")).ok();
                let result = running.result();
                assert!(result.starts_with(answer) && result.ends_with("status 0"), "{result}");
            }
            let ran = running.end().ok().says("waits 2m").says("sbx allow --host b.localhost:");
            assert_eq!(ran.stderr.lines().count(), 2, "{ran:?}");
            sbx(scratch, "stop --all");
        }
    });
}

#[test]
fn with_no_answer_it_is_refused_and_a_denied_host_is_never_asked_about() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    scratch.write(
        "../home/.config/sbx/personal.toml",
        "[network]\nask = true\ndeny = ['no.localhost']",
    );
    let fetch = |options: &str, host: &str| {
        let mut command = sandboxed(&scratch, options, &format!("curl -s --noproxy '' {host}"));
        command.env("SBX_TEST_ASK_MS", "300").ran().ok()
    };
    fetch("", "a.localhost").prints("refused a.localhost:80").says("waits");
    assert_eq!(fetch("", "no.localhost").prints("denied by").stderr, "");
    scratch.write("../home/.config/sbx/personal.toml", "network.ask = true");
    for options in ["--net", "--backend direct"] {
        sandboxed(&scratch, options, "true").ran().ok();
    }
    sandboxed(&scratch, "--ask --backend direct", "true").ran().exits(126).says("--ask");
}

#[test]
fn a_connection_that_was_given_up_while_it_waited_is_offered_afterwards() {
    let Some(_) = need("curl") else { return };
    for scheme in ["http", "https"] {
        let scratch = Scratch::new();
        let script = format!("curl -s -m 2 --noproxy '' {scheme}://a.localhost");
        sandboxed(&scratch, "--ask", &script).ran().exits(28);
        sbx(&scratch, "allow --last").says("--host a.localhost");
    }
}
