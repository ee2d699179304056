# SPDX-License-Identifier: MIT
"""The command on the real module. These change the machine, so only scripts/guest runs them.

This prints TAP by itself, because under emulation pytest takes longer to start than these to run.
"""

import ctypes
import grp
import os
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tool import BUILD, HOSTILE, MIB, STAND_IN, TOOL, doctor, lines_of, report, run

assert Path("/guest/job").exists(), "run this file with scripts/guest"

DEVICE = Path("/dev/gpubuf")
VIDEO = grp.getgrnam("video").gr_gid
NOBODY = 65534


@contextmanager
def node_of_group(group: int) -> Iterator[None]:
    before = DEVICE.stat().st_gid
    os.chown(DEVICE, 0, group)
    try:
        yield
    finally:
        os.chown(DEVICE, 0, before)


def as_nobody(*groups: int) -> dict[str, Any]:
    """Runs a copy, because this user may be unable to enter the repository."""
    folder = Path("/dev/shm/gpubuf-tool")
    if not folder.exists():
        files = [TOOL, BUILD / "libgpubuf.so.1"]
        subprocess.run(["install", "-D", "-t", folder, *files], check=True)
    return {"program": folder / TOOL.name, "user": NOBODY, "group": NOBODY, "extra_groups": groups}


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


def test_no_udev_rule() -> None:
    with node_of_group(0):
        access = doctor(**as_nobody())["by_check"]["access"]
    assert access["fix"].startswith("sudo chgrp video /dev/gpubuf"), access


def test_no_permission() -> None:
    with node_of_group(VIDEO):
        result = doctor(**as_nobody())
        assert (result["result"], result["problems"]) == ("permission", ["access", "cuda"])
        assert result["by_check"]["access"]["fix"].startswith("sudo usermod -aG video")
        assert report("list", **as_nobody())["result"] == "permission"
        assert doctor(**as_nobody(VIDEO))["problems"] == ["cuda"]


def test_the_fix_for_a_cap_works() -> None:
    cap = Path("/sys/module/gpubuf/parameters/max_percent")
    before = cap.read_text()
    try:
        cap.write_text("0")
        result = doctor()
        assert (result["result"], result["problems"]) == ("limit", ["caps", "cuda", "path"])
        subprocess.run(
            result["by_check"]["caps"]["fix"].replace("sudo ", ""),
            shell=True,
            check=True,
            capture_output=True,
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


def test_list() -> None:
    library = ctypes.CDLL(str(BUILD / "libgpubuf.so"))
    label = ctypes.create_string_buffer(HOSTILE)
    options = struct.pack("IiiiPQQQQ", 56, -1, -1, 0, ctypes.addressof(label), 0, MIB, 0, 0)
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
        ram = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
        assert abs(listing["percent_of_ram"] - 100 * 4 * MIB / ram) < 1e-9

        lines = lines_of(run("list").stdout)
        assert len(lines) == 4
        assert lines[1].split()[:3] == [str(entry["id"]), "4", "MiB"]

        with node_of_group(VIDEO):
            theirs = report("list", **as_nobody(VIDEO))
        assert (theirs["buffers"], theirs["held"]) == ([], 4 * MIB)
    finally:
        library.gpubuf_buffer_destroy(buffer)


def main() -> int:
    tests = [test for name, test in globals().items() if name.startswith("test_")]
    print(f"1..{len(tests)}")
    failures = 0
    for number, test in enumerate(tests, 1):
        try:
            test()
            print(f"ok {number} - {test.__name__}", flush=True)
        except Exception as error:
            failures += 1
            sys.excepthook(type(error), error, error.__traceback__)
            print(f"not ok {number} - {test.__name__}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
