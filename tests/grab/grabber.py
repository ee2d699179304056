# SPDX-License-Identifier: MIT
"""Runs gpubuf-grab."""

import json
import os
import subprocess
from pathlib import Path
from typing import IO, Any

REPO = Path(__file__).resolve().parents[2]
BUILD = REPO / os.environ.get("BUILD", "build")
GRAB = BUILD / os.environ.get("VARIANT", "") / "gpubuf-grab"
TIMEOUT = 60
CPU_EDGES = ("--filter", "edges", "--processor", "cpu")

Result = subprocess.CompletedProcess[bytes]


def grab(*args: Any, status: int = 0, **options: Any) -> Result:
    """Takes subprocess.run()'s options, and checks the exit status."""
    defaults: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    result: Result = subprocess.run(
        [GRAB, *args], timeout=TIMEOUT, check=False, **(defaults | options)
    )
    assert result.returncode == status, result.stderr
    return result


def read_exactly(pipe: IO[bytes], size: int) -> bytes:
    data = b""
    while len(data) < size:
        part = pipe.read(size - len(data))
        assert part
        data += part
    return data


def summary(output: bytes) -> dict[str, Any]:
    """The JSON on the last line, which may follow messages."""
    result: dict[str, Any] = json.loads(output.splitlines()[-1])
    return result


def message(result: Result) -> str:
    """Standard error, which must be UTF-8 with nothing that a terminal would act on."""
    text = result.stderr.decode()
    assert all(line.isprintable() for line in text.split("\n")), text
    return text
