//! The copies of the user's settings: what they keep, what they lack, and what is said about it.

use crate::common::{Finish, Scratch, each_user, need};

/// Prints each file in the home folder that holds the password.
const SEARCH: &str = "grep -RIls hunter2 ~/ --exclude-dir=state; true";

fn each_sandbox(test: impl Fn(&Scratch, &str)) {
    for backend in ["bwrap", "landlock"] {
        each_user(|scratch| test(scratch, backend));
    }
}

fn put(scratch: &Scratch, path: &str, text: &str) {
    scratch.write(scratch.home.join(path), text);
}

fn repository(settings: &str) -> Scratch {
    let scratch = Scratch::new();
    put(&scratch, ".gitconfig", &format!("[user]\nname = A\nemail = a@example.org\n{settings}"));
    scratch.sh("git init -q").ok();
    scratch
}

#[test]
fn no_login_is_readable_and_why_names_what_is_left_out() {
    each_sandbox(|scratch, backend| {
        for (path, text) in [
            (".npmrc", "//r.test/:_authToken=hunter2\nodd=hunter2\nfund=false ; hunter2\n"),
            (".config/pip/pip.conf", "[global]\nproxy = me:hunter2@p.test:3128\n"),
            (".yarnrc.yml", "npmScopes: { a: { npmAuthToken: hunter2 } }\n"),
            (".condarc", "channels: [https://c.test/t/hunter2/a]\n"),
            (".gradle/gradle.properties", "nexus=hunter2\n"),
            (".gitconfig", "[alias]\nr = !sshpass -p hunter2 git push\n"),
        ] {
            put(scratch, path, text);
        }
        assert_eq!(scratch.sh(SEARCH).stdout.lines().count(), 6);
        for flags in ["", "--net", "-p strict"] {
            let ran = scratch.sh(&format!("sbx run -y --backend {backend} {flags} -c '{SEARCH}'"));
            assert_eq!(ran.ok().stdout, "");
        }
        let why = scratch.sh("sbx why ~/.npmrc").ok();
        assert!(!why.stdout.contains("hunter2") && !why.stdout.contains("fund"), "{why:?}");
        why.prints("left out: //r.test/:_authToken: it holds a login").prints("\"npm:odd\"");
    });
}

#[test]
fn scripts_stay_off_however_that_is_written() {
    let Some(_) = need("npm") else { return };
    let scratch = Scratch::new();
    let get = "sbx run -p strict npm config get ignore-scripts";
    assert_eq!(scratch.sh(get).ok().stdout, "false\n");
    assert_eq!(scratch.sh(&format!("npm_config_ignore_scripts=true {get}")).stdout, "true\n");
    for text in
        ["\u{feff}ignore-scripts=\"true\"\r\n", "ignore-scripts = true ; why", "ignore-scripts"]
    {
        put(&scratch, ".npmrc", text);
        assert_eq!(scratch.sh(get).ok().stdout, "true\n", "{text}");
    }
    put(&scratch, ".npmrc", &"#".repeat(2 << 20));
    assert_eq!(scratch.sh(get).says("install scripts are off").stdout, "true\n");
}

#[test]
fn a_file_with_wrong_syntax_is_named_and_not_quoted() {
    let scratch = Scratch::new();
    put(&scratch, ".config/pnpm/config.yaml", "a: [hunter2");
    let ran = scratch.sh("sbx run cat ~/.config/pnpm/config.yaml").ok().says("its syntax is wrong");
    assert!(ran.stdout == "ignoreScripts: true\n" && !ran.stderr.contains("hunter2"), "{ran:?}");
}

#[test]
fn a_variable_that_moves_a_file_leads_to_its_copy() {
    each_sandbox(|scratch, backend| {
        for folder in [scratch.home.join("elsewhere"), scratch.root.join("elsewhere")] {
            scratch.write(folder.join("gradle.properties"), "org.gradle.caching=true\na=hunter2\n");
            let script = "cat $GRADLE_USER_HOME/gradle.properties";
            let mut run = scratch.sbx(["run", "--backend", backend, "-c", script]);
            let ran = run.env("GRADLE_USER_HOME", folder).ran().ok();
            assert_eq!(ran.stdout, "org.gradle.caching=true\n");
        }
    });
}

#[test]
fn only_the_personal_file_can_ask_for_free_text() {
    let scratch = Scratch::new();
    put(&scratch, ".gradle/gradle.properties", "flavour=mint\nother=hunter2\n");
    let show = "sbx run -y cat ~/.gradle/gradle.properties";
    let asks = "[filesystem]\ncopy_settings = ['gradle:flavour']\n";
    assert_eq!(scratch.sh(show).ok().stdout, "");
    put(&scratch, ".config/sbx/personal.toml", asks);
    assert_eq!(scratch.sh(show).ok().stdout, "flavour=mint\n");
    scratch.write("sbx.toml", asks);
    scratch.sh(show).exits(125).says("belongs in personal.toml");
}

