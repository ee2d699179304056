# SPDX-License-Identifier: MIT
"""The tutorial, as it is written."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pages import blocks_in
from samples import BUILD, REPO

import gpubuf

STEPS = dict(
    re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", (REPO / "docs/tutorial.md").read_text())
)
IN_PYTHON = ["Open a source", "Read it from a second process"]
THE_REST = ["Look at it", "Record and replay"]
BUILT = {"PATH": f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}"}


def follow(folder, steps, environment):
    script = ""
    for language, code in blocks_in("".join(STEPS[step] for step in steps)):
        if language == "sh":
            script += code
        else:
            (folder / code.split()[1]).write_text(code)
    log = folder / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=folder,
            env=os.environ | environment,
            stdout=output,
            start_new_session=True,
        ) as shell,
    ):
        try:
            assert shell.wait(300) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    return log.read_text()


def check_files(folder):
    assert len(gpubuf.Recording(folder / "run.mcap")["/camera"]) == 60
    for name in ("picture.png", "replayed.png"):
        assert (folder / name).read_bytes().startswith(b"\x89PNG")


def test_in_python(tmp_path):
    output = follow(tmp_path, IN_PYTHON + THE_REST, BUILT)
    assert output.count(" (480, 640) (3, 224, 224)\n") == 5
    check_files(tmp_path)


def test_in_cxx(tmp_path):
    flags = f"Cflags: -I{REPO}/include\nLibs: -L{BUILD} -Wl,-rpath,{BUILD} -lgpubuf\n"
    (tmp_path / "gpubuf.pc").write_text(f"Name: gpubuf\nDescription: \nVersion: 0\n{flags}")
    steps = ["The same in C++", *THE_REST]
    output = follow(tmp_path, steps, BUILT | {"PKG_CONFIG_PATH": str(tmp_path)})
    assert len(re.findall(r"(?m)^\d+ 0\.[3-6]\d*$", output)) == 5
    check_files(tmp_path)


@pytest.mark.installs
def test_from_the_wheel(tmp_path):
    (wheel,) = (BUILD / "python/dist").glob("*.whl")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {"GPUBUF": str(wheel), "PYTHONPATH": "", "PATH": path}
    follow(tmp_path, ["Install", *IN_PYTHON, *THE_REST], environment)
    check_files(tmp_path)


@pytest.mark.gpu
def test_on_a_gpu(tmp_path):
    follow(tmp_path, ["Switch on the GPU"], {})
    lines = subprocess.check_output([sys.executable, tmp_path / "gpu.py"], text=True).splitlines()
    assert [line.split()[0] for line in lines] == list("01234")
    assert all(0 < float(line.split()[1]) < 1 for line in lines)
