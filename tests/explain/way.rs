//! The ways in which a command can run under `--explain`.

use serde_json::Value;

use crate::common::{Finish, Ran, Scratch, each_user};

pub struct Way<'a> {
    pub scratch: &'a Scratch,
    pub is_landlock: bool,
    pub is_joined: bool,
}

/// Runs `test` on both backends, plain and joined, as each user.
pub fn each_way(test: impl Fn(&Way)) {
    for (is_landlock, is_joined) in [(false, false), (false, true), (true, false), (true, true)] {
        eprintln!("landlock: {is_landlock}, joined: {is_joined}");
        each_user(|scratch| test(&Way { scratch, is_landlock, is_joined }));
    }
}

impl Way<'_> {
    pub fn backend(&self) -> &'static str {
        if self.is_landlock { "--backend=landlock" } else { "--backend=bwrap" }
    }

    /// `sbx run` with these arguments, in a sandbox that nothing has used before.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        let mut run = self.scratch.sbx(["run", "-y", self.backend()]);
        let ran = run.args(self.is_joined.then_some("--join=way")).args(arguments).ran();
        if self.is_joined {
            self.scratch.sbx(["stop", "--all"]).ran().ok();
        }
        ran
    }

    pub fn denials(&self, flags: &[&str], script: &str) -> Vec<Value> {
        let report = self.run(&[&["--json", "--explain"], flags, &["-c", script]].concat()).json();
        report["denials"].as_array().unwrap_or_else(|| panic!("{report}")).clone()
    }

    /// The script fails with one denial, and passes with the flag that the denial names.
    #[track_caller]
    pub fn cured(&self, flags: &[&str], script: &str, access: &str) -> Value {
        let found = self.denials(flags, &format!("{{ {script}; }} 2>/dev/null"));
        let [denied] = &found[..] else { panic!("{script}: {found:#?}") };
        assert_eq!(denied["access"], access, "{script}: {denied}");
        let allow = denied["allow"].as_array().unwrap().iter();
        let allow: Vec<_> = allow.map(|word| word.as_str().unwrap()).collect();
        let run = |more: &[&str]| self.run(&[flags, more, &["-c", script]].concat());
        assert_ne!(run(&[]).code, Some(0), "{script}");
        run(&allow).ok();
        denied.clone()
    }
}
