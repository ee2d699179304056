# SPDX-License-Identifier: MIT
"""Every sample in the README and the manual compiles, or fits the stubs, or names real options."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pages import PAGES, blocks_in, samples
from samples import BUILD, REPO

HERE = Path(__file__).parent


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_language_is_checked():
    languages = {language for page in PAGES for language, _ in blocks_in(page.read_text())}
    # tests/install has the CMake lines, and scripts/test-deb the units' settings.
    assert languages == {"", "c", "cpp", "cuda", "python", "sh", "cmake", "ini"}


def test_c():
    ((_, code),) = samples("c")
    check("cc", "-std=c11", "-Wall", "-Werror", "-fsyntax-only", "-x", "c", "-", input=code)


def test_cxx(tmp_path):
    """A sample that is not a whole program becomes a function's body."""
    source = (HERE / "setting.hpp.in").read_text()
    for number, (page, code) in enumerate(samples("cpp")):
        body = code if "int main(" in code else f"void sample_{number}() {{\n{code}}}\n"
        source += f'#line 1 "{page}, sample {number}"\n{body}'
    if shutil.which("nvcc"):
        compiler = ["nvcc", "-x", "cu", "-c", "-o", os.devnull]
    else:  # a launch becomes a plain call
        compiler = ["c++", "-fsyntax-only", "-D__global__=", "-Ddim3=int", "-D__half=short"]
        compiler.append("-DcudaStream_t=gpubuf_stream")
        source = re.sub("<<<.*>>>", "", source)
    (tmp_path / "samples.cpp").write_text(source)
    check(*compiler, "-std=c++20", f"-I{REPO}/include", tmp_path / "samples.cpp")


def test_the_following_kernel_is_the_recipes():
    ((_, code),) = samples("cuda")
    recipe = (REPO / "examples/recipes/brightness.cuh").read_text()
    assert "".join(code.split()) in "".join(recipe.split())


def test_python(tmp_path):
    setting = (HERE / "setting.py.in").read_text()
    for number, (page, code) in enumerate(samples("python")):
        body = re.sub("(?m)^", "    ", code)
        (tmp_path / f"{page.replace('-', '_')}_{number}.py").write_text(
            f"{setting}\ndef sample() -> None:\n{body}"
        )
    lenient = ["--ignore-missing-imports", "--disable-error-code=used-before-def"]
    check(sys.executable, "-m", "mypy", *lenient, ".", cwd=tmp_path)


@pytest.mark.parametrize(("page", "code"), samples("sh"), ids=lambda text: text.split()[0])
def test_shell(page, code):
    check("bash", "-n", input=code)
    for program, command, rest in re.findall(r"\b(gpubuf-grab|gpubuf (\w+)) ([^|#\n]*)", code):
        usage = check(BUILD / program.split()[0], *command.split(), "--help")
        assert set(re.findall(r"--[a-z-]+", rest)) <= set(re.findall(r"--[a-z-]+", usage))