#[test]
fn a_login_in_a_toolchains_own_folder_stays_outside() {
    each_sandbox(|scratch, backend| {
        let npmrc = "ignore-scripts=true\n//r.test/:_authToken=hunter2\n";
        let maven = "<settings><offline>true</offline><servers><server>\
                     <password>hunter2</password></server></servers></settings>";
        let files = [
            (".asdf/installs/nodejs/20/etc/npmrc", npmrc),
            (".nvm/versions/node/v20/etc/npmrc", npmrc),
            (".sdkman/candidates/maven/3/conf/settings.xml", maven),
        ];
        for (path, text) in files {
            put(scratch, path, text);
        }
        put(scratch, ".sdkman/candidates/maven/3/conf/logging/a", "neighbour\n");
        let mut path = String::new();
        for folder in
            [".asdf/shims", ".nvm/versions/node/v20/bin", ".sdkman/candidates/maven/3/bin"]
        {
            scratch.write_script(scratch.home.join(folder).join("tool"), "#!/bin/sh\n");
            path += &format!("~/{folder}:");
        }
        for profile in ["default", "strict"] {
            let run = |script: &str| {
                scratch.sh(&format!(
                    "PATH={path}$PATH sbx run -y -p {profile} --backend {backend} -c '{script}'"
                ))
            };
            assert_eq!(run(SEARCH).ok().stdout, "");
            assert_eq!(
                run("cat ~/.asdf/installs/nodejs/20/etc/npmrc | grep -c hunter2").stdout,
                "0\n"
            );
            run("cat ~/.sdkman/candidates/maven/3/conf/logging/a").ok().prints("neighbour");
            if backend == "bwrap" {
                for (file, _) in files {
                    run(&format!("cat ~/{file}")).ok().prints("true");
                }
            }
        }
        for (file, text) in files {
            assert_eq!(scratch.read(scratch.home.join(file)), text);
        }
    });
}

#[test]
fn a_filter_that_is_left_out_fails_and_its_cure_works() {
    let Some(_) = need("git") else { return };
    let scratch = repository(
        "[filter \"up\"]\nclean = X=hunter2 tr a-z A-Z\n[filter \"plain\"]\nclean = tr a-z A-Z\n",
    );
    scratch.write(".gitattributes", "a filter=up\nb filter=plain\n");
    scratch.sh("echo text | tee a b").ok();
    for flags in ["", "-p agent", "--backend landlock"] {
        scratch
            .sh(&format!("sbx run {flags} git add a"))
            .exits(128)
            .says("\"git:filter.up.clean\"");
        let add = format!("rm -f .git/index; sbx run {flags} -c 'git add b && git show :b'");
        assert_eq!(scratch.sh(&add).ok().stdout, "TEXT\n");
    }
    put(
        &scratch,
        ".config/sbx/personal.toml",
        "filesystem.copy_settings = ['git:filter.up.clean']",
    );
    assert_eq!(scratch.sh("sbx run -c 'git add a && git show :a'").ok().stdout, "TEXT\n");
}

#[test]
fn a_filter_whose_program_is_hidden_fails() {
    let Some(_) = need("git") else { return };
    let scratch = repository("[filter \"up\"]\nclean = ~/private/up\n");
    scratch.write_script(scratch.home.join("private/up"), "#!/bin/sh\ntr a-z A-Z\n");
    scratch.write(".gitattributes", "a filter=up\n");
    scratch.write("a", "text\n");
    scratch.sh("sbx run git add a").exits(128).says("private/up");
    let add = "sbx run -y --read ~/private -c 'git add a && rm a && git checkout -q a && cat a'";
    assert_eq!(scratch.sh(add).ok().stdout, "TEXT\n");
}

#[test]
fn a_hook_that_is_left_out_refuses_and_its_cure_works() {
    let Some(_) = need("git") else { return };
    let scratch = repository("[core]\nhooksPath = ~/hooks\n");
    scratch.write_script(scratch.home.join("hooks/pre-commit"), "#!/bin/sh\necho checked\n");
    let commit = "git commit -q --allow-empty -m x";
    for flags in ["", "--backend landlock", "--home mine"] {
        scratch.sh(&format!("sbx run -p agent {flags} {commit}")).exits(1).says("--read");
    }
    scratch.sh(&format!("sbx run -p agent --read ~/hooks {commit}")).ok().says("checked");
}

#[test]
fn git_works_when_half_of_a_pair_of_variables_looks_secret() {
    let Some(_) = need("git") else { return };
    let pairs = "GIT_CONFIG_COUNT=3 GIT_CONFIG_KEY_0=url.https://me:hunter2@a.test/.insteadOf \
        GIT_CONFIG_VALUE_0=a: GIT_CONFIG_KEY_1=http.extraHeader GIT_CONFIG_VALUE_1='X: hunter2' \
        GIT_CONFIG_KEY_2=user.name GIT_CONFIG_VALUE_2=B";
    let ran = repository("").sh(&format!("{pairs} sbx run -c 'git config user.name && env'")).ok();
    assert!(ran.stdout.starts_with("B\n") && !ran.stdout.contains("hunter2"), "{ran:?}");
}

