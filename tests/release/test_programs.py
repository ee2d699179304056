# SPDX-License-Identifier: MIT
"""The release's programs on this library, and its examples on these headers."""

import json
import shutil

import pytest
from releases import BUILD, REPO, SOURCE, UPGRADED, run

EXAMPLES = sorted(
    str(path.relative_to(SOURCE))
    for folder in ("examples", "tests/install/programs")
    for path in (SOURCE / folder).rglob("*")
    if path.suffix in (".c", ".cpp", ".cu")
)


def test_the_programs_load_this_library():
    assert (UPGRADED / "libgpubuf.so.0").read_bytes() == (BUILD / "libgpubuf.so").read_bytes()
    for program in "gpubuf", "examples/plugin", "tests/ring":
        assert f"libgpubuf.so.0 => {UPGRADED}/" in run("ldd", UPGRADED / program)


def test_the_c_plugin():
    output = run(UPGRADED / "examples/plugin", LD_LIBRARY_PATH=str(BUILD / "tests/stand-in"))
    assert output == "100 frames through one handle\n"


def test_the_command():
    assert json.loads(run(UPGRADED / "gpubuf", "alloc", "4M", "--json"))["result"] == "ok"


def test_the_grabber(tmp_path):
    options = ["pattern:64x48", "--frames", "20", "--filter", "edges", "-o"]
    run(UPGRADED / "gpubuf-grab", *options, tmp_path / "upgraded")
    run(SOURCE / "build/gpubuf-grab", *options, tmp_path / "released")
    assert (tmp_path / "upgraded").read_bytes() == (tmp_path / "released").read_bytes()


def test_there_are_examples():
    assert {"examples/recipes/plugin.c", "examples/grab/pipeline.cpp"} <= set(EXAMPLES)


@pytest.mark.parametrize("example", EXAMPLES)
def test_example_compiles(example, tmp_path):
    strict = ["-Wall", "-Wextra", "-Wshadow", "-Werror", "-fsyntax-only", "-fopenmp-simd"]
    if example.endswith(".c"):
        command = ["cc", "-std=c11", "-D_GNU_SOURCE", *strict]
    elif example.endswith(".cpp"):
        aravis = run("pkg-config", "--cflags", "aravis-0.8").replace("-I", "-isystem").split()
        command = ["c++", "-std=c++20", *strict, "-isystem/usr/include/opencv4", *aravis]
    elif shutil.which("nvcc"):
        command = ["nvcc", "-std=c++20", "--Werror=all-warnings", "-c", "-o", tmp_path / "object"]
    else:
        pytest.skip("needs nvcc")
    run(*command, f"-I{REPO}/include", SOURCE / example)
