# SPDX-License-Identifier: MIT
"""One clone is built, installed twice and deleted, before any test looks at the result."""

import os
import shutil
from pathlib import Path

import pytest

from .installed import make, run


@pytest.fixture(scope="session")
def work(tmp_path_factory: pytest.TempPathFactory, origin: str) -> Path:
    folder = tmp_path_factory.mktemp("install")
    clone = folder / "clone"
    run("git", "clone", origin, clone)

    if os.geteuid() == 0:  # as with sudo, in a user's build folder
        (clone / "build").mkdir()
        os.chown(clone / "build", 12345, 12345)

    make(clone, "install", f"PREFIX={folder}/prefix", "CXXFLAGS=-O0")
    # The prefix is the test's own too, in case DESTDIR were ignored.
    staged = [f"DESTDIR={folder}/a stage", f"PREFIX={folder}/usr", f"LIBDIR={folder}/usr/lib/arch"]
    make(clone, "install", *staged)
    assert all(path.lstat().st_uid != 0 for path in clone.glob("build/**/*"))
    shutil.rmtree(clone)
    return folder


@pytest.fixture(scope="session")
def prefix(work: Path) -> Path:
    return work / "prefix"


@pytest.fixture(scope="session")
def staged(work: Path) -> Path:
    """The prefix within DESTDIR, with its libraries in lib/arch."""
    return Path(f"{work}/a stage{work}/usr")
