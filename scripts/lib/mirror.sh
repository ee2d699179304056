# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Where this machine gets Debian from.

keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints the address from which this machine gets the Debian archive labelled $1.
host_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed -n '1s,/$,,p'
}

debootstrap_mirror() {
    [[ -e /usr/sbin/debootstrap ]] || return 0
    sed -n 's/^DEF_MIRROR="\(.*\)"$/\1/p' /usr/sbin/debootstrap
}

main_mirror() {
    local main=${GPUBUF_DEBIAN_MIRROR:-$(host_mirror Debian)}
    main=${main:-$(debootstrap_mirror)}
    [[ $main ]] || die "no Debian mirror is known: install debootstrap, or set GPUBUF_DEBIAN_MIRROR"
    echo "$main"
}

# Prints a sources.list for the suite $1.
debian_sources() {
    local main security=${GPUBUF_DEBIAN_SECURITY_MIRROR:-$(host_mirror Debian-Security)}
    main=$(main_mirror)
    echo "deb [signed-by=$keyring] $main $1 main"
    echo "deb [signed-by=$keyring] ${security:-$main-security} $1-security main"
}

# Prints the line that adds the backports of the suite $1.
debian_backports() {
    local main
    main=$(main_mirror)
    echo "deb [signed-by=$keyring] $main $1-backports main"
}
