# SPDX-License-Identifier: MIT
"""Where scripts/build-release put the release, and running commands."""

import os
import subprocess
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
BUILD = REPO / os.environ.get("BUILD", "build")
SOURCE = BUILD / "release/source"
UPGRADED = BUILD / "release/upgraded"
LINK = [f"-L{BUILD}", "-lgpubuf", f"-Wl,-rpath,{BUILD}"]


def attempt(*command, **variables):
    environment = os.environ | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def run(*command, **variables):
    result = attempt(*command, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
