//! `sbx shim`, with real package managers and real shells.

use crate::common::{Finish, Ran, Scratch, each_wall, need};
use crate::group_clients::{path_with_tools, serve_cargo, serve_npm, serve_python};
use crate::registry::Hosts;

const BIN: &str = ".local/share/sbx/shims/bin";
/// It says whether it sees `~/secret`, and what it was given.
const STAND_IN: &str = "#!/bin/sh\n[ -e ~/secret ] && echo \"bare $*\" || echo \"confined $*\"\n";

/// Shims for all tools, and the line in each shell's start-up file.
fn install(scratch: &Scratch, path: Option<&str>) {
    scratch.write("../home/secret", "");
    scratch.mkdir("../home/.config/fish");
    for file in [".bashrc", ".zshenv", ".config/fish/config.fish"] {
        scratch.write(format!("../home/{file}"), "# This line has no newline.");
    }
    let script = "sbx shim install; sbx shim init bash >>~/.bashrc; sbx shim init zsh >>~/.zshenv
        sbx shim init fish >>~/.config/fish/config.fish";
    let mut command = scratch.command("bash");
    command.args(["-ec", script]).envs(path.map(|path| ("PATH", path))).ran().ok();
}

fn with_stand_ins(scratch: &Scratch) {
    for tool in ["npm", "pip"] {
        scratch.write_script(format!("../bin/{tool}"), STAND_IN);
    }
    scratch.write("../home/.npmrc", "registry=https://index.localhost:1/");
    scratch.write("../home/.config/pip/pip.conf", "[global]\nindex-url=https://index.localhost:1/");
    install(scratch, None);
}

fn in_bash(scratch: &Scratch, script: &str) -> Ran {
    scratch.sh(&format!(". ~/.bashrc\n{script}"))
}

