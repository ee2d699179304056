# SPDX-License-Identifier: MIT
"""One clone is built, installed twice and deleted, before any test looks at the result."""

import shutil
from pathlib import Path

import pytest

from .installed import REPO, make, run


def quick_flags(folder: Path) -> str:
    """CXXFLAGS for the build, most of which would go on parsing the standard library."""
    header = shutil.copy(REPO / "tests/support/standard.hpp", folder)
    flags = ["-O0", "-fPIC", "-w"]
    run("g++", "-std=c++20", "-D_FILE_OFFSET_BITS=64", *flags, header, "-o", f"{header}.gch")
    return " ".join([*flags, "-include", str(header)])


@pytest.fixture(scope="session")
def work(tmp_path_factory: pytest.TempPathFactory, origin: str) -> Path:
    folder = tmp_path_factory.mktemp("install")
    clone = folder / "clone"
    run("git", "clone", origin, clone)

    make(clone, "install", f"PREFIX={folder}/prefix", f"CXXFLAGS={quick_flags(folder)}")
    # The prefix is the test's own too, in case DESTDIR were ignored.
    staged = [f"DESTDIR={folder}/a stage", f"PREFIX={folder}/usr", f"LIBDIR={folder}/usr/lib/arch"]
    make(clone, "install", *staged)
    shutil.rmtree(clone)
    return folder


@pytest.fixture(scope="session")
def prefix(work: Path) -> Path:
    return work / "prefix"


@pytest.fixture(scope="session")
def staged(work: Path) -> Path:
    """The prefix within DESTDIR, with its libraries in lib/arch."""
    return Path(f"{work}/a stage{work}/usr")
