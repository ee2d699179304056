# SPDX-License-Identifier: MIT
"""gpubuf send beside iperf3, and by rows beside whole frames. Over loopback, with no GPU."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

import gpubuf

TOOL = Path(os.environ.get("BUILD", "build")).resolve() / "gpubuf"
FRAME = gpubuf.Format("YUYV", 3840, 2160)
ADDRESS, PORT = "127.0.0.1", "7000"
SLOTS, ROUNDS, SECONDS = 8, 7, 2
BANDS, ARRIVAL_NS = 60, 16_000_000


@contextmanager
def linked() -> Iterator[tuple[gpubuf.Ring, gpubuf.Reader]]:
    """The near slots are published again and again, as if a card had written them."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        near, far, key = (f"{folder}/{name}" for name in ("near", "far", "key"))
        Path(key).write_bytes(os.urandom(32))
        for words in (["receive", "--share", far, "--listen"], ["send", near, "--to"]):
            command = [str(TOOL), *words, f"{ADDRESS}:{PORT}", "--key", key]
            stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            )
        ring = stack.enter_context(gpubuf.Ring(FRAME, SLOTS))
        for slot in ring.slots():
            np.asarray(slot.host)[:] = np.random.default_rng(0).integers(256, size=1)
        ring.share(near)
        yield ring, stack.enter_context(gpubuf.Reader(far, wait=60))


def send_bytes_per_second() -> float:
    with linked() as (ring, reader):
        for _ in range(SLOTS - 2):
            ring.acquire().publish()
        start, frames = time.perf_counter(), 0
        while time.perf_counter() - start < SECONDS:
            next(reader).close()
            ring.acquire().publish()
            frames += 1
        rate = frames * FRAME.frame_size / (time.perf_counter() - start)
        ring.end()
        for _ in reader:
            pass
    return rate


def iperf_bytes_per_second() -> float:
    server = ["iperf3", "--server", "--one-off", "--forceflush", "--bind", ADDRESS]
    with subprocess.Popen(server, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()  # it listens
        client = ["iperf3", "--client", ADDRESS, "--json", "--time", str(SECONDS)]
        report = json.loads(subprocess.check_output(client))
        process.communicate()
    return float(report["end"]["sum_received"]["bits_per_second"]) / 8


def last_row_us(ring: gpubuf.Ring, reader: gpubuf.Reader, by_rows: bool) -> float:
    """Until a sleeping far reader has the whole frame."""
    slot, start = ring.acquire(), time.monotonic_ns()
    if by_rows:
        slot.begin()
    for band in range(1, BANDS + 1):
        time.sleep(max(start + ARRIVAL_NS * band // BANDS - time.monotonic_ns(), 0) / 1e9)
        if by_rows and band < BANDS:
            slot.advance(FRAME.frame_size * band // BANDS)
    last_row = time.monotonic_ns()
    slot.publish()
    with next(reader):
        return (time.monotonic_ns() - last_row) / 1000


def main() -> None:
    rates = [(send_bytes_per_second(), iperf_bytes_per_second()) for _ in range(ROUNDS)]
    send, iperf = (statistics.median(series) for series in zip(*rates, strict=True))
    with linked() as (ring, reader):
        times = [[last_row_us(ring, reader, way) for way in (True, False)] for _ in range(300)]
        ring.end()
    rows, whole = (statistics.median(series) for series in zip(*times, strict=True))
    report = {
        "gb_per_second": {"gpubuf send": send / 1e9, "iperf3": iperf / 1e9},
        "last_row_us": {"by rows": rows, "whole": whole},
        "ratios": {"send_vs_iperf": send / iperf, "send_rows_vs_whole": whole / rows},
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
