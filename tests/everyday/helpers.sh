# shellcheck shell=bash
# What the cases' `given` can call.

# put FILE LINE...
put() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

# program FILE LINE...
program() {
    put "$1" '#!/bin/sh' "${@:2}"
    chmod +x "$1"
}

# commit [MESSAGE]
commit() {
    git add -A
    git commit -qm "${1:-more}"
}

# A repository with one commit, which holds one file: repository FOLDER
repository() {
    git init -q "$1"
    (cd "$1" && put lib.txt library && commit first)
}

# A wheel with one module, which has a command of the same name: wheel NAME FOLDER
wheel() {
    local build about=$1-1.0.dist-info
    build=$(mktemp -d)
    put "$build/$1.py" "def main(): print('$1 runs')"
    put "$build/$about/METADATA" 'Metadata-Version: 2.1' "Name: $1" 'Version: 1.0'
    put "$build/$about/WHEEL" 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' 'Tag: py3-none-any'
    put "$build/$about/entry_points.txt" '[console_scripts]' "$1 = $1:main"
    put "$build/$about/RECORD" "$1.py,," "$about/METADATA,," "$about/WHEEL,," "$about/RECORD,,"
    mkdir -p "$2"
    python3 -m zipfile -c "$2/$1-1.0-py3-none-any.whl" "$build"/*
    rm -r "$build"
}

# Go's modules are read-only, and so is an overlay's work folder.
wipe() {
    [ ! -e "$1" ] || rm -rf "$1" 2>/dev/null || { chmod -R u+rwX "$1" && rm -rf "$1"; }
}

# Makes the home folder a copy of one that was saved beside it.
put_back() {
    wipe "$HOME"
    cp -a "${HOME%/*}/$1" "$HOME"
}

move_in() {
    cd || return
    put .bashrc 'alias ll="ls -l"'
    put .profile 'umask 022'
    put .ssh/id_ed25519 hunter2
    put .aws/credentials '[default]' 'aws_secret_access_key = hunter2'
    put .git-credentials https://me:hunter2@example.org
    put .npmrc '//registry.example.org/:_authToken=hunter2' update-notifier=false audit=false fund=false
    put .config/git/ignore '*.swp'
    put Documents/notes.txt 'a private note'
    put .local/share/diary/monday 'a private note'
    put .cache/thumbnails/one 'a private note'
    put .gitconfig '[user]' 'name = Tester' 'email = tester@example.org' \
        '[init]' 'defaultBranch = main' '[alias]' 'st = status --short' \
        '[credential]' 'helper = store' '[protocol "file"]' 'allow = always' \
        '[http "https://example.org"]' 'extraHeader = Authorization: Bearer hunter2hunter2'
    program bin/greet 'echo hello'
    mkdir -p .local/bin
    git init -q --template= src/app
    cd src/app || return
    mkdir .git/hooks .git/info
    put README.md '# App'
    put src/main.txt one two three
    commit first
}
