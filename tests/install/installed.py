# SPDX-License-Identifier: MIT
"""Running commands as a user with no CUDA toolkit would, and reading what they made."""

import os
import re
import subprocess
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).parent / "programs"

# Nothing is inherited: not nvcc's folder, a library path, or the variables of an outer make.
ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C"}


def attempt(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, env=ENVIRONMENT | variables, capture_output=True, text=True, timeout=900
    )


def run(*command: str | Path, **variables: str) -> str:
    result = attempt(*command, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(folder: Path, *arguments: str) -> None:
    # LDCONFIG, so that a run as root leaves this machine's loader cache alone.
    run("make", "-C", folder, "-j2", "NVCC=", "LDCONFIG=true", *arguments)


def find(pattern: str, file: Path) -> str:
    match = re.search(pattern, file.read_text(), re.MULTILINE)
    assert match, f"{file} has no {pattern}"
    return match[1]


def dynamic(file: Path, tag: str) -> set[str]:
    return set(re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "-d", file)))


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


VERSION = find(r'define GPUBUF_VERSION "(.*)"', REPO / "include/gpubuf/c/core.h")
