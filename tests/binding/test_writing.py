# SPDX-License-Identifier: MIT
"""Slots that a GPU writes, device memory and uploads, on the stand-in for libcuda."""

import ctypes
import os
import subprocess

import pytest

import gpubuf

from .helpers import GREY, REPO, publish, raises, take
from .stand_in import Stream


def assert_times_out(wait):
    with pytest.raises(gpubuf.Timeout):
        wait(timeout=0.05)


def first_byte(view):
    """The stand-in's device pointers are host addresses with a tag in the top byte."""
    return ctypes.c_uint8.from_address(view.address % 2**56).value


@pytest.mark.parametrize("backend", ["auto", "device"])
@pytest.mark.parametrize("by_dlpack", [False, True])
def test_a_frame_waits_for_its_streams(cuda, gate, backend, by_dlpack):
    stream = Stream(cuda)
    with gpubuf.Ring(GREY, 2, backend=backend) as ring, ring.reader() as reader:
        with ring.acquire() as slot:
            slot.on(None).__dlpack__(stream=stream.ptr) if by_dlpack else slot.on(stream)
            gate.block(stream)
            slot.publish()
        ring.end()
        assert_times_out(reader.next)
        gate.open()
        assert take(reader).sequence == 0
        assert reader.next() is None


def test_a_live_view_delays_reuse_but_not_delivery(cuda, gate):
    stream = Stream(cuda)
    with gpubuf.Ring(GREY, 2, backend="device") as ring, ring.reader() as reader:
        other, slot = ring.acquire(), ring.acquire()
        view = slot.on(stream)
        slot.publish()
        take(reader).close()
        assert_times_out(ring.acquire)
        gate.block(stream)
        del view
        assert_times_out(ring.acquire)
        gate.open()
        assert ring.acquire(timeout=30).index != other.index


def test_a_slots_view_outlives_its_ring(cuda):
    with gpubuf.Ring(GREY, 2, backend="device") as ring:
        view = ring.acquire().on(None)
    stream = Stream(cuda)
    assert view.__dlpack__(stream=stream.ptr) is not None
    assert first_byte(view) == 0


def test_device_memory_has_no_host_view(cuda):
    ring = gpubuf.Ring(GREY, 2, backend="device", gpu=1)
    reader = ring.reader()
    ring.acquire().publish()
    buffer, pool = gpubuf.Buffer(1, backend="device", gpu=1), gpubuf.Pool(1, 1, backend="device")
    assert [one.info().gpu for one in (buffer, pool, gpubuf.Buffer(1))] == [1, 0, None]
    for owner, gpu in (buffer, 1), (pool.acquire(), 0), (ring.acquire(), 1), (take(reader), 1):
        with raises("UNSUPPORTED", r"use on\(stream\)"):
            _ = owner.host
        assert owner.on(None).gpu == gpu
        with raises("INVALID", f"is on GPU {gpu}"):
            owner.on(None, gpu=1 - gpu)


def test_an_upload_keeps_no_slot_and_its_memory_is_reused_in_stream_order(cuda, gate):
    first, second = Stream(cuda), Stream(cuda)
    with gpubuf.Ring(GREY, 2) as ring, ring.reader() as reader:
        copies = []
        for _ in range(3):
            publish(ring)
            copies.append(take(reader).upload(first).plane(0))
        assert cuda.cuStreamSynchronize(first.handle) == 0
        assert [first_byte(copy) for copy in copies] == [0, 1, 2]
        assert copies[0].shape == (48, 64)
        assert not copies[0].readonly

        gate.block(first)
        address = copies.pop().address
        publish(ring)
        again = take(reader).upload(second)
        assert again.address == address
        assert_times_out(reader.next)
        assert first_byte(again) == 2
        gate.open()
        assert cuda.cuStreamSynchronize(second.handle) == 0
        assert first_byte(again) == 3


def test_the_grabber_refuses_device_memory(tmp_path):
    grabber = REPO / os.environ.get("BUILD", "build") / "gpubuf-grab"
    with gpubuf.Ring(GREY, 2, backend="device") as ring:
        ring.share(tmp_path / "ring")
        result = subprocess.run([grabber, tmp_path / "ring"], capture_output=True, timeout=30)
    assert result.returncode == 1
    assert b"the ring is in device memory" in result.stderr
