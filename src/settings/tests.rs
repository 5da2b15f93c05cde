use super::Format::{Assignments, Hgrc, Ini, Npmrc, Properties, Toml, Xml, Yaml, Yarnrc};
use super::*;

const CONTEXT: Context = Context {
    named: &["gradle:flavour"],
    has_variable: &|name| name == "API_TOKEN",
    has_own_proxy: false,
    has_groups: false,
    only_switches: false,
};

fn copied(tool: &str, format: Format, text: &str) -> Option<Copied> {
    copy(tools::ALL.iter().find(|one| one.name == tool).unwrap(), format, text, CONTEXT)
}

#[test]
fn logins_are_left_out_and_the_rest_stays() {
    #[rustfmt::skip]
    let cases = [
        ("npm", Npmrc, "ignore-scripts=\"true\"\r\nfund=false ; hunter2\n# hunter2\nhunter2\n", "ignore-scripts=true\nfund=false\n"),
        ("npm", Npmrc, "@turnkey:registry=https://me:hun/ter2@r.test/@a\n", "@turnkey:registry=https://r.test/@a\n"),
        ("npm", Npmrc, "@turnkey:registry=https://hunter2@r.test:8/@a\n", "@turnkey:registry=https://r.test:8/@a\n"),
        ("npm", Npmrc, "//a/:_authToken=${API_TOKEN}\n//b/:_authToken=${OTHER}\n_auth=1\n", "//a/:_authToken=${API_TOKEN}\n"),
        ("npm", Npmrc, "omit[]=dev\nomit[]=peer\nnew-switch=30\nnew-text=hunter2\npin=123456\n", "omit[]=dev\nomit[]=peer\nnew-switch=30\n"),
        ("pip", Ini, "[global]\nproxy = me:hunter2@p:3128\nextra-index-url:\n  https://a:b@one/s\n  https://two/s?k=hunter2\n", "[global]\nextra-index-url = \n    https://one/s\n    https://two/s\n"),
        ("yarn", Yaml, "npmScopes: {token: {npmAuthToken: hunter2, npmRegistryServer: 'https://r'}}", "npmScopes:\n  token:\n    npmRegistryServer: \"https://r\"\n"),
        ("yarn", Yarnrc, "\"//r/:_authToken\" \"hunter2\"\n--install.ignore-scripts true\n", "\"--install.ignore-scripts\" true\n"),
        ("pnpm", Yaml, "a: &a {ignoreScripts: true, x: hunter2}\n<<: *a\nminimumReleaseAge: 100000", "a:\n  ignoreScripts: true\nminimumReleaseAge: 100000\nignoreScripts: true\n"),
        ("conda", Yaml, "channels: [https://c.test/t/hunter2/mine, defaults]", "channels:\n  - \"https://c.test/mine\"\n  - defaults\n"),
        ("cargo", Toml, "patch.crates-io.jsonwebtoken.path = 'x'\nregistry.token = 'hunter2'", "[patch.crates-io.jsonwebtoken]\npath = \"x\"\n"),
        ("go", Assignments, "GOPROXY=https://a:b,c@one,https://d@two|direct\n", "GOPROXY=https://one,https://two|direct\n"),
        ("gradle", Properties, "flavour=mint\nother=hun\\\n  ter2\nstorePassword=1234\nkotlin=2.1.0\n", "flavour=mint\nkotlin=2.1.0\n"),
        ("maven", Xml, "<settings><!-- hunter2 --><servers><server><id>a&amp;</id><username>hunter2</username><password><![CDATA[hunter2]]></password></server></servers></settings>", "<settings><servers><server><id>a&amp;</id>\n</server>\n</servers>\n</settings>\n"),
        ("hg", Hgrc, "[auth]\nx.password = hunter2\n[ui]\nusername = A <a@b>\n", "[ui]\nusername = A <a@b>\n"),
    ];
    for (tool, format, text, expected) in cases {
        assert_eq!(copied(tool, format, text).unwrap().text, expected, "{text}");
    }
}

#[test]
fn a_broken_file_gives_no_copy() {
    for (format, text) in
        [(Toml, "a = "), (Yaml, "a: ["), (Yaml, "text"), (Xml, "<a>"), (Ini, "[a")]
    {
        assert!(copied("pnpm", format, text).is_none(), "{text}");
    }
}

#[test]
fn what_stands_for_an_unreadable_file_is_a_safety_setting() {
    for tool in tools::ALL {
        for file in tool.files {
            let context = Context { only_switches: true, ..CONTEXT };
            let copied = copy(tool, file.format, file.scripts_off, context);
            assert!(file.scripts_off.is_empty() || copied.unwrap().left_out.is_empty(), "{file:?}");
        }
    }
}

#[test]
fn ordinary_aliases_are_harmless_and_those_with_room_for_a_login_are_not() {
    for alias in [
        "log --graph --pretty=format:'%Cred%h%Creset -%C(yellow)%d%Creset %s' --abbrev-commit",
        "commit --amend --no-edit",
        "-c color.ui=always status -sb",
        "config --get-regexp ^alias",
        "!f() { git log -1 --format=\"%an; %s\"; }; f",
        "!git branch --merged | grep -v '\\*' | xargs -n 1 git branch -d",
        "!git push -u origin \"$(git rev-parse --abbrev-ref HEAD)\"",
        "!f() { b=$(git branch --show-current); git rebase -i ${1:-main} && echo done $b; }; f",
        "!sh -c 'git fetch $1 && git checkout FETCH_HEAD' -",
        "!\"git-crypt\" clean",
        "!git-lfs smudge -- %f",
        "!gitleaks git --pre-commit --staged -v",
        "!/usr/bin/python3 -m nbstripout",
        "!~/bin/tool \"$LOCAL\" \"$REMOTE\" >/dev/null 2>&1",
    ] {
        assert!(command::is_harmless_alias("git", alias), "{alias}");
    }
    for alias in [
        "!sshpass -p hunter2 git push",
        "!mysql -phunter2",
        "!X=hunter2 tool",
        "!echo hunter2 | tool --stdin",
        "!git log \"$(tool hunter2)\"",
        "!git log `tool hunter2`",
        "!git log # hunter2",
        "!echo hunter2 | git credential-tool",
        "!for x in hunter2; do tool $x; done",
        "!tool <<< hunter2",
        "!openssl enc -aes-256-cbc -k hunter2",
        "!git ls-files | xargs tool hunter2",
        "-c http.extraHeader=X:hunter2 fetch",
        "config github.x hunter2",
        "push https://hunter2@example.org/r",
        "rebase -x 'tool hunter2'",
        "send-email --smtp-pass hunter2",
        "submodule foreach tool hunter2",
    ] {
        assert!(!command::is_harmless_alias("git", alias), "{alias}");
    }
}

#[test]
fn a_variable_keeps_its_index_and_loses_its_login() {
    let carried = variables::carried;
    for name in
        ["PIP_INDEX_URL", "npm_config_@token:registry", "GOPROXY", "CARGO_REGISTRIES_A_INDEX"]
    {
        assert_eq!(
            carried(name, "https://me:hunter2@r/s").as_deref(),
            Some("https://r/s"),
            "{name}"
        );
    }
    assert_eq!(carried("npm_config_ignore_scripts", "true").as_deref(), Some("true"));
    for name in ["UV_INDEX_A_PASSWORD", "npm_config__authToken", "CARGO_REGISTRY_TOKEN", "OTHER"] {
        assert_eq!(carried(name, "hunter2"), None, "{name}");
    }
}
