# shellcheck shell=bash

# run_pytest SCRATCH_FOLDER ARGUMENT...
# Most tests judge random samples, so now and then one misses by chance, and gets a second run. Harm to a
# target, or a sanitizer's report, is never chance.
run_pytest() {
    local log=$1/pytest.log
    local pytest=(/usr/bin/python3 -m pytest -q --tb=short -o cache_dir="$PWD/$1/pytest-cache" "${@:2}")
    "${pytest[@]}" --cache-clear | tee "$log"
    [ "${PIPESTATUS[0]}" != 0 ] || return 0
    if grep -qE '^(FAILED|ERROR) .*test_(safety|mono_pmip)\.py|Sanitizer|runtime error:' "$log" ||
        [ "$(grep -cE '^(FAILED|ERROR) ' "$log")" -gt 3 ] || ! grep -q '^FAILED ' "$log"; then
        return 1
    fi
    echo "running the failed tests once more"
    "${pytest[@]}" --last-failed
}
