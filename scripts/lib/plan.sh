# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154
# The words that scripts/suites is written in, and the jobs and builds that a part of it stands for.

suites=()
declare -A guest_options guests_of targets_of

guest() {
    guests_of[$1]+=" $2"
    guest_options[$2]=$(printf '%q ' "${@:3}")
}

suite() {
    suites+=("${*@Q}")
}

needs() {
    targets_of[$1]=${*:2}
}

jobs=()    # lint, PLACE:SUITE or GUEST@SERIES
targets=() # CMake's
workers=2  # a guest keeps about one core busy
declare -A goals=() packages=([cmocka]='') downloads=() # sets

names_in() {
    local entry words
    for entry in "${suites[@]}"; do
        eval "words=($entry)"
        [[ ,${words[0]}, != *,$1,* ]] || echo "${words[1]}"
    done
}

add_job() {
    [[ " ${jobs[*]} " == *" $1 "* ]] || jobs+=("$1")
}

plan_place() {
    local name
    for name in $(names_in "$1"); do
        add_job "$1:$name"
    done
}

plan_host_suite() {
    local more
    [[ -v targets_of[$1] ]] || die "no such suite: $1 (there are: $(names_in host | xargs))"
    read -ra more <<<"${targets_of[$1]}"
    targets+=("${more[@]}")
    add_job "host:$1"
    [[ ${more[*]} == test-$1 ]] || packages[build]='' packages[test]='' # not for a plain program
}

plan_guest() {
    [[ -v guest_options[$1] ]] || die "no such guest: $1 (there are: ${!guest_options[*]})"
    add_job "$1@$2"
    targets+=(test-programs kmod-test-programs)
    packages[guest]=''
    [[ $2 == debug ]] || downloads[$2]=''
    [[ $1 != i386 ]] || packages[i386]='' goals[$build/tests/ioctl-i386]=''
}

# plan_guests KIND SERIES...
plan_guests() {
    local name series
    for series in "${@:2}"; do
        for name in ${guests_of[$1]}; do
            plan_guest "$name" "$series"
        done
    done
}

# shellcheck disable=SC2086 # GPUBUF_KERNELS is a list
plan() {
    local name
    [[ $1 == host:* ]] || packages[build]='' packages[test]=''
    case $1 in
    lint)
        add_job lint
        targets+=(python-package)
        packages[lint]='' packages[guest]='' downloads[6.12]='' downloads[checkpatch]=''
        ;;
    host)
        for name in $(names_in host); do
            plan_host_suite "$name"
        done
        ;;
    host:*) plan_host_suite "${1#*:}" ;;
    guests) plan_guests usual ${GPUBUF_KERNELS:-6.12} ;;
    boots) plan_place boots && targets+=(test-programs) && packages[guest]='' ;;
    extended) plan_place extended && targets+=(test-programs) && packages[extended]='' packages[docs]='' ;;
    quiet) plan_place quiet && targets+=(test-programs) ;;
    guests@*) plan_guests usual "${1#*@}" ;;
    *@*) plan_guest "${1%@*}" "${1#*@}" ;;
    sanitizers)
        plan_place sanitizers
        targets+=(test-programs)
        packages[sanitizers]='' goals[sanitized-commands]='' goals[thread-sanitized]=''
        ;;
    installs) plan_place installs && goals[wheel]='' packages[deb]='' ;;
    long) plan_guests long ${GPUBUF_KERNELS:-6.1 6.12} && workers=1 ;;
    arm64 | arm64-rest)
        plan_place "$1"
        packages[guest]='' packages[arm64]='' downloads[arm64]='' goals[$build/tests/ioctl-arm64]=''
        ;;
    debug) plan_guests checked debug ;;
    debug-long)
        plan_guests usual debug && plan_guest i386 debug
        plan_guests debug debug && plan_guests long debug
        workers=1
        ;;
    gpu) plan_place gpu && targets+=(test-programs) && workers=1 ;;
    *) die "no such part: $1; see --help" ;;
    esac
}