#[test]
fn a_dropped_address_is_named_once_if_the_project_mentions_it() {
    let run = "DATABASE_URL=postgres://me:hunter2@db/app sbx run true";
    let scratch = Scratch::new();
    assert_eq!(scratch.sh(run).ok().stderr, "");
    let scratch = Scratch::new();
    scratch.write("app/settings.py", "url = os.environ.get('DATABASE_URL', 'sqlite://')\n");
    assert!(!scratch.sh(run).ok().says("-e DATABASE_URL").stderr.contains("hunter2"));
    assert_eq!(scratch.sh(run).ok().stderr, "");
}

#[test]
fn an_authority_that_a_setting_names_is_shown_with_a_network() {
    let Some(_) = need("git") else { return };
    let scratch = repository("[http \"https://a.test\"]\nsslCAInfo = ~/certs/git.pem\n");
    put(&scratch, ".config/pip/pip.conf", "[global]\ncert = ~/certs/pip.pem\n");
    put(&scratch, "certs/git.pem", "one\n");
    put(&scratch, "certs/pip.pem", "two\n");
    let show =
        "-c 'cat $(git config --get-urlmatch http.sslCAInfo https://a.test) ~/certs/pip.pem'";
    for flags in ["--net", "-p agent --allow-host a.test"] {
        assert_eq!(scratch.sh(&format!("sbx run -y {flags} {show}")).ok().stdout, "one\ntwo\n");
    }
    put(&scratch, "certs/pip.pem", "-----BEGIN PRIVATE KEY-----\n");
    scratch.sh(&format!("sbx run -y --net {show}")).exits(1).says("holds a private key");
}

#[test]
fn settings_that_a_command_can_write_get_nothing_shown() {
    let scratch = Scratch::new();
    put(&scratch, "notes", "private\n");
    let show = |file: &str| {
        scratch.write(file, "cafile=~/notes\n");
        let file = scratch.work.join(file);
        let mut run = scratch.sbx(["run", "-y", "--net", "-c", "cat ~/notes"]);
        run.env("NPM_CONFIG_USERCONFIG", file).ran()
    };
    show("../home/npmrc").ok().prints("private");
    show("npmrc").exits(1);
}

#[test]
fn a_merge_driver_that_is_left_out_fails_the_merge() {
    let scratch = repository("[merge \"j\"]\ndriver = \"sh -c 'exit 0' hunter2\"\n");
    let branches = "echo '*.j merge=j' > .gitattributes; seq 9 > a.j; git add .; git commit -qm a
        git switch -qc other; sed -i s/1/x/ a.j; git commit -qam b
        git switch -q -; sed -i s/9/y/ a.j; git commit -qam c";
    scratch.sh(branches).ok();
    scratch.sh("sbx run -- git merge --no-edit other").exits(1).says("copy_settings");
    scratch.sh("git merge --abort; git merge --no-edit other").ok();
}

#[test]
fn a_mirror_and_what_keeps_a_name_private_hold_under_strict_and_lose_only_their_logins() {
    let scratch =
        repository("[url \"https://me:hunter2@mirror.test/\"]\ninsteadOf = https://public.test/\n");
    let npmrc = "@a:registry=https://r.test/t/team/npm/\n@b:registry=https://npm.fury.io/hunter2/acme/\n\
                 @c:registry=https://me:hunter2/@z.test/npm\n";
    put(&scratch, ".npmrc", npmrc);
    let show = "git ls-remote --get-url https://public.test/a; env; cat ~/.npmrc; git config -l";
    let variables = "GOPRIVATE=corp.test PIP_NO_INDEX=1 PIP_PROXY=me:hunter2@p.test:3128";
    for profile in ["default", "strict"] {
        let ran =
            scratch.sh(&format!("{variables} sbx run -y -p {profile} --net -c '{show}'")).ok();
        assert!(!ran.stdout.contains("hunter2"), "{ran:?}");
        let ran =
            ran.prints("https://mirror.test/a").prints("r.test/t/team/npm/").prints("z.test/npm");
        ran.prints("GOPRIVATE=corp.test").prints("PIP_NO_INDEX=1");
    }
}

#[test]
fn ordinary_commands_are_copied_and_those_with_room_for_a_login_are_not() {
    let ordinary = [
        "lg -10",
        "lg main",
        "verify-commit HEAD",
        "!find . -name '*.orig'",
        "!gzip -9n",
        "!python3 -m json.tool",
        "push -o ci.skip",
    ];
    let secret =
        ["!pdftotext -upw hunter2", "push -o ci.variable=A=hunter2", "!find . -exec x hunter2 +"];
    let lines =
        ordinary.iter().chain(&secret).enumerate().map(|(n, text)| format!("a{n} = {text}\n"));
    let scratch = repository(&format!("[alias]\n{}", lines.collect::<String>()));
    put(&scratch, ".cargo/config.toml", "[target.x]\nrunner = 'check hunter2'\n");
    let ran = scratch.sh("sbx run -c 'git config -l; cat ~/.cargo/config.toml'").ok();
    assert!(!ran.stdout.contains("hunter2"), "{ran:?}");
    ordinary.into_iter().fold(ran, |ran, text| ran.prints(text)).prints("cargo:target.x.runner");
}
