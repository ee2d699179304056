# SPDX-License-Identifier: MIT
"""However a writer fails, its readers get an error. Only end() or a close is the end."""

import signal
import textwrap

import pytest

import gpubuf

from .helpers import GREY, finish, raises, start, take

WRITER = """
import concurrent.futures, contextlib, multiprocessing, os, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)

def write():
    ring = gpubuf.Ring(gpubuf.Format.raw(8), 2)
    ring.share(sys.argv[1])
    print()
    while not ring.stats().readers:
        time.sleep(0.002)
    ring.acquire().publish()
    return ring

def fail():
    ring = write()
    raise OSError

def run(kind, target):
    task = kind(target=target)
    task.start()
    task.join()

Process = multiprocessing.get_context("fork").Process
"""


def read_to_the_end(ending, path):
    writer = start(WRITER + textwrap.dedent(ending), path)
    assert writer.stdout.readline() == "\n"
    reader = gpubuf.Reader(path)
    assert take(reader).sequence == 0
    status = finish(writer)[0]
    assert status >= 0 or status == -signal.SIGINT
    assert not path.exists()
    return reader.next(timeout=30)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("ring = write()", "call end"),
        ("write()", "call end"),
        ("ring = write(); raise KeyboardInterrupt", "call end"),
        ("ring = write(); sys.exit('no card')", "call end"),
        ("with write(): sys.exit(0)", "raised SystemExit"),
        ("ring = write()\ntry: 1 / 0\nfinally:\n with threading.Lock(): ring.close()", "Zero"),
        ("ring = write()\ntry: raise OSError\nexcept OSError: ring.close()", "raised OSError"),
        ("with contextlib.closing(write()): raise OSError", "raised OSError"),
        ("future = concurrent.futures.ThreadPoolExecutor().submit(fail)", "call end"),
        ("run(threading.Thread, fail)", "call end"),
        ("run(Process, fail)", "call end"),
    ],
)
def test_a_failed_writer_is_an_error(ending, cause, tmp_path):
    with raises("SYSTEM", cause):
        read_to_the_end(ending, tmp_path / "ring")


@pytest.mark.parametrize(
    "ending",
    [
        "write().end()",
        "write().close()",
        "with write(): pass",
        "ring = write(); ring.end(); raise OSError",
        "ring = write()\ntry: raise OSError\nexcept OSError: pass\nring.close()",
        "try: raise OSError\nexcept OSError:\n with write(): pass",
    ],
)
def test_a_finished_writer_is_the_end(ending, tmp_path):
    assert read_to_the_end(ending, tmp_path / "ring") is None


def test_an_empty_frame_and_a_cut_picture():
    ring = gpubuf.Ring(GREY, 4)
    reader = ring.reader(keep_damaged=True)
    with raises("INVALID", "empty frame"):
        ring.acquire().publish(empty=True, bytes_used=1)
    for options in {"empty": True}, {"bytes_used": 64 * 48 - 1}, {"bytes_used": 0}:
        ring.acquire().publish(**options)
    frames = [take(reader) for _ in range(3)]
    seen = [(len(bytes(frame.host)), frame.damaged) for frame in frames]
    assert seen == [(0, True), (64 * 48 - 1, True), (0, True)]
