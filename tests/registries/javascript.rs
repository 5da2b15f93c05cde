//! npm, pnpm, Yarn and bun, against Verdaccio.

use crate::common::Scratch;
use crate::server::{Server, tools};

const CONFIG: &str = "storage: storage
auth: { htpasswd: { file: users } }
packages: { '**': { access: $authenticated, publish: $authenticated, unpublish: $authenticated } }";

const SET_UP: &str = r#"
token=$(curl -fsS -X PUT -H 'Content-Type: application/json' http://$HOST/-/user/org.couchdb.user:me \
    -d '{"name": "me", "password": "'$PASSWORD'"}' | node -p 'JSON.parse(fs.readFileSync(0)).token')
printf 'registry=http://%s/\n//%s/:_authToken=%s\nupdate-notifier=false\n' $HOST $HOST $token >~/.npmrc
cat >~/.yarnrc.yml <<END
npmRegistryServer: http://$HOST
npmAuthToken: $token
npmAlwaysAuth: true
npmMinimalAgeGate: 0
enableTelemetry: false
unsafeHttpWhitelist: [localhost]
END
mkdir ../package && cd ../package
echo '{"name": "@team/private", "version": "1.0.0"}' >package.json && npm publish"#;

#[test]
fn each_client_installs_a_private_package_and_none_changes_the_registry() {
    let Some(registry) = tools("installs-node/node_modules/.bin") else { return };
    let Some(clients) = tools("node/node_modules/.bin") else { return };
    let scratch = Scratch::new();
    let config = scratch.write("../registry/config.yaml", CONFIG);
    let server = Server::start(|port| {
        let mut command = scratch.command(registry.join("verdaccio"));
        command.arg("--config").arg(config).arg(format!("--listen=127.0.0.1:{port}"));
        command
    });
    let shell = |script: &str| server.shell(&scratch, &clients, script);
    shell(SET_UP).ok();
    for client in ["npm", "pnpm", "yarn", "bun"] {
        scratch.write(format!("{client}/package.json"), "{}");
        let add = format!("--read {}/.. {client} add @team/private", clients.display());
        assert_ne!(shell(&format!("sbx run -C {client} --allow-host $HOST {add}")).code, Some(0));
        shell(&format!("sbx run -C {client} --allow-host @npm {add}")).ok();
        assert!(scratch.read(format!("{client}/package.json")).contains("@team/private"));
    }

    // Not even a command that has a token of its own.
    shell("cp ~/.npmrc .npmrc").ok();
    scratch.write("package.json", r#"{"name": "@team/private", "version": "2.0.0"}"#);
    for words in ["whoami", "publish", "dist-tag add @team/private@1.0.0 old", "unpublish --force"]
    {
        let run =
            |host: &str| shell(&format!("sbx run -y --allow-host {host} /usr/bin/npm {words}"));
        run("@npm").exits(1).says("allows only downloads");
        run("$HOST").ok();
    }
}
