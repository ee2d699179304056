# SPDX-License-Identifier: MIT
"""However a writer fails, its readers get an error. However it ends well, they get the end."""

import signal
import textwrap

import pytest

import gpubuf

from .helpers import GREY, finish, raises, start, take

WRITER = """
import contextlib, multiprocessing, os, signal, threading, time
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

def leave():
    ring = write()
    sys.exit(0)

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
        ("ring = write(); raise OSError", "raised OSError"),
        ("ring = write(); raise KeyboardInterrupt", "raised KeyboardInterrupt"),
        ("ring = write(); sys.exit('no card')", "exited with status 1"),
        ("ring = write()\ntry: raise OSError\nfinally: ring.close()", "raised OSError"),
        ("ring = write()\ntry: raise OSError\nexcept OSError: ring.close(); raise", "OSError"),
        ("with contextlib.closing(write()): raise OSError", "raised OSError"),
        ("fail()", "raised OSError"),
        ("try: fail()\nexcept OSError: pass", "raised an exception"),
        ("try: fail()\nexcept OSError as error: pass", "raised an exception"),
        ("run(threading.Thread, fail)", "raised an exception"),
        ("run(Process, fail)", "raised an exception"),
    ],
)
def test_a_failed_writer_is_an_error(ending, cause, tmp_path):
    with raises("SYSTEM", cause):
        read_to_the_end(ending, tmp_path / "ring")


@pytest.mark.parametrize(
    "ending",
    [
        "ring = write()",
        "write()",
        "ring = write(); sys.exit(0)",
        "ring = write(); ring.end(); raise OSError",
        "ring = write()\ntry: raise OSError\nexcept OSError: pass\nring = None",
        "ring = write()\ntry: raise OSError\nexcept OSError: ring.close()",
        "ring = write()\ntry: 1 / 0\nexcept Exception:\n ring.close()\n with open(os.devnull): 0",
        "ring = write()\ntry: 1 / 0\nexcept Exception: ring.close(); raise SystemExit",
        "ring = write()\ntry: sys.exit()\nfinally: ring.close()",
        "ring = write(); sys.last_value = OSError()",
        "run(threading.Thread, write)",
        "run(Process, leave)",
    ],
)
def test_a_finished_writer_is_the_end(ending, tmp_path):
    assert read_to_the_end(ending, tmp_path / "ring") is None


def test_an_empty_frame_and_a_cut_picture():
    ring = gpubuf.Ring(GREY, 4)
    reader = ring.reader()
    with raises("INVALID", "empty frame"):
        ring.acquire().publish(empty=True, bytes_used=1)
    for options in {"empty": True}, {"bytes_used": 64 * 48 - 1}, {"bytes_used": 0}:
        ring.acquire().publish(**options)
    frames = [take(reader) for _ in range(3)]
    seen = [(len(bytes(frame.host)), frame.damaged) for frame in frames]
    assert seen == [(0, True), (64 * 48 - 1, True), (64 * 48, False)]
