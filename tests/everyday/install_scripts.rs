//! The audit log names the package whose code an installer runs, with each real installer.

use serde_json::{Value, json};

use crate::common::{Scratch, need, skip};

/// A build backend that needs nothing from a registry.
const BACKEND: &str = r#"import zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    name = "dep_a-1.2.3-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        add = lambda file, text: wheel.writestr(f"dep_a-1.2.3.dist-info/{file}", text)
        add("METADATA", "Metadata-Version: 2.1\nName: dep-a\nVersion: 1.2.3\n")
        add("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        add("RECORD", "")
    return name
"#;

/// The folder of programs that `variable` names.
fn tools(variable: &str) -> Option<String> {
    let folder = std::env::var(variable).ok();
    if folder.is_none() {
        skip(&format!("{variable} is not set"));
    }
    folder
}

/// The install scripts in the record of `command`, which finds its programs in `tools`.
fn scripts(scratch: &Scratch, tools: &str, command: &str) -> Value {
    let run = format!("PATH={tools}:$PATH sbx run --read {tools}/../.. --read {tools}/.. -c");
    scratch.sh(&format!("{run} '{command}'")).ok();
    scratch.sh("sbx audit show --format json").ok().json()["install_scripts"].clone()
}

fn one(ecosystem: &str, package: &str, script: &str) -> Value {
    json!([{"ecosystem": ecosystem, "package": package, "version": "1.2.3", "script": script}])
}

#[test]
fn npm_pnpm_yarn_and_bun() {
    let Some(tools) = tools("SBX_TEST_NODE_TOOLS") else { return };
    for installer in ["npm", "pnpm", "yarn", "bun"] {
        let scratch = Scratch::new();
        let own = json!({"postinstall": "node -e 0"});
        let package = json!({"name": "@t/dep", "version": "1.2.3", "scripts": own});
        scratch.write("../package/package.json", package.to_string());
        let app = json!({
            "name": "app", "dependencies": {"@t/dep": "file:dep.tgz"}, "trustedDependencies": ["@t/dep"]
        });
        scratch.write("package.json", app.to_string());
        scratch.write("pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\n");
        scratch.write(".yarnrc.yml", "enableScripts: true\n");
        scratch.write(".npmrc", "audit=false\nupdate-notifier=false\n");
        scratch.sh("tar czf dep.tgz -C .. package").ok();
        let found = scripts(&scratch, &tools, &format!("{installer} install"));
        assert_eq!(found, one("npm", "@t/dep", "postinstall"), "{installer}");
    }
}

#[test]
fn pip_and_uv() {
    let Some(tools) = tools("SBX_TEST_PYTHON_TOOLS") else { return };
    let scratch = Scratch::new();
    let system = "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']\n";
    scratch.write("dep_a-1.2.3/pyproject.toml", system);
    scratch.write("dep_a-1.2.3/own.py", BACKEND);
    scratch.write("dep_a-1.2.3/PKG-INFO", "Metadata-Version: 2.1\nName: dep-a\nVersion: 1.2.3\n");
    scratch.write(
        "tree/pyproject.toml",
        format!("{system}[project]\nname = 'dep-a'\nversion = '1.2.3'"),
    );
    scratch.write("tree/own.py", BACKEND);
    scratch.sh("tar czf dep_a-1.2.3.tar.gz dep_a-1.2.3").ok();
    for installer in ["pip", "uv pip"] {
        for source in ["dep_a-1.2.3.tar.gz", "tree"] {
            let install =
                format!("rm -rf out; {installer} install --no-index --target out ./{source}");
            let found = scripts(&scratch, &tools, &install);
            assert_eq!(found, one("pypi", "dep-a", "build"), "{install}");
        }
        assert_eq!(scripts(&scratch, &tools, &format!("{installer} list")), Value::Null);
    }
}

#[test]
fn cargo() {
    let Some(_) = need("rustc") else { return };
    let root = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap();
    let tools = format!("{}/bin", String::from_utf8(root.stdout).unwrap().trim());
    let scratch = Scratch::new();
    let manifest =
        |name| format!("[package]\nname = '{name}'\nversion = '1.2.3'\nedition = '2021'\n");
    scratch.write("Cargo.toml", manifest("app") + "[dependencies]\ndep-sys.path = 'dep'\n");
    scratch.write("src/main.rs", "fn main() {}");
    scratch.write("dep/Cargo.toml", manifest("dep-sys"));
    scratch.write("dep/build.rs", "fn main() {}");
    scratch.write("dep/src/lib.rs", "");
    assert_eq!(scripts(&scratch, &tools, "cargo run --offline"), one("cargo", "dep-sys", "build"));
}
