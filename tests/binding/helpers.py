# SPDX-License-Identifier: MIT
"""What the binding's tests share."""

import contextlib
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import gpubuf

REPO = Path(__file__).resolve().parents[2]
GREY = gpubuf.Format("GREY", 64, 48)


def publish(ring, count=1):
    """Each frame is filled with its sequence number."""
    for _ in range(count):
        with ring.acquire(timeout=30) as slot:
            np.asarray(slot.host)[:] = ring.stats().published % 256
            slot.publish()


def take(reader):
    frame = reader.next(timeout=30)
    assert frame is not None
    return frame


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@contextlib.contextmanager
def raises(code, match):
    with pytest.raises(gpubuf.Error, match=match) as caught:
        yield
    assert caught.value.code == gpubuf.Status[code]


def start(script, *arguments):
    command = [sys.executable, "-u", "-c", "import gpubuf, sys\n" + textwrap.dedent(script)]
    return subprocess.Popen(
        [*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    return process.returncode, output, errors
