//! Package managers and registries.

use crate::scan::usage::{Usage, bundled, getopt};

rules! {
    PUBLISH = "publish-package", High, needs Network {
        reason: "publishes a package, which cannot be taken back",
        safer: "try it with `--dry-run`, and publish from a release job",
        when: [
            "npm|pnpm|yarn|bun|lerna|changeset|jsr|deno|vsce|ovsx publish",
            "yarn npm publish",
            "cargo publish !-n",
            "poetry|uv|flit|hatch|pdm|maturin|rye publish",
            "twine|cabal|stack|anaconda|conan upload",
            "gem|nuget|choco push",
            "dotnet nuget push",
            "pod trunk push",
            "dart|flutter pub publish",
            "mix hex.publish",
            "mvn|mvnw .. deploy|release:perform",
            "gradle|gradlew|sbt .. publish|publishPlugins|publishToSonatype|publishToMavenCentral|publishSigned",
            "semantic-release|release-it",
            "goreleaser release !--snapshot|--skip-publish !~*publish*",
            "snapcraft|charmcraft upload|release",
            "ansible-galaxy collection publish",
            "dput",
            "lein|clojure deploy",
            "luarocks upload",
            "cpan-upload",
            "opam|dune-release|elm|swift|spago|nimble publish",
            "wasm-pack publish",
            "rake release",
        ],
        matches: [
            "npm publish",
            "cargo publish -p core",
            "python3 -m twine upload dist/*",
            "gem push a.gem",
            "goreleaser release",
        ],
        passes: [
            "npm publish --dry-run",
            "npm run publish-docs",
            "cargo package",
            "goreleaser release --snapshot",
            "cargo publish -n",
            "cargo publish -h",
        ],
    }
    UNPUBLISH = "unpublish-package", High, needs Network {
        reason: "withdraws a published package, or changes who controls it",
        safer: "publish a fixed version",
        when: [
            "npm|pnpm|yarn unpublish|deprecate",
            "npm|pnpm|yarn owner|dist-tag|tag|team|org|token rm|remove|destroy|revoke",
            "npm owner add",
            "npm access revoke|grant|set|public|restricted",
            "cargo|gem yank !--undo",
            "cargo|gem owner -r|-a|--remove|--add",
            "nuget delete",
            "dotnet nuget delete",
            "pod trunk delete|deprecate",
            "mix hex.retire",
            "crane|skopeo|oras|regctl .. delete|rm",
            "anaconda|devpi remove",
            "conan remove -r|--remote",
            "jf|jfrog rt del|delete",
            "cloudsmith delete|rm",
            "vsce unpublish",
            "snapcraft close",
            "mix hex.owner remove|transfer",
            "aptly publish|repo|snapshot|mirror drop",
            "reprepro remove|removesrc",
        ],
        matches: [
            "npm unpublish lib@1.0.0",
            "cargo yank --version 1.0.0",
            "npm owner rm alice lib",
            "cargo owner -r alice",
        ],
        passes: ["npm uninstall lib", "npm owner ls lib"],
    }
    REMOVE = "remove-system-package", High, needs Host {
        reason: "removes the system's packages",
        safer: "simulate it first, to see what goes with them",
        when: [
            "apt|apt-get|aptitude remove|purge|autoremove|autopurge !-s|--simulate",
            "dpkg -r|-P|--remove|--purge",
            "yum|dnf|microdnf|zypper remove|erase|rm|autoremove !--assumeno",
            "rpm -e|--erase !--test",
            "pacman|yay|paru -R !--print",
            "apk del",
            "snap|pkg remove|delete",
            "emerge -C|--depclean|--prune",
            "brew uninstall|remove|rm --force|--zap",
            "nix-collect-garbage -d|--delete-older-than",
            "update-alternatives --remove-all",
            "choco|winget uninstall",
            "dnf|yum history undo|rollback",
            "xbps-remove|pkg_delete|removepkg",
            "opkg|eopkg|pamac|nala|tdnf|dnf5 remove|purge|erase|autoremove",
            "rpm-ostree uninstall|reset|rollback",
            "flatpak uninstall --delete-data",
            "nix-env --delete-generations",
        ],
        matches: [
            "apt-get purge -y openssh-server",
            "pacman -Rns linux",
            "rpm -e glibc",
            "emerge -c",
            "brew uninstall -f jq",
        ],
        passes: [
            "apt-get install -y jq",
            "apt-get -s remove jq",
            "pip uninstall -y lib",
            "apt-get remove --just-print jq",
            "pacman -Rh",
        ],
    }
}

pub static USAGES: &[Usage] = &[
    bundled("cargo", "-Z= -C= --config= --color= -q|--quiet -v|--verbose -h|--help"),
    bundled(
        "cargo publish",
        "-n|--dry-run -p|--package= -F|--features= -j|--jobs= --registry= --token= \
        --manifest-path=",
    ),
    bundled("cargo|gem owner", "-a|--add= -r|--remove= -l|--list"),
    bundled(
        "npm|pnpm|yarn",
        "--prefix= --registry= --tag= --otp= --dry-run -h|--help -v|--version",
    ),
    bundled(
        "apt|apt-get|aptitude",
        "-s|--simulate|--just-print|--dry-run|--recon|--no-act -y|--yes|--assume-yes -q|--quiet \
        -o|--option= -c|--config-file= -t|--target-release= -h|--help -v|--version",
    ),
    bundled("conan", "-r|--remote= -p|--package-query= --dry-run"),
    bundled(
        "dpkg",
        "-r|--remove -P|--purge --no-act|--dry-run|--simulate --root= --admindir= -D|--debug= \
        -?|--help --version",
    ),
    bundled(
        "rpm",
        "-e|--erase --test -r|--root= -D|--define= -E|--eval= -h|--hash -?|--help --version",
    ),
    getopt(
        "pacman|yay|paru",
        "-R|--remove -p|--print -b|--dbpath= -r|--root= --config= -h|--help -V|--version",
    ),
    getopt(
        "emerge",
        "-C|--unmerge -c|--depclean -P|--prune -p|--pretend|--dry-run -h|--help -V|--version",
    ),
    getopt("brew", "-f|--force --zap -n|--dry-run -h|--help"),
    bundled("nix-collect-garbage", "-d|--delete-old --delete-older-than= --dry-run"),
    getopt(
        "pip",
        "-i|--index-url= --extra-index-url= -r|--requirement= -c|--constraint= -e|--editable= \
        -t|--target= -f|--find-links= -C|--config-settings= --dry-run -h|--help -V|--version",
    ),
];
