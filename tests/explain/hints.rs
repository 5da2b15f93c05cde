//! The hints that need no tracing, against the messages of real tools, in a pipe and on a terminal.

use crate::common::{Scratch, need};

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(scratch.home.join("lib/x.h"), "");
    scratch.write(scratch.home.join("lib/x.json"), "{}");
    scratch.write_script(scratch.home.join("lib/tool"), "#!/bin/sh\n");
    scratch.write("uses.c", "#include <x.h>\nint main(void) {}");
    scratch.write("plain.c", "int main(void) {}");
    scratch.write("broken.c", "int main(void) {");
    scratch.write("Makefile", "include $(HOME)/lib/x.h\nall:");
    scratch.write("read.js", "require(process.env.HOME + '/lib/x.json')");
    scratch.write("package.json", r#"{"scripts": {"test": "exit 1"}}"#);
    scratch
}

#[test]
fn the_flag_in_a_real_tools_hint_cures_it() {
    for (command, shows_on_a_terminal) in [
        ("cc -I$HOME/lib uses.c", true),
        ("cc plain.c -o $HOME/lib/plain", true),
        ("tar cf $HOME/lib/a.tar plain.c", true),
        ("cp plain.c $HOME/lib/", true),
        ("make", false),
        ("node read.js", false),
    ] {
        let program = command.split(' ').next().unwrap();
        let Some(_) = need(program).and(need("script")) else { continue };
        let scratch = project();
        let stderr = scratch.sh(&format!("sbx run -- {command}")).stderr;
        let (_, cure) = stderr.trim_end().split_once("allow it with ").expect(&stderr);
        if shows_on_a_terminal {
            crate::on_terminal(&scratch, &format!("sbx run -- {command}"), "").prints(cure);
        }
        scratch.sh(&format!("sbx run {cure} -- {command}")).ok();
    }
}

#[test]
fn a_program_that_a_script_misses_is_pointed_out() {
    let scratch = project();
    scratch.write("p.toml", "[filesystem]\ntoolchains = false");
    scratch.write("job", "name=tool; $name || exit 1");
    let run = |flags| scratch.sh(&format!("PATH=$PATH:~/lib sbx run -y -p p.toml {flags} sh job"));
    run("").exits(1).says("/lib/tool is hidden");
    run("--read ~/lib/tool").ok();
}

#[test]
fn a_real_tool_that_fails_for_its_own_reasons_gets_no_hint() {
    for command in ["cc -I$HOME/lib broken.c", "npm test", "make missing -f /dev/null"] {
        let Some(_) = need(command.split(' ').next().unwrap()) else { continue };
        let ran = project().sh(&format!("sbx run -- {command}"));
        assert!(ran.code != Some(0) && !ran.stderr.contains("sbx:"), "{ran:?}");
    }
}
