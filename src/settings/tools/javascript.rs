//! npm, pnpm, Yarn and bun.

use super::{MovedBy, NPM_GLOBAL, Tool, file};
use crate::settings::Format::{Npmrc, Toml, Yaml, Yarnrc};
use crate::settings::Rule::{Address, Authority, Command, Login, Options, Plain, Proxy, User};
use crate::settings::rules::Rows;

const NO_SCRIPTS: &str = "ignore-scripts=true\n";

const NPM_SAFETY: &str = "ignore-scripts ignore-dep-scripts ignore-pnpmfile allow-* strict-* before \
    min-release-age* minimum-release-age* trust-policy* *-built-dependencies";

/// pnpm and Yarn 1 read `.npmrc` too, so their keys are here.
const NPM_ROWS: Rows = &[
    (
        Login,
        "_auth _auth.* _authToken _password otp key *:_auth *:_authToken *:_password *:key *:keyfile \
         *:certfile *:cert *tokenHelper *._authToken",
    ),
    (User, "username *:username"),
    (Proxy, "proxy https-proxy http-proxy"),
    (
        Address,
        "registry *:registry registries.* named-registries.* disturl *-mirror *-mirror:* node-download-mirrors.* \
         *-binary-site *-binary-host *-download-host",
    ),
    (Authority, "cafile *:cafile"),
    (Command, "editor browser shell script-shell viewer git node-gyp"),
    (Options, "node-options"),
    (
        Plain,
        "access allow-* also audit audit-level auth-type before ca *:ca cache cache-* cidr cpu depth diff-* \
         email *:email engine-strict fetch-* fund globalconfig heading ignore-scripts include init-* init.* \
         install-strategy libc local-address location lockfile-version loglevel logs-* maxsockets message \
         min-release-age* noproxy offline omit only os pack-destination package-lock prefer-* prefix preid \
         replace-registry-host save save-* sbom-* scope searchopts strict-* tag tag-version-prefix umask \
         user-agent python msvs-version \
         *-built-dependencies *-dir *hoist-pattern catalog-mode global-pnpmfile link-workspace-packages \
         minimum-release-age* modules-cache-max-age dlx-cache-max-age node-linker node-version \
         package-import-method publish-branch reporter resolution-mode supported-architectures.* \
         trust-policy* update-config.* use-node-version verify-deps-before-run \
         cache-folder global-folder lastUpdateCheck network-timeout version-* yarn-offline-mirror yarn-path",
    ),
];

pub const NPM: Tool = Tool {
    name: "npm",
    programs: &["npm", "npx", "pnpm", "yarn", "bun"],
    files: &[
        file(".npmrc", Npmrc)
            .moved_by(MovedBy::File("NPM_CONFIG_USERCONFIG"))
            .scripts_off(NO_SCRIPTS),
        // This has no usual place in the home folder. The name is for its copy.
        file(".npmrc-global", Npmrc).moved_by(MovedBy::File(NPM_GLOBAL)).scripts_off(NO_SCRIPTS),
    ],
    variable_prefix: Some("NPM_CONFIG_"),
    downloads: true,
    safety: NPM_SAFETY,
    rows: NPM_ROWS,
};

const PNPM_HOME: MovedBy = MovedBy::Folder("PNPM_CONFIG_HOME");

pub const PNPM: Tool = Tool {
    name: "pnpm",
    programs: &["pnpm", "pnpx"],
    files: &[
        file(".config/pnpm/config.yaml", Yaml)
            .moved_by(PNPM_HOME)
            .scripts_off("ignoreScripts: true\n"),
        file(".config/pnpm/rc", Npmrc).moved_by(PNPM_HOME).scripts_off(NO_SCRIPTS),
        file(".config/pnpm/auth.ini", Npmrc).moved_by(PNPM_HOME),
    ],
    variable_prefix: Some("PNPM_CONFIG_"),
    ..NPM
};

pub const YARN: Tool = Tool {
    name: "yarn",
    programs: &["yarn", "yarnpkg"],
    files: &[
        file(".yarnrc.yml", Yaml).scripts_off("enableScripts: false\n"),
        file(".yarnrc", Yarnrc).scripts_off("ignore-scripts true\n"),
    ],
    variable_prefix: Some("YARN_"),
    downloads: true,
    safety: "enable-* *ignore-scripts npmMinimalAgeGate npmPreapprovedPackages approvedGitRepositories \
        checksumBehavior",
    rows: &[
        (Login, "*npmAuthToken *npmAuthIdent *_auth *_authToken *_password *httpsKeyFilePath"),
        (User, "username"),
        (Proxy, "proxy *httpProxy *httpsProxy"),
        (Address, "registry *:registry --*registry *npmRegistryServer *npm*Registry disturl"),
        (Authority, "cafile *caFilePath"),
        (
            Plain,
            "*Folder approvedGitRepositories cacheMigrationMode checksumBehavior compressionLevel \
             default* email httpTimeout init-* lastUpdateCheck logFilters.* network-timeout nm* nodeLinker \
             npmMinimalAgeGate npmPreapprovedPackages npmPublishAccess packageExtensions.* pnp* prefix \
             progressBarStyle save-prefix supportedArchitectures.* unsafeHttpWhitelist version-* \
             winLinkType yarn-offline-mirror yarn-path",
        ),
    ],
};

pub const BUN: Tool = Tool {
    name: "bun",
    programs: &["bun", "bunx"],
    files: &[file(".bunfig.toml", Toml)
        .moved_by(MovedBy::SettingsFolder)
        .scripts_off("[install]\nignoreScripts = true\n")],
    variable_prefix: Some("BUN_CONFIG_"),
    downloads: true,
    safety: "install.minimumReleaseAge* install.security.* install.auto",
    rows: &[
        (
            Login,
            "token install.registry.token install.registry.password install.scopes.*.token \
             install.scopes.*.password",
        ),
        (User, "install.registry.username install.scopes.*.username"),
        (Address, "registry install.registry install.registry.url install.scopes.*.url"),
        (Authority, "install.cafile"),
        (Address, "install.scopes.*"),
        (
            Plain,
            "install.auto install.ca install.cache install.cache.dir install.global* install.*hoistPattern \
             install.linker install.lockfile.* install.logLevel install.minimumReleaseAge* install.prefer \
             install.security.scanner jsx* loader.* logLevel preload run.shell test.*",
        ),
    ],
};