#[test]
fn real_tools_install_with_no_prefix_and_their_scripts_are_confined() {
    let Some(_) = need("npm") else { return };
    let scratch = Scratch::new();
    let Some(path) = path_with_tools(&scratch) else { return };
    let hosts = Hosts::start(&scratch);
    serve_npm(&scratch, &hosts);
    serve_python(&scratch, &hosts);
    serve_cargo(&scratch, &hosts);
    install(&scratch, Some(&path));
    let run = |script: &str| {
        hosts.shell(&scratch, &format!(". ~/.bashrc\n{script}")).env("PATH", &path).ran().ok()
    };
    run("npx --yes @team/private").prints("confined");
    scratch.write("package.json", r#"{"scripts": {"a": "npm run b", "b": "private"}}"#);
    run("npm install @team/private && cat report").prints("confined");
    run("npm run a").prints("confined");
    run("SBX_SHIM=0 npm run a").prints("bare");

    run("uvx --python /usr/bin/python3 private").prints("confined");
    run("uv venv -q --python /usr/bin/python3 one && uv pip install --python one private");
    run("/usr/bin/python3 -m venv two && . two/bin/activate && pip install private");
    scratch.sh("one/bin/private && two/bin/private").ok();
    run("cargo fetch").says("Downloaded private");
    let log = run("sbx audit tail -n 50");
    log.prints("pip install private").prints("cargo fetch").prints("uv pip install");
    assert!(!scratch.home.join(".cargo/registry").exists());
}

#[test]
fn neither_a_virtual_environment_nor_nvm_gets_round_a_shim() {
    let (Some(_), Some(_)) = (need("zsh"), need("fish")) else { return };
    let scratch = Scratch::new();
    with_stand_ins(&scratch);
    scratch.sh("/usr/bin/python3 -m venv --without-pip .venv").ok();
    scratch.write_script(".venv/bin/pip", &STAND_IN.replace("$*", "in the venv"));
    scratch.write_script("../home/.nvm/v1/bin/npm", &STAND_IN.replace("$*", "from nvm"));
    let posix = ". .venv/bin/activate; export PATH=~/.nvm/v1/bin:$PATH; hash -r";
    let fish = "source .venv/bin/activate.fish; set -gx PATH ~/.nvm/v1/bin $PATH";
    let expected = "confined in the venv\nconfined from nvm\n";
    for (shell, activate) in [("bash", posix), ("zsh", posix), ("fish", fish)] {
        scratch.write("script", format!("{activate}\npip\nnpm\n"));
        assert_eq!(in_bash(&scratch, &format!("{shell} script")).ok().stdout, expected, "{shell}");

        // After a prompt, other programs find the shims too. fish needs none.
        scratch.write("typed", format!("{activate}\nsh -c 'pip; npm' >found\n"));
        let options = if shell == "fish" { "" } else { "-i" };
        scratch.sh(&format!("setsid -w {shell} {options} <typed")).ok();
        assert_eq!(scratch.read("found"), expected, "{shell}");

        scratch.write("typed", format!("{activate}; env pip >found; exec npm >>found\n"));
        scratch.sh(&format!("setsid -w {shell} {options} <typed")).ok();
        assert_eq!(scratch.read("found"), expected, "{shell}, in one line");
    }
    scratch.sh(&format!("{posix}; pip; npm")).prints("bare in the venv\nbare from nvm");
}

#[test]
fn inside_a_sandbox_a_shim_runs_the_real_program() {
    each_wall(|scratch| {
        with_stand_ins(scratch);
        let shim = scratch.home.join(BIN).join("npm");
        let script = format!(
            "npm a; {0} b; sbx --version >/dev/null; env -u SBX_SHIM {0} c",
            shim.display()
        );
        for way in ["", "--join one"] {
            let ran = in_bash(scratch, &format!("sbx run {way} -c '{script}'")).ok();
            assert_eq!(ran.stdout, "confined a\nconfined b\nconfined c\n", "{ran:?}");
        }
        assert_eq!(in_bash(scratch, "sbx audit tail --json").stdout.lines().count(), 2);
        let words = in_bash(scratch, "npm --help -- '' 'a  b' --color").ok();
        assert_eq!((&*words.stdout, &*words.stderr), ("confined --help --  a  b --color\n", ""));
    });
}

#[test]
fn what_cannot_work_is_not_begun_and_no_fault_runs_a_tool_unconfined() {
    let scratch = Scratch::new();
    with_stand_ins(&scratch);
    let refuses = |line: &str, status| {
        let ran = in_bash(&scratch, line).exits(status).says("SBX_SHIM=0");
        assert_eq!(ran.stdout, "", "{line}");
    };
    for line in ["npm login", "npm publish", "npm install -g a", "pip install a"] {
        refuses(line, 126);
        in_bash(&scratch, &format!("SBX_SHIM=0 {line}")).ok().prints("bare");
    }
    scratch.write("../net.toml", "network.mode = 'host'");
    in_bash(&scratch, "SBX_PROFILE=../net.toml npm").ok().prints("confined");
    for variable in ["SBX_LEVEL=1", "SBX_BACKEND=direct"] {
        assert_eq!(in_bash(&scratch, &format!("{variable} npm")).stdout, "", "{variable}");
    }
    scratch.write("sbx.toml", "levl = 3");
    refuses("npm ci", 125);

    scratch.sh("rm sbx.toml; mv ../bin/sbx ../bin/moved").ok();
    for line in ["npm ci", "env npm ci", "sh -c 'npm ci'"] {
        refuses(line, 125);
    }
    in_bash(&scratch, "SBX_SHIM=0 npm ci").ok().prints("bare ci");
    in_bash(&scratch, "moved shim list").prints("npm fails, since");
    in_bash(&scratch, "moved shim install && npm ci").ok().prints("confined ci");
}

#[test]
fn doctor_says_whether_each_tool_is_covered() {
    let scratch = Scratch::new();
    scratch.write_script("../bin/yarn", STAND_IN);
    scratch.sh("sbx doctor").prints("No shim covers");
    with_stand_ins(&scratch);
    scratch.sh("sbx shim remove yarn").ok();
    in_bash(&scratch, "sbx doctor")
        .prints("npm is covered, in scripts too.")
        .prints("yarn is not covered; run `sbx shim install yarn`");
    scratch.sh("sbx doctor").prints("npm is not covered: PATH has").prints("sbx shim init");
    scratch.sh(&format!("PATH=~/{BIN}:$PATH sbx shim list")).prints("until a virtual environment");
    in_bash(&scratch, "SBX_SHIM=0 sbx shim list").prints("since SBX_SHIM is 0");
    let shadowed = in_bash(&scratch, "PATH=$PWD/../bin:$PATH sbx doctor --json").json();
    let npm = &shadowed["shims"][0];
    assert!(npm["tool"] == "npm" && npm["in_shell"] == true && npm["in_scripts"] == false, "{npm}");
}

#[test]
fn removing_the_shims_leaves_nothing_behind() {
    let scratch = Scratch::new();
    scratch.write_script("../bin/npm", STAND_IN);
    scratch.write("../home/secret", "");
    for (data, prepare) in
        [("", "true"), ("", "mkdir -p ~/.local/share"), ("$HOME/it's a/b", "true")]
    {
        let list = format!("{prepare}; find ~");
        let before = scratch.sh(&list).ok().stdout;
        let script = format!(
            r#"export XDG_DATA_HOME="{data}"; sbx shim install; sbx shim install uv; sbx shim remove pip
            eval "$(sbx shim init bash)"; sbx shim list; sbx shim remove; npm; eval "$(sbx shim init bash)""#
        );
        let ran = scratch.sh(&script).ok().prints("npm is covered").prints("bare");
        assert_eq!((&*ran.stderr, scratch.sh(&list).stdout), ("", before));
    }
    scratch.sh("sbx shim install rm").exits(2).says("invalid value");
    scratch.sh("sbx run -- sbx shim install").exits(2).says("outside it");
}

#[test]
fn husky_below_the_top_gets_its_own_command_and_no_line_about_its_files() {
    let scratch = Scratch::new();
    let package = r#"{"devDependencies": {"husky": "9"},
        "scripts": {"prepare": "cd .. && husky web/.husky"}}"#;
    scratch.write("web/package.json", package);
    let install = "mkdir -p .husky/_; echo : >.husky/_/h; echo : >../.git/hooks/pre-commit";
    let ran = scratch.sh(&format!("git init -q; cd web; sbx run -c '{install}'"));
    let ran = ran.says("cd ../ && web/node_modules/.bin/husky web/.husky");
    assert!(!ran.stderr.contains(".husky/_/h"), "{ran:?}");
}

