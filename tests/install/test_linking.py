# SPDX-License-Identifier: MIT
"""Programs built against the installed copy, in each way that docs/install.md gives."""

from pathlib import Path

import pytest

from .installed import PROGRAMS, REPO, VERSION, attempt, dynamic, run

COMPILERS = {"use.c": ["cc", "-std=c11"], "use.cpp": ["c++", "-std=c++20"]}
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def check(program: Path, linkage: str) -> None:
    version, backend = run(program).split()
    assert version == VERSION
    assert backend in {"module", "hugetlb", "thp", "pages"}
    assert any("gpubuf" in name for name in dynamic(program, "NEEDED")) == (linkage == "shared")


@pytest.mark.parametrize("linkage", ["shared", "static"])
@pytest.mark.parametrize("source", COMPILERS)
def test_pkg_config(prefix: Path, tmp_path: Path, source: str, linkage: str) -> None:
    def ask(*options: str) -> list[str]:
        return run(
            "pkg-config", *options, "gpubuf", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig"
        ).split()

    assert ask("--modversion") == [VERSION]
    if linkage == "shared":
        flags = [*ask("--cflags", "--libs"), f"-Wl,-rpath,{ask('--variable=libdir')[0]}"]
    else:
        flags = ask("--cflags", "--libs", "--static")
        flags[flags.index("-lgpubuf")] = "-l:libgpubuf.a"
    run(*COMPILERS[source], *STRICT, PROGRAMS / source, *flags, "-o", tmp_path / "use")
    check(tmp_path / "use", linkage)


@pytest.mark.parametrize(("language", "source"), [("C", "use.c"), ("CXX", "use.cpp")])
def test_cmake(prefix: Path, tmp_path: Path, language: str, source: str) -> None:
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DLANGUAGE={language}", f"-DSOURCE={source}"]
    run("cmake", "-S", PROGRAMS, "-B", tmp_path, *settings)
    run("cmake", "--build", tmp_path, "-j2")
    for linkage in "shared", "static":
        check(tmp_path / linkage, linkage)


def test_the_recording_library(prefix: Path, tmp_path: Path) -> None:
    source = REPO / "examples/recipes/record_and_read.cpp"
    ask = ["pkg-config", "--cflags", "--libs", "gpubuf-recording"]
    flags = [
        *run(*ask, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig").split(),
        f"-Wl,-rpath,{prefix}/lib",
    ]
    run(*COMPILERS["use.cpp"], *STRICT, source, *flags, "-o", tmp_path / "by-pkg-config")
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DLANGUAGE=CXX", f"-DRECORDING={source}"]
    run("cmake", "-S", PROGRAMS, "-B", tmp_path, *settings)
    run("cmake", "--build", tmp_path)
    for name in "by-pkg-config", "recording":
        assert run(tmp_path / name, "pattern:8x8", tmp_path / f"{name}.mcap").startswith(
            "10 frames"
        )


def test_cmake_follows_a_moved_tree(staged: Path, tmp_path: Path) -> None:
    settings = [f"-Dgpubuf_DIR={staged}/lib/arch/cmake/gpubuf", "-DLANGUAGE=C", "-DSOURCE=use.c"]
    run("cmake", "-S", PROGRAMS, "-B", tmp_path, *settings)
    run("cmake", "--build", tmp_path, "--target", "shared")
    check(tmp_path / "shared", "shared")


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        (f"{VERSION};EXACT", True),
        (f"{VERSION}...999", True),
        (f"{VERSION}.1", False),
        ("999", False),
    ],
)
def test_cmake_checks_the_version(prefix: Path, tmp_path: Path, wanted: str, found: bool) -> None:
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DLANGUAGE=NONE", f"-DWANTED={wanted}"]
    result = attempt("cmake", "-S", PROGRAMS, "-B", tmp_path, *settings)
    assert (result.returncode == 0) == found, result.stderr
    assert found or f"version: {VERSION}" in result.stderr
