//! Package managers and registries.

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
        ],
        matches: ["npm publish", "cargo publish -p core", "python3 -m twine upload dist/*", "gem push a.gem"],
        passes: ["npm publish --dry-run", "npm run publish-docs", "cargo package"],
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
        ],
        matches: ["npm unpublish lib@1.0.0", "cargo yank --version 1.0.0", "npm owner rm alice lib"],
        passes: ["npm uninstall lib", "npm owner ls lib"],
    }
    REMOVE = "remove-system-package", High, needs Host {
        reason: "removes the system's packages",
        safer: "simulate it first, to see what goes with them",
        when: [
            "apt|apt-get|aptitude remove|purge|autoremove|autopurge !-s|--simulate",
            "dpkg -r|-P|--remove|--purge",
            "yum|dnf|microdnf|zypper remove|erase|rm|autoremove",
            "rpm -e|--erase !--test",
            "pacman|yay|paru -R|--remove",
            "apk del",
            "snap|pkg remove|delete",
            "emerge -C|--unmerge|--depclean",
            "brew uninstall|remove|rm --force|--zap",
            "nix-collect-garbage -d|--delete-old",
            "update-alternatives --remove-all",
            "choco|winget uninstall",
            "dnf|yum history undo|rollback",
        ],
        matches: ["apt-get purge -y openssh-server", "pacman -Rns linux", "rpm -e glibc"],
        passes: ["apt-get install -y jq", "apt-get -s remove jq", "pip uninstall -y lib"],
    }
}
