# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154
# Running a Debian root's programs on this machine's kernel, which they must leave alone.

module_loaders=(/sbin/modprobe /sbin/insmod /sbin/rmmod)
loader_log=/var/log/refused-module-loads

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo --preserve-env=http_proxy,https_proxy,no_proxy "$@"
    fi
}

# Writes standard input to the file $1, with mode $2 or 644.
write_as_root() {
    as_root mkdir -p "$(dirname "$1")"
    as_root tee "$1" >/dev/null
    as_root chmod "${2:-644}" "$1"
}

# Runs a command in $root. It has no /sys and cannot load a module, and its mounts and daemons end
# with it.
in_root() {
    as_root unshare --mount --pid --fork --kill-child --mount-proc="$root/proc" \
        setpriv --bounding-set -sys_module --inh-caps -sys_module \
        chroot "$root" env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 \
        DEBIAN_FRONTEND=noninteractive http_proxy="${http_proxy-}" https_proxy="${https_proxy-}" \
        no_proxy="${no_proxy-}" "$@" </dev/null
}

apt_in_root() {
    in_root apt-get -qq -y --no-install-recommends -o Dpkg::Use-Pty=0 \
        -o Dpkg::Options::=--force-unsafe-io "$@"
}

# Until enable_loaders, no service starts, and modprobe and its kin only note that they were called.
disable_loaders() {
    local loader
    printf '#!/bin/sh\nexit 101\n' | write_as_root "$root/usr/sbin/policy-rc.d" 755
    for loader in "${module_loaders[@]}"; do
        in_root dpkg-divert --quiet --local --rename --add "$loader"
        # shellcheck disable=SC2016 # the stub expands them
        printf '#!/bin/sh\necho "$0 $*" >>%s\nexit 1\n' "$loader_log" |
            write_as_root "$root$loader" 755
    done
}

# For a root that is about to boot in a guest.
enable_loaders() {
    local loader
    as_root rm "$root/usr/sbin/policy-rc.d"
    for loader in "${module_loaders[@]}"; do
        as_root rm "$root$loader"
        in_root dpkg-divert --quiet --local --rename --remove "$loader"
    done
}
