# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154
# Unpacking Debian's packages into the cache, with an apt state of our own. It needs mirror.sh.

# Runs the rest of the arguments to fill the folder $root, which then becomes $1, unless that exists.
# They may use the folder $work.
fill_once() {
    local target=$1
    [[ ! -e $target ]] || return 0
    [[ -e $keyring ]] || die "$keyring is missing: run scripts/install-deps guest"
    work=$(mktemp -d "$target.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    root=$work/root
    mkdir "$root"
    "${@:2}"
    mv -T "$root" "$target"
}

# set_up_apt SOURCES [ARCHITECTURE...]: SOURCES is the text of a sources.list. The machine's proxy
# settings and credentials still apply; its sources, state and hooks do not.
set_up_apt() {
    local architectures=("${@:2}")
    ((${#architectures[@]})) || architectures=(amd64)
    mkdir -p "$work"/apt/{lists/partial,archives/partial,empty}
    touch "$work/apt/status"
    echo "$1" >"$work/apt/sources.list"
    cat >"$work/apt/apt.conf" <<END
Dir::Etc::SourceList "$work/apt/sources.list";
Dir::Etc::SourceParts "$work/apt/empty";
Dir::Etc::Preferences "$work/apt/empty/none";
Dir::Etc::PreferencesParts "$work/apt/empty";
Dir::State "$work/apt";
Dir::State::Status "$work/apt/status";
Dir::Cache "$work/apt";
Dir::Cache::Archives "$work/apt/archives";
APT::Architecture "${architectures[0]}";
APT::Default-Release "";
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Acquire::Retries "3";
#clear APT::Architectures;
APT::Architectures { $(printf '"%s"; ' "${architectures[@]}")};
#clear APT::Update;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::CNF;
END
    private apt-get -qq update --error-on=any >&2
}

private() {
    "$1" -c "$work/apt/apt.conf" "${@:2}"
}

# Prints the dependencies of package $1 that match the pattern $2, if it has any.
dependencies() {
    private apt-cache depends "$1" 2>/dev/null | sed -n "s/^ *|\?Depends: <\?\($2\)>\?$/\1/p" || true
}

download() {
    (cd "$work" && private apt-get -qq download "$@" >&2)
}

# Downloads packages and all that they depend on.
download_all() {
    private apt-get -qq -y --download-only --no-install-recommends install "$@" >&2
    mv "$work"/apt/archives/*.deb "$work"
}

unpack_downloads() {
    local package
    for package in "$work"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
        rm "$package"
    done
}

# Prints the code name of the suite $1, or nothing if the mirror answers that it has no such suite.
code_name() {
    local mirror answer
    mirror=$(main_mirror)
    if answer=$(LC_ALL=C /usr/lib/apt/apt-helper -o APT::Sandbox::User="$(id -un)" \
        download-file "$mirror/dists/$1/InRelease" "$work/$1.release" 2>&1); then
        sed -n 's/^Codename: //p' "$work/$1.release"
    elif [[ $answer != *" 404 "* ]]; then
        die "cannot ask the mirror for Debian $1: $answer"
    fi
}

# unpack_linux_source LEVELS [FILE...]: Debian's source of 6.12, or only those files, into $root,
# less the first LEVELS folders of each path.
unpack_linux_source() {
    local source=linux-source-6.12 sources files=("${@:2}")
    sources=$(debian_sources bookworm)
    set_up_apt "$sources"
    download "$source"
    dpkg-deb --fsys-tarfile "$work"/*.deb | tar -xO "./usr/src/$source.tar.xz" | xz -d -T0 |
        tar -x -C "$root" --strip-components=$((1 + $1)) "${files[@]/#/$source/}"
}
