//! Version control.

use crate::scan::usage::{Usage, bundled, getopt};

rules! {
    RESET_HARD = "git-reset-hard", High, needs Nothing {
        reason: "discards uncommitted changes",
        safer: "run `git stash` first, or use `git reset --keep`",
        when: ["git reset --hard|--merge", "git read-tree --reset -u"],
        matches: ["git reset --hard", "git -C app reset HEAD~1 --hard"],
        passes: ["git reset --soft HEAD~1", "git commit -m 'explain git reset --hard'"],
    }
    DISCARD = "git-discard", High, needs Nothing {
        reason: "overwrites changes in the work tree",
        safer: "run `git stash`, which keeps them",
        when: [
            "git checkout -- !-p|--ours|--theirs",
            "git checkout .. .|./*|*/|:/|[*]* !-p|--patch|--ours|--theirs",
            "git checkout * * !-b|-B|-t|-p|--track|--orphan|--patch|--ours|--theirs",
            "git checkout|switch -f|--discard-changes",
            "git checkout|restore --pathspec-from-file !-S|--staged",
            "git restore * !-S|--staged|-p|--patch",
            "git restore -W|--worktree",
            "git rm -f|--force !--cached|-n",
            "git checkout-index -f|--force !--prefix",
            "git worktree remove -f|--force",
            "git submodule deinit -f|--force",
            "hg revert -C|--all",
            "hg update|up|checkout|co -C",
            "svn revert",
            "fossil revert",
            "bzr|brz revert --no-backup",
            "p4 revert !-n",
            "darcs revert|obliterate",
        ],
        matches: [
            "git checkout -- .",
            "git checkout .",
            "git restore src/main.rs",
            "git switch -f main",
            "git checkout main -- a.txt",
            "git switch --discard-changes main",
            "git restore --source HEAD~1 -SW a",
            "hg update -C",
        ],
        passes: [
            "git checkout main",
            "git checkout -b fix",
            "git restore --staged src/main.rs",
            "git switch -cfeature",
            "git checkout --conflict merge main",
            "git checkout -bfix main",
            "git checkout main --",
            "hg revert --all -n",
        ],
    }
    CLEAN = "git-clean", High, needs Nothing {
        reason: "deletes untracked files, which git cannot bring back",
        safer: "list them with `git clean -n`, or keep them with `git stash -u`",
        when: [
            "git clean -f|--force|-d|-x|-X !-n|-i|--interactive",
            "hg purge|clean !-p|--print",
            "svn cleanup --remove-unversioned|--remove-ignored",
            "p4 clean",
            "fossil clean !-n",
            "bzr|brz clean-tree",
        ],
        matches: ["git clean -fdx", "git clean -d --force", "git clean -f -e -n", "git clean -fn --no-dry-run"],
        passes: ["git clean -nfd", "git clean --dry-run -f", "git clean -efoo -n"],
    }
    FORCE_PUSH = "git-force-push", High, needs Network {
        reason: "overwrites history that others may have",
        safer: "use `--force-with-lease`, which stops if the remote has moved",
        when: ["git push -f|--force|--mirror !-n", "git push .. +* !-n", "hg push -f|--force"],
        matches: [
            "git push --force",
            "git push -uf origin main",
            "git push origin +main",
            "git push -o --dry-run -f",
        ],
        passes: [
            "git push origin main",
            "git push --force-with-lease",
            "git push --follow-tags",
            "git push -ofast origin main",
        ],
    }
    DELETE_REMOTE = "git-delete-remote", High, needs Network {
        reason: "deletes branches or tags on a remote",
        safer: "delete it on the hosting site, which can restore it",
        when: [
            "git push -d|--delete|--prune !-n",
            "git push .. :?* !-n",
            "svn delete|rm|del *://*",
            "git delete-branch|delete-tag",
            "git annex drop|dropunused|move --force",
        ],
        matches: ["git push origin --delete old", "git push origin :old"],
        passes: ["git push origin HEAD:main"],
    }
    DROP_WORK = "git-drop-work", High, needs Nothing {
        reason: "drops a branch or stash that may hold the only copy of some work",
        safer: "use `git branch -d`, which refuses an unmerged branch, or `git stash pop`",
        when: [
            "git branch -D",
            "git branch -f|--force",
            "git stash drop|clear",
            "git update-ref -d",
            "hg strip",
            "git lfs prune -f|--force",
            "p4 obliterate -y",
            "jj op|operation abandon",
            "hg rollback",
            "hg shelve --delete|--cleanup",
            "dolt reset --hard",
        ],
        matches: [
            "git branch -D topic",
            "git stash clear",
            "git update-ref -d refs/heads/topic",
            "git branch --delete --force topic",
        ],
        passes: ["git branch -d topic", "git stash pop", "git branch -uorigin/fix", "git stash -m drop"],
    }
    REWRITE = "git-rewrite-history", High, needs Nothing {
        reason: "rewrites the whole history, or erases the means to recover it",
        safer: "do it in a fresh clone",
        when: [
            "git filter-branch|filter-repo !--analyze",
            "git-filter-repo|bfg !--analyze",
            "git reflog expire|delete|drop !-n",
            "git gc --prune=now|--prune=all",
            "git prune !-n",
            "git lfs migrate import|export",
            "git obliterate",
            "git annex forget|uninit",
        ],
        matches: ["git filter-branch --tree-filter true HEAD", "git reflog expire --expire=now --all", "git gc --prune=now"],
        passes: ["git gc", "git reflog", "git remote prune origin"],
    }
}

