# SPDX-License-Identifier: MIT
"""The command line, and alloc and list without the module."""

import re
import subprocess
from pathlib import Path

import pytest
from tool import HOSTILE, MIB, REPO, STAND_IN, TOOL, lines_of, report, run


def test_the_version_is_the_librarys_and_the_manuals() -> None:
    version = report("doctor")["version"]
    assert run("--version").stdout.decode() == f"gpubuf {version}\n"
    assert f'"gpubuf {version}"' in (REPO / "man/gpubuf.1").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "",
        *[
            "doctor",
            "top",
            "snapshot",
            "list",
            "alloc",
            "record",
            "replay",
            "repair",
            "send",
            "receive",
        ],
    ],
)
def test_every_flag_is_documented(command: str) -> None:
    done = run(*command.split(), "--help")
    flags = set(re.findall(r"--[a-z-]+", done.stdout.decode()))
    assert done.returncode == 0
    assert "--json" in flags
    for pages in ["man/gpubuf.1"], ["docs/command.md", "docs/recording.md", "docs/network.md"]:
        text = "".join((REPO / page).read_text() for page in pages).replace("\\-", "-")
        assert flags <= set(re.findall(r"--[a-z-]+", text))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "give a command"),
        (["docter"], "docter"),
        (["record", "ring", "-o", "out", "--split", "10m"], "minutes or megabytes"),
        (["alloc"], "SIZE is required"),
        (["alloc", "0"], "0 bytes"),
        (["alloc", "1M", "--max-phys-addr", "0"], "0 bytes"),
        (["alloc", "1M", "--gpu", "-1"], "--gpu"),
        (["alloc", "1M", "--node", "9999"], "no NUMA node 9999"),
        (["alloc", "1M", "--backend", "foreign"], "is not auto"),
        (["alloc", "1M", "--alignment", "3M"], "not a power of two"),
        (["alloc", "1M", "--label", "x" * 64], "longer than 63"),
        (["record", "a"], "--output is required"),
        (["record", "a", "-o", "b", "--frames", "0"], "from 1 up"),
        (["record", "a", "-o", "b", "--wait-for-writer", "nan"], "from 0 up"),
        (["replay", "a", "--share", "b", "--speed", "0"], "above 0"),
        (["replay", "a", "--share", "b", "--speed", "1,5"], "nor max"),
        (["replay", "a", "--share", "b", "c", "--topic", "d"], "one --topic for each"),
    ],
)
def test_bad_usage(args: list[str], message: str) -> None:
    done = run(*args)
    assert (done.returncode, done.stdout) == (2, b"")
    assert message in done.stderr.decode()
    assert message in report(*args)["error"]


def test_json_shares_standard_output_with_nothing() -> None:
    for args in ["top", "--prometheus"], ["snapshot", "ring", "-o", "-"]:
        assert "standard output" in report(*args)["error"]


def test_a_size_may_be_two_words() -> None:
    assert report("alloc", "4", "MB")["size"] == 4 * MIB


def test_alloc_reports_what_came_back() -> None:
    answer = report("alloc", "1.5M", "--backend", "pages", "--segment-size", "512k")
    assert (answer["size"], answer["backend"], answer["contiguous"]) == (1536 << 10, "pages", False)
    assert (answer["segment_count"], answer["phys_addr"], answer["gpu"]) == (3, None, None)
    assert "size        1.5 MiB (1572864 bytes)" in lines_of(run("alloc", "1.5M").stdout)


def test_alloc_registers_with_the_gpu_or_fails() -> None:
    assert report("alloc", "1M", "--gpu", "1", env=STAND_IN)["gpu"] == 1
    assert report("alloc", "1M", "--gpu", "2", env=STAND_IN)["result"] == "missing"


@pytest.mark.skipif(Path("/dev/gpubuf").exists(), reason="the module is loaded")
def test_without_the_module() -> None:
    assert "/dev/gpubuf is absent" in report("alloc", "4M")["fallback_reason"]
    for answer in [report("list"), report("alloc", "4M", "--contiguous")]:
        assert answer["result"] == "missing"
        assert "load the gpubuf module" in answer["error"]


@pytest.mark.parametrize("before", [[], ["alloc"], ["alloc", "1M", "--backend"]])
def test_an_argument_stays_text(before: list[str]) -> None:
    assert len(lines_of(run(*before, HOSTILE).stderr)) == 1
    assert "forged" in report(*before, HOSTILE)["error"]


def test_a_label_stays_text() -> None:
    lines = lines_of(run("alloc", "1M", "--label", HOSTILE).stdout)
    assert [line.split()[0] for line in lines if "forged" in line] == ["label"]
    assert report("alloc", "1M", "--label", HOSTILE)["label"] == HOSTILE.decode(errors="replace")


def test_a_full_disk_is_a_failure() -> None:
    with open("/dev/full", "wb") as full:
        assert subprocess.run([TOOL, "alloc", "1M"], stdout=full).returncode == 1
