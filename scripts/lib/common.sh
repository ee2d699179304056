# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
# What every script starts with.

set -euo pipefail
shopt -s inherit_errexit

repo=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build=${BUILD:-build} # relative to $repo, as make has it
cache=$(realpath -m "${GPUBUF_CACHE:-${XDG_CACHE_HOME:-${HOME-}/.cache}/gpubuf}")
venv=$cache/venv
PATH=$PATH:/usr/sbin:/sbin

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit 1
}

# Prints the comment that follows the script's SPDX line, and exits with status $1.
usage() {
    sed -n '3,/^[^#]/s/^# \?//p' "$0"
    exit "$1"
}

# Runs the rest of the arguments while no other script works on the path $1.
with_lock() {
    local path=$1
    shift
    mkdir -p "$(dirname "$path")"
    (
        flock 9
        "$@"
    ) 9>"$path.lock"
}

# A make of our own: the jobserver of a make that started this script does not reach here.
run_make() {
    env -u MAKEFLAGS -u MAKELEVEL make -C "$repo" --no-print-directory -j"$(nproc)" \
        BUILD="$build" "$@"
}

make_for_tests() {
    run_make WERROR=-Werror QUICK=1 "$@"
}