pub const GIT: Usage = bundled(
    "git",
    "-C= -c= --git-dir= --work-tree= --namespace= --config-env= --attr-source= --exec-path=? \
        -p|--paginate -P|--no-pager --bare --no-replace-objects --no-optional-locks \
        --literal-pathspecs -v|--version",
)
.before();

pub static USAGES: &[Usage] = &[
    GIT,
    getopt("git", "-h|--help"),
    getopt(
        "git reset",
        "--hard --merge --keep --soft --mixed -q|--quiet -p|--patch -N|--intent-to-add \
        --pathspec-from-file=",
    ),
    getopt("git read-tree", "--reset -u -m -i -n|--dry-run --prefix= --index-output="),
    getopt(
        "git checkout",
        "-b= -B= -l -f|--force -m|--merge --conflict= -d|--detach -t|--track=? --orphan= \
        -2|--ours -3|--theirs -p|--patch -q|--quiet --guess --no-guess --no-track --progress \
        --overlay --no-overlay --recurse-submodules=? --ignore-other-worktrees \
        --pathspec-from-file=",
    ),
    getopt(
        "git switch",
        "-c|--create= -C|--force-create= -f|--force --discard-changes -m|--merge --conflict= \
        -d|--detach -t|--track=? --orphan= -q|--quiet",
    ),
    getopt(
        "git restore",
        "-s|--source= -S|--staged -W|--worktree -p|--patch -m|--merge --conflict= -q|--quiet \
        -2|--ours -3|--theirs --pathspec-from-file=",
    ),
    getopt("git rm", "-f|--force -n|--dry-run --cached -r -q|--quiet --pathspec-from-file="),
    getopt(
        "git checkout-index",
        "-f|--force -a|--all -n|--no-create -u|--index -q|--quiet --prefix= --stage=",
    ),
    getopt("git worktree|submodule", "-f|--force"),
    getopt(
        "git clean",
        "-f|--force -d -x -X -n|--dry-run -i|--interactive -q|--quiet -e|--exclude=",
    ),
    getopt(
        "git push",
        "-f|--force --force-with-lease=? --force-if-includes --mirror -d|--delete --prune \
        -n|--dry-run -u|--set-upstream -o|--push-option= --repo= --receive-pack|--exec= \
        --recurse-submodules= --all --tags --follow-tags -q|--quiet -v|--verbose",
    ),
    getopt(
        "git branch",
        "-d|--delete -D -f|--force -m|--move -M -c|--copy -C -u|--set-upstream-to= \
        --unset-upstream --edit-description -t|--track=? -a|--all -r|--remotes -l|--list \
        -v|--verbose --sort= --format= --points-at=",
    ),
    getopt("git stash", "-m|--message= -q|--quiet"),
    getopt("git update-ref", "-d -m= --no-deref --stdin"),
    getopt("git reflog|prune", "-n|--dry-run --expire= --expire-unreachable="),
    getopt("git gc", "--prune=? --aggressive --auto -q|--quiet"),
    getopt(
        "git rebase",
        "-x|--exec= --onto= -s|--strategy= -X|--strategy-option= -C= -S|--gpg-sign=? \
        -r|--rebase-merges=?",
    ),
    getopt(
        "git config",
        "--global --system --local -f|--file= -l|--list --get --get-all --get-regexp",
    ),
    getopt(
        "git grep",
        "-O|--open-files-in-pager=? -e= -f= -A|--after-context= -B|--before-context= \
        -C|--context= -m|--max-count=",
    ),
    getopt("git difftool", "-x|--extcmd= -t|--tool="),
    bundled("git lfs", "-f|--force -d|--dry-run"),
    getopt(
        "hg",
        "-R|--repository= --cwd= --config= -h|--help --version -y|--noninteractive -q|--quiet \
        -v|--verbose",
    ),
    getopt(
        "hg revert",
        "-a|--all -C|--no-backup -n|--dry-run -r|--rev= -d|--date= -I|--include= -X|--exclude=",
    ),
    getopt("hg update|up|checkout|co", "-C|--clean -c|--check -r|--rev= -d|--date= -t|--tool="),
    getopt("hg push", "-f|--force -r|--rev= -b|--branch= -B|--bookmark="),
    getopt("hg shelve", "-d|--delete --cleanup -m|--message= -n|--name="),
    bundled("fossil clean", "-n|--dry-run"),
    getopt("hg purge|clean", "-p|--print -0|--print0 -I|--include= -X|--exclude="),
    bundled("svn", "-m|--message= -F|--file= --username= --password= -h|--help"),
    bundled("p4", "-c= -p= -u= -P= -d= -H=").before(),
    bundled("p4 obliterate", "-y"),
    bundled("p4 clean|revert", "-n|--dry-run"),
    bundled("jj", "-R|--repository= --at-operation= -h|--help -V|--version"),
];
