//! Connection strings, passwords and TLS, against a real PostgreSQL.

#![cfg(feature = "postgres")]

use crate::common::{Finish, Ran, Scratch, need};
use crate::postgres::{Postgres, output};

const PASSWORD: &str = "hunter2 p@ss:/'";
const WHO: &str = "SELECT current_user || CASE WHEN ssl THEN ' with TLS' ELSE ' in plain' END
    FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

/// A server on which each of `scram`, `md5`, `plain` and `cert` logs in the way it is named.
fn start() -> Option<(Scratch, Postgres)> {
    let Some(mut server) = Postgres::start() else {
        crate::common::skip("PostgreSQL is not installed");
        return None;
    };
    server.psql(&format!(
        "CREATE USER scram PASSWORD $${PASSWORD}$$; CREATE USER plain PASSWORD $${PASSWORD}$$;
        SET password_encryption = md5; CREATE USER md5 PASSWORD $${PASSWORD}$$; CREATE USER cert"
    ));
    let rules = "local all admin trust\nlocal all scram scram-sha-256\n\
        host all scram samehost scram-sha-256\nhost all md5 samehost md5\n\
        hostnossl all plain samehost password\n";
    std::fs::write(server.path("data/pg_hba.conf"), rules.replace("samehost", "127.0.0.1/32"))
        .unwrap();
    server.restart();
    Some((Scratch::new(), server))
}

/// Asks who is connected. Nothing printed or logged may hold the password.
fn who(scratch: &Scratch, database: &str, variables: &[(&str, &str)]) -> Ran {
    let ran = scratch.sbx(["sql", "-d", database, WHO]).envs(variables.iter().copied()).ran();
    let log = scratch.read(scratch.state().join("audit.jsonl"));
    assert!(!format!("{ran:?} {log}").contains("hunter2"), "{ran:?} {log}");
    ran
}

#[test]
fn each_way_to_name_a_server_and_a_password_works() {
    let Some((scratch, server)) = start() else { return };
    let (port, socket) = (server.port.to_string(), server.folder.path().display());
    let encoded = "hunter2%20p%40ss%3A%2F'";
    for user in ["scram", "md5", "plain"] {
        who(&scratch, &format!("postgresql://{user}:{encoded}@127.0.0.1:{port}/postgres"), &[])
            .ok()
            .prints(user);
    }
    let pairs = format!("port={port} dbname=postgres user=scram");
    who(&scratch, &format!(r"host={socket} {pairs} password='hunter2 p@ss:/\''"), &[]).ok();
    who(&scratch, &format!("postgres:///postgres?host={socket}&port={port}&user=admin"), &[]).ok();
    let variables =
        [("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGUSER", "md5"), ("PGPASSWORD", PASSWORD)];
    who(&scratch, "postgres", &variables).ok().prints("md5");
    who(&scratch, &pairs, &variables).ok().prints("scram");
    who(&scratch, &format!("host={socket}/none,{socket} {pairs}"), &variables).ok();
    who(&scratch, &format!("{pairs} target_session_attrs=primary"), &variables).ok();
    who(&scratch, &format!("{pairs} target_session_attrs=standby"), &variables)
        .exits(2)
        .says("not standby");

    scratch.write(
        scratch.home.join(".pg_service.conf"),
        format!("[app]\nhost=127.0.0.1\n{}", pairs.replace(' ', "\n")),
    );
    who(&scratch, "service=app", &[]).exits(2).says("PGPASSWORD");
    scratch.write(
        scratch.home.join(".pgpass"),
        "*:*:*:md5:no\n127.0.0.1:*:postgres:scram:hunter2 p@ss\\:/'\r\n",
    );
    scratch.sh("chmod 644 ~/.pgpass").ok();
    who(&scratch, "service=app", &[]).exits(2).says("chmod 600");
    scratch.sh("chmod 600 ~/.pgpass").ok();
    who(&scratch, "service=app", &[]).ok();

    who(&scratch, "service=app target_session_attrs=prefer-standby", &[]).ok();
    who(&scratch, "service=app", &[("PGREQUIRESSL", "1")]).exits(2).says("no TLS");
    who(&scratch, "service=app requiressl=1", &[]).exits(2).says("no TLS");
    who(&scratch, "postgres://a:b@hunter2@127.0.0.1", &[]).exits(2).says("%40");
    let services = format!(
        "[app]\nport=1\n[shared]\nhost={socket}\nport={port}\nuser=admin\nuser=scram\ndbname=postgres"
    );
    scratch.write("etc/pg_service.conf", services);
    let system = ("PGSYSCONFDIR", "etc");
    who(&scratch, "service=app", &[system]).ok().prints("scram");
    who(&scratch, "service=shared", &[system]).ok().prints("admin");
    who(&scratch, "service=shared", &[system, ("PGSERVICEFILE", "none")]).exits(2).says("none");

    who(&scratch, "service=app password=hunter2", &[]).exits(2).says("authentication failed");
    who(&scratch, "service=app sslmode=require", &[]).exits(2).says("no TLS");
    who(&scratch, "service=app sslmod=require", &[]).exits(2).says("sslmod is not a supported key");
    who(&scratch, "service=app password=a hunter2=b", &[]).exits(2);
    let misplaced = scratch.sbx(["sql", "SELECT 1", "postgres://a:hunter2@db"]).ran().exits(2);
    misplaced.says("postgres://a:***@db");
    who(&scratch, "", &[]).exits(2).says("no database is named");
}

