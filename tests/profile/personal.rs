//! What is the user's own: `personal.toml`, a profile with a built-in's name, and `~/` in a flag.

use crate::common::{Finish, Scratch, each_user, need};

fn write_personal(scratch: &Scratch, text: &str) {
    scratch.write(scratch.home.join(".config/sbx/personal.toml"), text);
}

#[test]
fn it_lies_over_the_default_and_under_the_workspaces_profile() {
    each_user(|scratch| {
        scratch.write(scratch.home.join("data/set"), "rows");
        let cat = |options: &str| scratch.sh(&format!("sbx run {options} -- cat ~/data/set"));
        write_personal(scratch, "");
        cat("").exits(1);
        write_personal(scratch, "\u{feff}filesystem.read = '~/data'\r\nlimits.timeout = '10m'\r\n");
        cat("").ok().prints("rows");
        cat("-p default").exits(1);
        scratch.sh("sbx profile show").ok().prints("name = \"default\"").prints("personal.toml:1");

        for text in ["limits.timeout = 60", "extends = 'agent'"] {
            scratch.write("sbx.toml", text);
            cat("").ok().prints("rows");
            cat("-p sbx.toml").exits(1);
            assert_ne!(scratch.sh("sbx profile show --json").json()["limits"]["timeout"], "10m");
        }
        scratch.write("sbx.toml", "limits.timeout = '20m'");
        cat("").exits(125).says("limits.timeout: 20m");
        scratch.sh("sbx profile trust").ok();
        write_personal(scratch, "filesystem.read = '~/data'\nlimits.timeout = '5m'");
        cat("").ok();
    });
}

#[test]
fn it_may_not_loosen_every_checkout() {
    let scratch = Scratch::new();
    for (text, fault) in [
        ("level = 2", "set level"),
        ("routing.safe = 'direct'", "set routing.safe"),
        ("network.mode = 'host'", "set network.mode"),
        ("commands.allow = []", "set commands.allow"),
        ("extends = 'tiered'", "extend a profile"),
        ("filesystem.read = 'data'", "name the relative path"),
        ("filesystem.write = '$PWD/.git'", "name the relative path"),
        ("filesystem.sockets = { source = '../s', target = '/s' }", "name the relative path"),
        ("workspaces = '.'", "name the relative path"),
    ] {
        write_personal(&scratch, text);
        let fault = format!("personal.toml cannot {fault}");
        scratch.sh("sbx run -- true").exits(125).says(&fault);
        scratch.sh("sbx profile validate ~/.config/sbx/personal.toml").exits(1).prints(&fault);
    }
    scratch.sh("sbx run -p default -- true").ok();
    write_personal(&scratch, "filesystem.hide = '.env'");
    scratch.write("sbx.toml", "workspaces = '/'");
    scratch.sh("sbx run -- true").exits(125).says("belongs in personal.toml");
}

#[test]
fn its_secrets_reach_only_the_workspaces_that_it_lists() {
    let scratch = Scratch::new();
    let listed = scratch.mkdir(scratch.home.join("mine"));
    write_personal(&scratch, "workspaces = '~/mine'\nenv = { pass = 'API_TOKEN', set.B = 'b' }");
    let echo = |folder| {
        let mut command = scratch.sbx(["run", "-c", "echo [$API_TOKEN$B]"]);
        command.current_dir(folder).env("API_TOKEN", "t").ran().ok().stdout
    };
    assert_eq!(echo(&listed), "[tb]\n");
    assert_eq!(echo(&scratch.work), "[b]\n");
}

#[test]
fn a_users_profile_outranks_a_built_in_that_came_later() {
    let scratch = Scratch::new();
    scratch.sh("sbx profile show go").ok().prints("level = 3");
    for name in ["go", "rust"] {
        scratch.write(scratch.home.join(format!(".config/sbx/profiles/{name}.toml")), "level = 2");
    }
    scratch.sh("sbx profile show go").ok().prints("level = 2");
    scratch.sh("sbx profile show rust").ok().prints("level = 3");
    assert_eq!(scratch.sh("sbx profile list | grep -c '^go '").stdout, "1\n");
}

#[test]
fn a_quoted_tilde_in_a_flag_is_the_home_folder() {
    let scratch = Scratch::new();
    scratch.write(scratch.home.join("d/key"), "secret");
    scratch.sh("sbx run --read '~/d' -- cat ~/d/key").ok().prints("secret");
    assert_eq!(scratch.sh("sbx run --read '~/d' --hide '~/d/key' -- cat ~/d/key").stdout, "");
    scratch.sh("sbx run --write '~/d' -- touch ~/d/new && test -e ~/d/new").ok();
}

#[test]
fn a_variable_in_a_value_that_is_set_gets_a_lint() {
    let scratch = Scratch::new();
    for (set, is_linted) in [
        ("PATH = '/opt/bin:$PATH'", true),
        ("PYTHONPATH = '${PYTHONPATH}:src'", true),
        ("DATA = '~/data'", true),
        ("RUSTFLAGS = '-Wl,-rpath,$ORIGIN'", false),
        ("PS1 = '$PWD '", false),
        ("A = '$PATHS costs $5'", false),
    ] {
        scratch.write("p.toml", format!("[env.set]\n{set}"));
        let printed = scratch.sh("sbx profile validate p.toml").ok().stdout;
        assert_eq!(printed.contains("unexpanded-variable"), is_linted, "{set}");
    }
}

#[test]
fn a_go_project_gets_the_go_profile_and_its_hosts_proposed() {
    let Some(_) = need("go") else { return };
    let scratch = Scratch::new();
    let settings =
        "GOPROXY='https://a.example,https://u:pw@b.example:81|direct' GOSUMDB=c.example+key";
    let init = scratch.sh(&format!("touch go.mod && {settings} sbx profile init")).ok();
    init.prints("extends go").prints("@go");
    let why = scratch.sh(&format!("{settings} sbx why --allow-host @go @go")).ok();
    why.prints("a.example:443, b.example:81 with your login, c.example:443");
    scratch.write("both.toml", "extends = ['agent', 'go']");
    let flags = |name| scratch.sh(&format!("GOFLAGS=-v sbx run -p {name} -- go env GOFLAGS")).ok();
    assert_eq!([flags("both.toml").stdout, flags("agent").stdout], ["-v\n", "\n"]);
}
