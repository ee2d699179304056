# SPDX-License-Identifier: MIT
"""Frames that arrive in parts, and rings in order."""

import numpy as np
import pytest

import gpubuf

from .helpers import GREY, publish, raises, take
from .stand_in import Stream

SIZE = GREY.frame_size


def test_an_early_frame_is_final_once_it_is_published(tmp_path):
    ring = gpubuf.Ring(GREY, 2, meta_size=8)
    ring.share(tmp_path / "ring")
    reader = gpubuf.Reader(tmp_path / "ring", early=True, keep_damaged=True)
    slot = ring.acquire()
    slot.begin(timestamp_ns=5)
    frame = take(reader)
    slot.advance(64)
    frame.wait(64)
    assert (frame.arrived, frame.timestamp_ns, frame.meta) == (64, 5, b"")
    for nbytes in (65, None):
        with pytest.raises(gpubuf.Timeout):
            frame.wait(nbytes, 0.01)
    with raises("INVALID", "at most"):
        frame.wait(SIZE + 1)

    slot.publish(meta=b"gain", bytes_used=100)
    frame.wait()
    assert (frame.meta, frame.bytes_used, frame.damaged) == (b"gain", 100, True)
    assert frame.host.shape == (100,)


@pytest.mark.parametrize("closed", [False, True])
def test_a_dropped_slot_is_abandoned_although_an_array_keeps_it(closed):
    ring = gpubuf.Ring(GREY, 2)
    reader = ring.reader(early=True)
    slot = ring.acquire()
    pixels = np.asarray(slot.host)
    slot.begin()
    frame = take(reader)
    if closed:
        slot.close()
    else:
        del slot
    with raises("INCOMPLETE", "abandoned"):
        frame.wait(timeout=30)
    assert frame.damaged
    assert (ring.stats().lost_at_source, pixels.size) == (1, SIZE)


def test_a_refused_publish_does_not_abandon_the_frame():
    ring = gpubuf.Ring(GREY, 2)
    reader = ring.reader(early=True)
    with ring.acquire() as slot:
        slot.begin()
        slot.advance(10)
        with raises("INVALID", "go back"):
            slot.publish(bytes_used=9)
        slot.publish()
    take(reader).wait(SIZE)


def test_a_ring_in_order_waits_for_a_held_slot():
    ring = gpubuf.Ring(GREY, 2, in_order=True)
    reader = ring.reader()
    publish(ring, 2)
    held = take(reader)
    take(reader).close()
    with pytest.raises(gpubuf.Timeout):
        ring.acquire(timeout=0.01)
    held.close()
    slot = ring.acquire()
    assert slot.index == 0
    assert slot.progress_offset >= SIZE


@pytest.mark.parametrize("abandoned", [False, True])
def test_a_stream_waits_and_passes_on_damage(cuda, abandoned):
    stream = Stream(cuda)
    source, results = gpubuf.Ring(GREY, 2), gpubuf.Ring(GREY, 2)
    reader, last = source.reader(early=True), results.reader(keep_damaged=True)
    slot = source.acquire()
    slot.begin()
    with take(reader) as frame, results.acquire() as result:
        frame.wait_on(stream, SIZE)
        result.on(stream)
        result.publish()
    with pytest.raises(gpubuf.Timeout):
        last.next(timeout=0.05)
    slot.close() if abandoned else slot.publish()
    assert take(last).damaged == abandoned
