# SPDX-License-Identifier: MIT
"""Stall timeouts, reconnecting, aligning and asyncio."""

import asyncio
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, publish, raises, take

TOOL = Path(gpubuf.__file__).parents[3] / "gpubuf"


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "ring")


def test_a_stuck_reader_is_skipped_and_its_array_is_unchanged():
    with gpubuf.Ring(GREY, 3, stall_timeout=0.01) as ring, ring.reader(name="café") as reader:
        publish(ring, 2)
        take(reader).close()
        kept = np.asarray(take(reader).host)
        publish(ring, 21)
        (info,) = ring.readers()
        assert (info.name, info.mode, info.held) == ("café", "every", 1)
        assert info.skipped + info.pending == 21
        assert take(reader).dropped == info.skipped
        assert (kept == 1).all()


@pytest.mark.parametrize("timeout", [0, -1, float("nan")])
def test_a_stall_timeout_is_above_zero(timeout):
    with raises("INVALID", "stall_timeout"):
        gpubuf.Ring(GREY, 2, stall_timeout=timeout)


def test_the_waits_time_out(path):
    with pytest.raises(gpubuf.Timeout, match="no writer started"):
        gpubuf.Reader(path, wait=0.25)
    with gpubuf.Ring(GREY, 2) as ring, pytest.raises(gpubuf.Timeout):
        ring.wait_for_readers(1, timeout=0.01)


def test_each_frame_has_its_own_writers_format(path):
    formats = [GREY, gpubuf.Format.tensor((3, 5), "float32"), gpubuf.Format("RGB3", 8, 4)]
    reader, frames = None, []
    for number, form in enumerate(formats):
        with gpubuf.Ring(form, 2) as ring:
            ring.share(path)
            reader = reader or gpubuf.Reader(path, reconnect_after_end=True)
            assert ring.wait_for_readers(1, timeout=30) == 1
            with ring.acquire() as slot:
                np.asarray(slot.host.plane(0))[:] = number
                slot.publish()
            frames.append(take(reader))
            assert reader.format == form
    assert [(frame.epoch, frame.format) for frame in frames] == list(enumerate(formats))
    arrays = [np.asarray(frame.host.plane(0)) for frame in frames]
    reader.close()
    assert [array.shape for array in arrays] == [(48, 64), (3, 5), (4, 8, 3)]
    assert all((array == number).all() for number, array in enumerate(arrays))


def test_align_yields_matching_frames_and_counts_the_rest():
    rings = [gpubuf.Ring(GREY, 8), gpubuf.Ring(GREY, 8)]
    pairs = gpubuf.align([ring.reader() for ring in rings], tolerance_ns=2)
    with pytest.raises(gpubuf.Timeout):
        pairs.next(timeout=0)
    for ring, times in zip(rings, [(10, 20, 40, 50), (11, 31, 42)], strict=True):
        for time in times:
            ring.acquire().publish(timestamp_ns=time)
        ring.close()
    assert [(a.timestamp_ns, b.timestamp_ns) for a, b in pairs] == [(10, 11), (40, 42)]
    assert pairs.unmatched == [2, 1]


def test_async_for_lets_other_tasks_run_and_loses_nothing_when_cancelled():
    async def main():
        ring = gpubuf.Ring(GREY, 4)
        reader = ring.reader()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(anext(aiter(reader)), 0.01)

        async def read():
            return [int(np.asarray(frame.host)[0]) async for frame in reader]

        reading = asyncio.create_task(read())
        while ring.stats().published < 20:
            if ring.stats().slots_in_use < 4:
                publish(ring)
            await asyncio.sleep(0.001)
        ring.close()
        return await reading

    assert asyncio.run(main()) == list(range(20))


def test_top_explains_a_writer_whose_arrays_keep_its_slots(path):
    with gpubuf.Ring(GREY, 2) as ring:
        ring.share(path)
        arrays = []
        for _ in range(2):
            with ring.acquire() as slot:
                arrays.append(np.asarray(slot.host))
                slot.publish()
        with pytest.raises(gpubuf.Timeout):
            ring.acquire(timeout=0.01)
        (seen,) = json.loads(subprocess.check_output([TOOL, "top", path, "--json"]))["rings"]
    assert "holds 2 of its 2 slots itself" in seen["notes"][1]