#[test]
fn a_password_in_a_statement_is_neither_printed_nor_logged() {
    let Some((scratch, server)) = start() else { return };
    let database = format!(
        "host={} port={} user=admin dbname=postgres",
        server.folder.path().display(),
        server.port
    );
    let sql = "CREATE ROLE PASSWORD 'hunter2'";
    let ran =
        scratch.sbx(["sql", "--yes", "-d", &database, sql]).ran().exits(1).says("syntax error");
    assert!(!ran.stderr.contains("hunter2"));
    let sql = "ALTER ROLE cert PASSWORD 'hunter3'";
    scratch.sbx(["sql", "--yes", "-d", &database, sql]).ran().ok();
    assert!(!scratch.read(scratch.state().join("audit.jsonl")).contains("hunter"));
}

/// Makes `NAME.crt` and `NAME.key` in the server's folder.
fn certify(server: &Postgres, name: &str, options: &str) -> String {
    let request = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout {name}.key -out {name}.crt {options}"
    );
    output(server.command("openssl").args(request.split_whitespace()));
    server.path(&format!("{name}.crt")).display().to_string()
}

fn serve(server: &mut Postgres, name: &str) {
    let settings = format!(
        "ssl=on\nssl_cert_file='../{name}.crt'\nssl_key_file='../{name}.key'\nssl_ca_file='../ca.crt'"
    );
    std::fs::write(server.path("data/postgresql.auto.conf"), settings).unwrap();
    server.restart();
}

