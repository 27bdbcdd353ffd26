# shellcheck shell=bash

# run_pytest ARGUMENT...
# Debian's Python, since that is the one that has the packages.
run_pytest() {
    /usr/bin/python3 -m pytest -q --tb=short -p no:cacheprovider "$@"
}
