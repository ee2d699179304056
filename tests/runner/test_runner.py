# SPDX-License-Identifier: MIT
"""The test scripts fail when they should, and only then."""

import os
import re
import subprocess
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
BUILD = REPO / os.environ.get("BUILD", "build")


def attempt(*command, **options):
    return subprocess.run(command, cwd=REPO, capture_output=True, text=True, **options)


@pytest.mark.parametrize("misspelt", ["no_such_test", "-no_such_test"])
def test_a_misspelt_filter_is_an_error_beside_a_good_one(misspelt):
    result = attempt(BUILD / "tests/library", "pool", misspelt)
    assert (result.returncode, result.stdout) == (2, "")
    assert "no_such_test" in result.stderr


@pytest.mark.parametrize("part", ["host:rign", "stcok@6.12", "gusets"])
def test_a_misspelt_part_is_an_error_beside_a_good_one(part):
    result = attempt("scripts/run-tests", "host:ring", part)
    assert (result.returncode, result.stdout) == (1, "")
    assert "no such" in result.stderr


def tap_skip(reason):
    return f"1..2\nok 1 - a\n# skipping: {reason}\nnot ok 2 # SKIP b\n"


def pytest_skip(reason):
    return f"SKIPPED [1] tests/a.py:3: {reason}\n1 passed, 1 skipped in 0.1s\n"


@pytest.mark.parametrize(
    ("suite", "output", "ci", "failures"),
    [
        ("host: library", tap_skip("needs /dev/gpubuf"), "true", 0),
        ("host: tool", pytest_skip("there is no GPU"), "true", 0),
        ("stock@6.12: library", tap_skip("needs /dev/gpubuf"), "true", 1),
        ("host: tool", pytest_skip("ffmpeg is not installed"), "true", 1),
        ("host: tool", pytest_skip("ffmpeg is not installed"), "", 0),
        ("host: library", "1..2\nok 1 - a\nok 2 # SKIP b\n", "true", 1),
    ],
)
def test_ci_takes_only_the_expected_skips(suite, output, ci, failures, tmp_path):
    script = """. scripts/lib/common.sh; . scripts/lib/results.sh
        results=$1; run_suite "$2" printf %s "$3"; summarize"""
    arguments = ["bash", tmp_path / "results", suite, output]
    result = attempt("bash", "-c", script, *arguments, env=os.environ | {"CI": ci})
    assert result.stdout.endswith(f"1 passed, {failures} failed, 1 skipped\n")
    assert result.returncode == failures
    assert re.search(rf"^-- {suite} took \d+\.\d s$", result.stdout, re.M)


def timeout_warning(thread, *others):
    return [
        "schedule_timeout: wrong timeout value ffffffffffffffff",
        f"CPU: 1 UID: 0 PID: 412 Comm: {thread} Tainted: G           OE      6.12.0 #1",
        "Tainted: [O]=OOT_MODULE, [E]=UNSIGNED_MODULE",
        "Hardware name: QEMU Standard PC (Q35 + ICH9, 2009)",
        "Call Trace:",
        " <TASK>",
        " schedule_timeout.cold+0x11/0x35",
        *others,
        " ? __pfx_kthread+0x10/0x10",
        " </TASK>",
    ]


@pytest.mark.parametrize(
    ("lines", "complaints"),
    [
        (timeout_warning("vivid-000-vid-c") * 2, []),
        (timeout_warning("vivid-000-vid-c", "BUG: other"), ["BUG: other"]),
        ([*timeout_warning("vivid-000-vid-c"), "Call Trace:"], ["Call Trace:"]),
        (timeout_warning("ioctl"), timeout_warning("ioctl")),
    ],
)
def test_only_vivids_own_timeout_warning_is_harmless(lines, complaints):
    console = "".join(f"{line}\r\n" for line in ["guest: booted", *lines])
    result = attempt("awk", "-f", "scripts/lib/kernel-complaints.awk", input=console)
    assert sorted(result.stdout.splitlines()) == sorted(complaints)
