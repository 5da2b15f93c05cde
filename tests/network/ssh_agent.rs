//! `--ssh-agent`, with a real agent, sshd and git.

use std::process::{Child, Stdio};

use crate::common::{Finish, IN_CONTAINER, Ran, Scratch, landlock_abi, need, wait_until};
use crate::sandboxed;
use crate::sshd::Remote;

/// An agent of the test's own. It holds `~/.ssh/main` and `~/.ssh/spare`.
struct Agent<'a> {
    scratch: &'a Scratch,
    process: Child,
}

impl<'a> Agent<'a> {
    fn start(scratch: &'a Scratch) -> Option<Self> {
        let mut command = scratch.command(need("ssh-agent")?);
        let process = command.args(["-Da", "../agent"]).stdout(Stdio::null()).spawn().unwrap();
        let agent = Self { scratch, process };
        wait_until("the agent listens", || scratch.root.join("agent").exists());
        let keys = "mkdir ~/.ssh; for key in main spare; do
            ssh-keygen -qt ed25519 -N '' -C $key -f ~/.ssh/$key; SSH_AUTH_SOCK=../agent ssh-add ~/.ssh/$key; done
            git config --global user.name a; git config --global user.email a@a.invalid; git init -q";
        scratch.sh(keys).ok();
        Some(agent)
    }

    fn run(&self, options: &str, script: &str) -> Ran {
        sandboxed(self.scratch, options, script)
            .env("SSH_AUTH_SOCK", self.scratch.root.join("agent"))
            .ran()
    }
}

