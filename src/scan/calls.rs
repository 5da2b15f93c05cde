//! The calls in a command's own text, for those who explain a run or sort what it left.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::options::Options;
use super::rules::git;
use super::text::base_name;

/// Stands in a word for what the scanner cannot know, and for bytes that are not UTF-8.
pub const UNKNOWN: char = char::REPLACEMENT_CHARACTER;

/// A program or a builtin that the command may run on this machine.
///
/// A wrapper such as `env` or `sh -c` is one call, and each call that it makes is another. Calls in
/// a script file are left out, unless to run that file is all that the command does. Words are
/// expanded as a shell would, except for globs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramCall {
    /// As it is named, with any folder.
    pub program: String,
    pub args: Vec<String>,
    /// The folder that it runs in, after any `cd`.
    pub cwd: String,
    /// Whether it is part of a job that `&` starts.
    pub is_background: bool,
}

impl ProgramCall {
    /// The program without its folder.
    pub fn name(&self) -> &str {
        base_name(&self.program)
    }

    /// The program and then its arguments.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.program).chain(&self.args).map(String::as_str)
    }

    /// The absolute path that `word` names, if all of it is known.
    pub fn path_of(&self, word: &str) -> Option<PathBuf> {
        let path: PathBuf = Path::new(&self.cwd).join(word).components().collect();
        path.to_str().is_some_and(|text| !text.contains(UNKNOWN)).then_some(path)
    }

    /// The folder that it works in, after git's `-C`. `None` if that is not known, or not just one.
    pub fn folder(&self) -> Option<PathBuf> {
        let mut folder = PathBuf::from(&self.cwd);
        if self.name() == "git" {
            let global = Options::leading(&self.args, &git::GIT);
            if global.has("--git-dir --work-tree") || self.git_subcommand() == Some("worktree") {
                return None;
            }
            folder.extend(global.values("-C"));
        }
        self.path_of(folder.to_str()?)
    }

    /// For a call of git, the word after git's own options.
    pub fn git_subcommand(&self) -> Option<&str> {
        if self.name() != "git" {
            return None;
        }
        Options::leading(&self.args, &git::GIT).rest.first().map(String::as_str)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::host::{Dirs, Place};
    use crate::policy::Policy;
    use crate::scan::{Subject, unjudged};

    fn calls_in(text: &str) -> Vec<ProgramCall> {
        let dirs = Dirs { home: Some("/h".into()), ..Dirs::default() };
        let place = Place {
            workspace: Some("/h/app".into()),
            cwd: "/h/app".into(),
            dirs,
            onto: None,
            caller: Default::default(),
        };
        unjudged(&Subject::Shell(text.into()), &Policy::default(), &place).calls
    }

    #[test]
    fn calls_are_those_that_a_shell_would_make() {
        for (text, expected) in [
            ("echo \"a; b\" # c\nls ~ '~'", "echo|a; b / ls|/h|~"),
            ("d=~/x; if [ -d $d ]; then rm -r \"$d\" >log; fi", "[|-d|/h/x|] / rm|-r|/h/x"),
            ("env A=1 sh -c 'ls ..'", "env|A=1|sh|-c|ls .. / sh|-c|ls .. / ls|.."),
            ("ssh far ls; cat $(pwd -L)/$X", "ssh|far|ls / pwd|-L / cat|/h/app/\u{fffd}"),
        ] {
            let calls = calls_in(text);
            let shown = calls.iter().map(|call| call.words().collect::<Vec<_>>().join("|"));
            assert_eq!(shown.collect::<Vec<_>>().join(" / "), expected, "{text}");
        }
    }

    #[test]
    fn a_call_knows_its_folder_and_its_job() {
        let calls = calls_in("(cd sub && git -C x push) & ls; cd $X; ls");
        let [_, git, ls, _, lost] = &calls[..] else { panic!("{calls:?}") };
        assert_eq!(git.git_subcommand(), Some("push"));
        assert_eq!(git.path_of("a"), Some("/h/app/sub/a".into()));
        assert_eq!(ls.path_of("."), Some("/h/app".into()));
        assert_eq!(lost.path_of("a"), None);
        assert_eq!(lost.path_of("/a"), Some("/a".into()));
        assert!(git.is_background && !ls.is_background);
    }
}
