//! Clients that know of no proxy. Names below `localhost` stand in for hosts: sbx takes them to
//! the loopback without asking a name server.

use crate::common::{Finish, Scratch, each_user, need};
use crate::postgres::Postgres;
use crate::sandboxed;
use crate::server::Server;

pub fn allowed(port: u16) -> String {
    format!("--allow-host db.localhost:{port} --allow-host localhost:{port}")
}

#[test]
fn psql_needs_only_an_allowed_host() {
    let Some(_) = need("psql") else { return };
    let Some(server) = Postgres::start() else { return crate::common::skip("no PostgreSQL") };
    each_user(|scratch| {
        let psql = |host: &str| {
            let script =
                format!("psql -h {host} -p {} -U admin -Atc 'select 6 * 7' postgres", server.port);
            sandboxed(scratch, &allowed(server.port), &script).ran()
        };
        assert_eq!(psql("db.localhost").ok().prints("42").stderr, "");
        psql("other.localhost").exits(2).says("allow it with --allow-host other.localhost");
        let log = scratch.sbx(["audit", "tail", "--json"]).ran();
        log.prints(&format!("[\"db.localhost:{}\"]", server.port)).prints("[\"other.localhost\"]");
    });
}

#[test]
fn each_connection_is_judged_by_its_own_name_and_port() {
    let (scratch, one, other) = (Scratch::new(), Server::greeter(), Server::greeter());
    let options = format!(
        "{} --allow-host b.localhost:{} --allow-host localhost",
        allowed(one.port),
        other.port
    );
    let greet = |host: &str, port: u16| {
        sandboxed(&scratch, &options, &format!("head -1 </dev/tcp/{host}/{port}")).ran()
    };
    greet("b.localhost", other.port).ok().prints("ready");
    greet("db.localhost", other.port)
        .exits(1)
        .says(&format!("refused db.localhost:{}", other.port));
    greet("db.localhost", 9).exits(1).says("--allow-host db.localhost:9");
    assert_eq!(other.heard(1).len(), 1);
}

#[test]
fn an_address_and_the_usual_ports_go_through_the_upstream_too() {
    let (scratch, server) = (Scratch::new(), Server::greeter());
    // It leads every tunnel to the test's server, so nothing is sent to the address.
    let upstream = Server::tunnel_to(server.port);
    let script = "for port in 22 80 443; do head -1 </dev/tcp/192.0.2.7/$port; done";
    let mut command = sandboxed(&scratch, "--allow-host 192.0.2.7", script);
    let ran = command.env("HTTPS_PROXY", format!("127.0.0.1:{}", upstream.port)).ran().ok();
    assert_eq!(ran.stdout, "ready\n".repeat(3));
}
