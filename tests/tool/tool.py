# SPDX-License-Identifier: MIT
"""Running the gpubuf command."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

REPO = Path(__file__).resolve().parents[2]
BUILD = REPO / os.environ.get("BUILD", "build")
TOOL = BUILD / os.environ.get("VARIANT", "") / "gpubuf"
STAND_IN = {"LD_LIBRARY_PATH": str(BUILD / "tests/stand-in")}
MIB = 1 << 20

RESULTS = ["ok", "failed", "usage", "missing", "permission", "no_memory", "limit"]

# A new line, a terminal's escapes in ASCII and in UTF-8, a quote, and bytes that are not UTF-8.
HOSTILE = b'a\n9  forged\x1b[2J\xc2\x9b"\xff\x9b'


def run(
    *args: str | bytes, env: dict[str, str] | None = None, program: Path = TOOL, **options: Any
) -> subprocess.CompletedProcess[bytes]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GPUBUF_PROCESS_")}
    return subprocess.run(
        [program, *args], env=inherited | (env or {}), capture_output=True, timeout=120, **options
    )


def report(*args: str | bytes, **options: Any) -> Any:
    """What --json prints, which must be one line of ASCII that agrees with the exit status."""
    done = run(*args, "--json", **options)
    assert done.stdout.count(b"\n") == 1, done
    result = json.loads(done.stdout.decode("ascii"))
    assert result["result"] == RESULTS[done.returncode]
    return result


def doctor(*args: str, **options: Any) -> Any:
    """The report, with its findings by check. Every problem must come with a command."""
    result = report("doctor", *args, **options)
    problems = [one for one in result["findings"] if one["status"] == "problem"]
    assert all(one["fix"] for one in problems)
    assert bool(problems) == (result["result"] != "ok")
    return result | {
        "problems": [one["check"] for one in problems],
        "by_check": {one["check"]: one for one in result["findings"]},
    }


def lines_of(output: bytes) -> list[str]:
    """Asserts that nothing in the output is a control character or invalid UTF-8."""
    lines = output.decode().removesuffix("\n").split("\n")
    assert all(line.isprintable() for line in lines), lines
    return lines
