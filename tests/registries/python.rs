//! pip and uv, against pypiserver.

use crate::common::Scratch;
use crate::server::{Server, tools};

const SET_UP: &str = r#"
mkdir -p ../wheel/private-1.0.dist-info ~/.config/pip ~/.config/uv && cd ../wheel && touch private.py
printf 'Metadata-Version: 2.1\nName: private\nVersion: 1.0\n' >private-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >private-1.0.dist-info/WHEEL
touch private-1.0.dist-info/RECORD
python3 -m zipfile -c ../packages/private-1.0-py3-none-any.whl *
printf '[global]\nindex-url = http://me:%s@%s/simple/\n' $PASSWORD $HOST >~/.config/pip/pip.conf
printf '[[index]]\nurl = "http://%s/simple"\ndefault = true\n' $HOST >~/.config/uv/uv.toml"#;

#[test]
fn pip_and_uv_install_a_private_package_and_cannot_upload() {
    let Some(registry) = tools("installs-python/bin") else { return };
    let Some(clients) = tools("pip/bin") else { return };
    let scratch = Scratch::new();
    let packages = scratch.mkdir("../packages");
    let hash = format!("openssl passwd -apr1 {}", crate::server::PASSWORD);
    let users = scratch.write("../users", format!("me:{}", scratch.sh(&hash).ok().stdout));
    let server = Server::start(|port| {
        let mut command = scratch.command(registry.join("pypi-server"));
        command.args(["run", "--disable-fallback", "-i", "127.0.0.1", "-p", &port.to_string()]);
        command.args(["-a", "list,download,update", "-P"]).arg(users).arg(&packages);
        command
    });
    let shell = |script: &str| server.shell(&scratch, &clients, script);
    shell(SET_UP).ok();
    for (client, folder) in [("pip", "one"), ("uv pip", "two")] {
        let install = format!("{client} install --target {folder} private");
        assert_ne!(shell(&format!("sbx run --allow-host $HOST {install}")).code, Some(0));
        shell(&format!("sbx run --allow-host @pypi {install}; ls {folder}/private.py")).ok();
    }

    shell("mv ../packages/*.whl .").ok();
    let upload = "uv publish --publish-url http://$HOST/ -u me -p $PASSWORD *.whl";
    shell(&format!("sbx run -y --allow-host @pypi {upload}")).says("allows only downloads");
    assert_eq!(packages.read_dir().unwrap().count(), 0);
    shell(&format!("sbx run -y --allow-host $HOST {upload}")).ok();
    assert_eq!(packages.read_dir().unwrap().count(), 1);
}
