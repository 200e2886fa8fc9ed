# shellcheck shell=bash

install_packages() {
    local as_root=()
    if ! command -v apt-get >/dev/null; then
        echo "Please install what Debian calls: $*" >&2
        return 1
    fi
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq "$@"
}

# Installs the programs that are missing. Each argument is PROGRAM:PACKAGE.
need() {
    local pair missing=()
    for pair; do
        command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
    done
    [ ${#missing[@]} -eq 0 ] || install_packages "${missing[@]}"
}
