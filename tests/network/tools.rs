//! Real clients, with no settings of their own, against small registries on loopback.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use crate::common::{Finish, Scratch, need};
use crate::sandboxed;
use crate::server::Server;

pub const GIT_REPOSITORY: &str = "git init -q; echo hello >file; git add file
         git -c user.name=a -c user.email=a@a.invalid commit -qm first; git update-server-info";
pub const CARGO_REGISTRY: &str = r#"mkdir -p tiny-1.0.0/src ti/ny; echo '// hello' >tiny-1.0.0/src/lib.rs
           printf '[package]\nname = "tiny"\nversion = "1.0.0"\n' >tiny-1.0.0/Cargo.toml
           tar czf tiny.crate tiny-1.0.0; sum=$(sha256sum tiny.crate | cut -c-64)
           echo '{"name":"tiny","vers":"1.0.0","deps":[],"features":{},"cksum":"'$sum'"}' >ti/ny/tiny
           echo '{"dl":"'$URL'/{crate}.crate"}' >config.json"#;

/// The options and the script with which cargo fetches from that registry.
pub fn cargo_fetch(scratch: &Scratch) -> (String, String) {
    scratch.write("src/lib.rs", "");
    let manifest =
        "[package]\nname = 'a'\n[dependencies]\ntiny = { version = '1', registry = 'own' }";
    scratch.write("Cargo.toml", manifest);
    let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap().display();
    let script = format!(
        "export PATH={toolchain}/bin:$PATH CARGO_HOME=$(mktemp -d) CARGO_NET_RETRY=0
         CARGO_REGISTRIES_OWN_INDEX=sparse+$URL/ cargo fetch && cat $CARGO_HOME/registry/src/*/tiny-*/src/lib.rs"
    );
    (format!("--read {toolchain}"), script)
}

/// Serves what `script` makes in an empty folder outside the sandbox. It has `$URL`.
fn serve(scratch: &Scratch, script: &str) -> Server {
    let root = scratch.mkdir(scratch.root.join("served"));
    let server = Server::files(root.clone());
    let mut command = scratch.command("bash");
    command.args(["-ec", script]).current_dir(root).env("URL", server.url()).ran().ok();
    server
}

/// `script`, which has `$URL`, is refused by the proxy, and prints `hello` once the server is allowed.
fn needs_the_proxy(scratch: &Scratch, server: &Server, options: &str, script: &str) {
    let run = |allow: &str| {
        sandboxed(scratch, &format!("{options} -e URL={} {allow}", server.url()), script).ran()
    };
    assert_ne!(run("--allow-host localhost:1").says(&server.allowed()).code, Some(0));
    run(&server.allowed()).ok().prints("hello");
}

#[test]
fn git_clones() {
    let Some(_) = need("git") else { return };
    let scratch = Scratch::new();
    let server = serve(&scratch, GIT_REPOSITORY);
    needs_the_proxy(&scratch, &server, "", "git clone -q $URL/.git copy && cat copy/file");
}

#[test]
fn pip_installs() {
    let Some(_) = need("pip3") else { return };
    let scratch = Scratch::new();
    let server = serve(
        &scratch,
        r#"info=tiny-1.0.dist-info; mkdir $info; echo 'print("hello")' >tiny.py; touch $info/RECORD
           printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' >$info/METADATA
           printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
           python3 -m zipfile -c tiny-1.0-py3-none-any.whl tiny.py $info"#,
    );
    let script = "python3 -m pip install -q --retries 0 --no-index --target lib \
        $URL/tiny-1.0-py3-none-any.whl && python3 lib/tiny.py";
    needs_the_proxy(&scratch, &server, "", script);
}

#[test]
fn npm_installs() {
    let Some(_) = need("npm") else { return };
    let scratch = Scratch::new();
    let server = serve(
        &scratch,
        r#"mkdir package; echo 'console.log("hello")' >package/index.js
           fields='"name":"tiny","version":"1.0.0"'; echo "{$fields}" >package/package.json; tar czf tiny.tgz package
           echo '{"name":"tiny","versions":{"1.0.0":{'$fields',"dist":{"tarball":"'$URL'/tiny.tgz"}}}}' >tiny"#,
    );
    scratch.write("package.json", "{}");
    let script = "npm install --registry $URL --no-audit --no-update-notifier tiny && node node_modules/tiny";
    needs_the_proxy(&scratch, &server, "", script);
}

