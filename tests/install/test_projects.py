# SPDX-License-Identifier: MIT
"""gpubuf inside another CMake project, and make's variables."""

import json
import os
import shutil
from pathlib import Path

import pytest

from .installed import PROGRAMS, REPO, VERSION, files_in, make, run

# Compiling is not what these test.
QUICK = ["-GNinja", "-DCMAKE_UNITY_BUILD=ON"]
ONE_OBJECT = "libuser/CMakeFiles/gpubuf_objects.dir/os/wait.cpp.o"


@pytest.mark.parametrize(
    ("way", "language", "source"), [("SUBDIRECTORY", "C", "use.c"), ("FETCH", "CXX", "use.cpp")]
)
def test_a_subproject_builds_only_the_library(
    origin: str, tmp_path: Path, way: str, language: str, source: str
) -> None:
    place = {"SUBDIRECTORY": REPO, "FETCH": origin}[way]
    settings = [f"-D{way}={place}", f"-DLANGUAGE={language}", f"-DSOURCE={source}"]
    run("cmake", "-S", PROGRAMS, "-B", tmp_path, *QUICK, *settings)
    run("cmake", "--build", tmp_path)
    for linkage in "shared", "static":
        assert run(tmp_path / linkage).split()[0] == VERSION
    targets = {path.parts[path.parts.index("CMakeFiles") + 1] for path in tmp_path.rglob("*.o")}
    assert targets == {"gpubuf_objects.dir", "gpubuf_sources.dir", "shared.dir", "static.dir"}


def test_plain_cmake_builds_and_installs(prefix: Path, tmp_path: Path) -> None:
    settings = [
        "-DGPUBUF_NVCC=",
        "-DCMAKE_BUILD_TYPE=None",
        f"-DCMAKE_INSTALL_PREFIX={tmp_path}/to",
    ]
    run("cmake", "-S", REPO, "-B", tmp_path, *QUICK, "-DCMAKE_INSTALL_LIBDIR=lib", *settings)
    run("cmake", "--build", tmp_path, "--target", "install")
    assert files_in(tmp_path / "to") == files_in(prefix)
    assert VERSION in run(tmp_path / "to/bin/gpubuf", "--version")


def test_a_change_of_flags_rebuilds(tmp_path: Path) -> None:
    def built_at(*variables: str) -> int:
        make(REPO, f"BUILD={tmp_path}", f"{tmp_path}/{ONE_OBJECT}", *variables)
        return (tmp_path / ONE_OBJECT).stat().st_mtime_ns

    assert built_at() == built_at() < built_at("WERROR=-Werror") < built_at("CXX=c++")


def test_building_leaves_standard_output_to_the_benchmarks(tmp_path: Path) -> None:
    command = ["make", "--no-print-directory", "-C", str(REPO), f"BUILD={tmp_path}"]
    assert run(*command, f"{tmp_path}/{ONE_OBJECT}") == ""


def test_editors_get_each_files_flags(tmp_path: Path) -> None:
    flags = "CPPFLAGS=-Idocs -isystem man -Inowhere"
    make(REPO, f"BUILD={tmp_path}", "configured", "QUICK=1", flags)
    entries = json.loads((tmp_path / "compile_commands.json").read_text())
    commands = {entry["file"]: entry["command"] for entry in entries}
    for file in "libuser/ring/writer/writer.cpp", "tools/grab/main.cpp", "tests/ring/basics.cpp":
        assert f"-I{REPO}/docs -isystem {REPO}/man -Inowhere" in commands[f"{REPO}/{file}"]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_installing_keeps_the_builds_tools_and_flags(tmp_path: Path) -> None:
    """sudo resets PATH, which must not cost the grabber its GPU filter."""
    command = ["make", "-C", str(REPO), f"BUILD={tmp_path}"]
    run(*command, "configured", "CXXFLAGS=-DKEPT='#'", PATH=os.environ["PATH"])
    planned = run(*command, "--dry-run", "install")
    assert f"-DGPUBUF_NVCC={shutil.which('nvcc')}" in planned
    assert r"-DCMAKE_CXX_FLAGS=-DKEPT='\''#'\''" in planned
    assert "-DGPUBUF_NVCC='" in run(*command, "--dry-run", "install", "NVCC=")
