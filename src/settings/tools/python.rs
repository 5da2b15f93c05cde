//! pip, uv, Poetry and conda.

use super::{MovedBy, Tool, USUAL, file};
use crate::settings::Format::{Ini, Toml, Yaml};
use crate::settings::Rule::{Address, Authority, FreeText, Login, Plain, Proxy, User};

/// A package with no wheel runs its own code to be built.
const ONLY_WHEELS: &str = "[global]\nonly-binary = :all:\n";

/// A key starts with its section, which is `global` or a subcommand. A variable has none.
pub const PIP: Tool = Tool {
    name: "pip",
    programs: &["pip", "pip3"],
    files: &[
        file(".config/pip/pip.conf", Ini)
            .moved_by(MovedBy::File("PIP_CONFIG_FILE"))
            .scripts_off(ONLY_WHEELS),
        file(".pip/pip.conf", Ini).scripts_off(ONLY_WHEELS),
    ],
    variable_prefix: Some("PIP_"),
    downloads: true,
    safety: "*no-index *only-binary *require-hashes *require-virtualenv *uploaded-prior-to",
    rows: &[
        (Login, "*client-cert *password"),
        (Proxy, "proxy *.proxy"),
        (Address, "*index-url *.index *find-links"),
        (Authority, "cert *.cert"),
        (FreeText, "*config-settings *global-option"),
        (
            Plain,
            "*-binary *-dir *.abi *constraint *.editable *.exclude *exists-action *.format *.implementation \
             *keyring-provider *.log *.platform *.prefix *progress-bar *.python *python-version *.requirement \
             *.root *root-user-action *.src *.target *timeout *trusted-host *upgrade-strategy \
             *uploaded-prior-to *use-deprecated *use-feature *all-releases *only-final",
        ),
    ],
};

/// Most keys may also stand in the table `pip`.
pub const UV: Tool = Tool {
    name: "uv",
    programs: &["uv", "uvx"],
    files: &[file(".config/uv/uv.toml", Toml)
        .moved_by(MovedBy::File("UV_CONFIG_FILE"))
        .scripts_off("no-build = true\n")],
    variable_prefix: Some("UV_"),
    downloads: true,
    safety: "*no-build *no-build-package *only-binary *exclude-newer* *require-hashes",
    rows: &[
        (Plain, "*exclude-newer*"),
        (Login, "*password *token"),
        (Proxy, "http-proxy https-proxy"),
        (
            Address,
            "index default-index index.url *index-url *find-links *publish-url check-url *-mirror \
             python-downloads-json-url",
        ),
        (FreeText, "*config-settings* *extra-build-variables.*"),
        (
            Plain,
            "*-binary *-dependencies *-dependencies.* *-package *-strategy *.annotation-style add-bounds \
             *allow-insecure-host cache-dir cache-keys* dependency-metadata.* index.authenticate \
             index.cache-control.* index.format index.name *keyring-provider *link-mode no-proxy \
             pip.extra pip.prefix pip.python* pip.target *prerelease preview-features python-downloads \
             python-preference required-version *resolution *torch-backend *trusted-host trusted-publishing",
        ),
    ],
};

pub const POETRY: Tool = Tool {
    name: "poetry",
    programs: &["poetry"],
    files: &[file(".config/pypoetry/config.toml", Toml)
        .moved_by(MovedBy::Folder("POETRY_CONFIG_DIR"))
        .scripts_off("[installer]\nonly-binary = \":all:\"\n")],
    downloads: true,
    safety: "installer.only-binary solver.min-release-age*",
    rows: &[
        (Login, "http-basic.* pypi-token.* certificates.*.client-cert"),
        (Address, "repositories.*.url"),
        (Authority, "certificates.*.cert"),
        (FreeText, "installer.build-config-settings.*"),
        (Plain, "*-dir installer.*-binary solver.* virtualenvs.path virtualenvs.prompt"),
    ],
    ..USUAL
};

pub const CONDA: Tool = Tool {
    name: "conda",
    programs: &["conda", "mamba", "micromamba"],
    files: &[
        file(".condarc", Yaml),
        file(".config/conda/.condarc", Yaml),
        file(".config/conda/condarc", Yaml),
        file(".conda/.condarc", Yaml),
        file(".conda/condarc", Yaml).moved_by(MovedBy::File("CONDARC")),
        file(".mambarc", Yaml).moved_by(MovedBy::File("MAMBARC")),
    ],
    variable_prefix: Some("CONDA_"),
    downloads: true,
    rows: &[
        (Login, "client_ssl_cert* channel_settings.password channel_settings.token"),
        (User, "channel_settings.user*"),
        (Proxy, "proxy_servers.*"),
        (
            Address,
            "*channels custom_channels.* custom_multichannels.* mirrored_channels.* channel_alias \
             migrated_channel_aliases migrated_custom_channels.* channel_settings.channel",
        ),
        (Authority, "ssl_verify"),
        (
            Plain,
            "*_dirs *_packages *_timeout_secs bld_path channel_priority conda_build.* croot \
             default_activation_env default_python env_prompt exclude_newer* experimental path_conflict \
             repodata_fns root_prefix safety_checks sat_solver solver subdir subdirs track_features",
        ),
    ],
    ..USUAL
};