#[test]
fn the_users_own_debug_trap_stays() {
    let Some(_) = need("zsh") else { return };
    let scratch = Scratch::new();
    with_stand_ins(&scratch);
    scratch.sh("echo \"trap ': mine' DEBUG\" | tee -a ~/.bashrc >>~/.zshrc").ok();
    scratch.write("typed", ":\ntrap >found\n");
    for shell in ["bash", "zsh"] {
        scratch.sh(&format!("setsid -w {shell} -i <typed; cat found")).prints(": mine");
    }
}

#[test]
fn a_shims_lines_name_cures_that_work_without_an_option() {
    let scratch = Scratch::new();
    with_stand_ins(&scratch);
    assert_eq!(in_bash(&scratch, "cd; npm -v").ok().stderr, "");
    in_bash(&scratch, "cd; npm ci").says("no workspace");

    let both = "export SBX_JOIN=n; npm a && pip b";
    in_bash(&scratch, both).says("`sbx allow --host @registries` and `sbx stop n`");
    scratch.sh("sbx allow --host @registries && sbx stop n").ok();
    in_bash(&scratch, both).ok().prints("confined a\nconfined b");
    scratch.sh("sbx stop n").ok();

    scratch.write_script("../bin/npm", "#!/bin/sh\nexec \"$@\"\n");
    in_bash(&scratch, "npm cat ~/secret").says("(for good: sbx allow --read ");
    // The server ends once the line is there.
    let server = "import socket, time\ns = socket.create_server(('', 8123))\n\
        for _ in range(120):\n    if 'listens' not in open('said').read(): time.sleep(0.5)";
    scratch.write("server.py", server);
    in_bash(&scratch, "npm /usr/bin/python3 server.py 2>said; cat said")
        .prints("`sbx allow --publish 8123`");
}

#[test]
fn a_login_is_withheld_only_from_what_may_be_a_public_default_and_a_shim_says_so_once() {
    let scratch = Scratch::new();
    with_stand_ins(&scratch);
    let set = |host: &str| {
        scratch.write("../home/.npmrc", format!("registry=https://{host}\n//{host}/:_authToken=t"));
    };
    scratch.write_script("../bin/yarn", STAND_IN);
    set("127.0.0.1:1");
    scratch.sh("sbx why --allow-host @npm @npm").prints("the group @npm").prints("with your login");
    set("registry.example");
    in_bash(&scratch, "npm a").says("is not used");
    assert_eq!(in_bash(&scratch, "npm a").stderr, "");
}