#[test]
fn cargo_fetches() {
    let scratch = Scratch::new();
    let server = serve(&scratch, CARGO_REGISTRY);
    let (options, script) = cargo_fetch(&scratch);
    needs_the_proxy(&scratch, &server, &options, &script);
}

const FETCH: &str = "node -e 'fetch(process.env.URL).then((r) => r.text()).then(console.log)'";

#[test]
fn node_fetches() {
    let Some(_) = need("node") else { return };
    let (scratch, server) = (Scratch::new(), Server::hello());
    needs_the_proxy(&scratch, &server, "", FETCH);
    let options =
        format!("--allow-host allowed.invalid --connect {} -e URL={}", server.port, server.url());
    sandboxed(&scratch, &options, FETCH).ran().ok().prints("hello");
}

#[test]
fn the_jvm_fetches() {
    let Some(_) = need("javac") else { return };
    let scratch = Scratch::new();
    scratch.write(
        "Get.java",
        "class Get { public static void main(String[] url) throws Exception {
            java.net.URI.create(url[0]).toURL().openStream().transferTo(System.out); } }",
    );
    needs_the_proxy(&scratch, &Server::hello(), "", "java Get.java $URL");
}

#[test]
fn ssh_goes_through_netcat() {
    let (Some(_), Some(_)) = (need("ssh"), need("nc")) else { return };
    let server = Server::new(|mut client| {
        let greeting = BufReader::new(client).lines().take(1).flatten().collect();
        // A version that makes ssh give up.
        std::io::Write::write_all(&mut client, b"SSH-1.0-old\r\n").unwrap();
        greeting
    });
    let proxy = "ProxyCommand=nc -X connect -x ${HTTP_PROXY#http://} %h %p";
    let script = format!("ssh -F none -o \"{proxy}\" -p {} localhost", server.port);
    sandboxed(&Scratch::new(), &server.allowed(), &script).ran().says("versions differ");
    assert!(server.heard(1)[0].starts_with("SSH-2.0-"));
}

#[test]
fn https_trusts_the_authority_that_the_users_variables_name() {
    let (Some(_), Some(_), Some(_)) = (need("openssl"), need("curl"), need("node")) else { return };
    let scratch = Scratch::new();
    let script = "cd ~; echo hello >page
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
            -addext subjectAltName=DNS:localhost -keyout key.pem -out ca.pem 2>/dev/null
        exec timeout 120 openssl s_server -accept 127.0.0.1:0 -naccept 4 -key key.pem -cert ca.pem -WWW";
    let mut command = scratch.command("bash");
    let mut server =
        command.args(["-c", script]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(server.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
    let port = lines
        .take(9)
        .find_map(|line| Some(line.strip_prefix("ACCEPT 127.0.0.1:")?.to_owned()))
        .unwrap();
    let options = format!("--allow-host localhost:{port} -e URL=https://localhost:{port}/page");
    for (variable, script) in [("CURL_CA_BUNDLE", "curl -sS $URL"), ("NODE_EXTRA_CA_CERTS", FETCH)]
    {
        let mut command = sandboxed(&scratch, &options, script);
        command.ran().says("certificate");
        command.env(variable, scratch.home.join("ca.pem")).ran().ok().prints("hello");
    }
    server.wait().unwrap();
}

#[test]
fn an_inner_run_with_walls_of_its_own_has_node_and_the_loopback() {
    let Some(node) = need("node") else { return };
    let scratch = Scratch::new();
    let toolchain = node.canonicalize().unwrap().ancestors().nth(2).unwrap().display().to_string();
    let serve = "const s = net.createServer(c => c.end()).listen(0, '127.0.0.1', () => \
                 net.connect(s.address().port, '127.0.0.1', () => process.exit(7)))";
    for (options, job) in
        [("", ""), ("--allow-host a.invalid", ""), ("--allow-host a.invalid", "MAKELEVEL=1")]
    {
        let inner = format!(
            "{job} sbx run --level 2 -t 50 --read {toolchain} {options} -- {} -e \"{serve}\"",
            node.display()
        );
        crate::sandboxed(&scratch, &format!("{options} --read {toolchain}"), &inner).ran().exits(7);
    }
    scratch.write("../outside", "");
    let inner = "MAKELEVEL=1 sbx run --read ../outside -- cat ../outside";
    crate::sandboxed(&scratch, "", inner).ran().exits(1).says("filesystem.read: ../outside");
}
