# SPDX-License-Identifier: MIT
"""Frames as values, and the gpubuf command that carries them."""

import contextlib
import ctypes
import json
import os
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

REPO = Path(__file__).resolve().parents[1]
BUILD = REPO / os.environ.get("BUILD", "build")
TOOL = BUILD / os.environ.get("VARIANT", "") / "gpubuf"
TIMEOUT = 60


@dataclass
class Sample:
    """A frame, as it is published or read."""

    data: bytes = field(repr=False)
    timestamp_ns: int = 0
    meta: bytes = b""
    damaged: bool = False
    lost_at_source: int = 0
    lost_to_stall: int = 0
    bottom_field: bool = False
    arrival: float = field(default=0, compare=False)

    def publish(self, ring):
        with ring.acquire(timeout=TIMEOUT) as slot:
            memoryview(slot.host)[: len(self.data)] = self.data
            options = {k: v for k, v in vars(self).items() if k not in ("data", "arrival")}
            slot.publish(bytes_used=len(self.data), **options)


def sample_of(frame):
    arrival = time.monotonic()
    names = ["timestamp_ns", "meta", "damaged", "lost_at_source", "lost_to_stall", "bottom_field"]
    return Sample(bytes(frame.host), *(getattr(frame, name) for name in names), arrival)


def pixels(size, number):
    """No two frames have a block in common."""
    words = np.arange(size // 2 + 1, dtype="<u2") % 251 + np.uint16(number * 251 % 65000)
    return words.tobytes()[:size]


@contextlib.contextmanager
def running(*arguments, prefix=(), **options):
    command = [*prefix, TOOL, *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def summary_of(process):
    summary = json.loads(process.communicate(timeout=TIMEOUT)[0])
    assert (summary["result"] == "ok") == (process.returncode == 0), summary
    return summary


def copy_on_gpu(target, source, size):
    cuda = ctypes.CDLL("libcuda.so.1")
    context = ctypes.c_void_p()
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxPushCurrent_v2(context) == 0
    places = (
        ctypes.c_uint64(view.__cuda_array_interface__["data"][0]) for view in (target, source)
    )
    assert cuda.cuMemcpyAsync(*places, ctypes.c_size_t(size), None) == 0
    assert cuda.cuCtxPopCurrent_v2(ctypes.byref(context)) == 0
