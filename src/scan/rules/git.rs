//! Version control.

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
            "git checkout -- * !-p|--patch|--ours|--theirs",
            "git checkout .. .|./*|*/|:/|[*]* !-p|--patch|--ours|--theirs",
            "git checkout * * !-b|-B|-t|-p|--track|--orphan|--patch|--ours|--theirs",
            "git checkout|switch -f|--force|--discard-changes",
            "git checkout|restore --pathspec-from-file !-S|--staged",
            "git restore * !-S|--staged|-p|--patch",
            "git restore -W|--worktree",
            "git rm -f|--force !--cached|-n",
            "git checkout-index -f|--force !--prefix",
            "git worktree remove -f|--force",
            "git submodule deinit -f|--force",
            "hg revert|update|up -C|--clean|--no-backup|--all",
            "svn revert",
        ],
        matches: ["git checkout -- .", "git checkout .", "git restore src/main.rs", "git switch -f main"],
        passes: ["git checkout main", "git checkout -b fix", "git restore --staged src/main.rs"],
    }
    CLEAN = "git-clean", High, needs Nothing {
        reason: "deletes untracked files, which git cannot bring back",
        safer: "list them with `git clean -n`, or keep them with `git stash -u`",
        when: ["git clean -f|--force|-d|-x|-X !-n|-i|--interactive", "hg purge !-p|--print"],
        matches: ["git clean -fdx", "git clean -d --force"],
        passes: ["git clean -nfd", "git clean --dry-run -f"],
    }
    FORCE_PUSH = "git-force-push", High, needs Network {
        reason: "overwrites history that others may have",
        safer: "use `--force-with-lease`, which stops if the remote has moved",
        when: ["git push -f|--force|--mirror !-n", "git push .. +* !-n"],
        matches: ["git push --force", "git push -uf origin main", "git push origin +main"],
        passes: ["git push origin main", "git push --force-with-lease", "git push --follow-tags"],
    }
    DELETE_REMOTE = "git-delete-remote", High, needs Network {
        reason: "deletes branches or tags on a remote",
        safer: "delete it on the hosting site, which can restore it",
        when: ["git push -d|--delete|--prune !-n", "git push .. :?* !-n", "svn delete|rm|del *://*"],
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
        ],
        matches: ["git branch -D topic", "git stash clear", "git update-ref -d refs/heads/topic"],
        passes: ["git branch -d topic", "git stash pop"],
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
        ],
        matches: ["git filter-branch --tree-filter true HEAD", "git reflog expire --expire=now --all", "git gc --prune=now"],
        passes: ["git gc", "git reflog", "git remote prune origin"],
    }
}
