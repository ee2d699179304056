# SPDX-License-Identifier: MIT
"""`make deb` in a fresh clone. scripts/test-deb goes on to install the packages and boot them."""

from fnmatch import filter as matching

from .installed import VERSION, run

CONTENTS = {
    "libgpubuf1": "./usr/lib/*/libgpubuf.so.1",
    "libgpubuf-dev": "./usr/include/gpubuf/device.cuh",
    "gpubuf-tools": "./usr/bin/gpubuf",
    "gstreamer1.0-gpubuf": "./usr/lib/*/gstreamer-1.0/libgstgpubuf.so",
    "gpubuf-dkms": f"./usr/src/gpubuf-{VERSION}/dkms.conf",
}


def test_each_package_is_built(origin, tmp_path):
    run("git", "clone", origin, tmp_path)
    path = "/usr/sbin:/usr/bin:/sbin:/bin"
    run("make", "-C", tmp_path, "deb", PATH=path, DEB_BUILD_OPTIONS="noopt noautodbgsym", QUICK="1")
    for name, file in CONTENTS.items():
        (package,) = tmp_path.glob(f"build/deb/{name}_{VERSION}_*.deb")
        assert matching(run("dpkg-deb", "--contents", package).split(), file), name
