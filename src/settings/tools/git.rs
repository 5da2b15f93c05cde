//! git. The planner finds its files, since it has to follow their includes.

use super::Tool;
use crate::settings::Rule::{Alias, Authority, Check, Command, Login, Plain, Proxy, Unusable};
use crate::settings::rules::Rows;

pub const GIT: Tool = Tool {
    name: "git",
    programs: &["git"],
    files: &[],
    variable_prefix: None,
    downloads: false,
    // Who commits, what is committed, what checks it on the way, and where it goes.
    safety: "user.name user.email user.useconfigonly author.* committer.* init.defaultbranch core.autocrlf \
        core.eol core.hookspath core.attributesfile pull.rebase safe.* filter.* hook.* merge.*.driver url.* protocol.*allow \
        *.fsckobjects http.*sslcainfo http.*sslcapath",
    rows: ROWS,
};

const ROWS: Rows = &[
    (Alias, "alias.*"),
    (Check, "filter.*.clean filter.*.smudge filter.*.process hook.*.command merge.*.driver"),
    (
        Login,
        "credential.* http.*extraheader http.*cookiefile http.*sslcert http.*sslkey sendemail.* imap.* \
         core.askpass",
    ),
    // The keys that git would sign with are out of reach, and so is the daemon that watches files.
    (
        Unusable,
        "*.gpgsign tag.forcesignannotated gpg.* user.signingkey core.fsmonitor core.sshcommand",
    ),
    (Proxy, "http.proxy http.*.proxy"),
    (Authority, "http.*sslcainfo http.*sslcapath"),
    (
        Command,
        "core.editor core.pager sequence.editor pager.* interactive.difffilter diff.external diff.*.command \
         diff.*.textconv difftool.*.cmd mergetool.*.cmd tar.*.command trailer.*.cmd \
         trailer.*.command delta.pager",
    ),
    (
        Plain,
        "user.name user.email author.* committer.* add.* advice.* am.* apply.* attr.tree blame.* branch.* \
         checkout.* clone.* color.* column.* commit.cleanup commit.template completion.* core.abbrev \
         core.attributesfile core.autocrlf core.bigfilethreshold core.checkstat core.comment* core.eol \
         core.excludesfile core.fsync* core.hookspath core.logallrefupdates core.*limit core.packedgit* \
         core.safecrlf core.sharedrepository core.untrackedcache core.whitespace delta.* diff.algorithm \
         diff.*.algorithm diff.colormoved* diff.dirstat diff.*funcname diff.guitool diff.ignoresubmodules \
         diff.orderfile diff.*prefix diff.renames diff.submodule diff.tool diff.*wordregex \
         diff.wserrorhighlight difftool.*.path fetch.fsck.* fetch.negotiationalgorithm fetch.output \
         fetch.recursesubmodules format.* fsck.* gc.*expire* gc.*threshold grep.* help.autocorrect help.format \
         hook.*.event http.*postbuffer http.*version i18n.* index.* init.* lfs.fetch* log.* mailinfo.* mailmap.* \
         merge.conflictstyle merge.directoryrenames merge.ff merge.guitool merge.*.name merge.*.recursive \
         merge.suppressdest merge.tool mergetool.*.layout mergetool.*.path notes.* pack.* pretty.* \
         protocol.*allow pull.* push.default push.recursesubmodules rebase.* remote.pushdefault remote.*.tagopt \
         safe.* status.* submodule.* tag.sort tar.umask trailer.* transfer.credentialsinurl transfer.hiderefs \
         url.*.insteadof url.*.pushinsteadof versionsort.*",
    ),
];
