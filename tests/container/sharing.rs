//! `--container`: what it shares, what names it, and when it is refused.

use crate::common::{Finish, Scratch, each_user, need};
use crate::postgres::Postgres;
use crate::server::Server;
use crate::{python, sandboxed};

#[test]
fn it_cures_each_failure_that_names_it() {
    let Some(_) = need("python3") else { return };
    let server = Server::greeter();
    let dial =
        format!("print({0}, file=sys.stderr); assert dial({0}).recv(5) == b'ready'", server.port);
    each_user(|scratch| {
        for script in [
            "import multiprocessing\nwith multiprocessing.Pool(2) as pool: assert pool.map(abs, [-1]) == [1]",
            "import tempfile; tempfile.NamedTemporaryFile(dir='/tmp').close()",
            "import pty; pty.openpty()",
            &dial,
        ] {
            python(scratch, "", script).ran().exits(1).says("--container");
            python(scratch, "--container", script).ran().ok();
            python(scratch, "", script).env("SBX_CONTAINER", "1").ran().ok();
        }
        let ran = python(scratch, "", "open('/nowhere/file')").ran().exits(1);
        assert!(!ran.stderr.contains("--container"), "{ran:?}");
    });
}

#[test]
fn a_database_beside_the_job_works_and_other_hosts_do_not() {
    let Some(_) = need("psql") else { return };
    let Some(server) = Postgres::start() else { return crate::common::skip("no PostgreSQL") };
    each_user(|scratch| {
        let script =
            format!("psql -h localhost -p {} -U admin -Atc 'select 6 * 7' postgres", server.port);
        sandboxed(scratch, "--container", &script).ran().ok().prints("42");
        scratch.write("../deny.toml", format!("network.deny = ['localhost:{}']", server.port));
        sandboxed(scratch, "--container -p ../deny.toml", &script).ran().exits(2);
    });
}

#[test]
fn it_is_refused_if_something_walled_off_lies_in_what_it_shares() {
    let scratch = Scratch::new();
    let shared = tempfile::tempdir_in("/tmp").unwrap();
    let folder = shared.path().display();
    let run = |options: &str| sandboxed(&scratch, &format!("--container {options}"), "true");
    run("").ran().ok();
    for (variable, what) in [("HOME", "the home folder"), ("XDG_STATE_HOME", "sbx's state")] {
        run("").env(variable, shared.path()).ran().exits(126).says(what);
    }
    let agent = shared.path().join("agent");
    let _listener = std::os::unix::net::UnixListener::bind(&agent).unwrap();
    run("").env("SSH_AUTH_SOCK", agent).ran().exits(126).says("ssh-agent -a");
    for option in ["--hide", "--read"] {
        run(&format!("{option} {folder}")).ran().exits(126).says("/tmp would open");
    }
}

#[test]
fn a_checkouts_profile_needs_trust_for_it() {
    let scratch = Scratch::new();
    scratch.write("sbx.toml", "process.container = true");
    sandboxed(&scratch, "", "true").ran().exits(125).says("sbx profile trust");
}

#[test]
fn why_knows_what_it_shares() {
    let scratch = Scratch::new();
    for target in ["/tmp/file", "localhost:45002"] {
        scratch.sbx(["why", "--json", target]).ran().ok().prints("\"reachable\":false");
        scratch.sbx(["why", "--container", target]).ran().ok().prints("(--container)");
    }
}
