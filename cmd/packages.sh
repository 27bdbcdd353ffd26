# shellcheck shell=bash
# Sourced by the scripts that need Debian packages. All that it prints goes to stderr.

# Installs those of the named packages that are missing, or lists them and fails.
need_packages() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        echo "unspool: there is no apt here; install the equivalents of these Debian packages: $*" >&2
        return 1
    fi
    local installed
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
    for package in "$@"; do
        grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    if [ "$(id -u)" != 0 ]; then
        as_root=(sudo)
        [ -t 2 ] || as_root+=(-n)
    fi
    echo "unspool: installing ${missing[*]}" >&2
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
    # One unreachable source fails the update, and need not fail the install.
    "${apt[@]}" update >&2 </dev/null || true
    if ! "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 </dev/null; then
        echo "unspool: cannot install packages; as root, run: apt-get install ${missing[*]}" >&2
        return 1
    fi
}

need_build_packages() {
    need_packages gcc libc6-dev make cmake libdw-dev libelf-dev libunwind-dev libcapstone-dev libzstd-dev \
        libiberty-dev zlib1g-dev liblzma-dev libncurses-dev libjansson-dev uthash-dev
}
