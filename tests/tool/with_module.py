# SPDX-License-Identifier: MIT
"""The command on the real module. These change the machine, so only scripts/guest runs them."""

import ctypes
import grp
import mmap
import os
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from tool import BUILD, HOSTILE, MIB, STAND_IN, TOOL, doctor, lines_of, report, run

assert Path("/guest/job").exists(), "run this file with scripts/guest"

DEVICE = Path("/dev/gpubuf")
VIDEO = grp.getgrnam("video").gr_gid
NOBODY = 65534


@pytest.fixture
def nobody() -> Iterator[dict[str, Any]]:
    """How to run as a user with no rights, who may be unable to enter the repository."""
    before = DEVICE.stat()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.chmod(folder, 0o755)
        for file in [TOOL, BUILD / "libgpubuf.so.0"]:
            Path(shutil.copyfile(file, Path(folder, file.name))).chmod(0o755)
        yield {
            "program": Path(folder, TOOL.name),
            "user": NOBODY,
            "group": NOBODY,
            "extra_groups": [],
        }
    os.chown(DEVICE, before.st_uid, before.st_gid)
    DEVICE.chmod(before.st_mode)


def test_the_module_only() -> None:
    result = doctor()
    assert (result["result"], result["problems"]) == ("missing", ["cuda"])
    assert result["by_check"]["module"]["detail"].startswith(f"version {result['version']},")
    assert result["by_check"]["reserve"]["status"] == "note"
    assert result["proofs"] == [{"gpu": None, "backend": "module", "verified": False}]


def test_the_module_and_the_stand_in() -> None:
    result = doctor("--size", "64K", env=STAND_IN)
    assert result["result"] == "ok"
    assert result["proofs"][0] == {"gpu": 0, "backend": "module", "verified": True}


def test_no_permission(nobody: dict[str, Any]) -> None:
    os.chown(DEVICE, 0, 0)
    assert doctor(**nobody)["by_check"]["access"]["fix"].startswith("sudo chgrp video /dev/gpubuf")

    os.chown(DEVICE, 0, VIDEO)
    result = doctor(**nobody)
    assert (result["result"], result["problems"]) == ("permission", ["access", "cuda"])
    assert result["by_check"]["access"]["fix"].startswith("sudo usermod -aG video")
    assert report("list", **nobody)["result"] == "permission"
    assert doctor(**nobody | {"extra_groups": [VIDEO]})["problems"] == ["cuda"]


def test_the_fix_for_a_cap_works() -> None:
    cap = Path("/sys/module/gpubuf/parameters/max_percent")
    before = cap.read_text()
    try:
        cap.write_text("0")
        result = doctor()
        assert (result["result"], result["problems"]) == ("limit", ["caps", "cuda", "path"])
        subprocess.run(
            result["by_check"]["caps"]["fix"].replace("sudo ", ""), shell=True, check=True
        )
        assert report("alloc", "8M")["backend"] == "module"
    finally:
        cap.write_text(before)


def test_alloc() -> None:
    answer = report(
        "alloc", "8M", "--segment-size", "4M", "--alignment", "2M", "--max-phys-addr", "0xffffffff"
    )
    assert (answer["backend"], answer["contiguous"], answer["segment_count"]) == ("module", True, 2)
    assert answer["phys_addr"] % (2 * MIB) == 0
    assert 0 < answer["phys_addr"] < 1 << 32
    assert report("alloc", "8M", "--max-phys-addr", "1M")["result"] == "no_memory"


def test_list(nobody: dict[str, Any]) -> None:
    library = ctypes.CDLL(str(BUILD / "libgpubuf.so"))
    label = ctypes.create_string_buffer(HOSTILE)
    options = struct.pack("IiiiQQQQP", 56, -1, -1, 0, 0, MIB, 0, 0, ctypes.addressof(label))
    buffer = ctypes.c_void_p()
    Path("/proc/self/comm").write_bytes(b"x\n9 \x1b\xff")
    assert (
        library.gpubuf_buffer_create(ctypes.c_size_t(4 * MIB), options, ctypes.byref(buffer)) == 0
    )
    try:
        listing = report("list")
        (entry,) = listing["buffers"]
        assert (entry["size"], entry["segment_count"], entry["state"]) == (4 * MIB, 4, "live")
        assert (entry["pid"], entry["user"]) == (os.getpid(), "root")
        assert entry["process"] == "x\n9 \x1b\ufffd"
        assert entry["label"] == HOSTILE.decode(errors="replace")
        ram = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
        assert listing["percent_of_ram"] == pytest.approx(100 * 4 * MIB / ram)

        lines = lines_of(run("list").stdout)
        assert len(lines) == 4
        assert lines[1].split()[:3] == [str(entry["id"]), "4", "MiB"]

        os.chown(DEVICE, 0, NOBODY)
        theirs = report("list", **nobody)
        assert (theirs["buffers"], theirs["held"]) == ([], 4 * MIB)
    finally:
        library.gpubuf_buffer_destroy(buffer)