impl Drop for Agent<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn it_signs_commits_and_nothing_else() {
    let scratch = Scratch::new();
    let Some(agent) = Agent::start(&scratch) else { return };
    let settings = "git config --global gpg.format ssh; git config --global commit.gpgsign true
        git config --global user.signingkey ~/.ssh/main.pub; echo a $(cat ~/.ssh/main.pub) >../signers";
    scratch.sh(settings).ok();
    let commit = "git commit -q --allow-empty -m signed";
    agent.run("--ssh-agent", &format!("{commit} && ! test -e ~/.ssh/main")).ok();
    scratch.sh("git -c gpg.ssh.allowedSignersFile=../signers verify-commit HEAD").ok();
    scratch.sbx(["audit", "tail", "--json"]).ran().prints(r#""signatures":1"#);
    let on_hosts_network = agent.run("--ssh-agent --net", commit);
    if IN_CONTAINER && landlock_abi() < 9 {
        on_hosts_network.exits(126).says("the ssh agent and no other socket");
    } else {
        assert_eq!(on_hosts_network.ok().stderr, "");
    }

    let sign_a_file = "echo text | ssh-keygen -Y sign -n file -f ~/.ssh/main.pub";
    assert_ne!(
        agent.run("--ssh-agent", sign_a_file).says("neither a login nor git's").code,
        Some(0)
    );
    agent.run("--ssh-agent", "ssh-add -D; ssh-add -l").prints(" main ").prints(" spare ");
    let listed = agent.run("--ssh-agent=~/.ssh/spare", &format!("ssh-add -l; {commit}")).exits(128);
    assert!(listed.stdout.contains(" spare ") && !listed.stdout.contains(" main "), "{listed:?}");
    let fingerprint = listed.stdout.split(' ').nth(1).unwrap();
    assert_eq!(
        agent.run(&format!("--ssh-agent={fingerprint}"), "ssh-add -l").stdout,
        listed.stdout
    );

    agent.run("--ssh-agent --backend direct", "true").exits(126).says("the ssh agent");
    sandboxed(&scratch, "--ssh-agent", "true").ran().exits(125).says("SSH_AUTH_SOCK is not set");
}

#[test]
fn git_pushes_to_an_allowed_host_whose_key_is_known() {
    let Some(remote) = Remote::start() else { return };
    let (near, far, port) = (&remote.near, &remote.far, remote.port);
    let Some(agent) = Agent::start(near) else { return };
    far.write("../authorized_keys", near.read("../home/.ssh/main.pub"));
    far.sh("git init -q --bare ~/repository").ok();
    let config = format!(
        "Host work\n HostName git.localhost\n User far\n Port {port}\n IdentityFile ~/.ssh/main\n\
         Host private\n HostName private.invalid\n"
    );
    near.write("../home/.ssh/config", config);
    let (key, other_key) = (far.read("../key.pub"), near.read("../key.pub"));
    near.write(
        "../home/.ssh/known_hosts",
        format!("[git.localhost]:{port} {key}private.invalid {other_key}"),
    );
    near.sh(
        "rm ../bin/ssh; ssh-keygen -Hf ~/.ssh/known_hosts; git commit -q --allow-empty -m first",
    )
    .ok();

    let allowed = format!("--allow-host git.localhost:{port} --allow-host localhost:{port}");
    let push = "git push -q work:repository HEAD:refs/heads/pushed";
    let ran = agent.run(&format!("--ssh-agent {allowed}"), &format!("{push} && cat ~/.ssh/*")).ok();
    far.sh("git -C ~/repository rev-parse --verify pushed").ok();
    for hidden in ["private", ".ssh/main", "PRIVATE KEY", other_key.split(' ').nth(1).unwrap()] {
        assert!(!ran.stdout.contains(hidden), "{ran:?}");
    }
    agent.run(&format!("--ssh-agent=~/.ssh/spare {allowed}"), push).exits(128);

    // The server is within reach, but its key is known only under a name that is not allowed.
    let login = "ssh -F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -p 2222 far@localhost true";
    let connected = format!("--ssh-agent --connect 2222:{port}");
    agent.run(&format!("{connected} {allowed}"), login).ok();
    agent.run(&connected, login).exits(255).says("for no allowed host");
    near.sbx(["audit", "tail", "--json"]).ran().prints(r#""signatures_refused":1"#);
    assert_eq!(remote.logins(), 2);
}

/// The server takes both of the agent's keys, and a login prints which one it came with.
fn tells_keys_apart(remote: &Remote) {
    let line = |key: &str| {
        format!("command=\"echo as-{key}\" {}", remote.near.read(format!("../home/.ssh/{key}.pub")))
    };
    remote.far.write("../authorized_keys", line("main") + &line("spare"));
    remote.near.sh("rm ../bin/ssh").ok();
}

#[test]
fn ssh_reads_its_config_inside_as_it_does_outside() {
    let Some(remote) = Remote::start() else { return };
    let (near, port) = (&remote.near, remote.port);
    let Some(agent) = Agent::start(near) else { return };
    tells_keys_apart(&remote);
    let (ssh, key) = (near.home.join(".ssh"), remote.far.read("../key.pub"));
    let folder = ssh.display();
    let config = format!(
        "Include {folder}/*.d/*.conf\n\
         Host only\n HostName git.localhost\n IdentityFile ~/.ssh/spare\n IdentitiesOnly yes\n\
         Host box-*\n HostName %h.localhost\n IdentityFile %d/.ssh/spare\n\
         Match originalhost matched exec true\n HostName git.localhost\n\
         Host private\n HostName private.invalid\n\
         Host *\n User far\n Port {port}\n"
    );
    near.write(ssh.join("config"), config);
    let included = format!(
        "Host aliased\n HostName other.localhost\n HostKeyAlias pinned\n UserKnownHostsFile {folder}/pins\n"
    );
    near.write(ssh.join("work.d/a.conf"), included);
    near.write(ssh.join("pins"), format!("pinned {key}"));
    let known = format!("[git.localhost]:{port},[box-1.localhost]:{port} {key}");
    near.write(ssh.join("known_hosts"), known);
    near.sh("rm ~/.ssh/spare.pub").ok();

    let exact = ["git", "other", "box-1"].map(|it| format!("--allow-host {it}.localhost:{port} "));
    let wildcard = format!("--allow-host *.localhost:{port}");
    for allowed in [exact.concat(), wildcard.clone(), format!("{wildcard} --join one")] {
        let options = format!("--ssh-agent --allow-host localhost:{port} {allowed}");
        for (name, key) in [
            ("only", "spare"),
            ("box-1", "spare"),
            ("aliased", "main"),
            ("matched", "main"),
            ("git.localhost", "main"),
        ] {
            let login = format!("$(git config core.sshCommand) {name} true");
            assert_eq!(agent.run(&options, &login).ok().stdout, format!("as-{key}\n"), "{name}");
        }
        let seen = agent.run(&options, "cat /run/sbx/ssh/* ~/.ssh/*").ok().stdout;
        assert!(!seen.to_lowercase().contains("private") && !seen.contains("exec"), "{seen}");
    }
}

#[test]
fn a_config_that_a_command_could_have_written_runs_nothing() {
    let scratch = Scratch::new();
    let Some(agent) = Agent::start(&scratch) else { return };
    let mark = scratch.root.join("ran");
    let text = format!("Match exec \"touch {}\"\n", mark.display());
    let options = "--ssh-agent --allow-host git.localhost";
    let include = |file: &str| {
        let file = scratch.write(file, &text);
        scratch.write("../home/.ssh/config", format!("Include {}\n", file.display()));
    };
    include("in-the-workspace");
    agent.run(options, "true").exits(125).says("this sandbox can write");
    assert!(!mark.exists());
    include("../outside");
    agent.run(options, "true").ok();
    assert!(mark.exists());
}
