//! What sbx reads out of a command's memory and its files in /proc, and what its shell sends.

use std::ffi::{OsStr, OsString};
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::parts;
use crate::policy::Agent;
use crate::sandbox::monitor::own_descriptor_in;
use crate::sandbox::monitor::programs::{self, Lineage};
use crate::sandbox::monitor::sockets::address::Address;
use crate::sandbox::supervisor::Typed;
use crate::sandbox::tree::{Process, parse_stat};

/// A socket's address, a process's name or a shell's message. Or else a program's path, its
/// arguments, its variables and a file in its folder.
pub fn process(input: &[u8]) {
    address(input);
    shell_message(input);
    let process = named(input);
    let [path, command_line, environment, file] = parts(input);
    let path = Path::new(OsStr::from_bytes(path));
    if let Some((descriptor, rest)) = own_descriptor_in(path) {
        assert!(rest.is_relative() && (descriptor >= 0 || descriptor == libc::AT_FDCWD));
    }
    let words = programs::arguments_in(command_line, path);
    let joined = words.join("\0".as_ref());
    assert!(command_line.strip_suffix(b"\0").unwrap_or(command_line).ends_with(joined.as_bytes()));
    programs::calls_a_build_backend(&words);
    programs::python_package(&|_| Some(String::from_utf8_lossy(file).into()));
    install_script(environment);
    agents_commands(process, path, &words);
}

/// What is judged lies where the kernel would read it.
fn address(bytes: &[u8]) {
    match Address::parse(bytes) {
        Address::Internet(address) => {
            assert_eq!(bytes[2..4], address.port().to_be_bytes());
            match address.ip() {
                IpAddr::V4(ip) => assert_eq!(bytes[4..8], ip.octets()),
                IpAddr::V6(ip) => assert_eq!(bytes[8..24], ip.octets()),
            }
        }
        Address::Path(path) => {
            let name = bytes[2..].split(|byte| *byte == 0).next().filter(|it| !it.is_empty());
            assert_eq!(Some(path.as_os_str().as_bytes()), name);
        }
        Address::Abstract(name) => assert_eq!(bytes[2..], [&[0], &name[..]].concat()),
        Address::Other => {}
    }
}

/// No bytes before a message hide it.
fn shell_message(input: &[u8]) {
    Typed::last_in(input);
    let typed = Typed::last_in(&[input, b"\0start\0/work\0make\0"].concat());
    assert!(matches!(typed, Some(Typed::Starts { cwd, text }) if cwd == "/work" && text == "make"));
}

/// No name that a process gives itself changes its parent, its start or its use of time and memory.
fn named(name: &[u8]) -> Process {
    let fields = b") S 7 1 1 0 -1 0 0 0 0 0 1 2 3 4 20 0 1 0 99 0 5\n";
    let process = parse_stat(8, &[b"8 (", name, fields].concat()).expect("a process");
    let Process { parent, ticks, start, resident_pages, is_zombie, .. } = process;
    assert_eq!((parent, ticks, start, resident_pages, is_zombie), (7, 10, 99, 5, false));
    process
}

/// No other variable hides an install script.
fn install_script(environment: &[u8]) {
    programs::in_environment(environment);
    let npms = b"npm_lifecycle_event=postinstall\0npm_package_name=left\0";
    let scripts = programs::in_environment(&[npms, environment].concat());
    assert!(scripts.iter().any(|it| it.package == "left" && it.script == "postinstall"));
}

/// Any text that an agent gives a shell is recorded, and comes out of Claude's wrapper as it went in.
fn agents_commands(process: Process, program: &Path, words: &[OsString]) {
    let recorded = |agent, program: &Path, words: Vec<OsString>| {
        let mut lineage = Lineage::new(agent);
        // With a role of its own, no ancestor of the process is looked for.
        lineage.begin_with(process);
        lineage.command_of(process, program, words).map(|command| command.words)
    };
    let by_shell = |agent, text: &str| {
        recorded(agent, "/bin/sh".as_ref(), ["sh", "-c", text].map(OsString::from).into())
    };
    let text = words.last().map(|word| word.to_string_lossy()).unwrap_or_default();
    for agent in Agent::ALL {
        recorded(agent, program, words.to_vec());
        let is_launcher = agent == Agent::Codex && text.starts_with("__CODEX_SNAPSHOT_");
        assert_eq!(by_shell(agent, &text).is_none(), is_launcher);
    }
    let quoted = shlex::try_quote(&text).expect("an argument has no NUL");
    let wrapped = format!("true && eval {quoted} < /dev/null && pwd -P >| /tmp/a-cwd");
    assert_eq!(by_shell(Agent::Claude, &wrapped), Some(vec![OsString::from(&*text)]));
}
