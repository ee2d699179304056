# SPDX-License-Identifier: MIT
"""Both ways to install, in fresh environments outside the checkout; and what the package says."""

import inspect
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gpubuf

from .helpers import REPO

DIST = Path(gpubuf.__file__).parents[2] / "dist"
UNSET = ("PYTHONPATH", "LD_LIBRARY_PATH", "MAKEFLAGS", "MAKELEVEL")


def run(folder, *command):
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install_and_run(folder, *requirement):
    python = folder / "venv/bin/python"
    run(folder, sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    run(folder, *pip, f"numpy=={np.__version__}", *requirement)
    shutil.copy(REPO / "examples/python/two_processes.py", folder)
    lines = run(folder, python, "two_processes.py").splitlines()
    assert lines == [f"{number} (1080, 1920) {10.0 * number}" for number in range(20)]

    assert "rings" in json.loads(run(folder, "venv/bin/gpubuf", "top", "--json"))
    assert "--size" in run(folder, python, "-m", "gpubuf", "doctor", "--help")

    record = "gpubuf.Recorder([camera := gpubuf.Camera('pattern')], 'a.mcap', frames=3).wait()"
    run(folder, python, "-c", f"import gpubuf; {record}; gpubuf.Recording('a.mcap')['/ring'][2]")
    replay = "venv/bin/gpubuf replay a.mcap --share a --wait-for-readers 0 --json"
    assert json.loads(run(folder, *replay.split()))["frames"] == 3

    (extension,) = folder.glob("venv/lib/*/site-packages/gpubuf/_core.*.so")
    needs = run(folder, "readelf", "-d", extension)
    assert "gpubuf" not in needs
    assert "cuda" not in needs
    assert " gpubuf_" not in run(folder, "nm", "-D", extension)
    assert {"py.typed", "_core.pyi"} <= set(os.listdir(extension.parent))


@pytest.mark.installs
def test_the_wheel(tmp_path):
    (wheel,) = DIST.glob("*.whl")
    assert wheel.name.startswith(f"gpubuf-{gpubuf.__version__}-")
    install_and_run(tmp_path, wheel)


@pytest.mark.installs
def test_from_git(tmp_path, origin):
    unoptimized = ["--config-settings=cmake.build-type=None"]
    install_and_run(tmp_path, f"git+{origin}", *unoptimized)


def test_the_stubs_catch_a_users_mistakes(tmp_path):
    (tmp_path / "use.py").write_text(
        "import gpubuf\n"
        "with gpubuf.Reader('ring') as reader:\n"
        "    for frame in reader:\n"
        "        height: int = frame.on(None).plane(0).shape[0]\n"
        "        memoryview(frame.host)\n"
        "        frame.sequence.upper()\n"
        "gpubuf.Buffer(1, backend='huge')\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", "use.py"]
    output = subprocess.run(mypy, cwd=tmp_path, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in output.splitlines()] == ["6", "7"], output


@pytest.mark.parametrize("name", gpubuf.__all__)
def test_every_class_and_method_has_a_docstring(name):
    thing = getattr(gpubuf, name)
    assert thing.__doc__
    for member, value in vars(thing).items() if inspect.isclass(thing) else ():
        if not member.startswith("_") and type(value).__name__ in ("nb_method", "nb_func"):
            assert "\n\n" in value.__doc__, f"{member} has only its signature"


def test_the_version_is_the_librarys():
    header = (REPO / "include/gpubuf/c/core.h").read_text()
    assert f'GPUBUF_VERSION "{gpubuf.__version__}"' in header


@pytest.mark.installs
def test_the_wheel_has_the_notices_of_what_it_contains():
    with zipfile.ZipFile(next(DIST.glob("*.whl"))) as wheel:
        notices = b"".join(wheel.read(name) for name in wheel.namelist() if "/licenses/" in name)
    for holder in b"gpubuf contributors", b"Wenzel Jakob", b"Thibaut Goetghebuer-Planchon":
        assert holder in notices
    for holder in b"University of Cincinnati", b"Victor Zverovich", b"Niels Lohmann":
        assert holder in notices


@pytest.mark.installs
def test_the_sdist_builds_and_has_no_code_under_the_gpl_alone(tmp_path):
    make = f"import scikit_build_core.build as b; b.build_sdist({str(tmp_path)!r})"
    run(REPO, sys.executable, "-c", make)
    (sdist,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        first_lines = [archive.extractfile(file).readline() for file in archive if file.isfile()]
    assert [line for line in first_lines if b"GPL" in line and b"MIT" not in line] == []
    install_and_run(tmp_path, sdist, "--config-settings=cmake.build-type=None")
