# SPDX-License-Identifier: MIT
"""One process writes a ring, and another reads it into NumPy."""

import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np

import gpubuf


def read(path: Path) -> None:
    with gpubuf.Reader(path) as reader:
        for frame in reader:
            image = np.asarray(frame.host.plane(0))
            print(frame.sequence, image.shape, image.mean())


def write(path: Path) -> None:
    with gpubuf.Ring(gpubuf.Format("GREY", 1920, 1080), 4) as ring:
        ring.share(path)
        reader = multiprocessing.get_context("spawn").Process(target=read, args=[path])
        reader.start()
        ring.wait_for_readers(1, timeout=60)
        for number in range(20):
            with ring.acquire() as slot:
                np.asarray(slot.host.plane(0))[:] = 10 * number
                slot.publish(timestamp_ns=time.monotonic_ns())
    reader.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder) / "ring")
