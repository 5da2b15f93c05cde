//! The tools that fetch no packages.

use super::{MovedBy, Tool, USUAL, file};
use crate::settings::Format::{Assignments, Hgrc, Toml};
use crate::settings::Rule::{
    Address, Alias, Authority, Check, Command, FreeText, Login, Plain, Proxy, Unusable,
};

pub const CCACHE: Tool = Tool {
    name: "ccache",
    programs: &["ccache"],
    files: &[file(".config/ccache/ccache.conf", Assignments)],
    rows: &[
        // Their attributes hold tokens.
        (Login, "remote_storage secondary_storage"),
        (Command, "prefix_command* compiler_check"),
        (
            Plain,
            "*_dir *_file compiler* extra_files_to_hash ignore_* max_* namespace path sloppiness umask",
        ),
    ],
    ..USUAL
};

pub const MERCURIAL: Tool = Tool {
    name: "hg",
    programs: &["hg"],
    files: &[file(".hgrc", Hgrc), file(".config/hg/hgrc", Hgrc)],
    rows: &[
        (Alias, "alias.*"),
        (Check, "hooks.* encode.* decode.*"),
        (Login, "auth.* smtp.* http_proxy.user http_proxy.passwd"),
        (Proxy, "http_proxy.*"),
        (Address, "paths.* schemes.*"),
        (Authority, "web.cacerts"),
        (Command, "ui.editor ui.ssh pager.pager extdiff.* merge-tools.*.args"),
        (
            Plain,
            "color.* command-templates.* commands.* committemplate.* diff.* extensions.* hostfingerprints.* \
             hostsecurity.* merge-patterns.* merge-tools.* phases.* revsetalias.* templatealias.* templates.* \
             trusted.* ui.color ui.ignore* ui.interface ui.logtemplate ui.merge* ui.paginate ui.style ui.username",
        ),
    ],
    ..USUAL
};

pub const JJ: Tool = Tool {
    name: "jj",
    programs: &["jj"],
    files: &[
        file(".jjconfig.toml", Toml),
        file(".config/jj/config.toml", Toml).moved_by(MovedBy::File("JJ_CONFIG")),
    ],
    rows: &[
        (Alias, "aliases.* ui.default-command"),
        (Unusable, "signing.* git.sign-on-push"),
        (
            Command,
            "ui.editor ui.pager ui.diff-editor ui.diff-formatter ui.merge-editor fix.tools.*.command \
             merge-tools.*-args",
        ),
        (
            Plain,
            "--when.* --scope.--when.* --scope.user.* colors.* diff.* fix.tools.*.patterns git.fetch \
             git.private-commits git.push merge-tools.*.program remotes.* revset-aliases.* revsets.* snapshot.* \
             template-aliases.* templates.* ui.color ui.conflict-marker-style ui.graph.* ui.paginate user.*",
        ),
    ],
    ..USUAL
};

pub const MISE: Tool = Tool {
    name: "mise",
    programs: &["mise"],
    files: &[file(".config/mise/config.toml", Toml)],
    rows: &[
        (FreeText, "env.* vars.* tools.*.install_env.* tasks.*.env.*"),
        (Login, "settings.*token settings.*key tools.*.token tools.*.api_key"),
        (Command, "tasks.*.run hooks.* tools.*.postinstall"),
        (Address, "plugins.* settings.*url tools.*url"),
        (
            Plain,
            "alias.* tool_alias.* min_version tools.* tasks.*.description tasks.*.depends settings.*_paths \
             settings.*_tools settings.disable_* settings.install_before settings.minimum_release_age \
             settings.status.*",
        ),
    ],
    ..USUAL
};

/// No key of these two holds a login or a command.
pub const RUFF: Tool = Tool {
    name: "ruff",
    programs: &["ruff"],
    files: &[file(".config/ruff/ruff.toml", Toml)],
    rows: &[(Plain, "*")],
    ..USUAL
};

pub const RUSTFMT: Tool = Tool {
    name: "rustfmt",
    programs: &["rustfmt"],
    files: &[file(".config/rustfmt/rustfmt.toml", Toml)],
    ..RUFF
};
