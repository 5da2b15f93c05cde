//! cargo, Go, Maven and Gradle.

use super::{MovedBy, Tool, USUAL, file};
use crate::settings::Format::{Assignments, Properties, Xml};
use crate::settings::Rule::{
    Address, Alias, Authority, Command, FreeText, Include, Login, Options, Plain, Proxy, User,
};

/// Its files are in cargo's home and in each folder above the project, so the planner finds them.
pub const CARGO: Tool = Tool {
    name: "cargo",
    programs: &["cargo"],
    variable_prefix: Some("CARGO_"),
    downloads: true,
    rows: &[
        (Include, "include include.path"),
        (Alias, "alias.*"),
        (FreeText, "env.* target.*.rustc-env.*"),
        (Address, "patch.*.git"),
        (Plain, "patch.* profile.*"),
        (
            Login,
            "registry.token registries.*.token registry.secret-key registries.*.secret-key \
             *credential-provider *credential-providers credential-alias.*",
        ),
        (Proxy, "http.proxy"),
        (Address, "registry.index registries*index source.*.registry source.*.git"),
        (Authority, "http.cainfo http.proxy-cainfo"),
        (Command, "target.*.runner doc.browser"),
        (Options, "*.rustflags *.rustdocflags"),
        (
            Plain,
            "build.*-dir build.dep-info-basedir build.jobs build.rustc* build.rustdoc build.target \
             build.warnings cache.* cargo-new.* future-incompat-report.* http.ssl-version* http.timeout \
             http.user-agent install.root net.ssh.known-hosts paths *min-publish-age registries.*.protocol \
             registry.default resolver.* source.*.branch source.*.directory source.*.local-registry \
             source.*.replace-with source.*.rev source.*.tag target.*.ar target.*.linker target.*.rustc-* \
             term.* unstable.*",
        ),
    ],
    ..USUAL
};

pub const GO: Tool = Tool {
    name: "go",
    programs: &["go"],
    files: &[file(".config/go/env", Assignments).moved_by(MovedBy::File("GOENV"))],
    variable_prefix: Some(""),
    downloads: true,
    safety: "GOPRIVATE GONOPROXY GONOSUMDB GOVCS",
    rows: &[
        (Address, "GOPROXY GOSUMDB"),
        (Command, "GOAUTH GOCACHEPROG CC CXX FC AR PKG_CONFIG"),
        (Options, "GOFLAGS CGO_*"),
        (
            Plain,
            "GO111MODULE GO386 GOAMD64 GOARCH GOARM GOARM64 GOBIN GOCACHE GODEBUG GOEXPERIMENT GOFIPS140 \
             GOINSECURE GOMIPS* GOMODCACHE GONOPROXY GONOSUMDB GOOS GOPATH GOPPC64 GOPRIVATE GORISCV64 \
             GOROOT GOTMPDIR GOTOOLCHAIN GOVCS GOWASM GOWORK",
        ),
    ],
};

pub const MAVEN: Tool = Tool {
    name: "maven",
    programs: &["mvn", "mvnw"],
    files: &[file(".m2/settings.xml", Xml), file(".m2/toolchains.xml", Xml)],
    downloads: true,
    rows: &[
        (FreeText, "settings.profiles.profile.properties.*"),
        (Login, "*.password *.passphrase *.privateKey *.httpHeaders.property.value"),
        (User, "*.username *.httpHeaders.property.name"),
        (Proxy, "settings.proxies.*"),
        (Address, "*.url"),
        (
            Plain,
            "settings.localRepository settings.pluginGroups.* settings.activeProfiles.* settings.mirrors.* \
             settings.servers.server.id settings.servers.server.*Permissions settings.profiles.profile.id \
             settings.profiles.profile.activation.* settings.*repositories.* \
             toolchains.toolchain.type toolchains.toolchain.provides.* toolchains.toolchain.configuration.*Home",
        ),
    ],
    ..USUAL
};

pub const GRADLE: Tool = Tool {
    name: "gradle",
    programs: &["gradle", "gradlew"],
    files: &[
        file(".gradle/gradle.properties", Properties).moved_by(MovedBy::Folder("GRADLE_USER_HOME"))
    ],
    downloads: true,
    rows: &[
        (Login, "systemProp.*Password systemProp.*.proxyUser systemProp.gradle.wrapperUser"),
        (Proxy, "systemProp.*proxyHost systemProp.*proxyPort"),
        (Authority, "systemProp.javax.net.ssl.trustStore"),
        (Options, "org.gradle.jvmargs kotlin.daemon.jvmargs"),
        (
            Plain,
            "org.gradle.configuration-cache.problems org.gradle.console org.gradle.daemon.* \
             org.gradle.dependency.verification* org.gradle.java.* org.gradle.logging.* org.gradle.priority \
             org.gradle.warning.mode org.gradle.welcome kotlin.code.style kotlin.compiler.execution.strategy \
             systemProp.*.nonProxyHosts systemProp.file.encoding systemProp.https.protocols",
        ),
        (FreeText, "*"),
    ],
    ..USUAL
};
