# SPDX-License-Identifier: MIT
"""What the tests of GenICam cameras share."""

import contextlib
import os
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import gpubuf

BUILD = Path(__file__).parents[2] / os.environ.get("BUILD", "build")
FAKE = "arv-fake-gv-camera-0.8"
SOURCE = "genicam:127.0.0.1"
CONTROL_PORT = f":{3956:04X} "


class FakeCamera:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, *options):
        self.process = subprocess.Popen([FAKE, "-i", "127.0.0.1", *options])
        while CONTROL_PORT not in Path("/proc/net/udp").read_text():
            assert self.process.poll() is None
            time.sleep(0.005)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, *options):
        self.kill()
        self.start(*options)


def number_and_clock(frame):
    return struct.unpack("=QQ", frame.meta)


def has_the_pattern(frame):
    """Aravis draws a diagonal ramp that moves with the frame's number."""
    pixels = np.asarray(frame.host.plane(0))
    height, width = pixels.shape
    line = ((np.arange(width + height) + number_and_clock(frame)[0]) % 255).astype(np.uint8)
    return np.array_equal(pixels, np.lib.stride_tricks.sliding_window_view(line, width)[:height])


@contextlib.contextmanager
def raises(code, match):
    with pytest.raises(gpubuf.Error, match=match) as caught:
        yield
    assert caught.value.code == gpubuf.Status[code]


def run(program, *arguments, **options):
    command = [BUILD / program, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=60, check=False, **options
    )
