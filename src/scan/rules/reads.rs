//! Calls that only read, and so are SAFE.

use super::pattern::Pattern;

pub static READS: &[Pattern] = &[
    Pattern::new(
        "git status|blame|ls-files|ls-tree|rev-parse|rev-list|describe|cat-file|merge-base",
    ),
    Pattern::new("git show-ref|for-each-ref|name-rev|count-objects|check-ignore|version"),
    Pattern::new("git log|diff|show|shortlog|grep !--output|--ext-diff|-O|--open-files-in-pager"),
    Pattern::new(
        "git branch|tag|remote|reflog $ !--unset-upstream|--set-upstream-to|--edit-description",
    ),
    Pattern::new("git stash|worktree|remote|reflog|submodule list|show|get-url|status"),
    Pattern::new("git config --get|--get-all|--get-regexp|--list|-l"),
    Pattern::new("date !-s|--set !~[0-9]*"),
    Pattern::new("hostname|history $ !-F|-a|-c|-d|-w|-b|--file|--boot"),
    Pattern::new("mount $ !-a|-L|-U|--source|--target"),
    Pattern::new("tree !-o"),
    Pattern::new("yq !-i|--inplace|--in-place|-s|--split-exp"),
    Pattern::new("ss !-K|--kill|-D|--diag"),
    Pattern::new("systemctl status|show|cat|is-*|list-*"),
    Pattern::new("docker ps|images|logs|inspect|info|version|top|stats|history"),
    Pattern::new("docker container|image|volume|network|compose ls|ps|logs|inspect"),
    Pattern::new("kubectl get|describe|logs|top|explain|version|api-resources"),
    Pattern::new("helm list|ls|status|history|version"),
    Pattern::new("gh pr|issue|run|release|repo list|view|status|diff|checks"),
    Pattern::new("aws * ls|list-*|describe-*"),
    Pattern::new("npm ls|list"),
    Pattern::new("pip list|show|freeze"),
];
