# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts, which then run at the top of the tree.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build=${KILN_BUILD:-build}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kiln
python=${PYTHON:-/usr/bin/python3}

# Lists the project's files with these endings, committed or not.
sources() {
    local ending
    for ending; do
        find bench examples scripts src tests -type f -name "*.$ending" -not -path 'tests/data/*'
    done | sort
}
