# shellcheck shell=sh
# Installing missing programs with apt and pip. It is sourced from the top of the repository.

tools=$PWD/target/test-tools
mkdir -p "$tools"

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_update() {
    if ! command -v apt-get >/dev/null; then
        echo "$0 installs with apt. Elsewhere, install the programs yourself and run cargo test." >&2
        exit 1
    fi
    if [ -z "${updated:-}" ]; then
        as_root apt-get update -qq
        updated=1
    fi
}

apt_install() {
    apt_update
    echo "installing: $*" >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# Each argument is PROGRAM:PACKAGE. A program is a name on PATH, or a pattern for a path.
require() {
    missing=
    for pair; do
        # shellcheck disable=SC2086 # the pattern is meant to expand
        case $pair in
            /*) ls -d ${pair%%:*} ;;
            *) command -v "${pair%%:*}" ;;
        esac >/dev/null 2>&1 || missing="$missing ${pair#*:}"
    done
    # shellcheck disable=SC2086 # a word for each package
    [ -z "$missing" ] || apt_install $missing
}

# Makes a virtual environment in $tools/NAME. The other arguments are its packages.
python_tools() {
    environment=$tools/$1
    shift
    [ "$(cat "$environment/installed" 2>/dev/null)" != "$*" ] || return 0
    require '/usr/lib/python3*/ensurepip:python3-venv'
    /usr/bin/python3 -m venv "$environment"
    "$environment/bin/pip" install --quiet "$@"
    echo "$*" >"$environment/installed"
}
