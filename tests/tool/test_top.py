# SPDX-License-Identifier: MIT
"""`gpubuf top`, on rings that grabbers write and read."""

import ctypes
import fcntl
import os
import pty
import signal
import struct
import subprocess
import tempfile
import termios
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from tool import BUILD, HOSTILE, TOOL, lines_of, report, run

GRAB = TOOL.with_name("gpubuf-grab")


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start_process(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        yield start_process


@pytest.fixture
def socket():
    with tempfile.TemporaryDirectory() as folder:
        yield os.fsencode(Path(folder, "ring"))


@pytest.fixture
def pipeline(start, socket):
    """Starts a writer and a reader, and returns them once frames flow."""

    def start_both(*options, name="viewer", path=socket):
        source = ("pattern:64x48", "--frames", str(10**15))
        writer = start(GRAB, *source, "--share", path, "--wait-for-readers", "1", *options)
        reading = (path, "--wait-for-writer", "60", "--name", name, "-o", "-")
        reader = start(GRAB, *reading, stdout=subprocess.PIPE)
        assert reader.stdout.read(10_000)  # and no more, so its pipe fills up
        return writer, reader

    return start_both


def ring_when(socket, condition):
    deadline = time.monotonic() + 60
    while not condition(ring := report("top", socket)["rings"][0]):
        assert time.monotonic() < deadline, ring
    return ring


def test_a_stalling_reader_is_found_and_named(pipeline, socket):
    writer, reader = pipeline()
    ring_when(socket, lambda ring: ring["frames_per_second"] == 0)
    (ring,) = [ring for ring in report("top")["rings"] if ring["path"] == socket.decode()]
    assert (ring["pid"], ring["stall_timeout"]) == (writer.pid, None)
    assert ring["stalled_seconds"] > 1
    (viewer,) = [one for one in ring["readers"] if one["stalling"]]
    assert (viewer["pid"], viewer["name"]) == (reader.pid, "viewer")
    assert viewer["held"] + viewer["pending"] == ring["slots_in_use"] == ring["slot_count"]
    assert "no stall timeout" in ring["notes"][1]


def test_a_skipped_reader_stalls_nothing(pipeline, socket):
    pipeline("--stall-timeout", "0.5")
    ring = ring_when(socket, lambda ring: any(one["skipped"] > 100 for one in ring["readers"]))
    assert ring["frames_per_second"] > 0
    assert (ring["stall_timeout"], ring["notes"]) == (0.5, [])


def test_names_and_paths_stay_text(pipeline, socket):
    pipeline(name=HOSTILE, path=socket + HOSTILE)
    lines = lines_of(run("top", socket + HOSTILE).stdout)
    assert sum("forged" in line for line in lines) == 2
    assert not any(line.startswith("9") for line in lines)
    (ring,) = report("top", socket + HOSTILE)["rings"]
    assert HOSTILE.decode(errors="replace") in [one["name"] for one in ring["readers"]]


class ReaderOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_uint32),
        ("mode", ctypes.c_int32),
        ("gpu", ctypes.c_int32),
        ("flags", ctypes.c_uint32),
        ("spin_ns", ctypes.c_int64),
        ("name", ctypes.c_char_p),
        ("wait_ns", ctypes.c_int64),
        ("group", ctypes.c_char_p),
    )


@pytest.fixture
def join(socket):
    """Adds a reader that takes no frames. The C API lets its group's name be any bytes."""
    library = ctypes.CDLL(BUILD / "libgpubuf.so")
    with ExitStack() as stack:

        def join_group(name, group):
            options = ReaderOptions(ctypes.sizeof(ReaderOptions), gpu=-1, name=name, group=group)
            reader = ctypes.c_void_p()
            status = library.gpubuf_reader_connect(socket, *map(ctypes.byref, (options, reader)))
            assert status == 0
            stack.callback(library.gpubuf_reader_destroy, reader)

        yield join_group


def test_members_are_listed_under_their_groups_whose_names_stay_text(pipeline, socket, join):
    pipeline("--stall-timeout", "0.1")
    for name, group in ((b"one", b"infer"), (b"odd", HOSTILE), (b"two", b"infer")):
        join(name, group)
    ring = ring_when(socket, lambda ring: all(one["dropped"] for one in ring["readers"][-3:]))
    groups = {one["name"]: one["group"] for one in ring["readers"]}
    assert groups["viewer"] is None
    assert (groups["one"], groups["odd"]) == ("infer", HOSTILE.decode(errors="replace"))

    *_, hostile, odd, infer, one, two = lines_of(run("top", socket).stdout)
    assert hostile.startswith('  group "a')
    assert "forged" in hostile
    assert infer == '  group "infer"'
    assert [line.split()[-1] for line in (odd, one, two)] == ['"odd"', '"one"', '"two"']
    assert one.split()[4] == "0" != one.split()[5]  # delivered, and dropped


def test_a_stopped_or_absent_writer_is_explained(pipeline, socket):
    writer, _ = pipeline()
    writer.send_signal(signal.SIGSTOP)
    os.waitpid(writer.pid, os.WUNTRACED)
    result = report("top", socket, socket + b"-absent")
    stopped, absent = result["rings"]
    assert (stopped["pid"], stopped["frames_per_second"]) == (writer.pid, None)
    assert "does not answer" in stopped["notes"][0]
    assert "no writer is running" in absent["notes"][0]
    assert result["result"] == "failed"


def test_a_terminal_of_80_columns_is_redrawn(pipeline, socket, start):
    pipeline()
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    start(TOOL, "top", socket, stdout=theirs)
    os.close(theirs)
    output = b""
    with open(ours, "rb", buffering=0) as terminal:
        while b"slowest reader" not in output or not output.endswith(b"\033[J"):
            output += terminal.read(4096)
    screen = output.split(b"\033[H")[-1].removesuffix(b"\033[J").replace(b"\033[K\r", b"")
    assert max(map(len, lines_of(screen))) < 80
    assert b'STALLING  "viewer"' in screen