#[test]
fn each_sslmode_makes_its_checks() {
    let Some((scratch, mut server)) = need("openssl").and_then(|_| start()) else { return };
    let (ca, other) =
        (certify(&server, "ca", "-subj /CN=ca"), certify(&server, "other", "-subj /CN=other"));
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    certify(
        &server,
        "db",
        &format!("{signed} -sha384 -subj /CN=cn.test -addext subjectAltName=DNS:db.test"),
    );
    let client = certify(&server, "client", &format!("{signed} -subj /CN=cert"));
    output(
        server
            .command("sh")
            .args(["-c", "echo hostssl all cert 127.0.0.1/32 cert >> data/pg_hba.conf"]),
    );
    serve(&mut server, "db");
    let base =
        format!("hostaddr=127.0.0.1 port={} dbname=postgres user=scram host=db.test", server.port);
    let connect = |more: &str| {
        who(
            &scratch,
            &format!("{base} {more}"),
            &[("PGPASSWORD", PASSWORD), ("SSL_CERT_FILE", &ca)],
        )
    };
    let key = client.replace(".crt", ".key");
    for (more, answer) in [
        ("sslmode=disable", "in plain"),
        ("", "with TLS"),
        ("user=plain", "in plain"),
        ("sslmode=require channel_binding=require", "with TLS"),
        (&format!("sslmode=verify-ca sslrootcert={ca} host=wrong.test"), "with TLS"),
        (&format!("sslmode=verify-full sslrootcert={ca}"), "with TLS"),
        ("sslrootcert=system", "with TLS"),
        (&format!("sslmode=allow user=cert sslcert={client} sslkey={key}"), "cert with TLS"),
    ] {
        connect(more).ok().prints(answer);
    }
    for (more, cause) in [
        ("sslmode=verify-full", "no root certificate"),
        ("sslmode=require user=plain", "pg_hba.conf"),
        ("sslmode=require channel_binding=require user=md5", "no channel binding"),
        ("sslrootcert=system host=wrong.test", "not valid for name"),
        (&format!("sslmode=verify-full sslrootcert={ca} host=cn.test"), "not valid for name"),
        (&format!("sslmode=verify-ca sslrootcert={other}"), "UnknownIssuer"),
        (&format!("sslmode=require sslrootcert={other}"), "UnknownIssuer"),
    ] {
        connect(more).exits(2).says(cause);
    }

    connect(&format!("sslrootcert={other}")).ok().prints("in plain").says("without TLS");
    connect(&format!("sslcert={client} sslkey={ca}")).exits(2).says("unencrypted key");
    connect(&format!("sslrootcert={key}")).exits(2).says("cannot read certificates");

    let authority = "[ca]\ndefault_ca=a\n[a]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\n\
        default_crl_days=9\ncertificate=ca.crt\nprivate_key=ca.key\ncrl_extensions=e\n[e]\nauthorityKeyIdentifier=keyid\n";
    std::fs::write(server.path("ca.conf"), authority).unwrap();
    let list_after = |step: &str| {
        let script = format!("{step} && openssl ca -config ca.conf -gencrl");
        let list = output(server.command("sh").args(["-c", &script]));
        scratch.write(scratch.home.join(".postgresql/root.crl"), list + "\n");
        connect(&format!("sslmode=verify-ca sslrootcert={ca} host=wrong.test"))
    };
    list_after("touch index && echo 01 > number").ok().prints("with TLS");
    list_after("openssl ca -config ca.conf -revoke db.crt").exits(2).says("Revoked");
    std::fs::remove_file(scratch.home.join(".postgresql/root.crl")).unwrap();

    // Self-signed with only a common name, as PostgreSQL's manual makes one.
    serve(&mut server, "other");
    connect(&format!("sslmode=verify-full sslrootcert={other} host=other")).ok();
    connect(&format!("sslmode=verify-full sslrootcert={other}"))
        .exits(2)
        .says("not valid for name");
    connect(&format!("sslmode=verify-ca sslrootcert={ca}"))
        .exits(2)
        .says("invalid peer certificate");
}

#[test]
fn prefer_standby_passes_over_a_primary() {
    let (Some(primary), Some(mut standby)) = (Postgres::start(), Postgres::start()) else {
        return crate::common::skip("PostgreSQL is not installed");
    };
    output(standby.command("touch").arg("data/standby.signal"));
    standby.restart();
    let both =
        format!("postgres://admin@127.0.0.1:{},127.0.0.1:{}/postgres", primary.port, standby.port);
    for (kind, server) in [("any", &primary), ("prefer-standby", &standby)] {
        let url = format!("{both}?target_session_attrs={kind}");
        Scratch::new()
            .sbx(["sql", "-d", &url, "SHOW port"])
            .ran()
            .ok()
            .prints(&server.port.to_string());
    }
}
