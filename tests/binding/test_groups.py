# SPDX-License-Identifier: MIT
"""Groups of readers, of which one member gets each frame."""

import asyncio
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, finish, publish, raises, start, take

WORKER = """
    print([frame.sequence for frame in gpubuf.Reader(sys.argv[1], group="infer")])
"""


def test_processes_share_the_frames_and_another_reader_gets_all():
    with tempfile.TemporaryDirectory() as folder, gpubuf.Ring(GREY, 8) as ring:
        ring.share(path := Path(folder, "ring"))
        workers = [start(WORKER, path) for _ in range(3)]
        ring.wait_for_readers(3, timeout=60)
        with ring.reader() as other:
            for sequence in range(300):
                publish(ring)
                assert take(other).sequence == sequence
    shares = [json.loads(finish(worker)[1]) for worker in workers]
    assert sorted(sequence for share in shares for sequence in share) == list(range(300))


def test_asyncio_tasks_share_the_frames():
    async def work(member):
        seen = []
        async for frame in member:
            with frame:
                seen.append(int(np.asarray(frame.host)[0]))
                await asyncio.sleep(0.001)
        return seen

    def write(ring):
        publish(ring, 100)
        ring.end()

    async def run(ring):
        members = [work(ring.reader(group="infer")) for _ in range(2)]
        return await asyncio.gather(*members, asyncio.to_thread(write, ring))

    with gpubuf.Ring(GREY, 8) as ring:
        first, second, _ = asyncio.run(run(ring))
    assert sorted(first + second) == list(range(100))


def test_a_report_has_each_members_group_and_counts():
    with gpubuf.Ring(GREY, 4) as ring, ring.reader(mode="latest", group="café") as member:
        publish(ring, 5)
        assert take(member).dropped == 4
        (info,) = ring.readers()
        assert (info.group, info.delivered, info.dropped) == ("café", 1, 4)
        with raises("INVALID", "same mode"):
            ring.reader(group="café")


@pytest.mark.parametrize("name", ["", "g" * 64, "a\0b"])
def test_a_bad_name_is_refused(name):
    with gpubuf.Ring(GREY, 2) as ring, raises("INVALID", "group"):
        ring.reader(group=name)
