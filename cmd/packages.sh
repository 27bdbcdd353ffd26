# shellcheck shell=bash
# Sourced by the scripts that need packages. All that it prints goes to stderr.

has_apt() {
    command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

has_homebrew() {
    [ "$(uname)" = Darwin ] && command -v brew >/dev/null
}

# Installs those of the named Debian packages that are missing, or lists them and fails.
need_packages() {
    local package installed missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get)
    if ! has_apt; then
        echo "unspool: there is no apt here; install the equivalents of these Debian packages: $*" >&2
        return 1
    fi
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
    for package in "$@"; do
        grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    echo "unspool: installing ${missing[*]}" >&2
    apt+=(-qq -o DPkg::Lock::Timeout=600)
    [ "$(id -u)" = 0 ] || apt=(sudo -n "${apt[@]}")
    # sudo asks for a password once, and only on a terminal.
    if [ "$(id -u)" = 0 ] || sudo -n true 2>/dev/null || { [ -t 2 ] && command -v sudo >/dev/null && sudo -v; }; then
        # One unreachable source fails the update, and need not fail the install.
        "${apt[@]}" update >&2 </dev/null || true
        "${apt[@]}" install -y --no-install-recommends --no-remove "${missing[@]}" >&2 </dev/null && return 0
    fi
    echo "unspool: cannot install packages; as root, run: apt-get install ${missing[*]}" >&2
    return 1
}

need_homebrew_packages() {
    local package absent=()
    if ! has_homebrew; then
        echo "unspool: there is no Homebrew here; install it, or the equivalents of its packages: $*" >&2
        return 1
    fi
    for package in "$@"; do
        brew list --versions "$package" >/dev/null 2>&1 || absent+=("$package")
    done
    [ ${#absent[@]} = 0 ] || brew install "${absent[@]}" >&2 </dev/null
}

need_build_packages() {
    if [ "$(uname)" = Darwin ]; then
        need_homebrew_packages cmake capstone jansson ncurses uthash zstd
    else
        need_packages gcc libc6-dev make cmake libdw-dev libelf-dev libunwind-dev libcapstone-dev libzstd-dev \
            libiberty-dev zlib1g-dev libdeflate-dev liblzma-dev libncurses-dev libjansson-dev uthash-dev
    fi
}
